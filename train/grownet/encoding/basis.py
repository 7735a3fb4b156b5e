"""How freely each feature's embedding may move, judged by how the feature bears on the targets.

A parameter's *height* is what it is multiplied by, and so its share of the learning rate. It is small for a
feature that acts smoothly or not at all, and above 1 for one whose effect is jagged. One height for all would learn
the noise first.
"""

import numpy as np

from growboost.models import Curve
from growboost.train.core.problem import Problem
from growboost.train.grownet.encoding.knots import curve_positions

MIN_HEIGHT = 0.02
MAX_ROUGHNESS = 45.0
HEIGHT_POWER = 1.2
LINE_HEIGHT = 0.5
MAX_SIGNALS = 8
GAP_PARAMETER = 2  # The gap's place in a curve's basis. Every other function in it rises.


def target_signals(problem: Problem) -> np.ndarray:
    """Return the sample's targets as a few columns, (n_signals, n_rows), whose variances add up to 1."""
    y, classes = problem.sample.y, problem.schema.classes
    if classes:
        codes = np.linalg.qr(np.random.default_rng(0).normal(size=(len(classes), min(len(classes), MAX_SIGNALS))))[0]
        y = codes[y[:, 0].astype(int)]
    else:
        y = y.clip(*np.quantile(y, [0.001, 0.999], axis=0))
        y = y / (y.std(0) + 1e-300)
    return np.ascontiguousarray(((y - y.mean(0)) / (np.sqrt(y.var(0).sum()) + 1e-300)).T)


def slot_positions(curve: Curve) -> np.ndarray:
    """Each slot's own position. The gap's is the median's, so a gap that training never saw scores as the median."""
    return np.append(curve_positions(curve, np.array([curve.centre])), np.arange(1, len(curve.knots) + 1))


def trend(curve: Curve) -> np.ndarray:
    """The standardised number at each slot, smoothly clipped to within 3."""
    standard = _standard(curve)
    return standard / np.sqrt(1 + standard**2 / 9)


def curve_basis(curve: Curve, positions: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """Return (n_slots + 1, n_slots): the trend, the unclipped line, the gap, and a ramp for each bin.

    A ramp rises across its bin and stays up, so a step in one parameter is a step in the curve.
    """
    slots, line = slot_positions(curve), _standard(curve)
    counts, sums = _totals(np.rint(positions).astype(int), signals, len(slots))
    shares = counts / len(positions)
    line *= LINE_HEIGHT / max(1.0, np.sqrt(shares @ line**2))
    ramps = (slots - np.arange(1, len(slots) - 1)[:, None]).clip(0, 1)
    ramps -= (ramps @ shares)[:, None]
    height = _height(np.vander(trend(curve)[1:], 3), counts[1:], sums[1:])
    return np.vstack([trend(curve), line, np.arange(len(slots)) == 0, height * ramps], dtype=np.float32)


def level_height(codes: np.ndarray, signals: np.ndarray, n_slots: int) -> float:
    return _height(np.ones((n_slots, 1)), *_totals(codes, signals, n_slots))


def _standard(curve: Curve) -> np.ndarray:
    return np.interp(slot_positions(curve), np.arange(1, len(curve.knots) + 1), curve.knots)


def _totals(slots: np.ndarray, signals: np.ndarray, n_slots: int) -> tuple[np.ndarray, np.ndarray]:
    sums = np.column_stack([np.bincount(slots, signal, n_slots) for signal in signals])
    return np.bincount(slots, minlength=n_slots), sums


def _height(design: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> float:
    """The roughness is the F statistic of the slots' mean signals against `design`: about 1 if that explains them."""
    root = np.sqrt(counts.clip(min=1))[:, None] * (counts > 0)[:, None]
    means = sums / root.clip(min=1)
    misfit = means - (design * root) @ np.linalg.lstsq(design * root, means)[0]
    roughness = np.square(misfit).sum() / max(np.count_nonzero(counts) - design.shape[1], 1)
    return MIN_HEIGHT * float(np.clip(roughness, 1, MAX_ROUGHNESS)) ** HEIGHT_POWER
