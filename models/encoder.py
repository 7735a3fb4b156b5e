"""How a member turns raw columns into the numbers that its body reads.

The encoded row is every number's channels, in order, then every category's.
"""

from dataclasses import dataclass

import numpy as np

from growboost.models.derived import Derived

SECONDS_A_DAY = 86_400.0


@dataclass(frozen=True)
class Cycle:
    """A calendar feature: whole `unit`s of seconds since 1970, modulo `length`."""

    unit: float
    length: float

    def __call__(self, seconds: np.ndarray) -> np.ndarray:
        units = np.floor(seconds / self.unit)
        return units - np.floor(units / self.length) * self.length


TIME_OF_DAY = Cycle(1.0, SECONDS_A_DAY)
DAY_OF_WEEK = Cycle(SECONDS_A_DAY, 7.0)
DAY_OF_YEAR = Cycle(SECONDS_A_DAY, 365.2425)


@dataclass(frozen=True, eq=False)
class Curve:
    """A piecewise-linear map from one number to a few channels, constant beyond its outer knots.

    It reads `float32((x - centre) * scale)`, computed in double so that large values keep their differences.

    knots:  (n_knots,) float32, strictly ascending, at least two
    values: (n_knots, width) float32, the channels at each knot
    gap:    (width,) float32, the channels of a NaN
    """

    centre: float
    scale: float
    knots: np.ndarray
    values: np.ndarray
    gap: np.ndarray


@dataclass(frozen=True, eq=False)
class Number:
    """Column `column` of `numeric`, through a calendar cycle and a curve where it has them.

    With no curve it is one channel: the double itself, NaN and infinities included. Columns beyond those of `numeric`
    are the encoder's derived numbers, in order.
    """

    column: int
    cycle: Cycle | None = None
    curve: Curve | None = None


@dataclass(frozen=True, eq=False)
class Category:
    """Column `column` of `categorical`, looked up in a table.

    levels: distinct texts, at least one; the empty string is a gap
    values: (1 + len(levels), width) float32; row 0 serves every text that is not a level
    """

    column: int
    levels: tuple[str, ...]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Encoder:
    """A network's numbers all have curves; a forest's have none."""

    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    derived: tuple[Derived, ...] = ()

    @property
    def n_channels(self) -> int:
        from_numbers = sum(len(number.curve.gap) if number.curve else 1 for number in self.numbers)
        return from_numbers + sum(category.values.shape[1] for category in self.categories)
