"""AdamW with a moving average of the weights, as one update of flat tensors."""

from dataclasses import dataclass
from types import ModuleType

from torch import Tensor

from growboost.train.grownet.backend import distributed
from growboost.train.grownet.config.recipe import Pace
from growboost.train.grownet.network.monotone import Box
from growboost.train.grownet.network.weights import Weights


@dataclass(frozen=True)
class OptimiserState:
    """Weights, Adam's two moments of their gradient, and their moving average."""

    values: Weights
    mean: Weights
    square: Weights
    average: Weights

    @classmethod
    def starting_at(cls, values: Weights) -> "OptimiserState":
        return cls(values, values.zeros_like(), values.zeros_like(), values.copy())

    def parts(self) -> tuple[Weights, ...]:
        return self.values, self.mean, self.square, self.average

    def followed_by(self, learner: Weights) -> "OptimiserState":
        pairs = zip(self.parts(), OptimiserState.starting_at(learner).parts(), strict=True)
        return OptimiserState(*(own.followed_by(new) for own, new in pairs))


class Optimiser:
    """Kinds of weight that `pace` leaves out stay as they are. The processes of a job add up their gradients.

    With a `box`, each step ends inside it. The moving average sees the values just before that, so it may stray.
    """

    def __init__(
        self, trained: OptimiserState, pace: Pace, averaging: float, kernels: ModuleType, box: Box | None = None
    ) -> None:
        self.gradient = trained.values.zeros_like()
        self._trained, self._averaging, self._kernels = trained, float(averaging), kernels
        self._blocks, self._box = trained.values.by_block(pace), box

    def step(self, rate: Tensor) -> None:
        distributed.all_reduce_sum_(self.gradient.flat)
        values, mean, square, average = (part.flat for part in self._trained.parts())
        self._kernels.update(values, self.gradient.flat, mean, square, average, self._blocks, rate, self._averaging)
        if self._box:
            self._box.clamp_(self._trained.values)
