"""Opening a path as a table. The contents decide the format, not the name."""

import glob
import re
from pathlib import Path

from growboost.models import InputError, Schema
from growboost.models.output import PARQUET_ENDINGS
from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Table
from growboost.tables.readers.delimited import DelimitedTable
from growboost.tables.readers.jsonlines import JsonTable, is_json
from growboost.tables.readers.libsvm import SparseTable, is_sparse
from growboost.tables.readers.parquet import ParquetTable
from growboost.tables.readers.parts import PartsTable
from growboost.tables.readers.text import TextFile
from growboost.tables.readers.workbook import WORKBOOK_SIGNATURES, SheetTable


def open_table(path: str | Path, options: ReadOptions | None = None, *, schema: Schema | None = None) -> Table:
    """Open a file, a folder of Parquet parts, or the files that a pattern matches.

    A model's `schema` helps to find the header, names columns that have none, and supplies absent sparse features.
    """
    options = options or ReadOptions()
    path = Path(path)
    try:
        if path.is_file():
            return _open_file(path, options, schema)
        root, files = _list_parts(path)
        return PartsTable(str(path), root, [_open_file(file, options, schema) for file in files], options)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or path} ({error.strerror}); check the path and its permissions."
        ) from error


def _open_file(path: Path, options: ReadOptions, schema: Schema | None) -> Table:
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"PAR1":
        return ParquetTable(path, options)
    if signature in WORKBOOK_SIGNATURES:
        return SheetTable(path, options, schema)
    text = TextFile(path, options.encoding)
    head = text.head()
    if len(re.findall(r"[\0-\x08]", head[:1000])) > 10:
        raise InputError(f"{path} is not a table that growboost reads; save it as CSV, Parquet, xlsx or JSON Lines.")
    if options.separator is None and is_json(head):
        return JsonTable(text, head, options, schema)
    if options.separator is None and is_sparse(head):
        return SparseTable(text, head, options, schema)
    return DelimitedTable(text, head, options, schema)


def _list_parts(path: Path) -> tuple[Path, list[Path]]:
    """Return the folder that holds all parts, and the parts, with part-2 before part-10."""
    if path.is_dir():
        root, advice = path, "name a file, or a pattern such as 'FOLDER/*.csv'"
        files = [file for file in path.rglob("*") if file.suffix.lower() in PARQUET_ENDINGS]
    elif path.exists():
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice; save the table to a file.")
    elif re.search(r"[*?[]", str(path)):
        root = next(parent for parent in path.parents if not re.search(r"[*?[]", str(parent)))
        files, advice = list(map(Path, glob.glob(str(path), recursive=True))), "check the pattern"
    else:
        raise InputError(f"There is no file at {path}; check the path.")
    # Spark and Delta keep their own records under names such as _SUCCESS and _delta_log.
    files = [file for file in files if file.is_file() and not any(map(_is_hidden, file.relative_to(root).parts))]
    if not files:
        raise InputError(f"There are no {'Parquet ' * path.is_dir()}files at {path}; {advice}.")
    return root, sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name
