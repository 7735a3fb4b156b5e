"""Shapley values of a scoring function."""
