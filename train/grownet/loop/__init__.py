"""The boosting loop: batches, steps, stages and validation."""
