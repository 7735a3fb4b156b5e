"""A GrowNet and a forest, weighed on validation rows."""

import copy
import dataclasses
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from growboost import metrics
from growboost.models import InputError, Member, Task
from growboost.train.forest.settings import RGFSettings
from growboost.train.grownet.settings import GrowNetSettings
from growboost.train.problem import Problem, Rows
from growboost.train.run import Run
from growboost.train.scoring import score_rows
from growboost.train.settings import Fit, Range, Settings, option

_PARTS: dict[str, type[Settings]] = {"grownet": GrowNetSettings, "rgf": RGFSettings}
_SHARED = ("random_state", "preset", "device", "verbose")
_N_SHARES = 50  # Weights are multiples of 1 / 50, so that a member of next to no use gets none.

_PartSettings: Any = dataclasses.make_dataclass(
    "_PartSettings",
    [
        (f"{prefix}__{field.name}", field.type, dataclasses.field(default=field.default, metadata=field.metadata))
        for prefix, part in _PARTS.items()
        for field in dataclasses.fields(part)
        if field.name not in _SHARED
    ],
    kw_only=True,
    eq=False,
    repr=False,
)


@dataclass(kw_only=True, eq=False, repr=False)
class BlendSettings(_PartSettings, Settings):
    """Each other parameter of a part is a field too, as `grownet__NAME` or `rgf__NAME`."""

    is_general = False

    preset: str = option("default", "The preset of both parts.", "fast", "best")
    device: str = option("auto", "Where GrowNet trains.", "cpu", "cuda")
    verbose: int = option(0, "Above 0, an estimator reports its progress.", Range(0, whole=True), bool)
    grownet_weight: float | str = option(
        "auto", "GrowNet's weight; the forest has the rest. auto chooses on validation.", Range(0, 1)
    )

    def check(self) -> None:
        super().check()
        for prefix in _PARTS:
            self.part(prefix).check()
        if self.part("grownet").output_quantiles():
            raise InputError("A blend cannot predict quantiles, because a forest cannot; use GrowNet alone.")

    def implies_regression(self) -> bool:
        return self.part("grownet").implies_regression()

    def needs_validation(self) -> bool:
        return self.grownet_weight == "auto" or any(self.part(prefix).needs_validation() for prefix in self._wanted())

    def forest_jobs(self) -> int | None:
        return self.part("rgf").forest_jobs()

    def validation_error(self, fit: Fit, figures: dict[str, Any]) -> tuple[str, float]:
        """The parts' losses may differ, so this is the metric that the blend is weighed by."""
        name = self._metric(figures["task"])
        return name, figures["metrics"][name]["value"] or 0.0

    def fit_members(self, problem: Problem, run: Run) -> Fit:
        fits = {prefix: self.part(prefix).fit_members(problem, run.part(prefix)) for prefix in self._wanted()}
        if not isinstance(self.grownet_weight, str):
            share = float(self.grownet_weight)
        elif problem.valid is None:
            share = 0.5
        else:
            share = self._weigh(fits["grownet"].members, fits["rgf"].members, problem, problem.valid)
            run.listener.note(f"The blend is {share:.0%} GrowNet and {1 - share:.0%} forest.")

        chosen = copy.copy(self)
        chosen.grownet_weight = share
        members: list[Member] = []
        for prefix, fit in fits.items():
            for field in dataclasses.fields(fit.chosen):
                if field.name not in _SHARED:
                    setattr(chosen, f"{prefix}__{field.name}", getattr(fit.chosen, field.name))
            if weight := share if prefix == "grownet" else 1 - share:
                members += [replace(member, weight=member.weight * weight) for member in fit.members]
        return Fit(tuple(members), chosen)

    def part(self, prefix: str) -> Settings:
        """The settings of the part called `grownet` or `rgf`."""
        names = [field.name for field in dataclasses.fields(_PARTS[prefix])]
        return _PARTS[prefix](
            **{name: getattr(self, name if name in _SHARED else f"{prefix}__{name}") for name in names}
        )

    def _wanted(self) -> list[str]:
        """The parts that may get some weight."""
        return [prefix for prefix, none in (("grownet", 0), ("rgf", 1)) if self.grownet_weight != none]

    def _weigh(self, networks: tuple[Member, ...], forests: tuple[Member, ...], problem: Problem, valid: Rows) -> float:
        first, second = (score_rows(own, problem.schema, valid, self.forest_jobs()) for own in (networks, forests))
        return choose_share(first, second, valid.y, valid.weight, self._metric(problem.schema.task))

    def _metric(self, task: Task) -> str:
        if task != "regression":
            return "log_loss"
        return "mae" if self.rgf__loss == "Abs" else "rmse"


def choose_share(first: np.ndarray, second: np.ndarray, y: np.ndarray, weight: np.ndarray | None, metric: str) -> float:
    """Return the weight of the `first` scores in a mix with the `second`, both (n_rows, n_scores).

    It is the mean of all weights, each counted by the likelihood that it gives `y`. On many rows that is the best
    weight. On few it stays nearer a half, where the best one would mostly follow the noise.
    """
    shares = np.linspace(0, 1, _N_SHARES + 1)
    errors = np.array([getattr(metrics, metric)(y, share * first + (1 - share) * second, weight) for share in shares])
    n_rows = len(y) if weight is None else weight.sum() ** 2 / np.square(weight).sum()
    surprise = errors if metric == "log_loss" else np.log(np.maximum(errors, np.finfo(np.float64).tiny))
    likelihood = np.exp(-n_rows * (surprise - surprise.min()))
    return round(_N_SHARES * float(np.average(shares, weights=likelihood))) / _N_SHARES
