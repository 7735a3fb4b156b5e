"""Judging a text before any model is trained, by a linear model of its terms that is validated out of fold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from growboost.models import Column, Schema
from growboost.train.core.folds import assign_folds
from growboost.train.core.problem import Sample
from growboost.train.features.text.design import Design, Terms, some_rows
from growboost.train.features.text.linear import cross_fit
from growboost.train.features.text.vocabulary import spell_term

N_FOLDS = 4
MAX_ROWS, MAX_BYTES = 20_000, 8_000_000
FEWEST_ROWS = 30  # With fewer, a standard error means little.
MAX_TERMS = 30_000
LEAST_GAIN = 0.005  # As a share of the squared error,
LEAST_STANDARD_ERRORS = 2.0  # and in standard errors of the rows' gains.
N_COMMON, N_TELLING = 500, 20


@dataclass(frozen=True, eq=False)
class Reading:
    """What a column's terms showed. `common` and `telling` are as in a `Column`.

    scores: (n_rows, n_signals), each row's targets as its text alone predicts them
    """

    terms: Terms
    scores: np.ndarray
    common: tuple[str, ...]
    telling: tuple[str, ...]


class Screen:
    """A bounded number of the sample's rows. `schema` has the columns that the texts compete with."""

    def __init__(self, schema: Schema, sample: Sample, texts: list[Column]) -> None:
        self.rows = sample.take(some_rows(sample, texts, MAX_ROWS, MAX_BYTES))
        folds = assign_folds(self.rows, N_FOLDS, False, np.random.default_rng(0))
        self._design = Design(schema, self.rows, folds)

    def read(self, column: Column) -> Reading | None:
        """Return None if too few rows share any word."""
        design = self._design
        if (terms := design.terms(column, MAX_TERMS)) is None:
            return None
        coefficients, scores = cross_fit(terms.x, design.y, design.folds, terms.penalty)
        explained = (coefficients * (terms.x.T @ design.y)).sum(axis=1)
        vocabulary = terms.vocabulary
        telling = [spell_term(vocabulary, term) for term in np.argsort(-explained, kind="stable")[:N_TELLING]]
        common = vocabulary.spellings[: min(vocabulary.n_words, N_COMMON)]
        return Reading(terms, scores / terms.scales, common, tuple(telling))

    def helps(self, reading: Reading) -> bool:
        """Whether the other columns predict the targets clearly better with these terms than without."""
        design, terms = self._design, reading.terms
        if len(self.rows) < FEWEST_ROWS:
            return False
        scores = cross_fit(design.beside_others(terms), design.y, design.folds, terms.penalty)[1]
        gains = self._errors_without - np.square(design.y - scores).sum(axis=1, dtype=np.float64)
        by_chance = LEAST_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        return bool(gains.mean() > max(by_chance, LEAST_GAIN * self._errors_without.mean()))

    @cached_property
    def _errors_without(self) -> np.ndarray:
        design = self._design
        scores = cross_fit(design.others, design.y, design.folds, 1.0)[1]
        return np.square(design.y - scores).sum(axis=1, dtype=np.float64)
