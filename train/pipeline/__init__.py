"""A whole fit, from a prepared table to a model file."""
