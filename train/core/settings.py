"""Parameters, each declared once: estimators, `--set` and the manual's table all read these dataclass fields."""

import dataclasses
import math
import numbers
import secrets
from dataclasses import dataclass
from typing import Any, ClassVar

from growboost.models import InputError, Member, Schema
from growboost.train.core.constraints import POWERS


@dataclass(frozen=True)
class Range:
    """Finite numbers from `low` to `high`. `ends` is written as in mathematics: "[)" leaves `high` out."""

    low: float
    high: float = math.inf
    ends: str = "[]"
    whole: bool = False

    def __contains__(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral if self.whole else numbers.Real):
            return False
        number = float(value)
        above = number >= self.low if self.ends[0] == "[" else number > self.low
        below = number <= self.high if self.ends[1] == "]" else number < self.high
        return above and below and math.isfinite(number)

    def __str__(self) -> str:
        kind = "a whole number" if self.whole else "a number"
        if self.high < math.inf:
            return f"{kind} in {self.ends[0]}{self.low:.10g}, {self.high:.10g}{self.ends[1]}"
        return f"{kind} of {self.low:g} or more" if self.ends[0] == "[" else f"{kind} above {self.low:g}"


def option(default: Any, help: str, *allowed: Any) -> Any:
    """Declare a parameter. Each of `allowed` is a `Range`, a class, or one value; the default is always allowed."""
    return dataclasses.field(default=default, metadata={"help": help, "allowed": allowed})


def describe_allowed(field: dataclasses.Field) -> str:
    allowed = field.metadata["allowed"]
    rules = allowed if _admits(allowed, field.default) else (field.default, *allowed)
    words = [
        f"a Python {rule.__name__}" if isinstance(rule, type) else str(rule) if isinstance(rule, Range) else repr(rule)
        for rule in rules
    ]
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _admits(rules: tuple[Any, ...], value: Any) -> bool:
    def admits(rule: Any) -> bool:
        if isinstance(rule, Range):
            return value in rule
        if isinstance(rule, type):
            return isinstance(value, rule)
        return isinstance(value, type(rule)) and value == rule

    return any(map(admits, rules))


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """The parameters of one kind of model, stored as given."""

    # Whether it takes ranking, quantiles, several targets and several processes.
    is_general: ClassVar[bool] = True

    random_state: int | None = option(
        0, "Seeds the holdout and the fit; None draws a seed.", Range(0, whole=True), None
    )
    tweedie_power: float | None = option(
        None, "The power of the Tweedie loss, which it implies; None is 1.5.", Range(1, 2)
    )

    def check(self) -> None:
        """Refuse a parameter that is out of its range."""
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if not _admits((field.default, *field.metadata["allowed"]), value):
                raise InputError(f"{field.name} must be {describe_allowed(field)}, not {value!r}.")

    def require(self, wish: str) -> None:
        """Refuse something that only a general kind of model can do."""
        if not self.is_general:
            raise InputError(f"RGF and blends do not support {wish}; use GrowNet (--model grownet) for that.")

    def seed(self) -> int:
        return secrets.randbits(31) if self.random_state is None else int(self.random_state)

    def needs_validation(self) -> bool:
        """Whether a fit chooses anything on validation rows. If not, none are held out."""
        return True

    def cross_validates(self, n_rows: int, schema: Schema) -> bool:
        """Whether a fit of this many rows makes folds of its own, and so needs no random holdout."""
        return False

    def output_quantiles(self) -> tuple[float, ...]:
        """The ascending quantile levels that the model will predict, if any."""
        return ()

    def implies_regression(self) -> bool:
        """Whether these settings suit only regression, which then need not be inferred from the target."""
        has_log_link = self.tweedie_power is not None or any(loss in tuple(POWERS) for loss in self.losses())
        return has_log_link or bool(self.output_quantiles())

    def losses(self) -> tuple[Any, ...]:
        """The `loss` of each part: a name, or a user's own."""
        return (getattr(self, "loss", "auto"),)

    def forest_jobs(self) -> int | None:
        """The `n_jobs` with which any forest among the members scores rows."""
        return -1

    def validation_error(self, fit: "Fit", figures: dict[str, Any]) -> tuple[str, float]:
        """The name and value of what fits are compared by, lower being better: a named loss, else the main metric."""
        if getattr(self, "loss", "auto") != "auto":
            history = fit.members[0].history
            return history.metric, history.valid[history.steps.index(history.chosen)]
        name, main = next(iter(figures["metrics"].items()))
        error = main["value"] or 0.0
        return (f"1 - {name.upper()}", 1 - error) if figures["task"] == "ranking" else (name, error)


@dataclass(frozen=True, eq=False)
class Fit:
    """Fitted members, and settings with every choice fixed, which repeat the fit without validation rows."""

    members: tuple[Member, ...]
    chosen: Settings
