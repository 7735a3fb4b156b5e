"""Which rows are held out: at random or by time, and never parting what belongs together."""
