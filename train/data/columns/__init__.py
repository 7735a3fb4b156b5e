"""What the model makes of each feature column, and what it may store of it."""
