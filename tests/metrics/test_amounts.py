import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as reference

from growboost import metrics

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def policies(n_rows):
    """Counts, their expected totals, exposures and weights."""
    random = np.random.default_rng(0)
    exposure = random.uniform(0.1, 1, n_rows)
    expected = exposure * np.exp(random.normal(size=n_rows))
    return random.poisson(expected).astype(float), expected, exposure, random.uniform(0.5, 2, n_rows)


@pytest.mark.parametrize("power", [1, 1.3, 2])
def test_figures_of_amounts_are_those_of_rates_weighed_by_exposure(power):
    y, expected, exposure, weight = policies(800)
    y += power == 2
    result = metrics.figures("regression", y, expected, weight=weight, exposure=exposure, power=power)["metrics"]
    options = {"sample_weight": weight * exposure, "power": power}
    deviance = reference.mean_tweedie_deviance(y / exposure, expected / exposure, **options)
    constant = np.full(800, weight @ y / (weight @ exposure))
    assert next(iter(result)) == "deviance"
    assert result["deviance"]["value"] == approx(deviance) == metrics.deviance(y, expected, weight, power, exposure)
    assert result["deviance"]["baseline"] == approx(reference.mean_tweedie_deviance(y / exposure, constant, **options))
    order = np.argsort(expected / exposure)
    lorenz = [np.r_[0, np.cumsum((weight * part)[order])] / (weight @ part) for part in (exposure, y)]
    assert (result["gini"]["value"], result["gini"]["baseline"]) == approx((1 - 2 * reference.auc(*lorenz), 0))
    assert result["actual_over_expected"]["value"] == approx(weight @ y / (weight @ expected))


@pytest.mark.parametrize(("y", "power"), [([0, 2, 1], 1), ([0, 2.5, 1], 1.5), ([-1, 2, 1], None), ([0, 0, 0], None)])
def test_the_target_implies_a_power_where_the_model_states_none(y, power):
    result = metrics.figures("regression", np.array(y), np.ones(3))
    assert (result.get("power"), "gini" in result["metrics"]) == (power, power is not None)
    assert next(iter(result["metrics"])) == "rmse"
    assert list(metrics.figures("regression", np.array(y), np.ones(3), brief=True)["metrics"]) == ["rmse", "mae", "r2"]


def test_a_prediction_of_nothing_is_floored_only_where_there_is_an_amount():
    result = metrics.figures("regression", np.array([0, 2, 4, 6]), np.array([-1, 0, 4, 6]))
    expected = reference.mean_poisson_deviance([0, 2, 4, 6], [1e-300, 0.003, 4, 6])
    assert (result["floored_rows"], result["metrics"]["deviance"]["value"]) == (1, approx(expected))


def test_lift_has_ten_bands_of_equal_exposure_by_falling_rate():
    y, expected, exposure, _ = policies(3000)
    bands = metrics.figures("regression", y, expected, exposure=exposure)["lift"]
    order = np.argsort(-expected / exposure)
    decile = (10 * (exposure[order].cumsum() - exposure[order] / 2) / exposure.sum()).astype(int)
    assert len(bands) == 10
    for index, band in enumerate(bands):
        rows = order[decile == index]
        rate = y[rows].sum() / exposure[rows].sum()
        assert (band["actual_mean"]["value"], band["lift"]["value"]) == approx((rate, rate * exposure.sum() / y.sum()))
        assert band["actual_over_expected"]["value"] == approx(y[rows].sum() / expected[rows].sum())
        assert band["lift"]["low"] < band["lift"]["value"] < band["lift"]["high"]
