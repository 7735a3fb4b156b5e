"""GrowNet: boosted shallow networks with stacked features and a corrective step (Badirli et al. 2020)."""
