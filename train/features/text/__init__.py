"""Free text and lists as bags of terms, each of which adds to a few numbers."""
