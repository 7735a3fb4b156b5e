"""GrowNet's parameters. This module imports no torch, so that options are checked before the wait for it."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from growboost.models import InputError, Schema
from growboost.train.core.constraints import POWERS
from growboost.train.core.settings import Range, Settings, option
from growboost.train.grownet.config.recipe import Recipe, preset_recipe

Auto = Literal["auto"]
REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", *POWERS, "quantile")
LOSSES = (*REGRESSION_LOSSES, "log_loss", "pairwise", "i_divergence", "lambdarank", "softmax")
DEFAULT_QUANTILES = (0.1, 0.5, 0.9)
_SWITCH = (True, False)
_SHARE = Range(0, 1, "[)")
_EPOCHS = Range(0, 10_000)
_STAGES = Range(1, 1000, whole=True)


@dataclass(kw_only=True, eq=False, repr=False)
class GrowNetSettings(Settings):
    """A parameter left at "auto" follows from the preset and the table's size."""

    preset: str = option(
        "default", "`fast` trains less, `best` bags several GrowNets, `paper` is as published.", "fast", "best", "paper"
    )
    loss: str | Callable = option("auto", "What to minimise: a name, or your own loss.", *LOSSES, Callable)
    quantiles: Sequence[float] | float | None = option(
        None, "Levels to predict; they imply the quantile loss.", Range(0, 1, "()"), tuple, list, np.ndarray
    )
    huber_delta: float | Auto = option(
        "auto", "Where the Huber loss turns linear, in spreads of the target.", Range(0, ends="(]")
    )
    device: str = option("auto", "Where to train; `auto` takes a GPU for a large fit.", "cpu", "cuda")

    n_stages: int | Auto = option("auto", "Stages of growth and correction. Validation keeps one.", _STAGES)
    max_learners: int | Auto | None = option("auto", "Stages beyond this many only correct.", _STAGES, None)
    d_hidden: int | Auto = option(
        "auto", "Units in a hidden layer. Multiples of 16 train fastest.", Range(1, 4096, whole=True)
    )
    n_layers: int | Auto = option("auto", "Hidden layers in a learner.", Range(1, 32, whole=True))
    n_bags: int | Auto = option("auto", "GrowNets that train side by side and are averaged.", Range(1, 64, whole=True))
    second_order: bool | Auto = option("auto", "Grow by a Newton step, not by the gradient alone.", *_SWITCH)
    stacking: bool | Auto = option("auto", "Give each learner the last hidden layer of the one before.", *_SWITCH)
    boost_rate: float | Auto = option("auto", "A new learner's boost rate.", Range(0, ends="(]"))
    learn_boost_rates: bool | Auto = option("auto", "Train the boost rates in the corrective step.", *_SWITCH)
    correct_every: int | Auto = option("auto", "Correct after every n-th stage; 0 is never.", Range(0, whole=True))
    batch_norm: bool | Auto = option("auto", "Normalise each hidden layer over the batch.", *_SWITCH)
    subsample: float | Auto = option(
        "auto", "The share of rows, or queries, that each stage trains on.", Range(0, 1, "(]")
    )

    grow_epochs: float | Auto = option("auto", "Epochs of a new learner's fit.", _EPOCHS)
    correct_epochs: float | Auto = option("auto", "Epochs of a corrective step.", _EPOCHS)
    min_epoch_steps: int | Auto = option("auto", "The fewest steps that count as an epoch.", Range(1, whole=True))
    batch_size: int | Auto = option("auto", "Rows a step.", Range(1, whole=True))
    learning_rate: float | Auto = option("auto", "AdamW's rate at the start of the schedule.", Range(0, ends="(]"))
    correct_rate: float | Auto = option("auto", "The corrective step's multiple of that rate.", Range(0, ends="(]"))
    schedule: str = option(
        "auto", "How the rate falls; `halving` halves it every 15 stages.", "cosine", "halving", "constant"
    )
    weight_decay: float | Auto = option("auto", "How far weights decay in an epoch at the full rate.", Range(0, 10))
    average_epochs: float | Auto = option("auto", "The span of the weights' moving average; 0 turns it off.", _EPOCHS)
    dropout: float | Auto = option("auto", "The share of units hidden from the heads in correction.", _SHARE)
    gap_dropout: float | Auto = option(
        "auto", "Values shown as gaps in correction, times the share of the error that is left.", _SHARE
    )
    d_embedding: int | Auto = option(
        "auto", "Learned channels a number; 0 turns the embedding off.", Range(0, 64, whole=True)
    )
    n_bins: int | Auto = option("auto", "Linear pieces in a number's embedding.", Range(1, 512, whole=True))
    patience: int | Auto | None = option(
        "auto", "Stop after this many stages with no better validation error.", _STAGES, None
    )
    last_stage: int | None = option(None, "Stop after this stage, on the schedule of `n_stages`.", _STAGES)
    goal: float | None = option(None, "Stop once the validation error is this low.", Range(0))

    def check(self) -> None:
        super().check()
        if self.quantiles is not None:
            levels = np.ravel(np.array(self.quantiles, dtype=object)).tolist()
            if not levels or not all(level in Range(0, 1, "()") for level in levels):
                raise InputError(f"quantiles must be numbers between 0 and 1, not {self.quantiles!r}.")
            if self.loss not in ("auto", "quantile"):
                raise InputError(f"quantiles need loss='quantile', not {self.loss!r}; give one or the other.")

    def output_quantiles(self) -> tuple[float, ...]:
        if self.quantiles is None:
            return DEFAULT_QUANTILES if self.loss == "quantile" else ()
        return tuple(np.unique(self.quantiles).tolist())

    def implies_regression(self) -> bool:
        return self.loss in REGRESSION_LOSSES or super().implies_regression()

    def recipe(self, n_rows: int, schema: Schema, sample: pl.DataFrame) -> Recipe:
        """`n_rows` counts the training rows of all processes, and `sample` holds the features of some."""
        numbers = (sample[column.name] for column in schema.numeric)
        n_curves = sum(own.head(100).n_unique() > 2 or own.n_unique() > 2 for own in numbers)
        given = {field.name: getattr(self, field.name) for field in dataclasses.fields(Recipe)}
        given = {name: value for name, value in given.items() if value != "auto"}
        return dataclasses.replace(preset_recipe(self.preset, n_rows, n_curves, schema), **given)
