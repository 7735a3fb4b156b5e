"""Proving from a model's weights that it is monotone, for every input, in the columns that its schema says."""

from collections.abc import Iterator

import numpy as np

from growboost.models import Encoder, Forest, InputError, Member, Model, Network

ROUNDING = 1e-5  # The share of a curve's size by which float32 sums may have dented it.
_RISING_LINKS = ("identity", "exp", "softplus", "sigmoid", "sort", "logistic")


def check_monotone(model: Model) -> None:
    schema = model.schema
    directions = np.array([schema.raw_direction(column) for column in schema.numeric], np.int64)
    for member in model.members if directions.any() else ():
        for column in _unproven(member, directions):
            name = schema.numeric[column].name
            raise InputError(
                f"The model's weights do not prove it {'increasing' if schema.monotone[name] > 0 else 'decreasing'} in "
                f"{name!r}, so nothing was exported; train again, and report it as a bug if that does not help."
            )


def _unproven(member: Member, directions: np.ndarray) -> Iterator[int]:
    """Yield the numeric columns against whose `directions` a score of this member might move."""
    encoder, body, link = member.encoder, member.body, member.link
    if link.name not in _RISING_LINKS or min(member.weight, *link.scale) < 0:
        yield from np.flatnonzero(directions).tolist()
    bound = [
        (index, number)
        for index, number in enumerate(encoder.numbers)
        if number.column < len(directions) and directions[number.column]
    ]
    yield from (number.column for _, number in bound if number.cycle)
    signs = {index: int(directions[number.column]) for index, number in bound}
    faults = _network_faults(encoder, body, signs) if isinstance(body, Network) else _forest_faults(body, signs)
    yield from (encoder.numbers[index].column for index in faults)


def _forest_faults(forest: Forest, signs: dict[int, int]) -> Iterator[int]:
    """Below a split on a constrained channel, no leaf of the side that must be lower may outweigh one of the other."""
    lefts = (np.repeat(forest.starts[:-1], np.diff(forest.starts)) + forest.left).tolist()
    lightest, heaviest, features = forest.value.tolist(), forest.value.tolist(), forest.feature.tolist()
    for node in np.flatnonzero(forest.feature >= 0)[::-1].tolist():
        left, right, sign = lefts[node], lefts[node] + 1, signs.get(features[node], 0)
        lower, upper = (left, right) if sign > 0 else (right, left)
        if sign and forest.threshold[node] < np.inf and heaviest[lower] > lightest[upper]:
            yield features[node]
        lightest[node], heaviest[node] = min(lightest[left], lightest[right]), max(heaviest[left], heaviest[right])


def _network_faults(encoder: Encoder, network: Network, signs: dict[int, int]) -> list[int]:
    """Follow through the layers which units may rise, and which may fall, as each number moves in its direction.

    Such *moves* are (2, n_constrained, n_units) booleans: may rise, and may fall.
    """
    curves = [number.curve for number in encoder.numbers if number.curve]
    starts = np.cumsum([0, *(len(curve.gap) for curve in curves)])
    n_learners, n_layers, d_hidden = network.biases.shape
    shares = np.zeros((2, len(signs), n_learners * d_hidden), bool)
    for row, (index, sign) in enumerate(signs.items()):
        values = curves[index].values
        steps, dent = sign * np.diff(values, axis=0), ROUNDING * np.abs(values).max(axis=0)
        channels = np.array([(steps > dent).any(axis=0), (steps < -dent).any(axis=0)])
        weights = network.input_weights[starts[index] : starts[index + 1]]
        shares[:, row] = _through(channels, weights.reshape(len(weights), -1))

    moves, falls = np.zeros((2, len(signs), d_hidden), bool), np.zeros(len(signs), bool)
    for k in range(n_learners):
        moves = _through(moves, network.weights[k, 0]) | shares[..., k * d_hidden : (k + 1) * d_hidden]
        for layer in range(1, n_layers):
            moves = _through(moves, network.weights[k, layer])
        falls |= _through(moves, network.heads[k] * network.boost_rates[k])[1].any(axis=1)
    return [index for index, is_faulty in zip(signs, falls, strict=True) if is_faulty]


def _through(moves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A positive weight passes a move on, and a negative one turns it over."""
    counts = moves.astype(np.float32)
    return counts @ (weights > 0) + counts[::-1] @ (weights < 0) > 0
