"""Rows to bins."""
