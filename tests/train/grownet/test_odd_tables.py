"""Tables whose rare rows, long queries or extreme targets a sample would mislead the trainer about."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from grownet_cases import DEVICES, make_problem, make_setup

from growboost import metrics
from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.grownet import fit as fit_module
from growboost.train.grownet.config.recipe import Recipe
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.encoding.encoded import cut_long_queries
from growboost.train.grownet.kernels import plain
from growboost.train.grownet.loop.postprocess import cut_idle_units
from growboost.train.grownet.loop.validation import Candidate, shortlist
from growboost.train.grownet.network.weights import Weights
from growboost.train.losses import Loss
from growboost.train.pipeline.kinds import fit_members


def scores_of(problem, y=None, **parameters):
    train = problem.train if y is None else replace(problem.train, y=y)
    settings = GrowNetSettings(**{"n_stages": 2, "correct_epochs": 8, "d_hidden": 16, "device": "cpu"} | parameters)
    members = fit_members(settings, replace(problem, train=train, sample=train, valid=None), Run()).members
    return score(members, problem.schema, problem.valid.features)


def test_a_unit_that_fires_only_outside_the_sample_is_kept():
    setup, table, ensemble = make_setup(make_problem(), Recipe(d_hidden=3, d_embedding=0), plain, torch.device("cpu"))
    learner = Weights.zeros(ensemble.values.shape.one_learner(), "cpu")
    learner.heads.fill_(1)
    learner.boost_rates.fill_(1)
    # The last channel is 1 for the rarest level and 0 for the rest. One unit answers it, one barely, and one never.
    learner.input_weights[0, 0, :, setup.embedding.n_channels - 1] = torch.tensor([1, 0.01, -1])
    levels = table.positions[:-1, -1]
    sample = torch.from_numpy(table.positions[:-1][levels < levels.max()])
    cut = cut_idle_units(setup, ensemble.values.followed_by(learner), sample, table.positions[:-1])
    assert cut.heads.flatten().tolist() == [1, 0, 0]


def test_only_long_queries_are_cut_and_no_part_mixes_two():
    group = np.random.default_rng(0).permutation(np.repeat([0, 2, 3, 7], [100, 401, 9, 90]))
    parts = cut_long_queries(replace(make_problem().train, group=group), 100).group
    sizes = {query: np.unique(parts[group == query], return_counts=True)[1].tolist() for query in (0, 2, 3, 7)}
    assert sizes == {0: [100], 2: [81, 80, 80, 80, 80], 3: [9], 7: [90]}
    assert len(np.unique(parts)) == 8


def test_one_long_query_does_not_set_the_size_of_every_batch(monkeypatch):
    def open_source(table, batch_size, *arguments):
        batch_sizes.append(batch_size)
        return real(table, batch_size, *arguments)

    problem, batch_sizes, real = make_problem("ranking"), [], fit_module.open_source
    monkeypatch.setattr(fit_module, "open_source", open_source)
    monkeypatch.setattr("growboost.train.grownet.loop.blueprint.LONG_QUERY", 64)
    train = replace(problem.train, group=np.minimum(problem.train.group, 10))
    scores = scores_of(replace(problem, train=train), loss="lambdarank")
    assert batch_sizes[0] <= 64
    assert metrics.ndcg(problem.valid.y, scores, problem.valid.group, 10) > 0.94


def test_targets_whose_squares_underflow_keep_their_scale():
    problem = make_problem()
    assert metrics.rmse(problem.valid.y, 1e200 * scores_of(problem, 1e-200 * problem.train.y)) < 0.5


def test_a_robust_loss_survives_an_outlier_beyond_float32():
    problem = make_problem()
    y = np.where(np.arange(600)[:, None] == 3, 1e40, problem.train.y)
    assert metrics.rmse(problem.valid.y, scores_of(problem, y, loss="absolute_error")) < 0.7


def test_one_huge_validation_error_does_not_hide_a_better_stage():
    first, second = (Candidate(1, None, np.float32([1e30, *[error] * 99])) for error in (2, 1))
    assert shortlist([first], second) == [second]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("scale", [1e-13, 1e13])
def test_a_users_loss_may_use_numpy_on_targets_of_any_scale(scale, device):
    class Gamma(Loss):
        link = "exp"

        def __call__(self, raw, y):
            return raw + y * (-raw).exp()

        def gradient(self, raw, y):
            return torch.from_numpy(1 - y.numpy().astype(float) / np.exp(raw.numpy()))

    problem = make_problem()
    means = scores_of(problem, scale * np.exp(problem.train.y), loss=Gamma(), device=device)
    assert metrics.rmse(problem.valid.y, np.log(means / scale)) < 0.5
