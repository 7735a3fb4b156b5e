"""The columns that are not features: roles, the task, and what the targets must be."""
