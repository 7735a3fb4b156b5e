"""The columns that are not features: what the targets ask for, and each row's target, weight and query."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from growboost.models import Column, InputError, Label, Schema, Task
from growboost.tables import Chunk, Table, read_labels, read_truth
from growboost.tables.columns.conform import flat
from growboost.tables.core.names import loose
from growboost.tables.parsing.categories import Levels
from growboost.train.core.folds import value_range
from growboost.train.core.problem import FeatureSource, Rows
from growboost.train.core.run import Listener
from growboost.train.data.sources.reading import Source
from growboost.train.data.targets.outliers import wild_rows
from growboost.train.data.targets.task import (
    check_no_gap_class,
    classification_task,
    infer_task,
    list_classes,
    positive_class,
)

MAX_QUERY_ROWS = 10_000


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns. `time` is a column, "auto" or "none".

    classes: the labels, if they are not to be those that the table holds
    earlier: a model whose inputs are kept, but for those that are named here; no other column is inferred
    """

    targets: tuple[str, ...]
    task: Task | None = None
    group: str | None = None
    weight: str | None = None
    time: str = "auto"
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    entity: str | None = None
    positive: Label | None = None
    keep_outliers: bool = False
    text: tuple[str, ...] = ()
    exposure: str | None = None
    monotone: tuple[tuple[str, int], ...] = ()  # Columns, each with 1 or -1.
    classes: tuple[Label, ...] = ()
    earlier: Schema | None = None

    @property
    def label_names(self) -> list[str]:
        return [*self.targets, *(name for name in (self.group, self.weight, self.entity) if name is not None)]

    @property
    def kept_inputs(self) -> tuple[Column, ...]:
        named = {*self.label_names, *self.drop, *self.categorical, *self.text}
        return tuple(column for column in self.earlier.columns if column.name not in named) if self.earlier else ()

    def speller(self, table: Table) -> Callable[[str], str]:
        """Return what gives a column's name: as the earlier model spells it, or else as the table does."""
        if self.earlier is None:
            return table.find
        names = [*(column.name for column in self.earlier.columns), *self.earlier.targets]
        exact, close = {*names, *table.columns}, {loose(name): name for name in names if name not in table.columns}
        return lambda name: close.get(loose(name)) or (name if name in exact else table.find(name))

    def spelled_as_in(self, source: Source) -> "Roles":
        """Return these roles under the table's own names, or refuse roles that contradict each other."""
        find = self.speller(source.table)
        find_label = find if source.labels is None else str
        roles = replace(
            self,
            targets=tuple(map(find_label, self.targets)),
            group=None if self.group is None else find_label(self.group),
            weight=None if self.weight is None else find_label(self.weight),
            entity=None if self.entity is None else find_label(self.entity),
            time=self.time if self.time in ("auto", "none") else find(self.time),
            drop=tuple(map(find, self.drop)),
            categorical=tuple(map(find, self.categorical)),
            text=tuple(map(find, self.text)),
            exposure=None if self.exposure is None else find(self.exposure),
            monotone=tuple((find(name), direction) for name, direction in self.monotone),
        )
        if both := sorted({*roles.label_names, *roles.drop, *roles.categorical}.intersection(roles.text)):
            raise InputError(f"Column {both[0]!r} is named as text and in another role too; keep one.")
        ((name, count),) = Counter([*roles.label_names, *set(roles.drop) - {roles.entity}]).most_common(1)
        if count > 1:
            raise InputError(
                f"Column {name!r} is given twice among --target, --group, --entity, --weight and --drop; keep one."
            )
        if self.task == "ranking" and self.group is None:
            raise InputError("Ranking needs each row's query; name that column with --group.")
        if self.group is not None and self.task not in (None, "ranking"):
            raise InputError(f"--group means ranking, and the task is {self.task}; leave out one of the two.")
        if len(self.targets) > 1 and (self.group is not None or self.task not in (None, "regression")):
            raise InputError("Only regression takes several targets; train a model for each.")
        return roles


def describe_targets(labels: Chunk, roles: Roles, quantiles: tuple[float, ...]) -> tuple[Schema, str]:
    """Return a schema that has no features yet, and the reason for its task if that had to be inferred."""
    task = roles.task or ("ranking" if roles.group is not None else "regression" if len(roles.targets) > 1 else None)
    schema, reason = Schema(task or "regression", roles.targets, (), (), (), quantiles, roles.group, roles.weight), ""
    if roles.classes:
        schema = replace(schema, classes=roles.classes)
    elif task not in ("regression", "ranking"):
        values = read_labels(labels, roles.targets[0])
        if task is None:
            task, reason = infer_task(values)
        if task != "regression":
            classes = list_classes(values, task, labels.table.name)
            if roles.task is None and labels.table.is_text:
                check_no_gap_class(classes, roles.targets[0], labels.table.name)
            schema = replace(schema, task=classification_task(len(classes)), classes=classes)
    if quantiles and schema.task != "regression":
        raise InputError(f"Quantiles are for regression, and the task is {schema.task}; leave them out.")
    if roles.positive is not None and schema.task != "binary":
        raise InputError(f"A positive class is one of two, and the task is {schema.task}; leave it out.")
    return replace(schema, entity=roles.entity), reason


def entity_ids(labels: Chunk, name: str) -> pl.Series:
    """Return each row's id as text, with "" for a gap."""
    name = labels.table.find(name)
    return Levels(()).respell(flat(labels, labels.verbatim([name])[name]), labels.table.options.gaps)


def read_entities(labels: Chunk, name: str) -> np.ndarray:
    """Return a code for each row of the table. A row with a gap is an entity of its own."""
    ids = entity_ids(labels, name)
    return np.where((ids == "").to_numpy(), -np.arange(len(ids)), ids.rank("dense").to_numpy())


def label_rows(labels: Chunk, schema: Schema, features: FeatureSource, listener: Listener) -> Rows:
    """Return the rows that have a target and a weight above zero."""
    source, truth = labels.table.name, read_truth(labels, schema)
    rows = Rows(features, truth.y, truth.weight, None, np.flatnonzero(truth.known) + 1)
    if not len(rows):
        raise InputError(f"No row of {source} has a value for the target {schema.targets[0]!r}; check that column.")
    if len(rows) < len(labels):
        listener.warn(f"Left out {len(labels) - len(rows):,} of the {len(labels):,} rows of {source}: no target.")
    ids = truth.group
    if truth.weight is not None and not truth.weight.all():
        if not truth.weight.any():
            raise InputError(f"Every weight in {source} is zero; give some rows a weight above that.")
        listener.note(f"Left out {np.sum(truth.weight == 0):,} rows of {source}: their weight is zero.")
        rows, ids = rows.take(np.flatnonzero(truth.weight)), None if ids is None else ids.filter(truth.weight > 0)
    if ids is None:
        return rows
    largest, size = ids.alias("id").value_counts(sort=True).row(0)
    if size > MAX_QUERY_ROWS:
        raise InputError(
            f"Query {largest!r} in column {schema.group!r} of {source} has {size:,} rows, and the limit is "
            f"{MAX_QUERY_ROWS:,}; check that --group names the queries, or split that one."
        )
    return replace(rows, group=ids.rank("dense").to_numpy().astype(np.int64) - 1)


def with_positive(schema: Schema, rows: Rows, wanted: Label | None) -> Schema:
    if schema.task != "binary":
        return schema
    totals = np.bincount(rows.y[:, 0].astype(np.int64), rows.weight)
    return replace(schema, positive=positive_class(schema.classes, totals, wanted))


def check_no_wild_target(rows: Rows, schema: Schema, source: str) -> None:
    for name, y in zip(schema.targets, rows.y.T, strict=True) if schema.task == "regression" else ():
        if (is_wild := wild_rows(y)).any():
            first, rest, n_more = is_wild.argmax(), y[~is_wild], is_wild.sum() - 1
            more = f" and is as far out in {n_more:,} more" if n_more else ""
            raise InputError(
                f"The target {name!r} of {source} is {y[first]:.10g} in row {rows.position[first]}{more}, while the "
                f"rest lie between {rest.min():.4g} and {rest.max():.4g}; correct or remove that row, or if it is "
                "right pass --keep-outliers (keep_outliers=True in Python)."
            )


def check_learnable(rows: Rows, schema: Schema, source: str) -> None:
    if len(rows) == 1:
        raise InputError(f"Only one row of {source} has a target, and nothing can be learned from 1 sample; add more.")
    for name, y in zip(schema.targets, rows.y.T, strict=True):
        if y.min() == y.max():
            found = f"only one class, {schema.classes[int(y[0])]!r}" if schema.classes else f"only the value {y[0]:g}"
            raise InputError(f"The target {name!r} of {source} has {found}; training needs at least two.")
    if rows.group is not None and np.array_equal(*value_range(rows.y[:, 0], rows.group)):
        raise InputError(
            f"No query in column {schema.group!r} of {source} has two different grades, so there is nothing to rank; "
            "check --group."
        )
