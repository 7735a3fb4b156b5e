"""Texts and lists in the graph: trimmed, split into words, looked up and summed.

`Tokenizer` is onnxruntime's own operator. The standard `StringSplit` cannot part a word from its punctuation, or split
Chinese at all. `Tokenizer` pads every row to the longest, and gives an axis of length 0 if all rows are empty.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from growboost.export.builder import RUNTIME_DOMAIN, Builder, Value
from growboost.models import Bag
from growboost.models.text import PADDING

LONG_CHARACTERS = 1_000  # Padding a row to this many costs about what splitting it alone does.
_NEVER = r"[^\x00-\x{10FFFF}]"


def add_trimmed(graph: Builder, texts: Value, n_columns: int) -> Value:
    """Return (n_rows + 1, n_columns) texts without their padding. The spare row keeps every axis from being empty."""
    texts = graph.concat([texts, graph.constant([["-"] * n_columns], object)])
    trimmed = _tokenize(graph, texts, separators=[f"^[{PADDING}]+", f"[{PADDING}]+$"])
    return graph.op("Squeeze", trimmed, np.array([2]))


def without_spare_row(graph: Builder, value: Value) -> Value:
    return graph.slice(value, 0, -1, axis=0)


def add_bags(graph: Builder, texts: Value, positions: Sequence[int], bags: Sequence[Bag]) -> Value:
    """Return the (n_channels, n_rows) float32 channels. `texts` are the trimmed columns at these `positions`.

    The rows are split all at once, or each alone if one is long, so that no row is padded to that one's length.
    """
    long_texts = _tokenize(graph, texts, separators=[_NEVER], mincharnum=LONG_CHARACTERS)
    any_long = graph.cast(graph.op("Size", long_texts), np.bool_)
    shape = graph.op("Where", any_long, np.array([-1, 1, len(positions)]), np.array([1, -1, len(positions)]))
    blocks = graph.op("Reshape", texts, shape)
    tables = [graph.cast(graph.constant(_table(bag), np.int16), np.float64) for bag in bags]

    def block_sums(turn: Value) -> Value:
        # Not by Gather, which of strings copies only the first along any later axis.
        block = graph.op("Slice", blocks, *(graph.op("Add", turn, np.array([step])) for step in (0, 1)))
        columns = [graph.op("Gather", block, np.array(positions.index(bag.columns[0])), axis=2) for bag in bags]
        return graph.concat([_add_sums(graph, *own) for own in zip(columns, bags, tables, strict=True)], axis=2)

    widths = np.array([bag.width for bag in bags])
    sums = graph.stack(graph.op("Gather", graph.op("Shape", blocks), np.array(0)), block_sums, np.float64)
    sums = graph.transpose(without_spare_row(graph, graph.op("Reshape", sums, np.array([-1, widths.sum()]))))
    squares = graph.take(sums, np.repeat(widths.cumsum() - 1, widths), widths.sum())
    return graph.cast(graph.op("Div", sums, graph.op("Sqrt", graph.op("Add", squares, np.float64(1)))), np.float32)


def _add_sums(graph: Builder, texts: Value, bag: Bag, table: Value) -> Value:
    """Return the (1, n_rows, width) sums of (1, n_rows) texts."""
    vocabulary = bag.vocabulary
    spellings = dict(zip(vocabulary.spellings, vocabulary.words.tolist(), strict=True))
    words = graph.look_up(_tokenize(graph, texts, tokenexp=vocabulary.pattern), spellings)
    terms = graph.op("Pad", words, np.array([0, 0, 0, 0, 0, 2]))  # No word follows the last, and no row is empty.
    if len(vocabulary.pairs):
        first, second = graph.slice(terms, 0, -1, axis=2), graph.slice(terms, 1, 2**62, axis=2)
        keys = graph.op("Add", graph.op("Mul", first, np.array(1 + vocabulary.n_words)), second)
        pairs = {key: term for term, key in enumerate(vocabulary.pairs.tolist(), 1 + vocabulary.n_words)}
        terms = graph.op("Max", first, graph.look_up(keys, pairs))
    return graph.op("ReduceSum", graph.op("Gather", table, terms), np.array([2]), keepdims=0)


def _table(bag: Bag) -> np.ndarray:
    """Row 0 serves an unknown word. A pair's row includes its first word's, so that each place takes one row."""
    n_words = bag.vocabulary.n_words
    table = np.vstack([np.zeros_like(bag.values[:1]), bag.values])
    table[1 + n_words :] += table[bag.vocabulary.pairs // (1 + n_words)]
    return table


def _tokenize(graph: Builder, texts: Value, mincharnum: int = 1, **how: Any) -> Value:
    return graph.op("Tokenizer", texts, domain=RUNTIME_DOMAIN, mark=0, mincharnum=mincharnum, pad_value="", **how)
