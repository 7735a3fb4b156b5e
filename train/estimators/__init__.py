"""scikit-learn's interface over the pipeline."""
