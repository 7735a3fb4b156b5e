import dataclasses
import itertools
import math
import tracemalloc
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from factories import make_frame, make_inputs, make_model, make_schema, reference_scores, with_probe
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from growboost.export import graph_bytes
from growboost.metrics.shapley import reasons as module
from growboost.models import InputError
from growboost.serve import Predictor

MEMBERS = [("grownet",), ("rgf",), ("grownet", "rgf")]


def explain(predictor, *arguments):
    return module.explain(predictor.schema, predictor.scores, *arguments)


def shapley_values(model, numeric, categorical):
    """One row's exact values, (n_columns, n_scores), from the definition and the reference scorer."""
    own, typical = [*numeric, *categorical], [column.typical for column in model.schema.columns]
    n = len(own)
    subsets = list(itertools.product([False, True], repeat=n))
    rows = np.array([[own[i] if subset[i] else typical[i] for i in range(n)] for subset in subsets], object)
    scores = reference_scores(model, rows[:, : len(numeric)].astype(float), rows[:, len(numeric) :])
    score_of, values = dict(zip(subsets, scores, strict=True)), np.zeros((n, scores.shape[1]))
    for subset, i in itertools.product(subsets, range(n)):
        if not subset[i]:
            weight = math.factorial(sum(subset)) * math.factorial(n - sum(subset) - 1) / math.factorial(n)
            values[i] += weight * (score_of[(*subset[:i], True, *subset[i + 1 :])] - score_of[subset])
    return values


def by_column(reasons, schema, suffix=""):
    """The contributions as (n_rows, n_columns), from a frame that lists every column."""
    places = range(1, len(schema.columns) + 1)
    rows = [
        {row[f"reason_{i}{suffix}"]: row[f"contribution_{i}{suffix}"] for i in places} for row in reasons.to_dicts()
    ]
    return np.array([[row[column.name] for column in schema.columns] for row in rows])


def total(reasons, suffix=""):
    return reasons.select(pl.selectors.float() & pl.selectors.ends_with(suffix)).sum_horizontal().to_numpy()


def function_of(n_numeric, scores):
    """A stand-in for a Predictor whose Shapley values are known in closed form. Every typical value is 0."""
    schema = make_schema(n_numeric=n_numeric, n_categorical=0)
    return SimpleNamespace(schema=schema, scores=lambda numeric, categorical: scores(numeric)[:, None])


@pytest.mark.parametrize("members", MEMBERS)
@pytest.mark.parametrize(("n_numeric", "tolerance"), [(6, 1e-5), (10, 0.05)])  # Enumerated, then sampled.
def test_contributions_match_the_definition(members, n_numeric, tolerance):
    model = make_model(members=members, n_numeric=n_numeric)
    numeric, categorical = make_inputs(model.schema, 6, odd=0.1)
    actual = by_column(explain(Predictor(graph_bytes(model)), numeric, categorical, 99), model.schema)
    expected = [shapley_values(model, *row)[:, 0] for row in zip(numeric, categorical, strict=True)]
    spread = reference_scores(model, *make_inputs(model.schema, 500)).std()
    assert_allclose(actual, expected, atol=tolerance * spread, rtol=0)


@pytest.mark.parametrize("task", ["regression", "ranking", "binary", "multiclass"])
@pytest.mark.parametrize("n_numeric", [3, 20, 45])
def test_reasons_add_up_to_the_score_and_ignore_the_batch(task, n_numeric):
    model = make_model(task, members=("grownet", "rgf"), n_numeric=n_numeric, n_dates=1)
    predictor, frame = Predictor(graph_bytes(model), threads=2), make_frame(model.schema, 9, odd=0.1)
    reasons = predictor.explain(frame, 2)
    names = ["reason_1", "contribution_1", "reason_2", "contribution_2", "contribution_rest", "baseline"]
    assert reasons.columns == names
    assert (reasons["contribution_1"].abs() >= reasons["contribution_2"].abs()).all()
    scores = predictor.predict_proba(frame) if model.schema.classes else predictor.predict(frame)[:, None]
    assert_allclose(total(reasons), scores[:, 1] if task == "binary" else scores.max(axis=1), atol=1e-5, rtol=0)
    assert_frame_equal(predictor.explain(frame.reverse(), 2).reverse(), reasons, check_exact=True)
    assert_frame_equal(predictor.explain(frame[7], 2), reasons[7], check_exact=True)


@pytest.mark.parametrize("members", MEMBERS)
@pytest.mark.parametrize("n_numeric", [4, 15, 45])
def test_an_unused_column_gets_zero(members, n_numeric):
    narrow = make_model("binary", members=members, n_numeric=n_numeric)
    model = with_probe(dataclasses.replace(narrow, schema=make_schema("binary", n_numeric=n_numeric + 1)))
    reasons = Predictor(graph_bytes(model)).explain(make_frame(model.schema, 8), 99)
    contributions = by_column(reasons, model.schema)
    assert not contributions[:, n_numeric].any()
    assert contributions.any(axis=1).all()


@pytest.mark.parametrize("fields", [{"quantiles": (0.1, 0.9)}, {"targets": ("wind", "rain")}])
def test_each_of_several_outputs_has_its_own_reasons(fields):
    model = make_model(**fields)
    numeric, categorical = make_inputs(model.schema, 4)
    reasons = explain(Predictor(graph_bytes(model)), numeric, categorical, 5)
    expected = np.array([shapley_values(model, *row) for row in zip(numeric, categorical, strict=True)])
    for output, suffix in enumerate(["_q0.1", "_q0.9"] if "quantiles" in fields else ["_wind", "_rain"]):
        assert_allclose(by_column(reasons, model.schema, suffix), expected[:, :, output], atol=1e-5)
        assert_allclose(total(reasons, suffix), reference_scores(model, numeric, categorical)[:, output], atol=1e-5)


@settings(max_examples=30)
@given(st.integers(1, 60), st.integers(0, 99))
def test_pairwise_interactions_are_split_evenly_at_any_width(n_columns, seed):
    rng = np.random.default_rng(seed)
    pairs = rng.standard_normal((n_columns, n_columns))
    x = rng.standard_normal((2, n_columns)) * (rng.random((2, n_columns)) < 0.8)
    predictor = function_of(n_columns, lambda rows: 7 + ((rows @ pairs) * rows).sum(axis=1))
    reasons = explain(predictor, x, np.empty((2, 0), object), n_columns)
    assert_allclose(by_column(reasons, predictor.schema), x * (x @ (pairs + pairs.T)) / 2, atol=1e-9)
    assert reasons["baseline"].to_list() == [7, 7]


def test_two_thousand_columns_take_bounded_memory():
    x = np.random.default_rng(0).uniform(0.5, 1, (1, 2000))
    predictor = function_of(2000, lambda rows: rows.sum(axis=1) + 50 * rows[:, 3] * rows[:, 1500] - 9 * rows[:, 777])
    tracemalloc.start()
    reasons = explain(predictor, x, np.empty((1, 0), object), 3).row(0, named=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {reasons[f"reason_{i}"] for i in (1, 2, 3)} == {"x3", "x1500", "x777"}
    assert peak < 4 * 8 * module.CELLS_A_CALL


def test_a_wide_classifier_credits_like_columns_alike():
    """Ten strong and 290 weak columns take a probability from 0 to 1. By symmetry, equals have equal values."""
    x = np.array([[1.0] * 10 + [0.03] * 290])

    def probabilities(numeric, categorical):
        return 1 / (1 + np.exp((numeric.sum(axis=1, keepdims=True) - 9) * [1, -1]))

    predictor = SimpleNamespace(schema=make_schema("binary", n_numeric=300, n_categorical=0), scores=probabilities)
    [contributions] = by_column(explain(predictor, x, np.empty((1, 0), object), 300), predictor.schema)
    assert_allclose(contributions[:10], contributions[:10].mean(), rtol=0.25)
    assert contributions[10:].max() < contributions[:10].min() / 10
    assert contributions.sum() == pytest.approx(1, abs=1e-3)


def test_the_typical_row_and_no_rows():
    model = make_model()
    predictor = Predictor(graph_bytes(model))
    typical = {column.name: column.typical for column in model.schema.columns}
    reasons = predictor.explain(typical, 1)
    assert reasons.row(0)[1:] == (0, 0, pytest.approx(predictor.predict(typical)[0]))
    assert_frame_equal(predictor.explain([], 1), reasons.clear())
    for k in (0, -1, 1.5):
        with pytest.raises(InputError, match="number of reasons"):
            predictor.explain(typical, k)


@pytest.mark.parametrize("positive", [0, 1])
def test_adverse_reasons_are_those_that_raise_the_positive_class(positive):
    model = make_model("binary", positive=positive)
    predictor, inputs = Predictor(graph_bytes(model)), make_inputs(model.schema, 20)
    reasons = module.explain(model.schema, predictor.scores, *inputs, 3, adverse=True)
    names = [column.name for column in model.schema.columns]
    for row, *values in zip(reasons.to_dicts(), *inputs, strict=True):
        exact = shapley_values(model, *values)[:, positive]
        expected = [names[index] for index in np.argsort(-exact) if exact[index] > 1e-9]
        assert [row[f"reason_{place}"] for place in (1, 2, 3)] == [*expected, None, None, None][:3]
    assert 0 < reasons["reason_3"].null_count() == reasons["contribution_3"].null_count()
    total = reasons.select(pl.col(pl.Float64)).sum_horizontal()
    assert_allclose(total, reference_scores(model, *inputs)[:, positive], atol=1e-5)


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_adverse_reasons_need_two_classes(task):
    schema = make_schema(task)
    with pytest.raises(InputError, match="two classes"):
        module.explain(schema, None, *make_inputs(schema, 1), 3, adverse=True)
