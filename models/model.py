"""A fitted model: one schema and weighted members. A single GrowNet, a bag and a blend all have this shape.

A model's *scores* are (n_rows, n_scores) doubles, the weighted sum of its members' scores after their links:
a probability for each class, or else a value for each of `Schema.outputs`.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from growboost.models.bodies import Forest, Network
from growboost.models.encoder import Encoder
from growboost.models.link import Link
from growboost.models.schema import Schema


@dataclass(frozen=True)
class History:
    """The error, lower being better, after each of `steps`. `chosen` is the step that the member was saved at.

    `valid` is empty for a member that was fitted without validation rows.
    """

    unit: Literal["stage", "leaves"]
    metric: str
    steps: tuple[int, ...]
    train: tuple[float, ...]
    valid: tuple[float, ...]
    chosen: int


@dataclass(frozen=True, eq=False)
class Member:
    encoder: Encoder
    body: Network | Forest
    link: Link
    history: History
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Probe:
    """Made-up rows with the trainer's own scores for them, against which an exported graph is checked.

    numeric:     (n_rows, n_numeric) float64
    categorical: n_rows tuples of n_categorical texts
    scores:      (n_rows, n_scores) float64
    """

    numeric: np.ndarray
    categorical: tuple[tuple[str, ...], ...]
    scores: np.ndarray


@dataclass(frozen=True)
class Training:
    """What is kept about the run that made a model.

    baseline:    the best constant scores, (n_scores,)
    spread:      the unit in which two sets of scores are compared: each target's standard deviation; 1 for classes
    fingerprint: identifies the training table, so that figures on it can be labelled in-sample
    split:       how the validation rows were chosen, in words
    validation:  the figures on those rows, as JSON
    settings:    the parameters, as JSON

    The rest lets another model be trained like this one. Files of version 1 lack it.

    time:          the column whose latest rows were held out, or else "auto" or "none" as it was given
    latest:        that column's greatest value
    read:          the `--read` options that were given, as JSON
    keep_outliers: whether targets that look mistyped were allowed
    export:        the `inputs`, `input_dtype` and `threshold` that export takes unless it is given others
    """

    n_rows: int = 0
    baseline: tuple[float, ...] = ()
    spread: tuple[float, ...] = (1.0,)
    fingerprint: str = ""
    split: str = ""
    validation: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    time: str | None = None
    latest: float | None = None
    read: dict[str, Any] = field(default_factory=dict)
    keep_outliers: bool = False
    export: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Model:
    """The members' weights add up to 1."""

    schema: Schema
    members: tuple[Member, ...]
    probe: Probe
    training: Training
