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
from growboost.tables.readers.parquet import open_parquet
from growboost.tables.readers.parts import PartsTable, above_partitions
from growboost.tables.readers.text import TextFile
from growboost.tables.readers.workbook import WORKBOOK_SIGNATURES, SheetTable

_VERSIONED_TABLES = {"a Delta": "_delta_log", "an Iceberg": "metadata/*.metadata.json", "a Hudi": ".hoodie"}


def open_table(path: str | Path, options: ReadOptions | None = None, *, schema: Schema | None = None) -> Table:
    """Open a file, a folder of Parquet parts, or the files that a pattern matches.

    A model's `schema` helps to find the header, names columns that have none, and supplies absent sparse features.
    """
    options = options or ReadOptions()
    path = Path(path)
    try:
        if not path.is_file():
            root, files = _list_parts(path)
        elif schema is not None and "=" in path.absolute().parent.name:  # The model may read its folder's column.
            root, files = path.parent, [path]
        else:
            return _open_file(path, options, schema)
        return PartsTable(str(path), root, [_open_file(file, options, schema) for file in files], options, schema)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or path} ({error.strerror}); check the path and its permissions."
        ) from error


def _open_file(path: Path, options: ReadOptions, schema: Schema | None) -> Table:
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"PAR1":
        return open_parquet(path, options)
    if signature in WORKBOOK_SIGNATURES:
        return SheetTable(path, options, schema)
    text = TextFile(path, options.encoding)
    head = text.head()
    if len(re.findall(r"[\0\x04-\x08]", head[:1000])) > 10:  # Hive separates values with the bytes 1 to 3.
        raise InputError(
            f"{path} is not a table that growboost reads; save it as CSV, Parquet, xlsx or JSON Lines, "
            "or pass --read encoding=utf-16-le if it is such text with no byte-order mark."
        )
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
    _check_unversioned(path, root)
    # Spark and Hive keep their own records under names such as _SUCCESS and _temporary.
    files = [file for file in files if file.is_file() and not any(map(_is_hidden, file.relative_to(root).parts))]
    if not files:
        raise InputError(f"There are no {'Parquet ' * path.is_dir()}files at {path}; {advice}.")
    return root, sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _check_unversioned(path: Path, root: Path) -> None:
    """Such a table's folder also holds the files of its earlier versions, and only its log says which are which."""
    top = above_partitions(root)
    folders = [top, top.parent] if top.name == "data" else [top]
    for kind, log in _VERSIONED_TABLES.items():
        if any(any(folder.glob(log)) for folder in folders):
            raise InputError(
                f"{path} belongs to {kind} table, whose files may hold rows that were replaced or deleted; "
                "write its current rows to plain Parquet, or read it in Python and pass the frame."
            )


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name
