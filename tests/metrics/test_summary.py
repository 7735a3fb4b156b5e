import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from sklearn import metrics as reference

from growboost import metrics
from growboost.models.link import softmax

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def values(table, key="value"):
    return {name: figure[key] for name, figure in table.items()}


def classified(n_rows, n_classes, shift=0.0):
    random = np.random.default_rng(0)
    logits = random.normal(size=(n_rows, n_classes))
    logits[:, -1] += shift
    y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return y, softmax(logits), random.uniform(0.5, 2, n_rows)


def test_binary_figures_follow_the_threshold_and_the_weights():
    y, scores, weight = classified(2000, 2)
    result = metrics.figures("binary", y, scores, weight=weight, baseline=(0.9, 0.1), threshold=0.33)
    flagged, weighted = scores[:, 1] >= 0.33, {"sample_weight": weight}
    expected = {
        "log_loss": reference.log_loss(y, scores, **weighted),
        "accuracy": reference.accuracy_score(y, flagged, **weighted),
        "brier": reference.brier_score_loss(y, scores[:, 1], **weighted),
        "auc": reference.roc_auc_score(y, scores[:, 1], **weighted),
        "gini": 2 * reference.roc_auc_score(y, scores[:, 1], **weighted) - 1,
        "ks": np.abs(np.subtract(*reference.roc_curve(y, scores[:, 1], **weighted)[:2])).max(),
        "pr_auc": reference.average_precision_score(y, scores[:, 1], **weighted),
        "precision": reference.precision_score(y, flagged, **weighted),
        "recall": reference.recall_score(y, flagged, **weighted),
        "predicted_rate": np.average(scores[:, 1], weights=weight),
        "actual_rate": np.average(y, weights=weight),
    }
    assert values(result["metrics"]) == approx(expected)
    baseline = values(result["metrics"], "baseline")
    assert baseline["log_loss"] == approx(reference.log_loss(y, np.full(len(y), 0.1), **weighted))
    assert (baseline["auc"], baseline["recall"], baseline["precision"]) == (approx(0.5), 0, None)
    assert 0.33 in [row["threshold"] for row in result["thresholds"]]
    for row in result["thresholds"]:
        flagged = scores[:, 1] >= row["threshold"]
        expected = reference.precision_recall_fscore_support(y, flagged, average="binary", **weighted)[:3]
        assert (row["precision"], row["recall"], row["f1"]) == approx(expected)
        assert row["flagged"] == approx(np.average(flagged, weights=weight))


def test_the_first_class_as_the_positive_one_gives_the_figures_of_swapped_classes():
    y, scores, weight = classified(500, 2, shift=2)
    first = metrics.figures("binary", y, scores, weight=weight, threshold=0.2, positive=0)
    swapped = metrics.figures("binary", 1 - y, scores[:, ::-1], weight=weight, threshold=0.2)
    assert all(first["metrics"][name] == approx(figure) for name, figure in swapped["metrics"].items())
    assert (first["thresholds"], first["gains"]) == (swapped["thresholds"], swapped["gains"])


def test_copies_of_an_entity_s_row_do_not_narrow_the_intervals():
    y, scores, _ = classified(300, 2)
    once, entity = metrics.figures("binary", y, scores), np.tile(np.arange(300), 9)
    copied = metrics.figures("binary", y[entity], scores[entity], entity=entity)
    assert copied["entities"] == 300
    assert all(copied["metrics"][name] == approx(figure) for name, figure in once["metrics"].items())


def test_a_rare_class_gets_thresholds_that_flag_something():
    y, scores, _ = classified(5000, 2, shift=-9)
    table = metrics.figures("binary", y, scores)["thresholds"]
    assert sum(row["flagged"] > 0 for row in table) >= 3


def test_multiclass_figures_count_a_class_that_is_never_predicted():
    y, scores, weight = classified(1000, 4)
    scores = softmax(np.log(scores) - [0, 0, 0, 20])
    result = metrics.figures("multiclass", y, scores, weight=weight)
    options = {"sample_weight": weight, "zero_division": 0}
    precision, recall, *_ = reference.precision_recall_fscore_support(y, scores.argmax(axis=1), **options)
    assert [part["recall"]["value"] for part in result["classes"]] == approx(recall)
    overall = values(result["metrics"])
    assert (overall["precision"], overall["recall"]) == approx((precision.mean(), recall.mean()))
    assert overall["auc"] == approx(reference.roc_auc_score(y, scores, multi_class="ovr", sample_weight=weight))
    assert overall["brier"] == approx(reference.brier_score_loss(y, scores, sample_weight=weight))


def test_each_of_several_targets_has_its_own_figures():
    y, noise = np.random.default_rng(0).normal(size=(2, 500, 2)) * [1, 100]
    result = metrics.figures("regression", y + 1e9, y + noise + 1e9)
    expected = reference.r2_score(y, y + noise, multioutput="raw_values")
    assert [part["r2"]["value"] for part in result["targets"]] == approx(expected, abs=1e-6)
    assert result["metrics"]["rmse"]["value"] == approx(reference.root_mean_squared_error(y, y + noise))
    assert result["metrics"]["r2"]["baseline"] == approx(0, abs=1e-6)


def test_quantile_figures_by_hand():
    result = metrics.figures("regression", np.arange(10), np.tile([1.5, 7.5], (10, 1)), quantiles=(0.1, 0.9))
    assert values(result["metrics"]) == approx({"pinball": 0.5, "interval_coverage": 0.6, "interval_width": 6})
    assert [part["coverage"]["value"] for part in result["quantiles"]] == approx([0.2, 0.8])


@pytest.mark.parametrize("n_rows", [200, 5000])
def test_intervals_match_scipy_resampling_every_row(n_rows):
    y, scores, _ = classified(n_rows, 2, shift=-2)
    result = metrics.figures("binary", y, scores)["metrics"]
    for name in ("log_loss", "auc", "pr_auc"):
        expected = stats.bootstrap(
            (np.arange(n_rows),),
            lambda rows, name=name: getattr(metrics, name)(y[rows], scores[rows]),
            n_resamples=500,
            method="percentile",
            rng=0,
        ).confidence_interval
        assert (result[name]["low"], result[name]["high"]) == approx(expected, abs=0.12 * np.ptp(expected))


def test_ranking_intervals_resample_queries_not_rows():
    group = np.repeat(np.arange(5), 500)
    grades = np.tile(np.arange(500) < 10, 5) & (group < 4)
    scores = np.where(group < 2, grades, ~grades)
    result = metrics.figures("ranking", grades, scores, group=group)
    assert (result["queries"], result["queries_left_out"]) == (4, 1)
    assert result["metrics"]["ndcg@10"] == approx({"value": 0.5, "low": 0, "high": 1, "baseline": 0.02})


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    task=st.sampled_from(["regression", "binary", "multiclass", "ranking"]),
    rows=st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=6),
)
def test_any_few_rows_give_valid_json_with_each_value_inside_its_interval(task, rows):
    y, score, weight = np.array(rows, dtype=float).T
    weight[0] = 1
    n_classes = {"binary": 2, "multiclass": 3}.get(task)
    scores = softmax(np.outer(score - 1, np.arange(n_classes)) * 800) if n_classes else score
    result = metrics.figures(task, y, scores, weight=weight, group=np.arange(len(y)) // 2)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    for figure in result["metrics"].values():
        assert figure["low"] is None or figure["low"] <= figure["value"] <= figure["high"]


def test_intervals_hold_the_true_value_about_95_times_in_100():
    y, scores, _ = classified(60_000, 2)
    truths = values(metrics.figures("binary", y, scores)["metrics"])
    draws = [metrics.figures("binary", y[start::200], scores[start::200])["metrics"] for start in range(200)]
    for name, truth in truths.items():
        assert 0.9 <= np.mean([draw[name]["low"] <= truth <= draw[name]["high"] for draw in draws]) <= 0.99, name
