"""The embedding that all learners share: one table of slots, in which every channel looks up its feature's position.

The table has three parts. A *curve* is a learned function of a number: its slots are a fixed basis times its
parameters. A *level* channel is learned slot by slot, for a category. A *fixed* channel is not learned at all.
"""

import copy
from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np
import polars as pl
import torch
from torch import Tensor

from growboost.models import Category, Curve, Encoder, InputError, Number
from growboost.models.derived import coded_levels
from growboost.train.core.problem import Problem
from growboost.train.features.raw import category_codes, list_numbers, number_values
from growboost.train.grownet.config.recipe import Recipe
from growboost.train.grownet.encoding.basis import (
    GAP_PARAMETER,
    curve_basis,
    level_height,
    slot_positions,
    target_signals,
    trend,
)
from growboost.train.grownet.encoding.knots import curve_positions, place_knots
from growboost.train.grownet.kernels import LANES
from growboost.train.grownet.network.weights import Weights

MAX_ONE_HOT = 128  # The commonest levels that are kept when there is no embedding.
D_LEVELS = 8  # The most channels that a category gets.
NO_VALUES = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class _Feature:
    """A curve has a `basis`, levels have a `height`, and a fixed feature has `values` (width, n_slots)."""

    n_slots: int
    width: int
    basis: np.ndarray | None = None
    height: float = 0.0
    values: np.ndarray | None = None
    droppable: bool = False


class Embedding:
    """`blank` is an `Encoder` with knots and levels but no values yet, which is enough to find positions."""

    def __init__(self, problem: Problem, recipe: Recipe, kernels: ModuleType, device: torch.device) -> None:
        signals = target_signals(problem)
        numbers = [_fit_number(number, problem, recipe, signals) for number in list_numbers(problem)]
        categories = [
            _fit_category(index, problem, recipe, signals)
            for index, column in enumerate(problem.schema.categorical)
            if column.levels
        ]
        if not numbers and not categories:
            raise InputError("No column is left to learn from; give the table a column that varies.")
        self.blank = Encoder(tuple(number for number, _ in numbers), tuple(category for category, _ in categories))
        self.kernels, self.n_bags = kernels, recipe.n_bags
        self._features = [feature for _, feature in [*numbers, *categories]]
        self._d_embedding = recipe.d_embedding
        self._lay_out(device)
        schema = problem.schema
        self._directions = [schema.raw_direction(schema.numeric[number.column]) for number in self.blank.numbers]
        self._directions += [0] * len(categories)

    def directions(self) -> Tensor:
        """For each channel and the padding: 1 if the raw score must rise with it, -1 if it must fall, else 0."""
        signs = [
            sign * (channel == 0 or feature.values is None)  # A fixed feature's second channel only marks its gaps.
            for sign, feature in zip(self._directions, self._features, strict=True)
            for channel in range(feature.width)
        ]
        return torch.tensor(signs + [0] * self.n_padding)

    def rising_parameters(self) -> Tensor:
        """Mark the curves' parameters that must be 0 or more, for every constrained column's channels to rise."""
        pairs = zip(self._directions, self._features, strict=True)
        rising = torch.zeros(self._curve_shape, dtype=torch.bool)
        rising[torch.tensor([sign != 0 for sign, feature in pairs if feature.basis is not None])] = True
        rising[..., GAP_PARAMETER] = False
        return rising.flatten()

    def on(self, device: torch.device, kernels: ModuleType) -> "Embedding":
        """Return the same features with a table of their own, on `device`."""
        other = copy.copy(self)
        other.kernels = kernels
        other._lay_out(device)
        return other

    def droppable(self) -> list[bool]:
        """Which features training may show as gaps or unknown, to regularise and to teach that slot its meaning."""
        return [feature.droppable for feature in self._features]

    def initialise(self, weights: Weights, generator: torch.Generator) -> None:
        """Start each curve as a random multiple of its trend. The more levels, the closer together they start."""
        self._curves(weights.curves)[..., 0].uniform_(-1, 1, generator=generator)
        weights.levels.uniform_(-1, 1, generator=generator).mul_(self._level_spreads)

    def load(self, weights: Weights) -> None:
        """Fill the table from `weights`."""
        if self.n_curve_values:
            torch.bmm(self._curves(weights.curves), self._basis, out=self._table_curves)
        if self.n_level_values:
            torch.mul(weights.levels, self._heights, out=self._table_levels)

    def forward(self, positions: Tensor) -> Tensor:
        """(n_bags, n_rows, n_features) positions to (n_bags, n_rows, n_channels + n_padding)."""
        x = positions.new_empty(*positions.shape[:2], len(self._source))
        self.kernels.look_up(self._table, positions, self._source, self._base, x)
        return x

    def backward(self, positions: Tensor, d_x: Tensor, gradient: Weights) -> None:
        self.kernels.look_up_backward(self._d_table, positions, self._source, self._base, d_x)
        if self.n_curve_values:
            d_curves = self._curves(self._d_table[: self.n_curve_values])
            torch.bmm(d_curves, self._basis.mT, out=self._curves(gradient.curves))
        if self.n_level_values:
            torch.mul(self._d_table[self.n_curve_values :], self._heights, out=gradient.levels)

    def encoder(self, bag: int) -> Encoder:
        """Return one bag's part of the table, as last loaded."""
        table = self._table.cpu().numpy()
        bases = np.split(self._base[bag].cpu().numpy(), np.cumsum([feature.width for feature in self._features]))
        slots = (
            table[np.arange(feature.n_slots)[:, None] + base]
            for feature, base in zip(self._features, bases[:-1], strict=True)
        )
        numbers = [
            replace(number, curve=replace(number.curve, values=values[1:], gap=values[0]))  # type: ignore[type-var]
            for number, values in zip(self.blank.numbers, slots, strict=False)
        ]
        categories = [replace(blank, values=values) for blank, values in zip(self.blank.categories, slots, strict=True)]
        return Encoder(tuple(numbers), tuple(categories))

    def _curves(self, flat: Tensor) -> Tensor:
        return flat.view(self._curve_shape)

    def _lay_out(self, device: torch.device) -> None:
        bases = [feature.basis for feature in self._features if feature.basis is not None]
        n_slots = max(map(len, bases), default=1)
        basis = np.zeros((len(bases), n_slots, n_slots), np.float32)
        for padded, own in zip(basis, bases, strict=True):
            padded[: len(own), : own.shape[1]] = own
        self._curve_shape = (len(bases), self.n_bags * self._d_embedding, n_slots)
        self.n_curve_values = int(np.prod(self._curve_shape))
        levels = [feature for feature in self._features if feature.height]
        sizes = [self.n_bags * feature.width * feature.n_slots for feature in levels]
        self.n_level_values = sum(sizes)
        heights, spreads = (
            torch.tensor(np.repeat(values, sizes), dtype=torch.float32)
            for values in ([own.height for own in levels], [own.n_slots**-0.5 for own in levels])
        )
        self._heights, self._level_spreads = heights.to(device), spreads / heights

        n_learned = self.n_curve_values + self.n_level_values
        next_slot = {"curve": 0, "level": self.n_curve_values, "fixed": n_learned}
        base, fixed = [], [np.zeros(n_learned)]
        for feature in self._features:
            part = "curve" if feature.basis is not None else "level" if feature.values is None else "fixed"
            stride, copies = n_slots if part == "curve" else feature.n_slots, 1 if part == "fixed" else self.n_bags
            starts = next_slot[part] + stride * np.arange(copies * feature.width).reshape(copies, -1)
            base.append(np.broadcast_to(starts, (self.n_bags, feature.width)))
            next_slot[part] += stride * starts.size
            if feature.values is not None:
                fixed.append(feature.values.ravel())

        source = np.repeat(np.arange(len(self._features)), [feature.width for feature in self._features])
        # Channels of zeros make up whole vectors.
        self.n_channels, self.n_padding = len(source), -len(source) % LANES
        source = np.append(source, np.zeros(self.n_padding))
        base.append(np.full((self.n_bags, self.n_padding), next_slot["fixed"]))
        fixed.append(np.zeros(self._features[0].n_slots))
        self._source = torch.tensor(source, dtype=torch.int32, device=device)
        self._base = torch.tensor(np.hstack(base), dtype=torch.int32, device=device).contiguous()
        self._basis = torch.from_numpy(basis).to(device)
        self._table = torch.tensor(np.concatenate(fixed), dtype=torch.float32, device=device)
        self._table_curves = self._curves(self._table[: self.n_curve_values])
        self._table_levels = self._table[self.n_curve_values : n_learned]
        self._d_table = torch.zeros(n_learned, device=device)


def _fit_number(number: Number, problem: Problem, recipe: Recipe, signals: np.ndarray) -> tuple[Number, _Feature]:
    values = number_values(number, problem.schema, problem.sample.features)
    curve = Curve(*place_knots(values, recipe.n_bins), NO_VALUES, NO_VALUES)
    number, positions = replace(number, curve=curve), curve_positions(curve, values)
    n_slots, has_gaps = len(curve.knots) + 1, not positions.all()
    two_valued = n_slots == 3 and bool((positions == np.floor(positions)).all())
    if recipe.d_embedding and (has_gaps or not two_valued):
        # A column's real gaps may mean something, which made-up ones would blur.
        basis = curve_basis(curve, positions, signals)
        return number, _Feature(n_slots, recipe.d_embedding, basis=basis, droppable=not has_gaps)
    is_gap = np.arange(n_slots) == 0
    fixed = np.stack([slot_positions(curve) - 1 if two_valued else trend(curve), *[is_gap] * has_gaps])
    return number, _Feature(n_slots, len(fixed), values=fixed)


def _fit_category(index: int, problem: Problem, recipe: Recipe, signals: np.ndarray) -> tuple[Category, _Feature]:
    column = problem.schema.categorical[index]
    texts = problem.sample.features[column.name].rename("text")
    known = texts.filter(texts.is_in(coded_levels(column)))
    counts = (known if len(known) else pl.Series("text", [""])).value_counts()
    counts = counts.sort("count", "text", descending=[True, False])
    if not recipe.d_embedding:
        counts = counts.head(MAX_ONE_HOT)
        # An unknown level is the average of the known ones.
        values = np.column_stack([counts["count"].to_numpy() / counts["count"].sum(), np.eye(len(counts))])
        return Category(index, tuple(counts["text"]), NO_VALUES), _Feature(len(counts) + 1, len(values), values=values)
    levels = tuple(counts["text"])
    height = level_height(category_codes(texts, levels), signals, len(levels) + 1)
    feature = _Feature(
        len(levels) + 1, min(len(levels), 2 * recipe.d_embedding, D_LEVELS), height=height, droppable=True
    )
    return Category(index, levels, NO_VALUES), feature
