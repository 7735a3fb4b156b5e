"""A forest's parameters, under rgf_python's names."""

import math
from dataclasses import dataclass
from typing import Literal

from growboost.models import InputError
from growboost.train.core.constraints import POWERS
from growboost.train.core.settings import Range, Settings, option

Auto = Literal["auto"]
_COUNT = Range(1, 10**9, whole=True)
_LEAVES = Range(0, 10**7, whole=True)


@dataclass(kw_only=True, eq=False, repr=False)
class RGFSettings(Settings):
    """Given `l2`, `max_leaf` and `opt_interval`, this grows the reference program's forest."""

    is_general = False

    max_leaf: int | tuple[int, ...] | Auto = option(
        "auto", "Leaves in a forest, or in each class's; auto chooses on validation.", _LEAVES, tuple
    )
    l2: float | Auto = option("auto", "The penalty, relative to the mean loss; auto chooses on validation.", Range(0))
    opt_interval: int | Auto = option(
        "auto", "Leaves between refits of all weights; auto grows with the forest.", _COUNT
    )
    preset: str = option("default", "The effort spent on whatever is automatic.", "fast", "best")
    search: str = option(
        "auto",
        "`greedy` is the reference's. auto is `anchored` unless l2 and max_leaf are given.",
        "greedy",
        "anchored",
    )
    n_forests: int | Auto = option("auto", "Anchored forests to average.", Range(1, 1000, whole=True))
    algorithm: str = option("RGF", "The regulariser.", "RGF_Opt", "RGF_Sib")
    loss: str = option("auto", "auto is LS for regression and Log for classes.", "LS", "Log", "Expo", "Abs", *POWERS)
    sl2: float | None = option(None, "Replaces l2 in the split search.", Range(0))
    reg_depth: float = option(1.0, "Each level of depth multiplies the penalty by this.", Range(1))
    normalize: bool | Auto = option("auto", "Start from a constant; auto does, except for greedy classifiers.", bool)
    min_samples_leaf: float | Auto = option(
        "auto", "The fewest rows in a leaf, or their share; auto is 10, or 3 if anchored.", _COUNT, Range(0, 0.5, "(]")
    )
    n_iter: int | None = option(None, "Passes in a refit; None is 10 for LS and else 5, or 2 if anchored.", _COUNT)
    n_tree_search: int = option(1, "How many of the newest trees may still grow.", _COUNT)
    learning_rate: float = option(0.5, "The share of a Newton step that a refit takes.", Range(0, ends="(]"))
    calc_prob: str = option("sigmoid", "How three or more classes' scores become probabilities.", "softmax")
    n_jobs: int | None = option(-1, "Threads; -1 is every core. The model is the same.", Range(-1024, whole=True), None)
    test_interval: int = option(100, "No effect; rgf_python takes it.", _COUNT)
    memory_policy: str = option("generous", "No effect; rgf_python takes it.", "conservative")
    init_model: None = option(None, "rgf_python's warm start from its own files, which is not supported.")

    def check(self) -> None:
        super().check()
        if isinstance(self.max_leaf, tuple) and not all(count in _LEAVES for count in self.max_leaf):
            raise InputError(f"Each of max_leaf must be {_LEAVES}, not {self.max_leaf!r}.")
        if self.loss == "Abs" and 0 in (self.l2, self.sl2):
            raise InputError("With loss='Abs' the penalty alone sizes each step, so l2 and sl2 must be above 0.")
        if self.loss == "Abs" and self.search == "anchored":
            raise InputError("The anchored search needs a loss with curvature; with loss='Abs' use search='greedy'.")
        if self.n_forests not in ("auto", 1) and not self.is_anchored():
            raise InputError("Greedy forests are all the same, so n_forests above 1 needs search='anchored'.")

    def is_anchored(self) -> bool:
        if self.search == "auto":
            return self.needs_validation() and self.loss != "Abs"
        return self.search == "anchored"

    def leaf_rows(self, n_rows: int) -> int:
        """The fewest of `n_rows` training rows that a leaf may hold."""
        fewest = self.min_samples_leaf if self.min_samples_leaf != "auto" else 3 if self.is_anchored() else 10
        return math.ceil(fewest * n_rows if fewest < 1 else fewest)

    def n_passes(self, loss: str) -> int:
        """The passes in a refit under this loss, which is not auto."""
        return int(self.n_iter or (2 if self.is_anchored() else 10 if loss == "LS" else 5))

    def needs_validation(self) -> bool:
        return "auto" in (self.l2, self.max_leaf)

    def forest_jobs(self) -> int | None:
        return self.n_jobs
