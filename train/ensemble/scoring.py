"""A model's scores by the trainers' own forward passes, which the exported graph is checked against."""

import itertools
from dataclasses import replace

import numpy as np
import polars as pl

from growboost.metrics.outcomes import Outcomes
from growboost.models import Member, Model, Network, Schema
from growboost.train.core.problem import Rows
from growboost.train.features.derived import widen_features, widen_schema
from growboost.train.features.exposure import exposures


def score(
    model: Model | tuple[Member, ...],
    schema: Schema,
    features: pl.DataFrame,
    n_jobs: int | None = -1,
    exact: bool = True,
) -> np.ndarray:
    """Return the (n_rows, n_scores) scores of a model, or of weighted members, for conformed features.

    `n_jobs` limits a forest's threads. Unless `exact`, a network is quicker, and its last digit follows the batch.
    """
    members = model.members if isinstance(model, Model) else model
    scores = []
    for derived, sharing in itertools.groupby(members, lambda member: member.encoder.derived):
        wide = widen_schema(schema, derived), widen_features(features, schema, derived)
        scores += [member.weight * member.link(_raw_scores(member, *wide, n_jobs, exact)) for member in sharing]
    total = np.sum(scores, axis=0)
    return total if schema.exposure is None else total * features[schema.exposure].to_numpy()[:, None]


def score_rows(members: tuple[Member, ...], schema: Schema, rows: Rows, n_jobs: int | None) -> np.ndarray:
    return np.concatenate([score(members, schema, features, n_jobs, exact=False) for features in rows.chunks()])


def outcomes_of(rows: Rows, schema: Schema) -> Outcomes:
    """The metrics of amounts are left to `evaluate`, unless the loss has a power."""
    outcomes = Outcomes.of(
        schema.task,
        rows.y,
        weight=rows.weight,
        group=rows.group,
        entity=rows.unit if schema.entity else None,
        exposure=exposures(rows, schema),
        quantiles=schema.quantiles,
        positive=schema.positive,
        power=schema.tweedie_power,
    )
    return outcomes if schema.tweedie_power else replace(outcomes, power=None)


def _raw_scores(member: Member, schema: Schema, features: pl.DataFrame, n_jobs: int | None, exact: bool) -> np.ndarray:
    # Imported here so that a forest needs no torch, and a network no numba.
    if isinstance(member.body, Network):
        from growboost.train.grownet import predict as network

        return network.raw_scores(member, schema, features, exact)
    from growboost.train.forest import predict as forest

    return forest.raw_scores(member, schema, features, n_jobs)
