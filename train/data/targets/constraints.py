"""What the user asks of the model's form: an exposure, a loss with a log link, and monotone columns."""

from collections.abc import Mapping
from dataclasses import replace

from growboost.metrics.amounts import GAMMA, TWEEDIE, implied_power
from growboost.models import InputError, Schema
from growboost.tables import check_exposure
from growboost.train.core.constraints import POWERS, power_name, refuse_targets
from growboost.train.core.problem import Rows
from growboost.train.core.settings import Settings
from growboost.train.features.exposure import exposures
from growboost.train.features.raw import CYCLES, usable_cycles


def with_constraints(schema: Schema, exposure: str | None, monotone: tuple[tuple[str, int], ...]) -> Schema:
    """Return the schema with the exposure, and with the directions of those columns that the model reads."""
    types, directions = {column.name: column.type for column in schema.columns}, dict(monotone)
    for name, direction in monotone:
        if directions[name] != direction:
            raise InputError(f"Column {name!r} is given as both increasing and decreasing; keep one.")
        if len(schema.classes) > 2:
            raise InputError(
                f"A monotone constraint needs one score to act on, and {schema.targets[0]!r} has "
                f"{len(schema.classes):,} classes; leave out the constraint on {name!r}, or train on two classes."
            )
        if name == exposure or (name not in types and schema.left_out.get(name, "dropped") == "dropped"):
            raise InputError(f"Column {name!r} is no feature, so it cannot be monotone; leave out its constraint.")
        if any(column.name == name for column in schema.categorical):
            raise InputError(
                f"Column {name!r} holds categories, which have no order; give it numbers or leave out its constraint."
            )
    if exposure is not None:
        _check_exposure_column(schema, exposure, types)
    kept = {name: directions[name] for name in types if name in directions}
    numeric = tuple(
        # A calendar starts afresh each week or year, so no monotone score can follow it.
        replace(column, unused_cycles=tuple(CYCLES)) if column.name in kept and usable_cycles(column) else column
        for column in schema.numeric
    )
    return replace(schema, numeric=numeric, exposure=exposure, monotone=kept)


def _check_exposure_column(schema: Schema, name: str, types: Mapping[str, str]) -> None:
    if schema.task != "regression" or schema.quantiles or len(schema.targets) > 1:
        raise InputError("An exposure scales the mean of one count or amount; leave it out, or predict such a target.")
    if types.get(name) != "number":
        raise InputError(f"Column {name!r} cannot be the exposure; name a column of numbers that has no other role.")
    if len(types) == 1:
        raise InputError(f"No column is left to learn from beside the exposure {name!r}; add one.")


def with_power(schema: Schema, settings: Settings, rows: Rows) -> Schema:
    """Return the schema with its loss's Tweedie power. An exposure alone means Poisson for counts, else Tweedie."""
    losses, given = settings.losses(), settings.tweedie_power
    named = [loss for loss in losses if loss in tuple(POWERS)]  # A user's own loss need not be hashable.
    if given is not None and not any(loss in ("auto", "tweedie") for loss in losses):
        raise InputError(f"tweedie_power needs loss='tweedie', not {losses[0]!r}; give one or the other.")
    if schema.exposure is not None and any(loss not in ("auto", *POWERS) for loss in losses):
        raise InputError(f"An exposure needs a loss with a log link; use one of {', '.join(POWERS)}, or name none.")
    if given is not None or "tweedie" in named:
        power = float(given or TWEEDIE)
    elif named:
        power = POWERS[named[0]]
    elif schema.exposure is not None:
        power = implied_power(rows.y) or TWEEDIE
    else:
        return schema
    if schema.task != "regression" or schema.quantiles:
        task = "quantile" if schema.quantiles else schema.task
        raise InputError(f"The {power_name(power)} loss does not suit a {task} task; choose another loss or task.")
    return replace(schema, tweedie_power=power)


def check_amounts(schema: Schema, settings: Settings, rows: Rows, source: str) -> None:
    """Refuse the first row whose exposure or target the schema's loss cannot take."""
    if (size := exposures(rows, schema)) is not None:
        check_exposure(size, str(schema.exposure), source, rows.position, labelled=True)
    if schema.tweedie_power == GAMMA or "gamma" in settings.losses():
        refuse_targets(rows.y <= 0, "targets above 0", schema, rows)
    elif schema.tweedie_power is not None:
        refuse_targets(rows.y < 0, "targets of 0 or more", schema, rows)
