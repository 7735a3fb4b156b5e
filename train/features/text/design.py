"""Rows as the matrices of a linear model: its targets, a text's weighted terms, and the other columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import scipy  # It loads `sparse`, which is slow, on first use.

from growboost.models import Column, Schema, Vocabulary
from growboost.train.core.folds import blocks
from growboost.train.core.problem import Sample
from growboost.train.features.raw import category_codes
from growboost.train.features.statistics import target_signals
from growboost.train.features.text.linear import choose_penalty
from growboost.train.features.text.vocabulary import count_terms, fit_vocabulary

MAX_CLASS_SIGNALS = 24
MAX_OTHER_COLUMNS = 48
N_BINS = 12
MAX_EXCESS = 2.0  # How many times as long as the median row a row may be.
LENGTH_UNITS = 64  # A term's squared weight is a whole number of these parts.


@dataclass(frozen=True, eq=False)
class Terms:
    """TF-IDF, but for a row's length, which counts each occurrence apart and so is a sum too.

    squares: (n_terms,) whole numbers, each term's squared weight
    x:       (n_rows, n_terms) float32, `counts * sqrt(squares)` over the root of `1 + counts @ squares`, times `scales`
    scales:  (n_rows, 1), the design's; less for a row that repeats its terms so often that it would decide the fit
    """

    vocabulary: Vocabulary
    squares: np.ndarray
    x: "scipy.sparse.csr_array"
    scales: np.ndarray
    penalty: float


class Design:
    """Every matrix has each row times its `scales`, which turns least squares into weighted least squares."""

    def __init__(self, schema: Schema, sample: Sample, folds: np.ndarray) -> None:
        self.schema, self.sample, self.folds = schema, sample, folds
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight / sample.weight.mean()
        self.scales = np.sqrt(weight).astype(np.float32).clip(min=1e-6)[:, None]
        self.y = _signals(schema, sample).astype(np.float32) * self.scales

    def terms(self, column: Column, most_terms: int) -> Terms | None:
        sample = self.sample
        texts, holders = sample.features[column.name], sample.position if sample.unit is None else sample.unit
        vocabulary = fit_vocabulary(texts, column.type, holders, most_terms)
        if vocabulary is None:
            return None
        counts = count_terms(vocabulary, texts)
        n_rows = np.bincount(counts.indices, minlength=len(vocabulary)).clip(min=1)
        squares = np.rint(LENGTH_UNITS * (1 + np.log(len(sample) / n_rows)) ** 2).astype(np.float32)
        lengths, true_lengths = np.sqrt(1 + counts @ squares), np.sqrt(1 + counts.power(2) @ squares)
        excess = true_lengths / lengths
        scales = self.scales * np.minimum(1, MAX_EXCESS * np.median(excess) / excess)[:, None]
        row_factors = scales[:, 0] / lengths
        x = (scipy.sparse.diags_array(row_factors) @ counts @ scipy.sparse.diags_array(np.sqrt(squares))).tocsr()
        return Terms(vocabulary, squares, x, scales, choose_penalty(x, self.y, self.folds))

    @cached_property
    def others(self) -> "scipy.sparse.csr_array":
        """A constant, and indicators of the bins or levels of the most telling columns, scaled for a penalty of 1."""
        features, rows = self.sample.features, np.arange(len(self.sample))
        codes = [_bins(features[column.name]) for column in self.schema.numeric]
        for column in self.schema.categorical:
            if not column.has_words:
                codes.append(category_codes(features[column.name], column.levels))
        parts = [scipy.sparse.csr_array((self.scales[:, 0], (rows, own))) for own in codes]
        parts.sort(key=lambda part: -_explained(part, self.y))
        others = scipy.sparse.hstack([scipy.sparse.csr_array(self.scales), *parts[:MAX_OTHER_COLUMNS]], format="csr")
        return others * choose_penalty(others, self.y, self.folds) ** -0.5

    def beside_others(self, terms: Terms) -> "scipy.sparse.csr_array":
        """The terms and then the other columns, scaled for the penalty of the terms."""
        return scipy.sparse.hstack([terms.x, self.others * terms.penalty**0.5], format="csr")


def some_rows(sample: Sample, columns: list[Column], most_rows: int, most_bytes: int) -> np.ndarray:
    """Return the indices of about as many rows as these columns' texts allow, with no unit or query parted."""
    n_bytes = max(sample.features[column.name].str.len_bytes().to_numpy().sum(dtype=np.int64) for column in columns)
    share, block = min(most_rows / len(sample), most_bytes / max(n_bytes, 1)), blocks(sample)
    return np.flatnonzero(np.random.default_rng(0).permutation(block.max() + 1)[block] <= share * block.max())


def _signals(schema: Schema, sample: Sample) -> np.ndarray:
    """Return the targets as centred columns. Very many classes share a few, by random codes."""
    if (n_classes := len(schema.classes)) > 2:
        codes = np.eye(n_classes, min(n_classes, MAX_CLASS_SIGNALS))
        if n_classes > MAX_CLASS_SIGNALS:
            codes = np.linalg.qr(np.random.default_rng(0).normal(size=codes.shape))[0]
        y = codes[sample.y[:, 0].astype(np.int64)]
        return y - np.average(y, axis=0, weights=sample.weight)
    y = target_signals(schema, sample)
    if sample.group is None:
        return y
    query = np.unique(sample.group, return_inverse=True)[1]  # Only the order within a query matters.
    return y - (np.bincount(query, y[:, 0]) / np.bincount(query))[query, None]


def _bins(values: pl.Series) -> np.ndarray:
    ranks = values.cast(pl.Float64).fill_nan(None).rank("min").cast(pl.Int64)
    return (1 + (ranks - 1) * N_BINS // len(values)).fill_null(0).to_numpy()


def _explained(indicators: "scipy.sparse.csr_array", y: np.ndarray) -> float:
    """The sum of squares between the groups, less what chance would give."""
    sizes = indicators.power(2).sum(axis=0)
    between = (np.square(indicators.T @ y).sum(axis=1) / sizes.clip(min=1e-12)).sum()
    return float(between - np.count_nonzero(sizes) * y.var(axis=0).sum())
