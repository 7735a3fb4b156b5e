"""`train --like`: what an earlier model's file says of its training, as the defaults of another."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from growboost.models import InputError, Label, Schema, Training
from growboost.models.graph.metadata import read_schema, read_training
from growboost.models.graph.tensors import Layout
from growboost.models.wording import listed
from growboost.tables import ReadOptions
from growboost.tables.core.names import loose
from growboost.train.core.run import Listener
from growboost.train.data.targets.labels import Roles
from growboost.train.data.targets.task import positive_class


@dataclass(frozen=True, eq=False)
class Earlier:
    """A model that is to be replaced. `export` holds the options of its export, as `Training.export` does.

    calibrated_on: the fingerprint of its calibration table, if its file has one
    """

    path: Path
    schema: Schema
    training: Training
    export: dict[str, Any]
    is_calibrated: bool
    calibrated_on: str | None = None

    @classmethod
    def of(cls, path: Path, metadata: dict[str, Any]) -> Self:
        export = {"inputs": metadata["layout"], "input_dtype": metadata["input_dtype"]}
        export = {name: value for name, value in export.items() if value != getattr(Layout(), name)}
        if metadata["threshold"] is not None:
            export["threshold"] = metadata["threshold"]
        is_calibrated, table = metadata["calibration"] is not None, metadata.get("calibrated_on") or {}
        return cls(
            path, read_schema(metadata), read_training(metadata), export, is_calibrated, table.get("fingerprint")
        )

    @property
    def time(self) -> str:
        """What `--time` would have to be. A file of version 1 records that only in its words for the split."""
        if self.training.time is not None:
            return self.training.time
        names = [*(column.name for column in self.schema.numeric), *self.schema.left_out]
        return next((name for name in names if self.training.split.endswith(f" rows by {name!r}")), "auto")

    def read_options(self, given: ReadOptions) -> ReadOptions:
        """Words for a gap add up, since callers may still send the earlier ones."""
        stored = {
            name: tuple(value) if isinstance(value, list) else value for name, value in self.training.read.items()
        }
        stated = {name: value for name, value in vars(given).items() if value is not None}
        gaps = tuple(dict.fromkeys([*self.schema.gaps, *given.gaps]))
        options: dict[str, Any] = {"decimal": self.schema.decimal} | stored | stated | {"gaps": gaps}
        return ReadOptions(**options)

    def roles(self, given: Roles, *, has_time: bool, has_valid: bool) -> Roles:
        """A column that is `given` a role, or is dropped, loses the one that it had."""
        schema = self.schema
        taken = {loose(name) for name in (*given.label_names, *given.drop)}
        retyped = {loose(name) for name in (*given.categorical, *given.text, *dict(given.monotone))}

        def role(name: str) -> Any:
            stated, earlier = getattr(given, name), getattr(schema, name)
            return stated or (None if earlier is None or loose(earlier) in taken | retyped else earlier)

        targets, exposure, group = given.targets or schema.targets, role("exposure"), role("group")
        task = given.task or ("ranking" if group is not None else schema.task)
        is_same = (task, [*map(loose, targets)]) == (schema.task, [*map(loose, schema.targets)])
        free = taken | retyped | {loose(exposure or "")}
        positive = schema.classes[schema.positive] if is_same and task == "binary" else None
        sign = -1 if positive is not None and _is_other_class(given.positive, schema) else 1
        monotone = [(name, sign * direction) for name, direction in schema.monotone.items() if loose(name) not in free]
        return replace(
            given,
            targets=targets,
            task=task,
            classes=schema.classes if is_same and given.task is None else (),
            positive=positive if given.positive is None else given.positive,
            group=group if task == "ranking" else given.group,
            weight=role("weight"),
            entity=role("entity"),
            exposure=exposure,
            time=given.time if has_time or has_valid else self.time,
            monotone=(*monotone, *given.monotone),
            keep_outliers=given.keep_outliers or self.training.keep_outliers,
            earlier=schema,
        )

    def export_for(self, schema: Schema, listener: Listener) -> dict[str, Any]:
        """Return the options that a model of this schema inherits, and warn of whatever its callers would notice."""
        export, name = dict(self.export), self.path.name
        if changed := _changed_inputs(self.schema, schema):
            listener.warn(f"The inputs differ from those of {name} in {listed(changed)}, so its callers must change.")
        if _outputs(schema) != _outputs(self.schema):
            listener.warn(f"The outputs differ from those of {name}, so its callers must change.")
        if "threshold" in export and _flagged(schema) != _flagged(self.schema):
            listener.warn(
                f"The threshold of {name}, {export.pop('threshold'):g}, is for another class and is not kept."
            )
        if self.is_calibrated:
            listener.warn(f"The calibration of {name} suits only that model; export with --calibrate to fit another.")
        return export


def _is_other_class(wanted: Label | None, schema: Schema) -> bool:
    """Monotone directions are those of the positive class's probability, so for the other class they turn round."""
    with suppress(InputError):  # Whether a label that is new to this schema exists is for the table to say.
        return wanted is not None and positive_class(schema.classes, np.ones(2), wanted) != schema.positive
    return False


def _changed_inputs(earlier: Schema, schema: Schema) -> list[str]:
    before, after = ({column.name: column.is_string for column in own.columns} for own in (earlier, schema))
    return [name for name in before | after if before.get(name) != after.get(name)]


def _outputs(schema: Schema) -> tuple[object, ...]:
    return schema.outputs, schema.classes


def _flagged(schema: Schema) -> tuple[object, ...]:
    return schema.targets, schema.task == "binary" and schema.classes[schema.positive]
