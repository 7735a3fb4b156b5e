"""A caller's rows to the tensors that a graph takes."""
