"""Each training row's scores from a fit that did not see it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from growboost.tables import table_writer
from growboost.tables.scores import score_frame
from growboost.train.core.folds import assign_folds, blocks, value_range
from growboost.train.core.problem import Problem
from growboost.train.core.run import Listener, Run
from growboost.train.data.prepare import Prepared
from growboost.train.ensemble.scoring import score_rows
from growboost.train.pipeline.fit import Trained
from growboost.train.pipeline.kinds import fit_members

N_FOLDS = 5


def held_out_scores(trained: Trained, prepared: Prepared) -> np.ndarray:
    """Return (n_table_rows, n_scores) scores for the rows that the fit itself held out. Any other row's are NaN."""
    scores = np.full((prepared.n_table_rows, trained.model.probe.scores.shape[1]), np.nan)
    if trained.fit.out_of_fold is not None:
        scores[trained.problem.train.position - 1] = trained.fit.out_of_fold
    elif trained.valid_scores is not None and prepared.problem.train is not prepared.whole.train:
        assert prepared.problem.valid is not None
        scores[prepared.problem.valid.position - 1] = trained.valid_scores
    return scores


def out_of_fold(trained: Trained, prepared: Prepared, run: Run) -> np.ndarray:
    """Return the same, or if there were no folds, the scores of `N_FOLDS` further fits at the chosen size."""
    scores = held_out_scores(trained, prepared)
    if trained.fit.out_of_fold is not None:
        return scores
    run.listener.note(f"Fitting {N_FOLDS} folds for the out-of-fold predictions.")
    whole = trained.problem if prepared.timeline else prepared.whole
    for fold, problem in enumerate(_splits(whole, prepared, run)):
        own = replace(run.part(f"fold-{fold}").within(1 / (N_FOLDS - fold)), listener=Listener())
        members = fit_members(trained.fit.chosen, replace(problem, valid=None, is_trial=True), own).members
        assert problem.valid is not None
        scores[problem.valid.position - 1] = score_rows(members, problem.schema, problem.valid, -1)
        run.listener.progress("Folds", (fold + 1) / N_FOLDS, "")
    return scores


def write_out_of_fold(scores: np.ndarray, trained: Trained, path: Path, listener: Listener) -> None:
    """Write `predict`'s columns, with gaps for a row that has no scores."""
    frame, has_scores = score_frame(trained.model.schema, scores), pl.Series(~np.isnan(scores[:, 0]))
    with table_writer(path) as writer:
        writer.write(frame.select(pl.when(has_scores).then(pl.nth(index)) for index in range(frame.width)))
    if n_empty := len(has_scores) - has_scores.sum():
        listener.warn(f"{n_empty:,} of the {len(has_scores):,} rows of {path} are empty, since no fit held them out.")


def _splits(whole: Problem, prepared: Prepared, run: Run) -> Iterator[Problem]:
    """Under a time split each fold trains on earlier rows alone, so the earliest rows are in none."""
    rows = whole.train
    if prepared.timeline:
        block = blocks(rows)
        recency = value_range(prepared.timeline.recency[rows.position], block)[1][block]
        folds = np.searchsorted(np.quantile(recency, np.arange(1, N_FOLDS + 1) / (N_FOLDS + 1)), recency)
        masks = [(folds < fold, folds == fold) for fold in range(1, N_FOLDS + 1)]
    else:
        folds = assign_folds(rows, N_FOLDS, bool(whole.schema.classes), np.random.default_rng([run.seed, 4]))
        masks = [(folds != fold, folds == fold) for fold in range(N_FOLDS)]
    return (whole.split(*pair) for pair in masks if pair[0].any() and pair[1].any())
