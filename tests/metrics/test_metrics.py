import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics as reference

from growboost import metrics
from growboost.models.link import softmax


@pytest.fixture(params=[False, True], ids=["unweighted", "weighted"])
def weight(request):
    return np.random.default_rng(1).integers(0, 5, 300) / 2 if request.param else None


@pytest.mark.parametrize("n_targets", [1, 3])
def test_regression_metrics_match_scikit_learn(n_targets, weight):
    y, noise = np.random.default_rng(0).normal(size=(2, 300, n_targets)) * np.arange(1, n_targets + 1)
    scores = y + noise / 2
    assert metrics.rmse(y, scores, weight) == approx(reference.root_mean_squared_error(y, scores, sample_weight=weight))
    assert metrics.mae(y, scores, weight) == approx(reference.mean_absolute_error(y, scores, sample_weight=weight))
    assert metrics.r2(y, scores, weight) == approx(reference.r2_score(y, scores, sample_weight=weight))


def test_a_flat_array_is_one_column():
    assert metrics.rmse(np.array([1.0, 2.0]), np.array([[1.0], [4.0]])) == approx(math.sqrt(2))


def test_pinball_matches_scikit_learn(weight):
    random = np.random.default_rng(0)
    y, scores, levels = random.normal(size=(300, 1)), random.normal(size=(300, 2)), (0.1, 0.8)
    each = [reference.mean_pinball_loss(y, scores[:, i], alpha=levels[i], sample_weight=weight) for i in range(2)]
    assert metrics.pinball(y, scores, weight, levels) == approx(np.mean(each))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_metrics_match_scikit_learn_with_tied_scores(n_classes, weight):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=300)
    one_hot = np.eye(n_classes)[y]
    scores = softmax(one_hot + random.integers(3, size=one_hot.shape))
    judged = slice(1 if n_classes == 2 else 0, None)
    for ours, theirs, arguments in [
        (metrics.log_loss, reference.log_loss, (y, scores)),
        (metrics.accuracy, reference.accuracy_score, (y, scores.argmax(axis=1))),
        (metrics.auc, reference.roc_auc_score, (one_hot[:, judged], scores[:, judged])),
        (metrics.pr_auc, reference.average_precision_score, (one_hot[:, judged], scores[:, judged])),
    ]:
        assert ours(y[:, None].astype(float), scores, weight) == approx(theirs(*arguments, sample_weight=weight))


def test_a_sure_mistake_costs_a_finite_log_loss():
    assert metrics.log_loss(np.array([1]), np.array([[1, 0]], dtype=np.float32)) == approx(52 * math.log(2))


def test_undefined_metrics_are_nan():
    assert math.isnan(metrics.auc(np.ones(3), np.full((3, 2), 0.5)))
    assert math.isnan(metrics.r2(np.full(3, 0.1), np.zeros(3)))
    assert math.isnan(metrics.ndcg(np.zeros(3), np.arange(3), np.zeros(3), 10))


def test_ndcg_by_hand_leaves_out_a_query_with_nothing_relevant():
    group = np.array([7, 3, 7, 9, 3, 7])
    grades = np.array([0, 0, 2, 1, 0, 1])
    scores = np.array([3.0, 1.0, 2.0, 0.0, 2.0, 1.0])
    ordinary = (3 / math.log2(3) + 1 / 2) / (3 + 1 / math.log2(3))
    assert metrics.ndcg(grades, scores, group, 10) == approx((ordinary + 1) / 2)
    assert metrics.ndcg(grades, scores, group, 1) == approx(1 / 2)
    assert metrics.ndcg(grades, scores, group, 10, np.array([1, 5, 2, 6, 5, 3.0])) == approx((2 * ordinary + 6) / 8)


@pytest.mark.parametrize("grades", [[1, 2], [2, 1]])
def test_tied_rows_share_their_gains(grades):
    expected = 2 * (1 + 1 / math.log2(3)) / (3 + 1 / math.log2(3))
    assert metrics.ndcg(np.array(grades), np.zeros(2), np.zeros(2), 10) == approx(expected)


def test_ndcg_takes_grades_whose_gains_would_overflow():
    assert metrics.ndcg(np.array([0, 5000]), np.array([1, 0]), np.zeros(2), 10) == approx(1 / math.log2(3))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    rows=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 59), st.integers(-2, 2)), max_size=40),
    k=st.integers(1, 12),
)
def test_ndcg_matches_scikit_learn_query_by_query(rows, k):
    group, grades, scores = np.array([*rows, (0, 1, 0)]).T
    queries = [group == query for query in np.unique(group[grades > 0])]
    each = [reference.ndcg_score([2.0 ** grades[q] - 1], [scores[q]], k=k) if q.sum() > 1 else 1 for q in queries]
    result = metrics.ndcg(grades, scores, group, k)
    assert result == approx(np.mean(each), abs=1e-9)
    assert 0 <= result <= 1


def test_best_constants_by_hand():
    y, weight = np.array([[0.0], [1.0], [1.0], [2.0]]), np.array([1, 1, 1, 7.0])
    assert metrics.best_constant("regression", y, weight) == approx((1.6,))
    assert metrics.best_constant("regression", y, weight, quantiles=(0.25, 0.5)) == (1.0, 2.0)
    assert metrics.best_constant("multiclass", y, weight, 4) == approx((0.1, 0.2, 0.7, 0))
