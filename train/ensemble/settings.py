"""A blend's parameters."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from growboost.metrics.catalog import main_metric
from growboost.models import InputError, Task
from growboost.train.core.settings import Fit, Range, Settings, option
from growboost.train.forest.settings import RGFSettings
from growboost.train.grownet.config.settings import GrowNetSettings

_PARTS: dict[str, type[Settings]] = {"grownet": GrowNetSettings, "rgf": RGFSettings}
SHARED = ("random_state", "time_limit", "category_statistics", "preset", "device", "tweedie_power")

_PartSettings: Any = dataclasses.make_dataclass(
    "_PartSettings",
    [
        (f"{prefix}__{field.name}", field.type, dataclasses.field(default=field.default, metadata=field.metadata))
        for prefix, part in _PARTS.items()
        for field in dataclasses.fields(part)
        if field.name not in SHARED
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
        return any(self.part(prefix).implies_regression() for prefix in _PARTS)

    def losses(self) -> tuple[Any, ...]:
        return self.grownet__loss, self.rgf__loss

    def needs_validation(self) -> bool:
        return self.grownet_weight == "auto" or any(
            self.part(prefix).needs_validation() for prefix in self.wanted_parts()
        )

    def forest_jobs(self) -> int | None:
        return self.part("rgf").forest_jobs()

    def validation_error(self, fit: Fit, figures: dict[str, Any]) -> tuple[str, float]:
        """The parts' losses may differ, so this is the metric that the blend is weighed by."""
        name = self.weighing_metric(figures["task"])
        return name, figures["metrics"][name]["value"] or 0.0

    def part(self, prefix: str) -> Settings:
        """The settings of the part called `grownet` or `rgf`."""
        names = [field.name for field in dataclasses.fields(_PARTS[prefix])]
        return _PARTS[prefix](
            **{name: getattr(self, name if name in SHARED else f"{prefix}__{name}") for name in names}
        )

    def wanted_parts(self) -> list[str]:
        """The parts that may get some weight."""
        return [prefix for prefix, none in (("grownet", 0), ("rgf", 1)) if self.grownet_weight != none]

    def weighing_metric(self, task: Task) -> str:
        return "mae" if task == "regression" and self.rgf__loss == "Abs" else main_metric(task)
