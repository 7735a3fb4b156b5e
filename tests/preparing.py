"""Small tables, and `prepare` with its defaults filled in."""

import os
from datetime import date, timedelta

import numpy as np
import polars as pl

from growboost.tables import as_table, open_table
from growboost.train.core.run import Listener, Run
from growboost.train.data.prepare import prepare
from growboost.train.data.sources.reading import Source
from growboost.train.data.targets.labels import Roles
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.runtime.processes import Processes

ALONE = Processes()


class Ears(Listener):
    def __init__(self):
        self.warnings, self.omissions = [], []

    def warn(self, message):
        self.warnings.append(message)

    def left_out(self, message):
        self.omissions.append(message)


def prepared(data, *, target="y", seed=0, listener=None, read=None, processes=ALONE, kind=None, **roles):
    table = open_table(data, read) if isinstance(data, os.PathLike) else as_table(data)
    run = Run(seed, listener or Listener())
    return prepare(Source(table), None, Roles((target,), **roles), kind or GrowNetSettings(), run, processes)


def noise(n_rows, seed=0):
    return pl.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 2)), schema=["x", "y"])


def days(offsets):
    return pl.Series([None if offset is None else date(2024, 1, 1) + timedelta(int(offset)) for offset in offsets])
