"""The losses that have a log link, by name and by power, and the refusal of a target that a loss cannot take."""

import numpy as np

from growboost.metrics.amounts import GAMMA, POISSON, TWEEDIE
from growboost.models import InputError, Schema
from growboost.train.core.problem import Rows

POWERS = {"poisson": POISSON, "gamma": GAMMA, "tweedie": TWEEDIE}


def loss_power(loss: str, schema: Schema) -> float | None:
    """Return the Tweedie power that this name for a loss stands for, or None if it has no log link."""
    if loss in ("auto", "tweedie") and schema.tweedie_power is not None:
        return schema.tweedie_power
    return POWERS.get(loss)


def power_name(power: float) -> str:
    return {POISSON: "Poisson", GAMMA: "gamma"}.get(power, "Tweedie")


def refuse_targets(wrong: np.ndarray, needs: str, schema: Schema, rows: Rows) -> None:
    """Refuse the first row that has a `wrong` target, (n_rows, n_targets)."""
    refused = np.argwhere(wrong)
    if len(refused):
        row, target = refused[np.argmin(rows.position[refused[:, 0]])]
        raise InputError(
            f"This loss needs {needs}, but column {schema.targets[target]!r} has {rows.y[row, target]:g} "
            f"in row {rows.position[row]}; correct such rows, or choose another loss or task."
        )
