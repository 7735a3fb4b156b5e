"""What a student is shown: real rows and their neighbours, with the teachers' scores as targets."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from growboost.models import Member
from growboost.train.core.problem import Problem, Sample, narrowed
from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.teaching.neighbours import make_neighbours

CHECK_ROWS = 4_000  # The first neighbours. A student is measured on them, and does not train on them.
BLOCK_ROWS = 16_384


class Lessons:
    """`scores` are the teachers' for the rows of `features`: neighbours, then the real sample.

    The neighbours go round the real rows in the shuffled `order`.
    """

    def __init__(self, teachers: tuple[Member, ...], real: Problem, seed: int) -> None:
        self.real, self._teachers, self._rng = real, teachers, np.random.default_rng([seed, 3])
        self.order = self._rng.permutation(len(real.sample))
        self.features = real.sample.features[[column.name for column in real.schema.columns]]
        self.scores = score(teachers, real.schema, self.features, exact=False)

    @property
    def n_neighbours(self) -> int:
        return len(self.scores) - len(self.order)

    def extend(self, n_neighbours: int, reach: float, run: Run) -> None:
        """Make neighbours until there are this many, or the run is late."""
        n_made = self.n_neighbours
        frames, scores = [self.features[:n_made]], [self.scores[:n_made]]
        base = np.resize(self.order, n_neighbours)[n_made:]
        for block in np.array_split(base, math.ceil(len(base) / BLOCK_ROWS)) if len(base) else ():
            frames.append(narrowed(make_neighbours(self.real, block, reach, self._rng)))
            scores.append(score(self._teachers, self.real.schema, frames[-1], exact=False))
            run.listener.progress("", len(frames) * BLOCK_ROWS / (len(base) + 2 * BLOCK_ROWS), "")
            if run.is_late():
                break
        self.features = pl.concat([*frames, self.features[n_made:]], how="vertical_relaxed")
        self.scores = np.concatenate([*scores, self.scores[n_made:]])

    def problem(self) -> Problem:
        """Return the regression on the scores; of two classes, on the second's probability."""
        schema, weight = self.real.schema, self.real.sample.weight
        y = self.scores[:, 1:].clip(0, 1) if schema.task == "binary" else self.scores
        if weight is not None:
            weight = np.append(weight[np.resize(self.order, self.n_neighbours)], weight)
        rows = Sample(self.features, y, weight, None, np.arange(len(y)) + 1)
        targets = tuple(map(str, range(y.shape[1])))
        schema = replace(schema, task="regression", targets=targets, classes=(), quantiles=(), group=None)
        is_check = np.arange(len(y)) < CHECK_ROWS
        return replace(self.real, schema=schema, train=rows, sample=rows).split(~is_check, is_check)
