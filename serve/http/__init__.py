"""`growboost serve`: one exported model behind HTTP."""
