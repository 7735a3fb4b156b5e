"""The contract of an exported graph: its tensors, its metadata, its decisions and its file's bytes."""
