"""Text to values: numbers, dates and categories."""
