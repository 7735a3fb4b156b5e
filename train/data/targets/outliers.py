"""Finding a target that is a slip, such as 99999 among values near 100, and not the end of a long tail."""

import numpy as np

TAIL_ROWS = 30  # The rows below a suspect from which the tail's usual step is estimated.
RARE_SHARE = 0.002  # More wild rows than this, and than three, are a kind of row and no slip.
WILD_RATIO = 10.0
WILD_STEPS = 10.0
HARM = 0.25  # The least squared error that wild rows add, as a share of that of all the others.


def wild_rows(y: np.ndarray) -> np.ndarray:
    """Return a mask of the few values that lie far beyond the rest, and far beyond what the tail leads one to expect.

    In a power-law tail, the logarithms of the largest values step down by about Hill's estimate or less, however heavy
    the tail is. So a real claim passes, where the same number among measurements does not.
    """
    distance = np.abs(y - np.median(y))
    most = max(3, int(RARE_SHARE * len(y)))
    if np.count_nonzero(distance) <= most + TAIL_ROWS:
        return np.zeros(len(y), bool)
    distance = distance / distance.max()  # So that no square overflows.
    top = np.sort(np.partition(distance, -(most + TAIL_ROWS + 1))[-(most + TAIL_ROWS + 1) :])[::-1]
    logs = np.log(top.clip(np.finfo(float).tiny))
    steps = -np.diff(logs)
    for n_wild in 1 + np.flatnonzero(steps[:most] > np.log(WILD_RATIO))[::-1]:
        hill = logs[n_wild : n_wild + TAIL_ROWS].mean() - logs[n_wild + TAIL_ROWS]
        is_wild = distance > top[n_wild]
        harm, usual = (np.square(distance[side]).sum() for side in (is_wild, ~is_wild))
        if steps[n_wild - 1] > WILD_STEPS * hill and harm > HARM * usual:
            return np.asarray(is_wild)
    return np.zeros(len(y), bool)
