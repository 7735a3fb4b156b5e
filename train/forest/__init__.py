"""Regularized Greedy Forest (Johnson and Zhang 2014), on binned features."""
