"""LIBSVM and LETOR text: `label qid:7 1:0.5 3:0.2 # comment`. A feature that a line lacks is 0."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from growboost.models import InputError, Schema
from growboost.tables.core.names import check_width
from growboost.tables.core.options import ReadOptions
from growboost.tables.core.table import Chunk, Table
from growboost.tables.readers.text import TextFile

_FEATURE = re.compile(r"feature_(0|[1-9][0-9]{0,17})")
_LINE = r"^(?:(?P<label>[^\s:]+)(?:\s+|$))?(?:qid:(?P<qid>\S+)(?:\s+|$))?(?P<pairs>.*)$"
_BLOCK_BYTES = 2 << 20


def is_sparse(head: str) -> bool:
    lines = [line for line in (line.partition("#")[0].strip() for line in head.splitlines()[:50]) if line]
    pair = r"[0-9]+:[-+.\w]+"
    fits = re.compile(rf"(?:[-+.\w]+\s+)?(?:qid:\S+|{pair})(?:\s+{pair})*|[-+.0-9]+").fullmatch
    return 2 * sum(bool(fits(line)) for line in lines) > len(lines) and ":" in "".join(lines) and bool(fits(lines[0]))


class SparseTable(Table):
    """Its columns are `label`, `qid` where it has queries, and `feature_<index>` for each index in it or the model."""

    is_text = True

    def __init__(self, file: TextFile, head: str, options: ReadOptions, schema: Schema | None) -> None:
        self._file = file
        self._query_path = Path(str(file.path).removesuffix(".gz") + ".query")
        self._query_ends = None
        lines = _split_lines(head)
        self._has_label, has_qid = lines["label"].count() > 0, lines["qid"].count() > 0
        if not has_qid and self._query_path.is_file():
            self._query_ends = _read_query_ends(self._query_path)
        self._leading = ["label"] * self._has_label + ["qid"] * (has_qid or self._query_ends is not None)
        if schema is None:
            self._indices = self._find_indices()
        else:
            self._indices = sorted(_indices_of([*(column.name for column in schema.columns), *schema.left_out]))
        columns = self._leading + [f"feature_{index}" for index in self._indices]
        files = [file.path] if self._query_ends is None else [file.path, self._query_path]
        super().__init__(str(file.path), columns, files, options)

    def _find_indices(self) -> list[int]:
        indices: set[int] = set()
        for lines, first_row, _ in self._batches():
            indices.update(self._read_pairs(lines, first_row)["index"].unique())
            check_width(len(indices), str(self._file.path))
        return sorted(indices)

    def chunks(self) -> Iterator[Chunk]:
        n_rows = 0
        for batch, first_row, done in self._batches():
            for start in range(0, batch.height, self.rows_a_chunk):
                lines = batch.slice(start, self.rows_a_chunk)
                yield Chunk(self, self._densify(lines, first_row + start), first_row + start, done)
            n_rows += batch.height
        if self._query_ends is not None and self._query_ends[-1] != n_rows:
            raise InputError(
                f"The query sizes in {self._query_path} add up to {self._query_ends[-1]:,}, but {self.name} has "
                f"{n_rows:,} rows; correct one of them."
            )

    def _batches(self) -> Iterator[tuple[pl.DataFrame, int, float]]:
        first_row = 1
        for block, done in self._file.blocks(_BLOCK_BYTES):
            lines = _split_lines(self._file.decode(block))
            yield lines, first_row, done
            first_row += lines.height

    def _densify(self, lines: pl.DataFrame, first_row: int) -> pl.DataFrame:
        pairs = self._read_pairs(lines, first_row).filter(pl.col("index").is_in(self._indices))
        features = np.zeros((len(self._indices), lines.height))
        features[np.searchsorted(self._indices, pairs["index"].to_numpy()), pairs["row"].to_numpy()] = pairs["value"]
        if self._query_ends is not None:
            queries = np.searchsorted(self._query_ends, first_row + np.arange(lines.height)) + 1
            lines = lines.with_columns(qid=pl.Series(queries).cast(pl.String))
        columns = [*(lines[name] for name in self._leading), *features]
        return pl.DataFrame(dict(zip(self.columns, columns, strict=True)))

    def _read_pairs(self, lines: pl.DataFrame, first_row: int) -> pl.DataFrame:
        """Return the `row` within `lines`, the `index` and the `value` of each feature that is written out."""
        halves = pl.col("pair").str.splitn(":", 2).struct
        pairs = (
            lines.select(pair=pl.col("pairs").str.replace_all("\t", " ", literal=True).str.split(" "))
            .with_row_index("row")
            .explode("pair")
            .filter(pl.col("pair") != "")
            .with_columns(index=halves[0].cast(pl.UInt32, strict=False), value=halves[1].cast(pl.Float64, strict=False))
        )
        for row, pair in pairs.filter(pl.col("index").is_null() | pl.col("value").is_null())[:1, :2].rows():
            raise InputError(
                f"Row {first_row + row} of {self._file.path} holds {pair[:60]!r}, not INDEX:NUMBER; correct it."
            )
        return pairs


def _split_lines(text: str) -> pl.DataFrame:
    lines = pl.Series(text.split("\n")).str.replace(r"(?s)#.*", "").str.strip_chars()
    return lines.filter(lines != "").str.extract_groups(_LINE).struct.unnest()


def _indices_of(names: Iterable[str]) -> set[int]:
    return {int(found[1]) for name in names if (found := _FEATURE.fullmatch(name))}


def _read_query_ends(path: Path) -> np.ndarray:
    """Return the number of each query's last row, from a file of query sizes."""
    file = TextFile(path)
    sizes = file.decode(b"".join(block for block, _ in file.blocks())).split()
    if not sizes or not all(size.isdecimal() and len(size) < 10 for size in sizes):
        raise InputError(f"{path} must hold one query's number of rows on each line; correct or remove it.")
    return np.cumsum(list(map(int, sizes)))
