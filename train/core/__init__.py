"""The types that every trainer shares: a problem, its settings and its run."""
