"""The network's weights, and its forward and backward passes."""
