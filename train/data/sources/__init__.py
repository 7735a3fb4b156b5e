"""Reading a table for training: a sample in memory, and the rest a piece at a time."""
