import numpy as np
from pytest import approx

from growboost import metrics


def gains(y, probability):
    return metrics.figures("binary", y, np.column_stack([1 - probability, probability]))["gains"]


def test_rare_positives_get_finer_bands_at_the_top():
    random = np.random.default_rng(0)
    probability = np.sort(random.random(5000) ** 20 / 5)[::-1]
    y = random.random(5000) < probability
    bands = gains(y, probability)
    assert [band["depth"] for band in bands] == approx([0.01, 0.05, *np.arange(1, 11) / 10])
    assert [band["found"]["value"] for band in bands[:3]] == approx([y[:n].sum() / y.sum() for n in (50, 250, 500)])
    assert bands[1]["lift"]["value"] == approx(y[50:250].mean() / y.mean())
    assert bands[-1]["actual_rate"] == {"value": 0, "low": None, "high": None}


def test_equal_scores_share_a_band_and_no_band_is_a_few_rows():
    probability = np.repeat([0.9, 0.5, 0.1], [3, 37, 60])
    bands = gains(np.arange(100) % 2, probability)
    assert [band["depth"] for band in bands] == approx([0.4, 1])
