"""What a fit chooses, and that neither threads nor a resumed checkpoint change its result."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest
from problems import MemoryCheckpoints, make_problem
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from growboost.metrics import rmse
from growboost.models import InputError
from growboost.train import BlendRegressor, RGFRegressor
from growboost.train.core.run import Listener, Run
from growboost.train.ensemble.scoring import score
from growboost.train.forest import grower, predict, scheduler
from growboost.train.forest.fit import fit_forest
from growboost.train.forest.settings import RGFSettings
from growboost.train.pipeline.kinds import fit_members
from growboost.train.runtime.compiling import on_first_compile


def friedman(n_rows, n_classes=0, n_valid=0, seed=0):
    random = np.random.default_rng(seed)
    x = random.random((n_rows, 6))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + random.normal(size=n_rows)
    y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if n_classes else y
    return make_problem(x, y, n_classes=n_classes, n_valid=n_valid)


def assert_same_forest(first, second):
    np.testing.assert_equal(vars(first.members[0].body), vars(second.members[0].body))


def test_the_default_is_as_accurate_as_tuned_gradient_boosting():
    problem, test = friedman(3000, n_valid=500), friedman(3000, seed=1).train
    members = fit_members(RGFSettings(), problem, Run()).members
    peer = HistGradientBoostingRegressor(learning_rate=0.05, max_iter=500, max_leaf_nodes=8, early_stopping=False)
    peer.fit(problem.train.features.to_numpy(), problem.train.y[:, 0])
    peer_error = rmse(test.y, peer.predict(test.features.to_numpy())[:, None])
    assert rmse(test.y, score(members, problem.schema, test.features)) < peer_error
    history = members[0].history
    assert history.valid[history.steps.index(history.chosen)] == min(history.valid)
    assert history.chosen == (members[0].body.feature < 0).sum()


@pytest.mark.parametrize("search", ["greedy", "anchored"])
def test_a_forest_too_small_for_its_table_gets_a_lower_l2(search):
    problem, settings = friedman(1000, n_valid=300), RGFSettings(max_leaf=40, search=search, preset="best")

    def error(l2):
        return fit_members(replace(settings, l2=l2), problem, Run()).members[0].history.valid[-1]

    chosen = fit_members(settings, problem, Run()).chosen.l2
    guess = fit_members(settings, replace(problem, valid=None), Run()).chosen.l2
    assert chosen < guess and error(chosen) < min(error(guess), error(chosen * 10))


def test_absolute_error_ignores_outliers_at_any_scale():
    problem, test = friedman(1500, n_valid=300), friedman(500, seed=1).train
    y = 1e6 * (problem.train.y + 100 * (np.arange(1200) % 20 == 0)[:, None])
    problem = replace(problem, train=replace(problem.train, y=y), valid=replace(problem.valid, y=1e6 * problem.valid.y))
    members = fit_members(RGFSettings(loss="Abs", preset="fast"), problem, Run()).members
    assert rmse(test.y, score(members, problem.schema, test.features) / 1e6) < 2.2


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("tweedie", 1.2), ("gamma", 2)])
@pytest.mark.parametrize("search", ["greedy", "anchored"])
def test_a_log_link_reaches_the_optimum_of_an_additive_model(loss, power, search):
    random = np.random.default_rng(0)
    x, weight = random.integers(2, size=(600, 3)).astype(float), random.uniform(0.5, 2, 600)
    y = random.gamma(2, 500 * np.exp(x @ [1.0, -0.5, 0.3]))
    problem = make_problem(x, y, weight=weight)
    problem = replace(problem, schema=replace(problem.schema, tweedie_power=power))
    # No leaf of a third of the rows can split again, so the forest is one of stumps.
    settings = RGFSettings(loss=loss, search=search, max_leaf=40, l2=1e-9, min_samples_leaf=0.33, n_iter=30)
    (member,) = fit_forest(settings, problem, Run()).members
    glm = TweedieRegressor(power=power, alpha=0, link="log", solver="newton-cholesky", tol=1e-9).fit(x, y, weight)
    np.testing.assert_allclose(
        score((member,), problem.schema, problem.train.features)[:, 0], glm.predict(x), rtol=1e-3
    )
    deviance = mean_tweedie_deviance(y, glm.predict(x), sample_weight=weight, power=power)
    assert member.history.train[-1] == pytest.approx(deviance, rel=1e-5)


@pytest.mark.parametrize("n_refits", [0, 3, 25])
def test_a_late_run_stops_at_the_next_refit_and_averages_in_no_stunted_forest(n_refits, monkeypatch):
    advance, calls = grower.Grower.advance, []
    monkeypatch.setattr(grower.Grower, "advance", lambda *arguments: calls.append(1) or advance(*arguments))
    monkeypatch.setattr(Run, "is_late", lambda _: len(calls) >= n_refits)
    settings = RGFSettings(max_leaf=200, opt_interval=10, n_forests=3, preset="fast", n_jobs=1)
    fit = fit_members(settings, friedman(400, n_valid=100), Run())
    assert len(calls) == {0: 1, 3: 3, 25: 26}[n_refits] and fit.chosen.n_forests == 1
    assert (fit.members[0].body.feature < 0).sum() == pytest.approx(min(10 * len(calls), 200), abs=1)


def test_rare_positives_among_noise_keep_their_rate():
    random = np.random.default_rng(0)
    problem = make_problem(random.normal(size=(5000, 5)), random.random(5000) < 0.02, n_classes=2, n_valid=1000)
    members = fit_members(RGFSettings(), problem, Run()).members
    assert score(members, problem.schema, problem.valid.features)[:, 1].mean() == pytest.approx(0.02, abs=0.004)


def test_a_rare_class_is_learned_without_overshooting():
    x = np.random.default_rng(0).random((20_000, 2))
    problem = make_problem(x, (x < 0.05).all(axis=1), n_classes=2, n_valid=4000)
    history = fit_members(RGFSettings(preset="fast", max_leaf=200), problem, Run()).members[0].history
    assert max(history.train) == history.train[0] and history.valid[-1] < history.valid[0] / 5


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [(0, {"n_forests": 2}), (3, {"opt_interval": 150}), (2, {"search": "greedy"}), (2, {"algorithm": "RGF_Sib"})],
)
def test_the_chosen_settings_repeat_the_fit_without_validation(n_classes, parameters):
    problem = friedman(400, n_classes, n_valid=100)
    fit = fit_members(RGFSettings(preset="fast", **parameters), problem, Run())
    fit.chosen.check()
    assert not fit.chosen.needs_validation() and len(fit.members[0].body.output) > 1
    assert_same_forest(fit_members(fit.chosen, replace(problem, valid=None), Run()), fit)


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [
        (3, {"n_forests": 2, "max_leaf": 300}),
        (2, {"preset": "fast"}),
        (2, {"max_leaf": 90, "l2": 0.01, "opt_interval": 20, "n_tree_search": 3}),
    ],
)
def test_every_checkpoint_resumes_to_the_same_model_and_redoes_nothing(n_classes, parameters, monkeypatch):
    monkeypatch.setattr(scheduler, "_WORK_PER_SAVE", 0)
    advance, calls = grower.Grower.advance, []
    monkeypatch.setattr(grower.Grower, "advance", lambda *arguments: calls.append(1) or advance(*arguments))
    problem, settings, kept = friedman(400, n_classes, 100), RGFSettings(**parameters, n_jobs=1), MemoryCheckpoints()
    whole = fit_members(settings, problem, Run(checkpoints=kept))
    work = [len(calls)]
    for count in range(1, len(kept.saved) + 1):
        calls.clear()
        resumed = fit_members(settings, problem, Run(checkpoints=MemoryCheckpoints(kept.saved[:count])))
        assert_same_forest(resumed, whole)
        assert resumed.members[0].history == whole.members[0].history
        work.append(len(calls))
    assert len(work) > 4 and set(np.diff(work)) == {-1, 0} and work[-1] == 0


def check_threads_change_nothing():
    random = np.random.default_rng(0)
    x = random.random((40_000, 30))
    for y, n_classes in ((x[:, 0] * x[:, 29], 0), (x[:, 0] > x[:, 29], 2), (x[:, :3].argmax(axis=1), 3)):
        problem = make_problem(x, y, n_classes=n_classes)
        one, *others = (fit_members(RGFSettings(max_leaf=40, l2=0.01, n_jobs=n), problem, Run()) for n in (1, 2, 3))
        for other in others:
            assert_same_forest(other, one)
    assert "torch" not in sys.modules


def test_threads_change_nothing_and_torch_stays_out():
    folders = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = os.environ | {"NUMBA_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive", "PYTHONPATH": folders}
    code = "import test_fit; test_fit.check_threads_change_nothing()"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_scoring_takes_as_many_threads_as_n_jobs_allows(n_jobs, monkeypatch):
    asked, rows = [], friedman(100).train
    monkeypatch.setattr(predict, "count_threads", lambda n_jobs: asked.append(n_jobs) or 1)
    forest = RGFRegressor(max_leaf=10, n_jobs=n_jobs)
    for model in (forest, BlendRegressor(grownet_weight=0, rgf__max_leaf=10, rgf__n_jobs=n_jobs)):
        asked.clear()
        model.fit(rows.features, rows.y[:, 0])
        asked.pop()  # The probe's few rows are one block.
        model.predict(rows.features)
        assert asked == [n_jobs, n_jobs]


def test_progress_rises_to_its_end():
    class Recorder(Listener):
        def progress(self, label, done, status):
            heard.append((done, status))

    heard = []
    fit_members(RGFSettings(max_leaf=300), friedman(400, 3, 100), Run(listener=Recorder()))
    shares = [done for done, _ in heard]
    assert shares == sorted(shares) and shares[0] < 0.2 and shares[-1] == 1
    assert "leaves, valid log_loss 0." in heard[0][1]


def test_compiling_is_announced_once_and_only_when_it_happens():
    double, said = numba.njit(lambda value: 2 * value), []
    for _ in range(2):
        with on_first_compile(lambda: said.append("compiling")):
            double(1), double(1.5)
    assert said == ["compiling"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"l2": -1}, "l2 must be 'auto' or a number of 0 or more, not -1"),
        ({"reg_depth": 0.5}, "reg_depth must be a number of 1 or more"),
        ({"min_samples_leaf": 0.7}, r"min_samples_leaf must be .* \(0, 0.5\]"),
        ({"algorithm": "rgf"}, "'RGF', 'RGF_Opt' or 'RGF_Sib'"),
        ({"max_leaf": (5, "many")}, "Each of max_leaf"),
        ({"max_leaf": (5, 6)}, "max_leaf holds 2 counts"),
        ({"loss": "Abs", "l2": 0}, "must be above 0"),
        ({"loss": "Abs", "search": "anchored"}, "search='greedy'"),
        ({"n_forests": 2, "search": "greedy"}, "needs search='anchored'"),
        ({"loss": "Log"}, "-1 and 1, but 'y' has .* in row 1"),
        ({"learning_rate": 1e6, "max_leaf": 500, "l2": 0.1}, "diverged; lower learning_rate"),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    settings = RGFSettings(**parameters)
    with pytest.raises(InputError, match=message):
        settings.check()
        fit_members(settings, friedman(100), Run())
