"""Rows to positions in the embedding."""
