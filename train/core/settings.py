"""Parameters, each declared once: estimators, `--set` and the manual's table all read these dataclass fields."""

import dataclasses
import math
import numbers
import secrets
import time
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from growboost.metrics.catalog import as_error, error_name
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


def option_of(settings: type, name: str, default: Any = dataclasses.MISSING) -> Any:
    """Declare a parameter as another class of settings has, with another `default` if one is given."""
    (field,) = (field for field in dataclasses.fields(settings) if field.name == name)
    return dataclasses.field(
        default=field.default if default is dataclasses.MISSING else default, metadata=field.metadata
    )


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
    time_limit: float | None = option(
        None, "Seconds for the whole fit, which then keeps the best that it has.", Range(0, ends="(]")
    )
    category_statistics: bool = option(
        False, "Add out-of-fold counts and mean targets of the categories, and pairs of them, that help.", True, False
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

    def deadline(self) -> float:
        """When a fit that starts now should end, by `time.monotonic`."""
        return time.monotonic() + (self.time_limit or math.inf)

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
        return error_name(name), as_error(name, main["value"] or 0.0)


@dataclass(frozen=True, eq=False)
class Fit:
    """Fitted members, and settings with every choice fixed, which repeat the fit without validation rows.

    out_of_fold: (n_rows, n_scores), each training row's scores from a fit that did not see it, if there were folds
    expected:    the same, made as much worse as the members are than those fits; the reported figures are of these
    """

    members: tuple[Member, ...]
    chosen: Settings
    out_of_fold: np.ndarray | None = None
    expected: np.ndarray | None = None
