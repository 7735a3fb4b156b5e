"""Numbers that an encoder derives from columns of text, and then treats as it does the numeric columns."""

from dataclasses import dataclass

import numpy as np

from growboost.models.schema import Column


@dataclass(frozen=True, eq=False)
class Statistic:
    """What training saw of one category, or of a pair of them: how often it occurred, and with what targets.

    A text's code is its place among its column's `coded_levels`, counted from 1, or 0 if it is not among them. The key
    of one column is its code, and that of a pair is `code_a * (1 + len(coded_levels(b))) + code_b`.

    columns: one or two positions in `categorical`
    keys:    (n_keys,) int64, ascending
    values:  (1 + n_keys, width) float32; row 0 serves every other key
    """

    columns: tuple[int, ...]
    keys: np.ndarray
    values: np.ndarray

    @property
    def width(self) -> int:
        return self.values.shape[1]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The *terms* of a text or a list: its words or items, numbered from 1, and after them pairs of adjacent words.

    pattern:   a regular expression whose matches are the words
    spellings: distinct texts, at least one; several, such as Great and GREAT, may be one word
    words:     (n_spellings,) int64, the number of each one's word
    pairs:     (n_pairs,) int64, ascending, each `first * (1 + n_words) + second`
    """

    pattern: str
    spellings: tuple[str, ...]
    words: np.ndarray
    pairs: np.ndarray

    @property
    def n_words(self) -> int:
        return int(self.words.max())

    def __len__(self) -> int:
        return self.n_words + len(self.pairs)


@dataclass(frozen=True, eq=False)
class Bag:
    """A text's channels: the sums of its terms' values, each over the square root of 1 plus the last sum.

    The values are whole numbers so that a sum is the same in any order, and no tree's split can fall within rounding.

    columns: one position in `categorical`
    values:  (n_terms, width) int16, under 2 ** 14 in size; the last column, a term's squared length, is not negative
    """

    columns: tuple[int]
    vocabulary: Vocabulary
    values: np.ndarray

    @property
    def width(self) -> int:
        return self.values.shape[1]


Derived = Statistic | Bag  # Each kind has `columns` and a `width`.


def coded_levels(column: Column) -> tuple[str, ...]:
    """The column's levels, and a gap."""
    return tuple(dict.fromkeys((*column.levels, "")))
