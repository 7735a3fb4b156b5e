"""Running a graph on rows."""
