"""A table as a schema and labelled rows, before any are held out."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from growboost.models import Column, InputError, Schema
from growboost.models.wording import listed
from growboost.tables import Chunk, conform, fingerprint, infer_columns, read_labels
from growboost.tables.core.names import loose
from growboost.train.core.problem import Rows, Sample, narrowed
from growboost.train.core.run import Listener, Run
from growboost.train.data.columns.calendar import with_supported_cycles, without_parts_of
from growboost.train.data.columns.column_stats import ColumnStats
from growboost.train.data.columns.earlier import added_names, in_earlier_order, with_kept_inputs
from growboost.train.data.columns.privacy import doubtful_columns, tally_texts, without_private_texts
from growboost.train.data.columns.texts import text_candidates, with_texts
from growboost.train.data.sources.reading import SampledChunk, Source, scan
from growboost.train.data.sources.streaming import StreamedFeatures, keeper, pieces
from growboost.train.data.splits.repeats import RepeatingId, repeating_id
from growboost.train.data.splits.time_column import time_column
from growboost.train.data.splits.units import AnyRows, codes, with_copies
from growboost.train.data.targets.constraints import with_constraints
from growboost.train.data.targets.labels import (
    Roles,
    check_learnable,
    describe_targets,
    label_rows,
    read_entities,
    with_positive,
)
from growboost.train.runtime.processes import JOINED


@dataclass(frozen=True, eq=False)
class Dataset:
    """`sample` is some of `rows`, or all of them. `fingerprint` is of the whole table, unlabelled rows included.

    labels: the label columns of the whole table
    hashes: (n_rows,) of each row's features
    reason: why the task was inferred; empty if it was given
    time:   a column that orders the rows in time, with `times` its value for each of them
    """

    name: str
    schema: Schema
    rows: Rows
    sample: Sample
    fingerprint: str
    n_table_rows: int
    labels: Chunk
    hashes: np.ndarray
    reason: str = ""
    time: str | None = None
    times: np.ndarray | None = None
    repeating_id: RepeatingId | None = None

    def identity(self) -> str:
        """Differs for any other rows, or the same rows in another order."""
        rows = self.rows
        digest = hashlib.sha256(repr((self.fingerprint, self.schema)).encode())
        sampled = self.sample.features.hash_rows().to_numpy()
        for array in (rows.y, rows.weight, rows.group, rows.unit, rows.position, self.times, sampled):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()


def read_dataset(source: Source, roles: Roles, quantiles: tuple[float, ...], run: Run, splits: bool) -> Dataset:
    """Unless training `splits` the rows itself, a time that was not named is not read."""
    table = source.table
    roles = roles.spelled_as_in(source)
    table.match(column.name for column in roles.kept_inputs)
    sampled_chunk, labels = scan(source, roles.label_names, run.seed, run.listener)
    if not len(labels):
        raise InputError(f"There are no rows in {table.name}; train on a table that has some.")
    schema, reason = describe_targets(labels, roles, quantiles)
    schema = _with_columns(source, schema, sampled_chunk, roles, labels, run.listener)
    time = time_column(sampled_chunk, schema, roles.time, run.listener if splits else Listener())
    schema = schema if time is None or roles.earlier else without_parts_of(time, schema, sampled_chunk)
    schema = with_constraints(schema, roles.exposure, roles.monotone)
    time = time if splits or roles.time != "auto" else None
    data = _read(source, schema, sampled_chunk, labels, time, run.listener, is_training=True)
    check_learnable(data.rows, schema, table.name)
    if not schema.columns:
        reasons = listed(schema.left_out.items(), 5, lambda item: f"{item[0]!r} is {item[1]}")
        raise InputError(f"No column of {table.name} is left to learn from ({reasons or 'it has no other'}); add one.")
    data = replace(data, schema=with_positive(data.schema, data.rows, roles.positive))
    if splits and roles.entity is None and roles.group is None:
        labelled = np.isin(sampled_chunk.position, data.sample.position, kind="table")
        data = replace(data, repeating_id=repeating_id(data.schema, data.sample, sampled_chunk, labelled))
    if data.times is not None and not np.isfinite(data.times).all():
        if roles.time == "auto":
            return replace(data, reason=reason, time=None, times=None)
        row = data.rows.position[np.argmin(np.isfinite(data.times))]
        raise InputError(
            f"The time column {data.time!r} of {table.name} has a gap in row {row}; "
            "fill it or remove that row, or use --time none."
        )
    return replace(data, reason=reason)


def read_validation(source: Source, schema: Schema, run: Run) -> Dataset:
    names = [*schema.targets, *filter(None, [schema.group, schema.weight])]
    if schema.entity is not None and loose(schema.entity) in map(loose, source.table.columns) and source.labels is None:
        names.append(schema.entity)
    sampled_chunk, labels = scan(source, names, run.seed, run.listener)
    return _read(source, schema, sampled_chunk, labels, None, run.listener, is_training=False)


def _with_columns(
    source: Source, schema: Schema, sampled_chunk: SampledChunk, roles: Roles, labels: Chunk, listener: Listener
) -> Schema:
    target = None if schema.task == "ranking" else read_labels(labels, schema.targets[0])[sampled_chunk.position - 1]
    amounts = [*dict(roles.monotone), *filter(None, [roles.exposure]), *{roles.time} - {"auto", "none"}]
    taken = {*roles.label_names, *roles.drop, *roles.text}
    index = set() if roles.earlier else source.table.unnamed_index() - {*taken, *roles.categorical, *amounts}
    taken |= index
    names = added_names(roles) if roles.earlier else [name for name in source.table.columns if name not in taken]
    numeric, categorical, left_out = infer_columns(
        sampled_chunk, names, categorical=roles.categorical, amounts=amounts, target=target
    )
    schema = replace(schema, numeric=numeric, categorical=categorical, left_out=left_out)
    schema = with_kept_inputs(schema, sampled_chunk, roles, listener) if roles.earlier else schema
    schema = _with_texts(source, schema, sampled_chunk, roles, labels)
    schema = in_earlier_order(schema, roles.earlier) if roles.earlier else schema
    left_out = schema.left_out
    if len(sampled_chunk) < len(labels) and not roles.earlier:
        left_out = {name: f"{reason} in a sample of {len(sampled_chunk):,} rows" for name, reason in left_out.items()}
    left_out |= {name: "pandas' index" for name in source.table.columns if name in index}
    left_out |= dict.fromkeys(roles.drop, "dropped")
    return with_supported_cycles(replace(schema, left_out=left_out), sampled_chunk, target)


def _with_texts(source: Source, schema: Schema, sampled_chunk: SampledChunk, roles: Roles, labels: Chunk) -> Schema:
    if not (candidates := text_candidates(schema, sampled_chunk, roles)):
        return schema
    # A category that is also a candidate keeps its own spelling until it is chosen.
    columns = list({column.name: column for column in (*candidates, *schema.columns)}.values())
    rows = label_rows(labels, schema, StreamedFeatures(source, columns), Listener())
    sample = _sample_of(rows, sampled_chunk, conform(sampled_chunk, columns))
    sample = with_copies(_with_entities(sample, schema, labels), sample.features.hash_rows().to_numpy(), sample, schema)
    return with_texts(schema, candidates, sample, roles.text)


def _sample_of(rows: Rows, sampled_chunk: SampledChunk, sampled: pl.DataFrame) -> Sample:
    """Return those of `rows` that are in the chunk, whose conformed features are `sampled`."""
    is_labelled = np.isin(sampled_chunk.position, rows.position, kind="table")
    part = rows.take(np.searchsorted(rows.position, sampled_chunk.position[is_labelled]))
    return Sample(narrowed(sampled).filter(is_labelled), part.y, part.weight, part.group, part.position)


def _with_entities(rows: AnyRows, schema: Schema, labels: Chunk) -> AnyRows:
    if schema.entity is None:
        return rows
    return replace(rows, unit=codes(read_entities(labels, schema.entity)[rows.position - 1]))


def _read(
    source: Source,
    schema: Schema,
    sampled_chunk: SampledChunk,
    labels: Chunk,
    time: Column | None,
    listener: Listener,
    is_training: bool,
) -> Dataset:
    """Conform every row once, so that a bad value is refused before training, and keep what fits in memory."""
    table, is_whole = sampled_chunk.table, len(sampled_chunk) == len(labels)
    sampled = conform(sampled_chunk, schema.columns)
    times: list[np.ndarray] = []
    hashes: list[np.ndarray] = []
    stats = ColumnStats(schema, table.name) if is_training and not is_whole else None
    # Under torchrun a process holds only its share.
    kept = None if is_whole or JOINED.get().size > 1 else keeper(table, len(labels), len(schema.columns))

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal kept
        every = (piece for chunk in table.chunks() for piece in pieces(chunk, np.arange(len(chunk))))
        for piece in [sampled_chunk] if is_whole else every:
            frame = sampled if is_whole else conform(piece, schema.columns)
            if time is not None:
                times.append(conform(piece, [time]).to_series().to_numpy())
            if frame.width:
                hashes.append(frame.hash_rows().to_numpy())
            if stats:
                stats.add(frame)
                stats.spellings.add(piece, frame)
            if kept and not kept.add(frame):
                kept = None
            listener.progress("Checking", piece.done, "")
            yield frame

    identifier = fingerprint(frames())
    schema = stats.completed() if stats else schema
    rows = label_rows(labels, schema, kept or StreamedFeatures(source, schema.columns), listener)
    sample = _sample_of(rows, sampled_chunk, sampled)
    rows = sample if is_whole else rows
    row_hashes = np.concatenate(hashes)[rows.position - 1] if hashes else np.empty(0, np.uint64)
    if hashes and is_training:
        rows = _with_entities(rows, schema, labels)
        rows = with_copies(rows, row_hashes, sample, schema)
    if rows.unit is not None:
        sample = replace(sample, unit=rows.unit[np.searchsorted(rows.position, sample.position)])
    if is_training:
        schema = _pruned(schema, rows, sample, stats if len(rows) == len(labels) else None)
    data = Dataset(
        table.name, schema, sample if is_whole else rows, sample, identifier, len(labels), labels, row_hashes
    )
    return replace(data, time=time.name, times=np.concatenate(times)[rows.position - 1]) if time else data


def _pruned(schema: Schema, rows: Rows, sample: Sample, stats: ColumnStats | None) -> Schema:
    """`stats`, if given, has counted exactly `rows`. They are read again only where neither it nor the sample tells."""
    tallies = tally_texts(sample, [column.name for column in schema.categorical])
    doubtful = doubtful_columns(schema, tallies) if len(sample) < len(rows) else []
    if stats and rows.unit is None:
        for name in doubtful:
            tallies[name] = {level: (count, count) for level, count in stats.level_counts(name).items()}
    else:
        tallies |= tally_texts(rows, doubtful)
    return without_private_texts(schema, tallies, len(rows))
