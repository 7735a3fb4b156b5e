"""Prometheus metrics. Several workers keep their counters in one folder, so that any of them can report the totals."""

import functools
import os
from collections.abc import Iterator

import numpy as np
import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from growboost.models import Schema
from growboost.serve.scoring.drift import DriftCounter

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # prometheus_client reads this variable when a worker imports it.
CONTENT_TYPE = prometheus_client.CONTENT_TYPE_PLAIN_0_0_4
SECONDS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

_ROWS = "growboost_rows"
_GAPS = "growboost_gaps"
_FAR = "growboost_out_of_range"
_UNSEEN = "growboost_unseen_categories"


class Metrics:
    def __init__(self, schema: Schema) -> None:
        prometheus_client.disable_created_metrics()
        self._schema = schema
        own = CollectorRegistry()
        self._totals = MultiProcessCollector(None) if SHARED_FOLDER in os.environ else own
        seconds = Histogram(
            "growboost_request_seconds", "Time to answer a request.", ["route", "status"], buckets=SECONDS, registry=own
        )
        self._seconds = functools.cache(seconds.labels)
        self._rows = Counter(_ROWS, "Rows checked for drift.", registry=own)
        gaps = Counter(_GAPS, "Missing values.", ["column"], registry=own)
        far = Counter(_FAR, "Values far outside the training range.", ["column"], registry=own)
        unseen = Counter(_UNSEEN, "Categories that training never saw.", ["column"], registry=own)
        self._tallies = [  # In the order of a flattened `DriftCounter.tally`.
            counter.labels(column.name)
            for counter, columns in ((gaps, schema.columns), (far, schema.numeric), (unseen, schema.categorical))
            for column in columns
        ]

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds(route, status).observe(seconds)

    def count_rows(self, n_rows: int, tally: np.ndarray) -> None:
        self._rows.inc(n_rows)
        for index in np.flatnonzero(tally).tolist():
            self._tallies[index].inc(tally.item(index))

    def render(self) -> bytes:
        return prometheus_client.generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        """The counters, then the new gaps. Those do not add up across workers, so they are judged on the totals."""
        families = {family.name: family for family in self._totals.collect()}
        yield from families.values()

        def by_column(*names: str) -> list[int]:
            samples = [sample for name in names if name in families for sample in families[name].samples]
            totals = {sample.labels["column"]: int(sample.value) for sample in samples}
            return [totals[column.name] for column in self._schema.columns]

        drift = DriftCounter(self._schema)
        drift.add(int(families[_ROWS].samples[0].value), np.array([by_column(_GAPS), by_column(_FAR, _UNSEEN)]))
        counts = drift.counts
        new = GaugeMetricFamily("growboost_new_gaps", "Gaps beyond what training explains.", labels=["column"])
        usual = GaugeMetricFamily("growboost_training_gap_rate", "Share of gaps in training.", labels=["column"])
        for column in self._schema.columns:
            new.add_metric([column.name], counts.get(column.name, {}).get("new_gaps", 0))
            usual.add_metric([column.name], column.gap_rate)
        yield from (new, usual)
