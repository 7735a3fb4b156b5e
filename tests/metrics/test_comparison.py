import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics as reference

from growboost import metrics
from growboost.metrics.comparison import compare
from growboost.metrics.outcomes import Outcomes
from growboost.models import LINKS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def two_models(random, n_rows, noises=(0.5, 0.5)):
    truth = random.normal(size=(n_rows, 1))
    y = truth[:, 0] + random.logistic(size=n_rows) > 0
    return y, *(LINKS["logistic"](truth + noise * random.normal(size=(n_rows, 1))) for noise in noises)


def test_differences_match_scipy_s_paired_bootstrap():
    y, ours, theirs = two_models(np.random.default_rng(0), 1000, (0.3, 1))
    result = compare(Outcomes.of("binary", y), ours, None, theirs, None)
    assert result["comparison"] == {"metric": "log_loss", "verdict": "better", "reversed": False}
    for name in ("log_loss", "auc"):

        def difference(rows, name=name):
            return getattr(metrics, name)(y[rows], ours[rows]) - getattr(metrics, name)(y[rows], theirs[rows])

        expected = stats.bootstrap((np.arange(1000),), difference, n_resamples=500, method="percentile", rng=0)
        figure, ends = result["against"][name], expected.confidence_interval
        assert (figure["low"], figure["high"]) == approx(ends, abs=0.12 * np.ptp(ends))


def test_equally_good_models_are_called_different_about_5_times_in_100():
    random, verdicts = np.random.default_rng(0), []
    for _ in range(200):
        truth, *noises = random.normal(size=(4, 300, 1))
        result = compare(Outcomes.of("regression", truth + noises[0]), truth + noises[1], None, truth + noises[2], None)
        verdicts.append(result["comparison"]["verdict"])
    assert 4 <= verdicts.count("better") + verdicts.count("worse") <= 18  # The middle 98% of the binomial.


def test_a_few_entities_settle_nothing():
    y = np.arange(100.0)[:, None]
    result = compare(Outcomes.of("regression", y, entity=np.arange(100) % 4), y + 1, None, y + 2, None)
    assert (result["against"]["mae"]["value"], result["comparison"]["verdict"]) == (-1, "unclear")


@pytest.mark.parametrize("points", [50, -50])
def test_a_scorecard_is_judged_by_its_order_whichever_way_it_runs(points):
    y, ours, theirs = two_models(np.random.default_rng(0), 1000, (1.5, 0.1))
    result = compare(Outcomes.of("binary", y), ours, None, 600 + points * np.log(theirs[:, 1:]), None)
    assert list(result["against"]) == ["auc", "gini", "ks", "pr_auc"]
    expected = reference.roc_auc_score(y, ours[:, 1]) - reference.roc_auc_score(y, theirs[:, 1])
    assert result["against"]["auc"]["value"] == approx(expected)
    assert result["comparison"] == {"metric": "auc", "verdict": "worse", "reversed": points < 0}


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("given", [0, 1])
def test_a_column_may_hold_either_class_s_probability(positive, given):
    y, ours, theirs = two_models(np.random.default_rng(0), 500)
    result = compare(Outcomes.of("binary", y, positive=positive), ours, None, theirs[:, [given]], None)
    assert result["against"]["log_loss"]["value"] == approx(reference.log_loss(y, ours) - reference.log_loss(y, theirs))
