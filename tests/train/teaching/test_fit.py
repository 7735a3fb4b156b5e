"""The default model as a whole, on made-up tables whose truth is known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from gpu_rig import Rig
from preparing import days
from problems import MemoryCheckpoints, make_problem

from growboost.export import graph_bytes
from growboost.models import Forest, Network, load_model
from growboost.serve import Predictor
from growboost.train import GrowBoostClassifier, GrowBoostRegressor
from growboost.train.core.run import Listener, Run
from growboost.train.ensemble.scoring import score
from growboost.train.pipeline.kinds import fit_members
from growboost.train.pipeline.parameters import build_settings
from growboost.train.teaching import teachers
from growboost.train.teaching.settings import AutoSettings

pytestmark = pytest.mark.usefixtures("brief_students")


def waves(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n_rows, 3))
    return x, np.sin(2 * x[:, 0]) + (x[:, 1] > 0) + 0.5 * rng.normal(size=n_rows)


@pytest.fixture
def problems_of_teachers(monkeypatch):
    seen, fit_part = [], teachers.fit_part
    monkeypatch.setattr(
        teachers, "fit_part", lambda own, problem, run: seen.append(problem) or fit_part(own, problem, run)
    )
    return seen


def test_one_grownet_ships_and_its_figure_foretells_new_rows():
    (x, y), (new_x, new_y) = waves(3000), waves(20_000, 1)
    model = GrowBoostRegressor(n_folds=3).fit(x, y).model_
    error = np.sqrt(np.mean((Predictor(graph_bytes(model)).predict(new_x) - new_y) ** 2))
    assert [type(member.body) for member in model.members] == [Network]
    assert error < 0.55 and model.training.validation["metrics"]["rmse"]["value"] == pytest.approx(error, rel=0.04)
    assert model.training.n_rows == model.training.validation["rows"] == 3000


def test_out_of_fold_scores_have_not_seen_their_rows():
    rng = np.random.default_rng(0)
    x, y = (
        pl.DataFrame({"code": [f"c{row // 3}" for row in range(600)], "x": rng.random(600)}),
        rng.integers(3, size=600),
    )
    estimator = GrowBoostClassifier(n_folds=2).fit(x, y)
    assert -np.log(estimator.oof_prediction_[np.arange(600), y]).mean() > 0.98 * np.log(3)
    np.testing.assert_allclose(estimator.oof_prediction_.sum(axis=1), 1)


def test_no_fold_parts_an_entity(problems_of_teachers):
    x, y = waves(300)
    GrowBoostRegressor(n_folds=3).fit(x, y, groups=np.arange(300) // 10)
    held = {tuple((problem.valid.position - 1) // 10) for problem in problems_of_teachers}
    assert sorted(person for fold in held for person in set(fold)) == list(range(30))
    assert all(len(problem.train) + len(problem.valid) == 300 for problem in problems_of_teachers)


def test_under_a_time_split_no_teacher_is_chosen_on_earlier_rows(cli, tmp_path, problems_of_teachers):
    x, y = waves(300)
    pl.DataFrame({"day": days(range(300)), "x": x[:, 0], "y": y}).write_csv(tmp_path / "t.csv")
    cli("train", tmp_path / "t.csv", "--target", "y", "-o", tmp_path / "m.growboost", "--oof", tmp_path / "oof.csv")
    chosen = [problem for problem in problems_of_teachers if problem.valid]
    assert chosen and all(problem.train.position.max() < problem.valid.position.min() for problem in chosen)
    assert max(len(problem.train) for problem in problems_of_teachers) == 300
    scores = pl.read_csv(tmp_path / "oof.csv")["prediction"].fill_nan(None)
    assert len(scores) == 300 and scores[:45].is_null().all() and scores[55:].is_not_null().all()


@pytest.mark.parametrize("options", [("--set", "n_folds=2"), ("--model", "rgf", "--preset", "fast")])
def test_the_oof_file_has_predicts_columns_in_the_tables_order(cli, tmp_path, options):
    x = waves(400)[0]
    label = pl.Series(np.where(x[:, 1] > 0, "up", "down")).scatter([7, 399], None)
    pl.DataFrame({"x": x[:, 1], "y": label}).write_csv(tmp_path / "t.csv")
    data, model, graph, oof = (tmp_path / name for name in ("t.csv", "m.growboost", "m.onnx", "oof.csv"))
    cli("train", data, "--target", "y", "-o", model, "--oof", oof, *options)
    cli("export", model, "-o", graph)
    written = pl.read_csv(oof)
    assert ",".join(written.columns) == cli("predict", graph, data).out.splitlines()[0]
    assert written["prediction"].is_null().arg_true().to_list() == [7, 399]
    assert (written["prediction"] == label).mean() > 0.97


def test_a_resumed_run_gives_the_same_model_and_fits_no_teacher_twice(problems_of_teachers):
    problem, settings, kept = make_problem(*waves(300)), AutoSettings(n_folds=2), MemoryCheckpoints()
    whole = fit_members(settings, problem, Run(checkpoints=kept))
    done = [saved for saved in kept.saved if saved[0].endswith("-done")]
    problems_of_teachers.clear()
    resumed = fit_members(settings, problem, Run(checkpoints=MemoryCheckpoints(done[:-1])))
    assert len(done) == 4 and len(problems_of_teachers) == 1
    np.testing.assert_array_equal(
        *(score(fit.members, problem.schema, problem.train.features) for fit in (whole, resumed))
    )


def test_a_run_that_is_late_from_the_start_still_gives_a_model(problems_of_teachers):
    problem = make_problem(*waves(500))
    fit = fit_members(AutoSettings(preset="best", time_limit=1), problem, Run(deadline=0))
    assert len(problems_of_teachers) == 2 and np.isnan(fit.expected).mean() == pytest.approx(0.9)
    assert np.isfinite(score(fit.members, problem.schema, problem.train.features)).all()


@pytest.mark.parametrize(("gap", "kinds"), [(0, {Network, Forest}), (1, {Network})])
def test_best_ships_the_teachers_only_if_the_student_is_behind(monkeypatch, gap, kinds):
    default_kinds = AutoSettings().teacher_kinds
    monkeypatch.setattr(AutoSettings, "teacher_kinds", lambda _, *arguments: default_kinds(*arguments))
    model = GrowBoostRegressor(preset="best", n_folds=2, student_gap=gap).fit(*waves(300)).model_
    assert {type(member.body) for member in model.members} == kinds and graph_bytes(model)
    assert sum(member.weight for member in model.members) == pytest.approx(1)


def test_progress_never_goes_back_and_an_interruption_stops_every_thread():
    class Impatient(Listener):
        def progress(self, label, done, status):
            shares.append(done)
            if done > 0.2:
                raise KeyboardInterrupt

    shares = []
    with pytest.raises(KeyboardInterrupt):
        fit_members(AutoSettings(), make_problem(*waves(2000)), Run(listener=Impatient()))
    assert shares == sorted(shares) and shares[-1] < 0.3


def test_quantiles_are_taught_by_grownets_alone_and_never_cross():
    """Half of the rows have a tenth of the noise, so the two quantiles have no common shape."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (6000, 2))
    spread = np.where(x[:, 1] > 0, 1.0, 0.1)
    y = x[:, 0] + spread * rng.normal(size=6000)
    low, high = GrowBoostRegressor(quantiles=(0.1, 0.9), n_folds=2).fit(x[:3000], y[:3000]).predict(x[3000:]).T
    assert (low <= high).all() and np.mean((low <= y[3000:]) & (y[3000:] <= high)) == pytest.approx(0.8, abs=0.06)
    for own in (0.1, 1.0):
        assert np.median((high - low)[spread[3000:] == own]) == pytest.approx(2.56 * own, rel=0.35)


def test_a_ranker_is_taught_on_whole_queries(cli, tmp_path, problems_of_teachers):
    x = waves(600)[0]
    pl.DataFrame({"x": x[:, 0], "q": np.arange(600) // 15, "y": (x[:, 0] + 2).astype(int)}).write_csv(
        tmp_path / "t.csv"
    )
    cli(
        "train",
        tmp_path / "t.csv",
        "--target",
        "y",
        "--group",
        "q",
        "-o",
        tmp_path / "m.growboost",
        "--set",
        "n_folds=2",
    )
    assert len(problems_of_teachers) == 2
    assert not any(set(problem.train.group) & set(problem.valid.group) for problem in problems_of_teachers)
    assert load_model(tmp_path / "m.growboost").training.validation["metrics"]["ndcg@10"]["value"] > 0.98


def test_a_large_table_gets_one_plain_grownet():
    schema = make_problem(*waves(10)).schema
    assert AutoSettings().cross_validates(100_000, schema) and not AutoSettings().cross_validates(100_001, schema)
    assert AutoSettings(n_folds=3).cross_validates(10**7, schema)
    assert not AutoSettings().cross_validates(50_000, replace(schema, numeric=schema.numeric * 1000))


@pytest.mark.parametrize(
    ("preset", "assignments", "kind"),
    [(None, [], "Auto"), ("best", ["n_folds=3"], "Auto"), ("fast", [], "GrowNet"), (None, ["n_stages=3"], "GrowNet")],
)
def test_a_plain_preset_or_a_grownet_parameter_means_grownet(preset, assignments, kind):
    assert type(build_settings(None, {"preset": preset}, assignments)).__name__ == f"{kind}Settings"


def test_lists_and_texts_are_taught_too():
    rng = np.random.default_rng(0)
    tags = [rng.choice(list("abcdefghijkl"), 4).tolist() for _ in range(600)]
    frame, y = pl.DataFrame({"tags": tags, "x": rng.random(600)}), np.array(["a" in own for own in tags])
    model = GrowBoostClassifier(n_folds=2).fit(frame, y).model_
    assert (Predictor(graph_bytes(model)).predict(frame) == y).mean() > 0.97


def test_a_time_that_does_not_help_is_no_part_of_the_lessons():
    x, y = waves(300)
    frame = pl.DataFrame({"row": np.arange(300.0), "x": x[:, 0]})
    model = GrowBoostRegressor(loss="absolute_error").fit(frame, y, time="row").model_
    assert list(model.schema.left_out) == ["row"] and graph_bytes(model)


def test_teachers_and_student_train_in_cuda_graphs(monkeypatch):
    rig, problem = Rig(monkeypatch), make_problem(*waves(200))
    monkeypatch.setattr(rig.kernels, "HAS_CHAIN", False)  # The interpreter would take minutes.
    grownet = AutoSettings.grownet
    monkeypatch.setattr(AutoSettings, "grownet", lambda own: replace(grownet(own), last_stage=2))
    on_gpu, on_cpu = (fit_members(AutoSettings(n_folds=2, device=name), problem, Run()) for name in ("cuda", "cpu"))
    scores = [score(fit.members, problem.schema, problem.train.features)[:, 0] for fit in (on_gpu, on_cpu)]
    assert rig.n_captures >= 12 and rig.most_pools == 1 and np.corrcoef(scores)[0, 1] > 0.99
