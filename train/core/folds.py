"""Random splits that part no query and no unit, and give each class its share."""

import numpy as np

from growboost.train.core.problem import Rows

FEWEST_ROWS = 20
FEWEST_BLOCKS = 3
PLACED_BLOCKS = 2_000  # The largest blocks are placed one at a time. The rest are small enough to be dealt in turn.


def blocks(rows: Rows) -> np.ndarray:
    """Return (n_rows,) dense codes of what a split moves as one: units and queries, joined where they overlap."""
    codes = [codes for codes in (rows.unit, rows.group) if codes is not None]
    if len(codes) == 2:
        return joined(*codes)
    return dense(codes[0]) if codes else np.arange(len(rows))


def dense(codes: np.ndarray) -> np.ndarray:
    """Return codes in the same order, from 0 and with none skipped."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def can_split(rows: Rows) -> bool:
    """Whether there are rows, and queries or units, to spare."""
    return len(rows) >= FEWEST_ROWS and blocks(rows).max() + 1 >= FEWEST_BLOCKS


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return dense codes that are equal for any two rows that a chain of equal `first` or `second` codes links."""
    from scipy.sparse import coo_array, csgraph  # Slow to load, and a plain holdout needs none of it.

    n_first = first.max() + 1
    n_nodes = n_first + second.max() + 1
    links = coo_array((np.ones(len(first), bool), (first, n_first + second)), shape=(n_nodes, n_nodes))
    return dense(csgraph.connected_components(links, directed=False)[1][first])


def assign_folds(rows: Rows, n_folds: int, stratified: bool, rng: np.random.Generator) -> np.ndarray:
    """Return each row's fold, (n_rows,). A fold is empty only if there are fewer `blocks` than folds."""
    block, label = blocks(rows), _labels(rows, stratified)
    sizes = np.bincount(block)
    order = rng.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    placed, dealt = np.split(order, [PLACED_BLOCKS if sizes.max() > 1 else 0])
    fold = np.empty(len(sizes), np.int64)
    if len(placed):
        fold[placed] = _place(placed, block, label, n_folds)
    dealt = dealt[np.argsort(_strata(rows, block, label)[dealt], kind="stable")]
    fold[dealt] = np.arange(len(dealt)) % n_folds
    return fold[block]


def draw_share(rows: Rows, share: float, stratified: bool, rng: np.random.Generator) -> np.ndarray:
    """Return a mask of about `share` of each stratum's rows, never its last block. `share` is under a half."""
    block = blocks(rows)
    sizes, strata = np.bincount(block), _strata(rows, block, _labels(rows, stratified))
    order = rng.permutation(len(sizes))
    order = order[np.argsort(strata[order], kind="stable")]
    drawn = np.zeros(len(sizes), bool)
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        ends = np.cumsum(sizes[members])
        drawn[members] = ends - sizes[members] / 2 < share * ends[-1]
        if len(members) > 1 and ends[-1] > len(members) and not drawn[members].any():
            drawn[members[np.argmin(sizes[members])]] = True
    return drawn[block]


def value_range(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest value that goes with each code."""
    lowest, highest = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(lowest, codes, values)
    np.maximum.at(highest, codes, values)
    return lowest, highest


def _labels(rows: Rows, stratified: bool) -> np.ndarray:
    return rows.y[:, 0].astype(np.int64) if stratified else np.zeros(len(rows), np.int64)


def _strata(rows: Rows, block: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Each block's rarest class. Queries with nothing to order say nothing about a ranker, so they stand apart."""
    if rows.group is not None:
        return np.less(*value_range(rows.y[:, 0], block)).astype(np.int64)
    by_rarity = np.argsort(np.bincount(label), kind="stable")
    rank = np.argsort(by_rarity).astype(np.float64)
    return by_rarity[value_range(rank[label], block)[0].astype(np.int64)]


def _place(placed: np.ndarray, block: np.ndarray, label: np.ndarray, n_folds: int) -> np.ndarray:
    """Put each of these blocks, in turn, in the fold that has the least of its classes so far."""
    from scipy.sparse import coo_array

    totals = np.bincount(label)
    shares = coo_array((1 / totals[label], (block, label))).tocsr()[placed].toarray()
    held, folds = np.zeros((n_folds, len(totals))), np.empty(len(placed), np.int64)
    for index, share in enumerate(shares):
        folds[index] = np.lexsort((held @ totals, held @ share))[0]
        held[folds[index]] += share
    return folds
