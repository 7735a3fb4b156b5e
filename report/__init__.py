"""A model and a table to one HTML page, which opens offline and holds no row of the table."""

from growboost.report.page import write_report

__all__ = ["write_report"]
