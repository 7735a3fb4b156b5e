"""From a table to a `Problem`: labels, column types and splits."""
