"""GrowNet's parameters, presets and schedule. Nothing here imports torch."""
