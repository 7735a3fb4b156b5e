"""The default model's parameters, and what follows from them for a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from growboost.models import Schema
from growboost.train.core.constraints import POWERS
from growboost.train.core.problem import Rows
from growboost.train.core.settings import Fit, Range, Settings, option, option_of
from growboost.train.forest.settings import RGFSettings
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.runtime.processes import JOINED

MAX_TAUGHT_ROWS = 100_000  # Beyond this, teaching would take minutes, and one GrowNet is fitted.
MAX_TAUGHT_VALUES = 20_000_000
BEST_FACTOR = 10  # `best` teaches tables this many times as large.
MAX_FOREST_CLASSES = 32  # Each class has a forest of its own.
MAX_FOREST_CELLS = 10_000  # Beyond this many rows times classes, they are grown with the fast preset.
_FOREST_LOSSES = ("auto", "squared_error", "log_loss", *POWERS)


@dataclass(kw_only=True, eq=False, repr=False)
class AutoSettings(Settings):
    preset: str = option(
        "default",
        "`best` adds folds and kinds of teacher, and ships them if clearly better. `fast` and `paper` are one GrowNet.",
        "fast",
        "best",
        "paper",
    )
    loss: str | Callable = option_of(GrowNetSettings, "loss")
    quantiles: Sequence[float] | float | None = option_of(GrowNetSettings, "quantiles")
    device: str = option_of(GrowNetSettings, "device")
    category_statistics: bool = option_of(Settings, "category_statistics", default=True)
    n_folds: int | Literal["auto"] = option(
        "auto", "Folds of teachers; auto is fewer for a larger table.", Range(2, 100, whole=True)
    )
    student_gap: float = option(
        0.002,
        "A small student is kept if within this share of its teachers' error. More gives a model that scores faster.",
        Range(0, 1),
    )

    def check(self) -> None:
        super().check()
        self.grownet().check()

    def output_quantiles(self) -> tuple[float, ...]:
        return self.grownet().output_quantiles()

    def implies_regression(self) -> bool:
        return self.grownet().implies_regression()

    def validation_error(self, fit: Fit, figures: dict[str, Any]) -> tuple[str, float]:
        return self.grownet().validation_error(fit, figures)

    def cross_validates(self, n_rows: int, schema: Schema) -> bool:
        if self.preset in ("fast", "paper") or JOINED.get().size > 1:
            return False
        size = max(n_rows / MAX_TAUGHT_ROWS, n_rows * (len(schema.columns) + len(schema.classes)) / MAX_TAUGHT_VALUES)
        return self.n_folds != "auto" or size <= (BEST_FACTOR if self.preset == "best" else 1)

    def count_folds(self, n_rows: int) -> int:
        if self.n_folds != "auto":
            return int(self.n_folds)
        if self.preset == "best":
            return 10 if n_rows < 20_000 else 5
        return 8 if n_rows < 1_500 else 5

    def grownet(self) -> GrowNetSettings:
        """One plain GrowNet with the parameters that it shares with these."""
        shared = {field.name for field in fields(GrowNetSettings)} & {field.name for field in fields(AutoSettings)}
        return GrowNetSettings(**{name: getattr(self, name) for name in shared})

    def teacher_kinds(self, schema: Schema, rows: Rows) -> list[Settings]:
        """The most useful come first."""
        network = replace(self.grownet(), preset="default")
        is_costly = len(rows) * len(schema.classes) > MAX_FOREST_CELLS and schema.task == "multiclass"
        forest = RGFSettings(
            preset="fast" if is_costly else "default", n_jobs=1, loss=self.loss if self.loss in POWERS else "auto"
        )
        kinds: list[Settings] = [network, forest]
        # Effects on an amount often multiply, which a log link learns more easily.
        is_squared = schema.task == "regression" and self.loss in ("auto", "squared_error")
        is_amount = is_squared and not (schema.tweedie_power or schema.quantiles) and rows.y.min() >= 0
        if is_amount:
            kinds.append(replace(forest, loss="poisson"))
        if self.preset == "best":
            kinds += [replace(network, loss="poisson")] if is_amount else []
            kinds += [
                replace(network, max_learners=3, n_layers=2),
                replace(forest, search="greedy", algorithm="RGF_Sib"),
                replace(network, correct_epochs=5.0, patience=None, n_stages=16),
                replace(network, d_embedding=0),
            ]
        has_forest = self.loss in _FOREST_LOSSES and not (schema.group or schema.quantiles or len(schema.targets) > 1)
        has_forest = has_forest and len(schema.classes) <= MAX_FOREST_CLASSES
        return [kind for kind in kinds if has_forest or not isinstance(kind, RGFSettings)]


@dataclass(kw_only=True, eq=False, repr=False)
class ChosenSettings(AutoSettings):
    """What validation chose: each kind of teacher at its size, its weight in the mix, and the mix's error."""

    kinds: tuple[Settings, ...] = ()
    weights: tuple[float, ...] = ()
    error: float = 0.0

    def teacher_kinds(self, schema: Schema, rows: Rows) -> list[Settings]:
        return list(self.kinds)
