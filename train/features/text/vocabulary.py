"""Choosing the terms that a model may hold, and counting them in texts exactly as the graph finds them."""

import unicodedata

import numpy as np
import polars as pl
import scipy  # It loads `sparse`, which is slow, on first use.

from growboost.models import Vocabulary
from growboost.models.text import FEWEST_HOLDERS, ITEM, PATTERNS
from growboost.train.features.raw import category_codes

LONGEST_WORD = 100
CONTACT = (
    r"(?i)[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    r"|(?:[a-z]+://|www\.)\S+|[a-z0-9.-]+\.(?:[a-z]{2,}/\S*|(?:com|org|net|edu|gov|info|io|co\.[a-z]{2})(?-u:\b))"
    r"|[+(]?[0-9](?:[ ()./-]{0,2}[0-9]){6,}(?-u:\b)|\d{7,}"  # Any seven digits, unless a unit follows a range.
)


def fit_vocabulary(texts: pl.Series, kind: str, holders: np.ndarray, most_terms: int) -> Vocabulary | None:
    """Return the commonest terms that enough of the rows' `holders` have outside any contact details, if any do.

    `kind` is the column's type. The items of a list have no order, and so no pairs.
    """
    pattern = PATTERNS[kind]
    rows, found = _split(texts.str.replace_all(CONTACT, " "), pattern)
    seen = pl.DataFrame({"spelling": found, "holder": holders[rows]})
    seen = seen.with_columns(word=pl.col("spelling").str.to_lowercase().str.normalize("NFC"))
    is_sound = pl.col("word").str.strip_chars().str.len_chars().is_between(1, LONGEST_WORD)
    words = _commonest(seen, "word").filter(is_sound)["word"].head(most_terms * 2 // 3)
    if not len(words):
        return None
    numbers = {word: number for number, word in enumerate(words, 1)}
    spellings = dict(numbers)
    usual = [(spelling, _plain(spelling)) for spelling in _commonest(seen, "spelling")["spelling"]]
    usual += [(spelling, word) for word in numbers for spelling in _cases(word)]
    for spelling, word in usual:
        if word in numbers:
            spellings.setdefault(spelling, numbers[word])

    pairs = np.empty(0, np.int64)
    if pattern != ITEM:
        pair_rows, keys = _pairs(rows, category_codes(seen["word"], tuple(numbers)), len(numbers))
        held = pl.DataFrame({"pair": keys, "holder": holders[pair_rows]})
        pairs = _commonest(held, "pair")["pair"].head(most_terms - len(numbers)).sort().to_numpy()
    return Vocabulary(pattern, tuple(spellings), np.array(list(spellings.values()), np.int64), pairs)


def count_terms(vocabulary: Vocabulary, texts: pl.Series) -> "scipy.sparse.csr_array":
    """Return (n_rows, n_terms) float32 counts."""
    rows, found = _split(texts, vocabulary.pattern)
    words = np.append(0, vocabulary.words)[category_codes(found, vocabulary.spellings)]
    pair_rows, keys = _pairs(rows, words, vocabulary.n_words)
    place = np.searchsorted(vocabulary.pairs, keys)
    is_pair, is_word = np.append(vocabulary.pairs, 0)[place] == keys, words > 0
    rows = np.concatenate([rows[is_word], pair_rows[is_pair]])
    terms = np.concatenate([words[is_word] - 1, vocabulary.n_words + place[is_pair]], dtype=np.int32)
    return scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, terms)), shape=(len(texts), len(vocabulary)))


def spell_term(vocabulary: Vocabulary, term: int) -> str:
    """Return a term, counted from 0, in lower case. The words' own spellings come first in a fitted vocabulary."""
    if term < vocabulary.n_words:
        return vocabulary.spellings[term]
    pair = divmod(int(vocabulary.pairs[term - vocabulary.n_words]), 1 + vocabulary.n_words)
    first, second = (vocabulary.spellings[word - 1] for word in pair)
    is_unspaced = len(_split(pl.Series([first + second]), vocabulary.pattern)[0]) == 2
    return first + second if is_unspaced else f"{first} {second}"


def _split(texts: pl.Series, pattern: str) -> tuple[np.ndarray, pl.Series]:
    """Return the row of each word, and the words."""
    lists = texts.str.extract_all(pattern)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), lists.list.len().to_numpy())
    return rows, lists.explode(empty_as_null=False)


def _pairs(rows: np.ndarray, words: np.ndarray, n_words: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the key of each two adjacent known words."""
    first = np.flatnonzero((rows[:-1] == rows[1:]) & (words[:-1] > 0) & (words[1:] > 0))
    return rows[first], words[first].astype(np.int64) * (1 + n_words) + words[first + 1]


def _commonest(seen: pl.DataFrame, name: str) -> pl.DataFrame:
    counts = seen.select(name, "holder").unique().group_by(name).len()
    return counts.filter(pl.col("len") >= FEWEST_HOLDERS).sort("len", name, descending=[True, False])


def _plain(spelling: str) -> str:
    return unicodedata.normalize("NFC", spelling.lower())


def _cases(word: str) -> list[str]:
    """The graph cannot change a text's case without a locale, so the usual spellings are all looked up."""
    cases = [word, word.capitalize(), word.title(), word.upper()]
    return cases if word.isascii() else [*cases, *(unicodedata.normalize("NFD", case) for case in cases)]
