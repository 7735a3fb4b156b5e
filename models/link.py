"""From a body's raw scores to probabilities, or to values in the target's units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


def softplus(raw: np.ndarray) -> np.ndarray:
    return np.logaddexp(0.0, raw)


def softmax(raw: np.ndarray) -> np.ndarray:
    shares = np.exp(raw - raw.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda raw: raw,
    "exp": np.exp,
    "softplus": softplus,
    "sigmoid": lambda raw: np.exp(-softplus(-raw)),
    "sort": lambda raw: np.sort(raw, axis=1),  # Sorted quantiles cannot cross.
    "logistic": lambda raw: softmax(np.hstack([np.zeros_like(raw), raw])),  # One log-odds to two probabilities.
    "softmax": softmax,
    "one_vs_rest": lambda raw: softmax(-softplus(-raw)),  # Each sigmoid over the sum of the row's sigmoids.
}


@dataclass(frozen=True)
class Link:
    """`LINKS[name](raw) * scale + shift`, in double. `scale` and `shift` hold one value, or one for each output.

    `non_negative` says, in the same way, which outputs are then raised to 0 if they are below it.
    """

    name: str
    scale: tuple[float, ...] = (1.0,)
    shift: tuple[float, ...] = (0.0,)
    non_negative: tuple[bool, ...] = ()

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        scores = LINKS[self.name](raw.astype(np.float64)) * self.scale + self.shift
        return np.maximum(scores, self.floor) if self.non_negative else scores

    @property
    def floor(self) -> np.ndarray:
        return np.where(self.non_negative or (False,), 0.0, -np.inf)
