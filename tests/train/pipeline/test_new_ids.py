"""Where an id repeats, the figure for new ids is reported beside that for known ones."""

import numpy as np
import polars as pl
import pytest
from preparing import Ears, prepared

from growboost.models import Training
from growboost.train.core.run import Run
from growboost.train.forest.settings import RGFSettings
from growboost.train.pipeline.new_ids import with_new_ids

SETTINGS = RGFSettings(l2=0.01, max_leaf=300)


def visits(own, explained):
    """A person's effect has a part of their own, and a part that follows their age."""
    rng = np.random.default_rng(0)
    who, age, x = rng.integers(150, size=2000), rng.uniform(-1.7, 1.7, 150), rng.normal(size=2000)
    y = (own * rng.normal(size=150) + explained * age)[who] + 0.5 * x + rng.normal(size=2000)
    return pl.DataFrame({"who": [f"p{code}" for code in who], "age": age[who], "x": x, "y": y})


def checked(result):
    training = Training(split="random", validation={"metrics": {"rmse": {"value": 1.1, "baseline": 2.3}}})
    return with_new_ids(training, result, SETTINGS, Run(0, ears := Ears())), ears.warnings


@pytest.mark.parametrize("drop", [(), ("who",)])
def test_both_figures_are_given_where_they_differ(drop):
    training, (warning,) = checked(prepared(visits(own=2, explained=0), drop=drop))
    new_ids = training.validation["new_ids"]
    assert new_ids["column"] == "who" and 1.8 < new_ids["value"] < 3.3  # The best is √5; age misleads.
    assert (
        "is 1.100 for values of 'who'" in warning
        and "--entity who" in warning
        and "known values of 'who'" in training.split
    )


def test_nothing_is_said_where_other_columns_explain_the_id():
    result = prepared(visits(own=0, explained=2))
    training, warnings = checked(result)
    assert result.repeating_id.column == "who" and "new_ids" not in training.validation and not warnings


def test_no_fit_is_spent_on_an_entity_an_idle_id_or_a_whole_amount():
    assert prepared(visits(own=2, explained=0), entity="who").repeating_id is None
    assert prepared(visits(own=0, explained=0)).repeating_id is None
    amounts = visits(own=0, explained=2).drop("who").with_columns((20 * pl.col("age")).round())
    assert prepared(amounts).repeating_id is None


@pytest.mark.parametrize(("spacing", "is_id"), [(np.arange(150) + 1, True), (np.arange(1, 151) ** 3 // 500, False)])
def test_numbers_that_crowd_at_the_low_end_are_amounts(spacing, is_id):
    table = visits(own=2, explained=0).drop("age")
    who = table["who"].str.slice(1).cast(pl.Int64).to_numpy()
    found = prepared(table.with_columns(who=(spacing + np.arange(150))[who] + 1), monotone=(("who", 1),)).repeating_id
    assert (found is not None) == is_id
