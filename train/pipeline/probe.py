"""Made-up rows that reach the corners of a model, with the trainer's scores for them."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from growboost.models import Bag, Column, Forest, Member, Number, Probe, Schema, Vocabulary
from growboost.models.text import ITEM_SEPARATOR, PADDING
from growboost.train.ensemble.scoring import score
from growboost.train.features.text.vocabulary import spell_term
from growboost.train.teaching.neighbours import UNSEEN

N_ROWS = 128


def make_probe(schema: Schema, members: tuple[Member, ...]) -> Probe:
    """Each column is drawn on its own, so no row comes from the training table. The first row is all gaps."""
    rng = np.random.default_rng(0)
    edges: defaultdict[int, list[np.ndarray]] = defaultdict(list)
    for member in members:
        for channel, number in enumerate(member.encoder.numbers):
            if number.column < len(schema.numeric):
                edges[number.column].append(_edges(member, channel, number, schema.numeric[number.column]))

    numeric = np.empty((N_ROWS, len(schema.numeric)))
    for index, column in enumerate(schema.numeric):
        numeric[:, index] = _numbers(np.concatenate([[float(column.typical)], *edges[index]]), rng)
        numeric[N_ROWS - len(column.gap_numbers) :, index] = column.gap_numbers
    if schema.exposure_index is not None:
        typical = float(schema.numeric[schema.exposure_index].typical)
        numeric[:, schema.exposure_index] = typical * rng.uniform(0, 2, N_ROWS)
    texts = [_texts(column, rng) for column in schema.categorical]
    for bag in dict.fromkeys(own for member in members for own in member.encoder.derived if isinstance(own, Bag)):
        (index,) = bag.columns
        texts[index][1::2] = _phrases(bag.vocabulary, schema.categorical[index], N_ROWS // 2, rng)
    values = zip(schema.columns, [*numeric.T, *texts], strict=True)
    features = pl.DataFrame({column.name: _conformed(column, own) for column, own in values})
    categorical = tuple(tuple(column[row] for column in texts) for row in range(N_ROWS))
    return Probe(numeric, categorical, score(members, schema, features))


def _conformed(column: Column, values: Any) -> Any:
    """Return a column's raw values as a trainer takes them."""
    if not column.is_string:
        return np.where(np.isin(values, column.gap_numbers), np.nan, values)
    spellings = dict(column.spellings)
    return [text.strip(PADDING) if column.has_words else spellings.get(text, text) for text in values]


def _edges(member: Member, channel: int, number: Number, column: Column) -> np.ndarray:
    """Return the raw values at which this feature's curve bends or a tree splits."""
    if number.curve is not None:
        values = number.curve.knots.astype(np.float64) / number.curve.scale + number.curve.centre
    else:
        assert isinstance(member.body, Forest)
        values = member.body.threshold[member.body.feature == channel]
    values = values[np.isfinite(values)]
    if cycle := number.cycle:
        start = np.floor(float(column.typical) / cycle.unit / cycle.length) * cycle.length
        return np.ceil(start + values) * cycle.unit
    return values


def _numbers(edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    at_edge = rng.choice(edges, N_ROWS)
    between = at_edge / 2 + rng.choice(edges, N_ROWS) / 2
    near = rng.choice([at_edge, np.nextafter(at_edge, -np.inf), np.nextafter(at_edge, np.inf), between], N_ROWS)
    values = np.diagonal(near).copy()
    beyond = 1 + 2 * min(np.abs(edges).max(), 1e300)
    values[1 + rng.choice(N_ROWS - 1, 4, replace=False)] = [np.nan, np.nan, -beyond, beyond]
    values[0] = np.nan
    return values


def _texts(column: Column, rng: np.random.Generator) -> list[str]:
    levels = column.levels or ("",)
    # Levels come commonest first; the cube favours those, which have their own slots, and still reaches rare ones.
    texts = [levels[int(share * len(levels))] for share in rng.random(N_ROWS - 3) ** 3] + ["", UNSEEN]
    if column.has_words:
        texts[0] = f" {texts[0]}\n"
    else:
        for row, (spelling, _) in enumerate(column.spellings[:4]):
            texts[row] = spelling
    return ["", *(texts[index] for index in rng.permutation(len(texts)))]


def _phrases(vocabulary: Vocabulary, column: Column, count: int, rng: np.random.Generator) -> list[str]:
    """Return random runs of known and unknown terms. Each ends in an unknown one, so that it is no row's text."""
    pairs = rng.choice(len(vocabulary.pairs), min(count, len(vocabulary.pairs)), replace=False)
    parts = [vocabulary.spellings[index] for index in rng.integers(len(vocabulary.spellings), size=count)]
    parts += [spell_term(vocabulary, vocabulary.n_words + pair) for pair in pairs] + [UNSEEN] * 4
    joint = ITEM_SEPARATOR if column.type == "list" else " ; "
    return [
        joint.join([*(parts[index] for index in rng.integers(len(parts), size=size)), UNSEEN])
        for size in rng.integers(1, 12, count)
    ]
