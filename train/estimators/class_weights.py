"""scikit-learn's `class_weight`, as a factor on each row's weight."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from growboost.models import InputError, Label
from growboost.models.wording import listed
from growboost.train.core.settings import Range
from growboost.train.data.sources.reading import Source
from growboost.train.data.targets.labels import Roles


def class_factors(class_weight: Any, source: Source, roles: Roles) -> dict[Label, float]:
    """Return each training class's factor. "balanced" gives every class the same total weight, and keeps the sum."""
    rows = pl.DataFrame(_labels_and_weights(source, roles), ["label", "weight"]).drop_nulls("label")
    totals = dict(rows.group_by("label", maintain_order=True).sum().iter_rows())
    if isinstance(class_weight, str) and class_weight == "balanced":
        share = sum(totals.values()) / max(1, sum(total > 0 for total in totals.values()))
        return {label: share / total if total > 0 else 1.0 for label, total in totals.items()}
    if not isinstance(class_weight, Mapping) or not all(factor in Range(0) for factor in class_weight.values()):
        raise InputError(f"class_weight must be 'balanced' or a dict of weights of 0 or more, not {class_weight!r}.")
    # A fold may lack a class, so a label that y lacks is a mistake only while some class goes without a weight.
    unknown = [label for label in class_weight if label not in totals]
    if unknown and any(label not in class_weight for label in totals):
        raise InputError(f"class_weight has {listed(unknown)}, and y has the classes {listed(totals)}; use those.")
    return {label: float(class_weight.get(label, 1)) for label in totals}


def reweighted(source: Source, roles: Roles, factors: dict[Label, float]) -> Source:
    if not factors:
        return source
    labels, weights = _labels_and_weights(source, roles)
    assert source.labels is not None
    own = pl.Series([factors.get(label, 1.0) for label in labels], dtype=pl.Float64)
    return Source(source.table, source.labels.with_columns(weights * own))


def _labels_and_weights(source: Source, roles: Roles) -> list[pl.Series]:
    """A weight that is no number becomes a gap, which the pipeline refuses by its row."""
    assert source.labels is not None and roles.weight is not None
    return [source.labels[roles.targets[0]], source.labels[roles.weight].cast(pl.Float64, strict=False)]
