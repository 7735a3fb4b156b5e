"""Whole fits: they learn, repeat, resume, and fail cleanly."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from grownet_cases import DEVICES, make_problem

from growboost import metrics
from growboost.models import InputError
from growboost.train.core.run import Checkpoints, Listener, Run
from growboost.train.ensemble.scoring import score
from growboost.train.grownet import fit as fit_module
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.loop.batches import StreamedRows
from growboost.train.grownet.loop.validation import Candidate, shortlist
from growboost.train.pipeline.kinds import fit_members

SMALL = {"n_stages": 3, "correct_epochs": 6, "d_hidden": 16, "device": "cpu"}


def fit(problem, run=None, **parameters):
    return fit_members(GrowNetSettings(**SMALL | parameters), problem, run or Run())


def scores_of(problem, **parameters):
    return score(fit(problem, **parameters).members, problem.schema, problem.valid.features)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("task", "metric", "limit"),
    [("regression", metrics.rmse, 0.45), ("binary", metrics.log_loss, 0.35), ("multiclass", metrics.log_loss, 0.55)],
)
def test_it_learns_and_reports_the_error_of_the_stage_it_keeps(task, metric, limit, device):
    problem = make_problem(task)
    (member,) = fit(problem, device=device).members
    error = metric(problem.valid.y, score((member,), problem.schema, problem.valid.features))
    assert error < limit
    assert len(member.body.boost_rates) == member.history.chosen
    assert member.history.valid[member.history.chosen - 1] == pytest.approx(error, rel=3e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("loss", ["squared_error", "pairwise", "i_divergence", "lambdarank", "softmax"])
def test_each_ranking_loss_learns(loss, device):
    problem = make_problem("ranking")
    scores = scores_of(problem, loss=loss, device=device)
    assert metrics.ndcg(problem.valid.y, scores, problem.valid.group, 10) > 0.94


@pytest.mark.parametrize("device", DEVICES)
def test_the_seed_alone_decides_the_model(device):
    problem = make_problem()
    first, again, other = (scores_of(problem, run=Run(seed), device=device) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other, atol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_batch_norm_is_folded_into_the_saved_weights(device):
    problem = make_problem()
    (member,) = fit(problem, batch_norm=True, device=device).members
    assert metrics.rmse(problem.valid.y, score((member,), problem.schema, problem.valid.features)) < 0.5


@pytest.mark.parametrize("device", DEVICES)
def test_a_bag_has_distinct_members_and_beats_their_mean_error(device):
    problem = make_problem()
    members = fit(problem, n_bags=3, device=device).members

    def error(members):
        return metrics.rmse(problem.valid.y, score(members, problem.schema, problem.valid.features))

    alone = [error((replace(member, weight=1.0),)) for member in members]
    assert max(alone) < 0.5
    assert error(members) < np.mean(alone) - 1e-3


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("task", ["regression", "ranking"])
def test_streamed_rows_train_as_well(task, device, monkeypatch):
    problem = make_problem(task, n_rows=3000)
    resident = fit(problem, device=device).members[0].history
    monkeypatch.setattr(fit_module, "open_source", lambda *arguments: StreamedRows(*arguments, window_bytes=30_000))
    streamed = fit(problem, device=device).members[0].history
    assert streamed.valid != resident.valid
    assert min(streamed.valid) < 1.05 * min(resident.valid) + 0.005


class Memory(Checkpoints):
    def __init__(self, state=None):
        self.state, self.saved = state, []

    def load(self, name):
        return self.state

    def save(self, name, state):
        self.saved.append(copy.deepcopy(state))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("extra", [{}, {"batch_norm": True, "n_bags": 2, "max_learners": 2}])
def test_resuming_after_any_stage_gives_the_same_model(extra, device, monkeypatch):
    monkeypatch.setattr(fit_module, "GPU_SECONDS_A_SAVE", 0)
    problem, whole = make_problem(), Memory()
    expected = scores_of(problem, run=Run(checkpoints=whole), device=device, **extra)
    assert len(whole.saved) == 3
    for done, state in enumerate(whole.saved, 1):
        resumed = Memory(state)
        assert np.array_equal(scores_of(problem, run=Run(checkpoints=resumed), device=device, **extra), expected)
        assert len(resumed.saved) == 3 - done


def test_a_late_fit_ends_after_one_block_of_each_part_and_saves_no_cut_stage():
    class Steps(Listener):
        n_blocks = 0

        def progress(self, label, done, status):
            self.n_blocks += done < 1

    memory, steps = Memory(), Steps()
    (member,) = fit(make_problem(), Run(listener=steps, checkpoints=memory, deadline=0)).members
    assert (len(member.history.valid), steps.n_blocks, memory.saved) == (1, 2, [])


def test_a_fit_ends_at_the_first_stage_that_meets_its_goal():
    problem = make_problem()
    errors = fit(problem).members[0].history.valid
    assert errors[0] > errors[1]
    assert fit(problem, goal=errors[1]).members[0].history.valid == errors[:2]


def test_the_chosen_settings_repeat_the_fit_without_validation():
    problem = make_problem(n_rows=200)
    first = fit(problem, n_stages=6, weight_decay=0.0, dropout=0.0, correct_epochs=20)
    assert first.members[0].history.chosen < 6
    again = fit_members(first.chosen, replace(problem, valid=None), Run())
    assert np.array_equal(again.members[0].body.heads, first.members[0].body.heads)


def test_weights_decide_whom_the_model_follows():
    problem = make_problem(validate=False)
    y = np.arange(600)[:, None] % 2 * 10.0
    train = replace(problem.train, y=y, weight=np.where(y[:, 0] > 0, 9.0, 1.0))
    members = fit(replace(problem, train=train, sample=train), n_stages=1, correct_epochs=1).members
    assert score(members, problem.schema, make_problem().valid.features).mean() == pytest.approx(9, abs=0.4)


def test_ablations_leave_their_mark():
    problem = make_problem("binary", validate=False)

    def body(**parameters):
        return fit(problem, **parameters).members[0].body

    whole = body()
    assert whole.weights[1:, 0].any()
    assert not whole.weights[0, 0].any()
    assert not body(stacking=False).weights[:, 0].any()
    assert len(set(whole.boost_rates)) == 3
    assert body(boost_rate=0.125, learn_boost_rates=False).boost_rates.tolist() == [0.125] * 3
    assert not np.array_equal(body(second_order=False).heads, whole.heads)
    assert len(body(max_learners=2).boost_rates) == 2
    # With no correction, a learner never changes after its own stage.
    short, long = body(correct_every=0, last_stage=1), body(correct_every=0)
    assert np.array_equal(short.input_weights[:, 0], long.input_weights[:, 0])


@pytest.mark.parametrize("device", DEVICES)
def test_divergence_is_one_sentence(device):
    with pytest.raises(InputError, match="diverged in its first stage; lower learning_rate"):
        fit(make_problem(), learning_rate=1e6, device=device)


def test_a_later_divergence_keeps_the_last_good_stage(monkeypatch):
    def spoiled(*arguments):
        ensemble = run_stage(*arguments)
        if ensemble.values.shape.n_learners == 3:
            ensemble.average.heads.fill_(torch.nan)
        return ensemble

    class Notes(Listener, list):
        note = list.append

    run_stage, notes = fit_module.run_stage, Notes()
    monkeypatch.setattr(fit_module, "run_stage", spoiled)
    (member,) = fit(make_problem(validate=False), Run(listener=notes), n_stages=5).members
    assert member.history.chosen == 2
    assert np.isfinite(member.body.heads).all()
    assert "Stage 3 diverged" in notes[-1]


def test_the_shortlist_keeps_a_smaller_stage_only_while_validation_cannot_tell_it_from_the_best():
    noise = np.random.default_rng(0).normal(size=100)
    noise -= noise.mean()
    first, near, worse, far = (
        Candidate(1, None, errors) for errors in (2 + 0 * noise, 1.999 + noise, 3 + noise, 1 + noise)
    )
    assert shortlist([first], near) == [first, near]
    assert shortlist([first, near], worse) == [first, near]
    assert shortlist([first, near], far) == [far]


def test_a_target_that_the_loss_cannot_take_is_named():
    problem = make_problem()
    row = np.flatnonzero(problem.train.y < 0)[0] + 1
    with pytest.raises(InputError, match=rf"targets of 0 or more, but column 'y' has -[\d.]+ in row {row};"):
        fit(problem, loss="poisson")


def test_cuda_without_a_gpu_names_the_cure(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with pytest.raises(InputError, match="use the device cpu"):
        fit(make_problem(), device="cuda")
