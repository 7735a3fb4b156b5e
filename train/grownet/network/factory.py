"""Choosing the quickest learners that a device's kernels have for a shape."""

from types import ModuleType

from growboost.train.grownet.kernels import LANES
from growboost.train.grownet.network.chain import FusedChain, PlainChain
from growboost.train.grownet.network.learners import DenseLearners, Learners
from growboost.train.grownet.network.weights import Weights


def is_sparse(d_hidden: int, batch_norm: bool, kernels: ModuleType) -> bool:
    """Whether `make_learners` gives the CPU's own."""
    return kernels.HAS_PASSES and d_hidden % LANES == 0 and not batch_norm


def make_learners(weights: Weights, stacking: bool, n_rows: int, kernels: ModuleType) -> Learners:
    shape = weights.shape
    if is_sparse(shape.d_hidden, shape.batch_norm, kernels):
        from growboost.train.grownet.network.sparse import SparseLearners  # A GPU has no need of numba.

        return SparseLearners(weights, n_rows, stacking)
    if kernels.HAS_CHAIN and not shape.batch_norm and kernels.serves(shape.d_hidden, shape.n_layers):
        return DenseLearners(weights, n_rows, FusedChain(weights, stacking, n_rows, kernels))
    return DenseLearners(weights, n_rows, PlainChain(weights, stacking))
