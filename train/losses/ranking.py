"""Ranking losses.

A batch holds whole queries, each in adjacent rows. Each row's label says where its query lies, so a row meets the rest
of its query in one (n_rows, longest query) tensor, with no loop over queries.
"""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from growboost.metrics import ranking
from growboost.metrics.catalog import MAIN_DEPTH as CUTOFF
from growboost.metrics.catalog import error_name, main_metric
from growboost.train.losses.base import Loss
from growboost.train.losses.regression import PoissonLoss

# The columns of a ranking label. GAIN is 2^grade - 1 over the query's ideal DCG; PLACE counts within the query.
GRADE, GAIN, PLACE, SIZE = range(4)
MAX_GRADE = 1000


class Queries:
    """Each row's query, itself included, as a line of `longest` places. `real` says which of them the query fills."""

    def __init__(self, y: Tensor, longest: int) -> None:
        self.places = torch.arange(longest, device=y.device)
        self.real = self.places < y[:, SIZE, None]
        self._first = torch.arange(len(y), device=y.device) - y[:, PLACE].long()

    def lines(self, values: Tensor) -> Tensor:
        """(n_rows,) to (n_rows, longest)."""
        longest = len(self.places)
        return functional.pad(values, (0, longest)).unfold(0, longest, 1).index_select(0, self._first)

    def differences(self, values: Tensor) -> Tensor:
        return values[:, None] - self.lines(values)


class RankingLoss(Loss):
    metric = error_name(main_metric("ranking"))
    needs = f"whole grades from 0 to {MAX_GRADE}"

    def accepts(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0) & (y <= MAX_GRADE) & (y == np.floor(y))

    def labels(self, y: np.ndarray, queries: np.ndarray | None) -> np.ndarray:
        assert queries is not None
        sizes = np.diff(queries)
        query = np.repeat(np.arange(len(sizes)), sizes)
        place = np.arange(len(y)) - queries[query]
        gain = np.exp2(y[:, 0]) - 1
        ideal = np.bincount(query, gain[np.lexsort((-gain, query))] / np.log2(place + 2) * (place < CUTOFF))
        return np.stack([y[:, 0], gain / np.where(ideal > 0, ideal, 1)[query], place, sizes[query]], axis=1)

    def errors(self, raw: Tensor, y: Tensor, weight: Tensor) -> Tensor:
        """One less the NDCG of each query that has something relevant, or a zero if none has."""
        grade, place = y[:, [GRADE, PLACE]].cpu().numpy().T
        queries = ranking.Queries(grade, np.cumsum(place == 0), weight.cpu().numpy())
        assert queries.weight is not None
        counted = queries.weight > 0
        if not counted.any():
            return torch.zeros(1)
        errors = (1 - queries.ndcg(raw.cpu().numpy(), CUTOFF)[:, -1]) * queries.weight / queries.weight[counted].mean()
        return torch.from_numpy(errors[counted]).to(raw.dtype)

    def queries(self, y: Tensor) -> Queries:
        # A CUDA graph needs one shape for every batch. The CPU can take each batch's own.
        return Queries(y, int(y[:, SIZE].max()) if y.is_cpu else self.longest_query)


class SquaredGradeLoss(RankingLoss):
    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return self.gradient(raw, y).square() / 2

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return raw - y[:, GRADE, None]

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        return torch.ones_like(raw)

    def start(self, y: Tensor, weight: Tensor, n_raw: int) -> Tensor:
        return weight @ y[:, GRADE, None] / weight.sum()


class IDivergenceLoss(RankingLoss):
    """The generalized I-divergence of exp(raw) from grade + 1, which is the Poisson loss of that count."""

    link = "exp"
    poisson = PoissonLoss()

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return self.poisson(raw, y[:, GRADE, None] + 1)

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        return self.poisson.gradient(raw, y[:, GRADE, None] + 1)

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        return self.poisson.hessian(raw, y[:, GRADE, None] + 1)


class RelativeLoss(RankingLoss):
    """A loss of the differences within a query, to which every constant is alike."""

    is_light = False

    def start(self, y: Tensor, weight: Tensor, n_raw: int) -> Tensor:
        return torch.zeros(n_raw)


class PairLoss(RelativeLoss):
    """The logistic loss of each pair of rows with different grades, which the two rows share."""

    @abstractmethod
    def pair_weights(self, raw: Tensor, y: Tensor, queries: Queries) -> Tensor:
        """Return each pair's weight, the same from both sides, broadcastable to (n_rows, longest)."""

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        sign, margin, weight = self._pairs(raw, y)
        return (weight * sign.abs() * functional.softplus(-sign * margin)).sum(1) / 2

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        sign, margin, weight = self._pairs(raw, y)
        return -margin.mul_(sign).neg_().sigmoid_().mul_(sign).mul_(weight).sum(1, keepdim=True)

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        """Every pair adds curvature; the paper prints a difference of two sums where their sum is meant."""
        sign, margin, weight = self._pairs(raw, y)
        return (weight * sign.abs() * margin.sigmoid() * (-margin).sigmoid()).sum(1, keepdim=True)

    def _pairs(self, raw: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        queries = self.queries(y)
        sign = queries.differences(y[:, GRADE]).sign_().mul_(queries.real)
        return sign, queries.differences(raw[:, 0]), self.pair_weights(raw.detach(), y, queries)


class PairwiseLoss(PairLoss):
    """RankNet (Burges 2010), over the query's size so that a row's loss does not grow with its query."""

    def pair_weights(self, raw: Tensor, y: Tensor, queries: Queries) -> Tensor:
        return 1 / y[:, SIZE, None].clamp(min=1)


class LambdaRankLoss(PairLoss):
    """Each pair weighs as much as swapping it would change its query's NDCG (Burges 2010)."""

    def pair_weights(self, raw: Tensor, y: Tensor, queries: Queries) -> Tensor:
        margin, earlier = queries.differences(raw[:, 0]), queries.places < y[:, PLACE, None]
        rank = (torch.where(earlier, margin <= 0, margin < 0) & queries.real).sum(1, dtype=raw.dtype)
        discount = 1 / torch.log2(rank + 2)
        return queries.differences(CUTOFF * y[:, GAIN]).mul_(queries.differences(discount)).abs_()


class ListwiseLoss(RelativeLoss):
    """The cross-entropy between a query's gains and the softmax of its scores."""

    def __call__(self, raw: Tensor, y: Tensor) -> Tensor:
        return -CUTOFF * y[:, GAIN, None] * self._shares(raw, y)[0]

    def gradient(self, raw: Tensor, y: Tensor) -> Tensor:
        log_share, total = self._shares(raw, y)
        return CUTOFF * (total * log_share.exp() - y[:, GAIN, None])

    def hessian(self, raw: Tensor, y: Tensor) -> Tensor:
        log_share, total = self._shares(raw, y)
        return CUTOFF * total * log_share.exp() * (1 - log_share.exp())

    def _shares(self, raw: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return the log of each row's share of its query's softmax, and its query's total gain."""
        queries = self.queries(y)
        scores = torch.where(queries.real, queries.lines(raw[:, 0]), torch.finfo(raw.dtype).min)
        log_share = (raw - scores.logsumexp(1, keepdim=True)).clamp(max=0)  # A padding row has no query.
        return log_share, (queries.lines(y[:, GAIN]) * queries.real).sum(1, keepdim=True)
