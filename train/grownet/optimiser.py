"""AdamW with a moving average of the weights, as one update of flat tensors."""

from dataclasses import dataclass
from types import ModuleType

from torch import Tensor

from growboost.train.grownet import peers
from growboost.train.grownet.recipe import Pace
from growboost.train.grownet.weights import Weights


@dataclass(frozen=True)
class Trained:
    """Weights, Adam's two moments of their gradient, and their moving average."""

    values: Weights
    mean: Weights
    square: Weights
    average: Weights

    @classmethod
    def starting_at(cls, values: Weights) -> "Trained":
        return cls(values, values.zeros_like(), values.zeros_like(), values.copy())

    def parts(self) -> tuple[Weights, ...]:
        return self.values, self.mean, self.square, self.average

    def followed_by(self, learner: Weights) -> "Trained":
        pairs = zip(self.parts(), Trained.starting_at(learner).parts(), strict=True)
        return Trained(*(own.followed_by(new) for own, new in pairs))


class Optimiser:
    """Kinds of weight that `pace` leaves out stay as they are. The processes of a job add up their gradients."""

    def __init__(self, trained: Trained, pace: Pace, averaging: float, kernels: ModuleType) -> None:
        self.gradient = trained.values.zeros_like()
        self._trained, self._averaging, self._kernels = trained, float(averaging), kernels
        self._blocks = trained.values.by_block(pace)

    def step(self, rate: Tensor) -> None:
        peers.add_up_(self.gradient.flat)
        values, mean, square, average = (part.flat for part in self._trained.parts())
        self._kernels.update(values, self.gradient.flat, mean, square, average, self._blocks, rate, self._averaging)
