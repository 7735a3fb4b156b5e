"""Every loss against numerical derivatives, and the ranking losses against naive loops."""

import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mean_tweedie_deviance, ndcg_score
from torch.testing import assert_close

from growboost.models import InputError, Schema
from growboost.train.losses import Loss, classification, ranking, regression
from growboost.train.losses.custom import CustomLoss

N_ROWS = 12
QUERIES = np.array([0, 5, 6, 9, 12])


class LogCosh(Loss):
    def __call__(self, raw, y):
        return (raw - y).cosh().log().sum(1)


def case(name):
    """Return the loss, raw scores and labels, in double."""
    rng = np.random.default_rng(0)
    values, grades = rng.normal(size=(N_ROWS, 2)), rng.permutation(N_ROWS)[:, None] % 4.0
    loss, y, n_raw = {
        "squared": (regression.SquaredError(), values, 2),
        "absolute": (regression.AbsoluteError(), values, 2),
        "huber": (regression.HuberLoss(0.7), values, 2),
        "quantile": (regression.QuantileLoss((0.125, 0.5, 0.75), "cpu"), values[:, :1], 3),
        "poisson": (regression.PoissonLoss(), grades, 1),
        "tweedie": (regression.log_link_loss(1.3), grades, 1),
        "gamma": (regression.log_link_loss(2), grades + 0.5, 1),
        "binary": (classification.BinaryLogLoss(), grades % 2, 1),
        "multiclass": (classification.SoftmaxLogLoss(), grades, 4),
        "autograd": (LogCosh(), values, 2),
        "custom": (CustomLoss(LogCosh(), Schema("regression", ("a", "b"))), 3 + values / 2, 2),
        "grades": (ranking.SquaredGradeLoss(), grades, 1),
        "i_divergence": (ranking.IDivergenceLoss(), grades, 1),
        "pairwise": (ranking.PairwiseLoss(), grades, 1),
        "lambdarank": (ranking.LambdaRankLoss(), grades, 1),
        "listwise": (ranking.ListwiseLoss(), grades, 1),
    }[name]
    loss.adapt(y)
    return loss, torch.tensor(rng.normal(size=(N_ROWS, n_raw))), torch.tensor(loss.labels(y, QUERIES))


def differences(loss, raw, y, step=1e-4):
    """Return the first and second central differences of the summed loss in each raw score."""
    first, second = torch.empty_like(raw), torch.empty_like(raw)
    for index in np.ndindex(raw.shape):
        nudge = torch.zeros_like(raw)
        nudge[index] = step
        below, at, above = (loss(raw + sign * nudge, y).sum() for sign in (-1, 0, 1))
        first[index], second[index] = (above - below) / (2 * step), (above - 2 * at + below) / step**2
    return first, second


POINTWISE = [
    "squared",
    "poisson",
    "tweedie",
    "gamma",
    "binary",
    "multiclass",
    "autograd",
    "custom",
    "grades",
    "i_divergence",
]
SMOOTH = [*POINTWISE, "pairwise", "lambdarank", "listwise"]
KINKED = ["absolute", "huber", "quantile"]


@pytest.mark.parametrize("name", SMOOTH + KINKED)
def test_gradient_matches_numerical_derivative(name):
    loss, raw, y = case(name)
    assert_close(loss.gradient(raw, y), differences(loss, raw, y)[0], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", SMOOTH)
def test_hessian_matches_numerical_derivative(name):
    loss, raw, y = case(name)
    assert_close(loss.hessian(raw, y), differences(loss, raw, y)[1], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", KINKED)
def test_a_loss_without_curvature_has_a_positive_stand_in(name):
    loss, raw, y = case(name)
    raw[0] = y[0]  # A residual of zero.
    hessian = loss.hessian(raw, y)
    assert hessian.isfinite().all()
    assert (hessian > 0).all()


@pytest.mark.parametrize("power", [1, 1.3, 2])
def test_a_log_link_reports_scikit_learns_deviance(power):
    rng, loss = np.random.default_rng(0), regression.log_link_loss(power)
    y, raw = rng.gamma(2, 300, (50, 1)) * ((power == 2) | (rng.random((50, 1)) < 0.5)), rng.normal(size=(50, 1))
    link = loss.adapt(y)
    error = float(loss(torch.tensor(raw), torch.tensor(loss.labels(y, None))).mean())
    assert loss.report(error) == pytest.approx(mean_tweedie_deviance(y, link(raw), power=power))


def test_a_straight_custom_loss_gets_a_stand_in():
    loss = CustomLoss(lambda raw, y: (raw - y).abs(), Schema("regression", ("y",)))
    assert loss.hessian(torch.randn(5, 1), torch.randn(5, 1)).tolist() == [[1.0]] * 5


@pytest.mark.parametrize("name", POINTWISE + KINKED)
def test_start_is_the_best_constant(name):
    loss, raw, y = case(name)
    y, weight = y.float(), torch.linspace(0.5, 2, N_ROWS)
    start = loss.start(y, weight, raw.shape[1])

    def total(constant):
        return weight @ loss(constant.expand(N_ROWS, -1), y).reshape(N_ROWS, -1).sum(1)

    for nudge in torch.cat([torch.eye(len(start)), -torch.eye(len(start))]):
        assert total(start) <= total(start + 0.02 * nudge) + 1e-5


def naive_ranking_loss(name, scores, grades):
    gains = [2**grade - 1 for grade in grades]
    ideal = sum(gain / math.log2(rank + 2) for rank, gain in enumerate(sorted(gains, reverse=True)[:10])) or 1
    if name == "ListwiseLoss":
        log_total = math.log(sum(map(math.exp, scores)))
        return 10 * sum(gain / ideal * (log_total - score) for gain, score in zip(gains, scores, strict=True))
    order = sorted(range(len(scores)), key=lambda row: -scores[row])
    discount = {row: 1 / math.log2(rank + 2) for rank, row in enumerate(order)}
    total = 0.0
    for i, j in itertools.permutations(range(len(scores)), 2):
        if grades[i] > grades[j]:
            swap = 10 * (gains[i] - gains[j]) / ideal * abs(discount[i] - discount[j])
            weight = swap if name == "LambdaRankLoss" else 1 / len(scores)
            total += weight * math.log1p(math.exp(scores[j] - scores[i]))
    return total


ROW = st.tuples(st.sampled_from([-2.0, -0.5, 0.0, 0.25, 1.0, 3.0]), st.integers(0, 4))


@pytest.mark.parametrize("name", ["PairwiseLoss", "LambdaRankLoss", "ListwiseLoss"])
@settings(max_examples=25)
@given(queries=st.lists(st.lists(ROW, min_size=1, max_size=13), min_size=1, max_size=4), n_padding=st.integers(0, 3))
def test_ranking_losses_match_a_naive_loop(name, queries, n_padding):
    loss, rows = getattr(ranking, name)(), np.concatenate(queries)
    y = loss.labels(rows[:, 1:], np.cumsum([0, *map(len, queries)]))
    raw, y = (torch.tensor(np.pad(part, ((0, n_padding), (0, 0)))) for part in (rows[:, :1], y))
    expected = sum(naive_ranking_loss(name, *zip(*query, strict=True)) for query in queries)
    assert float(loss(raw, y).sum()) == pytest.approx(expected, abs=1e-9)
    for derivative in (loss.gradient(raw, y), loss.hessian(raw, y)):
        assert derivative.isfinite().all()
        assert not derivative[len(rows) :].any()


def test_ranking_error_is_one_less_ndcg():
    rng = np.random.default_rng(1)
    grades, scores = rng.integers(0, 3, (3, 15)).astype(float), rng.normal(size=(3, 15))
    grades[1] = 0
    loss = ranking.PairwiseLoss()
    y = torch.tensor(loss.labels(grades.reshape(-1, 1), np.array([0, 15, 30, 45])))
    errors = loss.errors(torch.tensor(scores).view(-1, 1), y, torch.ones(45))
    expected = [1 - ndcg_score([2 ** grades[query] - 1], [scores[query]], k=10) for query in (0, 2)]
    assert errors.tolist() == pytest.approx(expected)


def test_a_custom_loss_needs_a_link_that_exports():
    loss = LogCosh()
    loss.link = "cube"
    with pytest.raises(InputError, match=r"identity, exp.*not 'cube'"):
        CustomLoss(loss, Schema("regression", ("y",)))


def test_tweedie_stops_pulling_down_rows_with_no_amount():
    loss, zero = regression.TweedieLoss(1.5), torch.zeros(2, 1)
    loss.adapt(np.array([[0.0], [0.0], [3.0]]))
    assert loss.gradient(torch.tensor([[0.01], [0.03]]).log(), zero).sign().tolist() == [[-1], [1]]
