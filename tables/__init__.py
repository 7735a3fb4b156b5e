"""Files and frames to typed columns, and back."""

from growboost.tables.columns.conform import conform
from growboost.tables.columns.exposure import check_exposure
from growboost.tables.columns.fingerprint import fingerprint
from growboost.tables.columns.infer import doubts, infer_columns
from growboost.tables.columns.labels import Labels, read_labels, read_truth
from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Chunk, Table
from growboost.tables.inputs.convert import conformed_inputs, quick_inputs, to_inputs
from growboost.tables.readers.files import open_table
from growboost.tables.readers.frames import as_table
from growboost.tables.writer import TableWriter, table_writer

__all__ = [
    "Chunk",
    "Labels",
    "ReadOptions",
    "Table",
    "TableWriter",
    "as_table",
    "check_exposure",
    "conform",
    "conformed_inputs",
    "doubts",
    "fingerprint",
    "infer_columns",
    "open_table",
    "quick_inputs",
    "read_labels",
    "read_truth",
    "table_writer",
    "to_inputs",
]
