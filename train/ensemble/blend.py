"""A GrowNet and a forest, weighed on validation rows."""

import copy
import dataclasses
from dataclasses import replace

import numpy as np

from growboost import metrics
from growboost.models import Member
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit
from growboost.train.ensemble.parts import fit_part
from growboost.train.ensemble.scoring import score_rows
from growboost.train.ensemble.settings import SHARED, BlendSettings

_N_SHARES = 50  # Weights are multiples of 1 / 50, so that a member of next to no use gets none.


def fit_blend(settings: BlendSettings, problem: Problem, run: Run) -> Fit:
    wanted = settings.wanted_parts()
    fits = {
        prefix: fit_part(settings.part(prefix), problem, run.part(prefix).within(1 / (len(wanted) - index)))
        for index, prefix in enumerate(wanted)
    }
    if not isinstance(settings.grownet_weight, str):
        share = float(settings.grownet_weight)
    elif (valid := problem.valid) is None:
        share = 0.5
    else:
        schema = problem.schema
        first, second = (score_rows(fit.members, schema, valid, settings.forest_jobs()) for fit in fits.values())
        share = choose_share(first, second, valid.y, valid.weight, settings.weighing_metric(schema.task))
        run.listener.note(f"The blend is {share:.0%} GrowNet and {1 - share:.0%} forest.")

    chosen = copy.copy(settings)
    chosen.grownet_weight = share
    members: list[Member] = []
    for prefix, fit in fits.items():
        for field in dataclasses.fields(fit.chosen):
            if field.name not in SHARED:
                setattr(chosen, f"{prefix}__{field.name}", getattr(fit.chosen, field.name))
        if weight := share if prefix == "grownet" else 1 - share:
            members += [replace(member, weight=member.weight * weight) for member in fit.members]
    return Fit(tuple(members), chosen)


def choose_share(first: np.ndarray, second: np.ndarray, y: np.ndarray, weight: np.ndarray | None, metric: str) -> float:
    """Return the weight of the `first` scores in a mix with the `second`, both (n_rows, n_scores).

    It is the mean of all weights, each counted by the likelihood that it gives `y`. On many rows that is the best
    weight. On few it stays nearer a half, where the best one would mostly follow the noise.
    """
    shares = np.linspace(0, 1, _N_SHARES + 1)
    errors = np.array([getattr(metrics, metric)(y, share * first + (1 - share) * second, weight) for share in shares])
    n_rows = len(y) if weight is None else weight.sum() ** 2 / np.square(weight).sum()
    surprise = errors if metric == "log_loss" else np.log(np.maximum(errors, np.finfo(np.float64).tiny))
    likelihood = np.exp(-n_rows * (surprise - surprise.min()))
    return round(_N_SHARES * float(np.average(shares, weights=likelihood))) / _N_SHARES
