"""Weighing a GrowNet against a forest."""

from dataclasses import replace

import numpy as np
import pytest
from problems import MemoryCheckpoints, make_problem
from scipy.optimize import minimize_scalar
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

from growboost.export import export_onnx
from growboost.models import Forest, InputError, Network
from growboost.serve import Predictor
from growboost.train import BlendClassifier, BlendRegressor
from growboost.train.core.run import Run
from growboost.train.ensemble.blend import choose_share
from growboost.train.ensemble.scoring import score
from growboost.train.ensemble.settings import BlendSettings
from growboost.train.pipeline.kinds import fit_members

SMALL = {"grownet__n_stages": 2, "grownet__d_hidden": 16, "rgf__max_leaf": 200, "device": "cpu"}


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 4))
    return x, x.sum(axis=1) + 2 * (x[:, 0] > 0) + random.normal(size=400)


def test_on_many_rows_the_share_is_the_best_one():
    random = np.random.default_rng(0)
    y, weight = random.normal(size=(20_000, 1)), random.random(20_000)
    first, second = y + random.normal(0, 1, y.shape), y + random.normal(0, 2, y.shape)
    assert choose_share(first, second, y, weight, "rmse") == pytest.approx(0.8, abs=0.021)  # By inverse variance.

    labels = (y + random.logistic(size=y.shape) > 0) * 1.0
    first, second = (1 / (1 + np.exp(np.hstack([own, -own]))) for own in (first, second))
    best = minimize_scalar(lambda share: log_loss(labels, share * first + (1 - share) * second), bounds=(0, 1)).x
    assert choose_share(first, second, labels, None, "log_loss") == pytest.approx(best, abs=0.021)


def test_a_member_is_ruled_out_by_many_rows_and_not_by_a_few():
    y = np.random.default_rng(0).normal(size=(5000, 1))
    near, far = np.full_like(y, 0.3), np.full_like(y, 0.6)
    assert choose_share(near, far, y, None, "rmse") == 1
    assert 0.4 < choose_share(near[:10], far[:10], y[:10], None, "rmse") < 0.7
    assert choose_share(y, y, y, None, "rmse") == 0.5


def test_a_blend_is_its_weighted_parts_and_repeats_and_resumes(table):
    problem, settings, kept = make_problem(*table, n_valid=100), BlendSettings(**SMALL), MemoryCheckpoints()

    def scores(fit):
        return score(fit.members, problem.schema, problem.valid.features)

    fit = fit_members(settings, problem, Run(checkpoints=kept))
    share = fit.chosen.grownet_weight
    network, forest = (scores(fit_members(settings.part(name), problem, Run())) for name in ("grownet", "rgf"))
    assert 0 < share < 1 and not fit.chosen.part("rgf").needs_validation()
    np.testing.assert_allclose(scores(fit), share * network + (1 - share) * forest)
    np.testing.assert_allclose(scores(fit_members(fit.chosen, replace(problem, valid=None), Run())), scores(fit))
    for count in (1, len(kept.saved) - 1):
        resumed = fit_members(settings, problem, Run(checkpoints=MemoryCheckpoints(kept.saved[:count])))
        np.testing.assert_array_equal(scores(resumed), scores(fit))


@pytest.mark.parametrize(
    ("parameters", "kind"),
    [({"grownet_weight": 1}, Network), ({"grownet_weight": 0}, Forest), ({"grownet__learning_rate": 1e-9}, Forest)],
)
def test_a_member_with_no_weight_is_dropped(parameters, kind):
    x = np.random.default_rng(0).normal(size=(2000, 2))
    (member,) = BlendRegressor(**SMALL | parameters).fit(x, np.sign(x[:, 0] * x[:, 1]) + x[:, 0]).model_.members
    assert isinstance(member.body, kind) and member.weight == 1


def test_a_blend_is_one_graph(table, tmp_path):
    x, y = table
    fitted = BlendClassifier(**SMALL, grownet_weight=0.3).fit(x, np.digitize(y, [0, 2]))
    assert [member.weight for member in fitted.model_.members] == [0.3, 0.7]
    export_onnx(fitted, tmp_path / "model.onnx")
    np.testing.assert_allclose(Predictor(tmp_path / "model.onnx").predict_proba(x), fitted.predict_proba(x), atol=1e-5)


def test_parameters_reach_their_part(table):
    blend = clone(BlendRegressor(preset="fast").set_params(rgf__l2=0.5, grownet__n_stages=3))
    part = blend._settings().part
    assert (part("rgf").l2, part("rgf").preset, part("grownet").n_stages) == (0.5, "fast", 3)
    with pytest.raises(ValueError, match="rgf"):
        blend.set_params(rgf__l3=1)
    with pytest.raises(InputError, match="rgf__l2 must be"):
        blend.set_params(rgf__l2=-1).fit(*table)
    with pytest.raises(InputError, match="cannot predict quantiles"):
        BlendRegressor(grownet__quantiles=(0.1, 0.9)).fit(*table)


@pytest.mark.parametrize("cls", [BlendRegressor, BlendClassifier])
def test_scikit_learns_own_checks(cls):
    random = {f"check_sample_weight_equivalence_on_{kind}_data": "A new holdout." for kind in ("dense", "sparse")}
    blend = cls(**SMALL | {"grownet__n_stages": 1})
    results = check_estimator(blend, expected_failed_checks=random, on_skip=None, on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
