"""Charts of a ranker: NDCG by rank, and its spread across queries."""

from collections.abc import Iterator

import numpy as np

from growboost.metrics.averages import average
from growboost.metrics.bootstrap import Bootstrap
from growboost.metrics.ranking import Queries
from growboost.models import Schema
from growboost.report.chart import MAIN, MUTED, Chart, Ticks, count_along_x, finish, new_axes
from growboost.serve.analysis.evaluate import Evaluation

DEEPEST_RANK = 20


def rank_charts(schema: Schema, evaluation: Evaluation) -> Iterator[Chart]:
    rows = evaluation.rows
    queries = Queries(rows.y, rows.group, rows.weight)
    ours, tied = (queries.ndcg(scores, DEEPEST_RANK) for scores in (evaluation.scores, np.zeros(len(rows.y))))
    bootstrap = Bootstrap(queries.n_judged, queries.weight)

    axes = new_axes("Rank k", "NDCG@k")
    ranks = np.arange(ours.shape[1]) + 1
    low, high = np.transpose([bootstrap.interval(bootstrap.mean(column)) for column in ours.T])
    axes.fill_between(ranks, low.clip(0, 1), high.clip(0, 1), color=MAIN, alpha=0.15, linewidth=0)
    axes.plot(ranks, average(ours, queries.weight), "o-", color=MAIN, markersize=4)
    axes.plot(ranks, average(tied, queries.weight), "--", color=MUTED, linewidth=1.5)
    count_along_x(axes)
    legend = [("Model, with its interval", MAIN), ("Random order", MUTED)]
    yield finish(axes, "NDCG by rank", "How close the first k rows come to the best possible order.", legend)

    axes = new_axes("NDCG@10 of one query", "Share of queries")
    for by_rank, colour in ((ours, MAIN), (tied, MUTED)):
        totals, edges = np.histogram(by_rank[:, :10][:, -1], 10, (0, 1), weights=bootstrap.weight)
        axes.stairs(totals / (totals.sum() or 1), edges, color=colour, fill=by_rank is ours, linewidth=2)
    axes.yaxis.set_major_formatter(Ticks(percent=True))
    legend = [("Model", MAIN), ("Random order", MUTED)]
    yield finish(axes, "NDCG by query", "A good mean can hide queries that are served badly.", legend)
