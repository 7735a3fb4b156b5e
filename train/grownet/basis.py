"""What a number's curve is made of: a smooth trend, a term for gaps, and one ramp a bin."""

import numpy as np

from growboost.models import Curve
from growboost.train.grownet.knots import curve_positions
from growboost.train.problem import Problem

# A ramp's height is its share of the learning rate. It runs from MIN_RAMP, for a number that acts smoothly or not at
# all, to about 1 for one whose effect is jagged. Tall ramps everywhere would learn the noise first.
MIN_RAMP = 0.03
MAX_ROUGHNESS = 30.0
RAMP_POWER = 1.2
MAX_SIGNALS = 8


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
    standard = np.interp(slot_positions(curve), np.arange(1, len(curve.knots) + 1), curve.knots)
    return standard / np.sqrt(1 + standard**2 / 9)


def curve_basis(curve: Curve, positions: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """Return (n_parameters, n_slots), which is square. `positions` are the sample's."""
    slots = slot_positions(curve)
    # A ramp rises across its bin and stays up, so a step in one parameter is a step in the curve.
    ramps = (slots - np.arange(1, len(slots) - 1)[:, None]).clip(0, 1)
    nearest = np.rint(positions).astype(int)
    counts = np.bincount(nearest, minlength=len(slots))
    ramps -= (ramps @ counts / len(nearest))[:, None]
    sums = np.column_stack([np.bincount(nearest, signal, len(slots)) for signal in signals])
    roughness = _roughness(trend(curve)[1:], counts[1:], sums[1:])
    height = MIN_RAMP * np.clip(roughness, 1, MAX_ROUGHNESS) ** RAMP_POWER
    return np.vstack([trend(curve), np.arange(len(slots)) == 0, height * ramps])


def _roughness(x: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> float:
    """The F statistic of the signals' means at the knots against a parabola in `x`: about 1 if it fits them."""
    root = np.sqrt(counts.clip(min=1))[:, None]
    design, means = np.vander(x, 3) * root, sums / root
    return float(np.square(means - design @ np.linalg.lstsq(design, means)[0]).sum() / max(len(x) - 3, 1))
