"""Files and frames to typed columns, and back."""

from growboost.tables.conform import conform
from growboost.tables.files import open_table
from growboost.tables.fingerprint import fingerprint
from growboost.tables.infer import infer_columns
from growboost.tables.inputs import quick_inputs, to_inputs
from growboost.tables.labels import Truth, read_labels, read_truth
from growboost.tables.memory import as_table
from growboost.tables.options import ReadOptions
from growboost.tables.table import Chunk, Table
from growboost.tables.writer import TableWriter, table_writer

__all__ = [
    "Chunk",
    "ReadOptions",
    "Table",
    "TableWriter",
    "Truth",
    "as_table",
    "conform",
    "fingerprint",
    "infer_columns",
    "open_table",
    "quick_inputs",
    "read_labels",
    "read_truth",
    "table_writer",
    "to_inputs",
]
