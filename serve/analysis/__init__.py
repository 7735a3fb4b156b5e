"""What needs labelled rows: evaluation, importance and calibration."""
