"""Ridge regression and principal directions of a large sparse matrix, for many right-hand sides at once."""

import numpy as np
import scipy  # It loads `sparse`, which is slow, on first use.

PENALTIES = (150.0, 15.0, 1.5, 0.15)  # For rows of length about 1.
MAX_STEPS = 50
TOLERANCE = 0.005


def ridge(x: "scipy.sparse.csr_array", y: np.ndarray, penalty: float) -> np.ndarray:
    """Return the (n_features, n_targets) float32 coefficients, by diagonally preconditioned conjugate gradients."""
    diagonal = (penalty + np.bincount(x.indices, x.data**2, x.shape[1])).astype(np.float32)[:, None]
    gradient = x.T @ y
    coefficients, direction = np.zeros_like(gradient), gradient / diagonal
    size = _dots(gradient, direction)
    enough = TOLERANCE**2 * size
    for _ in range(MAX_STEPS):
        curved = x.T @ (x @ direction) + penalty * direction
        step = size / np.maximum(_dots(direction, curved), 1e-30)
        coefficients += step * direction
        gradient -= step * curved
        before, size = size, _dots(gradient, gradient / diagonal)
        if (size <= enough).all():
            break
        direction = gradient / diagonal + size / np.maximum(before, 1e-30) * direction
    return coefficients


def cross_fit(
    x: "scipy.sparse.csr_array", y: np.ndarray, folds: np.ndarray, penalty: float, n_used: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of the folds' coefficients, and each row's prediction by the fit that lacked its fold.

    With `n_used`, both are of that many first features alone. The rest only take their own share of the targets.
    """
    fits, predictions = [], np.zeros_like(y)
    for fold in np.unique(folds):
        held_out = folds == fold
        fits.append(ridge(x[~held_out], y[~held_out], penalty)[:n_used])
        predictions[held_out] = x[held_out][:, :n_used] @ fits[-1]
    return np.mean(fits, axis=0), predictions


def choose_penalty(x: "scipy.sparse.csr_array", y: np.ndarray, folds: np.ndarray) -> float:
    """Lower the penalty for as long as each half of the folds predicts the other better."""
    best, least = PENALTIES[0], np.inf
    for penalty in PENALTIES:
        error = np.square(y - cross_fit(x, y, folds % 2, penalty)[1]).sum()
        if error >= least:
            break
        best, least = penalty, error
    return best


def principal_directions(x: "scipy.sparse.csr_array", n_directions: int) -> np.ndarray:
    """Return (n_features, at most n_directions) leading right singular vectors, by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((x.shape[1], min(n_directions + 4, x.shape[1])), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(x.T @ (x @ basis))[0]
    projected = x @ basis
    powers, rotation = np.linalg.eigh(projected.T @ projected)
    return (basis @ rotation[:, powers > 1e-5 * powers[-1]])[:, ::-1][:, :n_directions]


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)
