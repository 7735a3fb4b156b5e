"""The encoding that networks and forests share."""
