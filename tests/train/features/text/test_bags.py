from dataclasses import replace

import numpy as np
import polars as pl
from numpy.testing import assert_allclose, assert_array_equal
from problems import make_rows
from reviews import reviews, sentences
from scipy.sparse import random_array
from sklearn.linear_model import Ridge

from growboost.models import Column, Schema
from growboost.models.records import flatten, restore
from growboost.train.features.text import bags
from growboost.train.features.text.bags import bag_values, fit_bags
from growboost.train.features.text.linear import principal_directions, ridge

SCHEMA = Schema("regression", ("y",), (), (Column("review", "text"),))


def fit(texts, y, **fields):
    sample = replace(make_rows(pl.DataFrame({"review": texts}), y), **fields)
    ((bag, values),) = fit_bags(SCHEMA, sample, np.arange(len(y)) // 6 % 4)
    return bag, values


def test_ridge_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x, y = random_array((200, 50), density=0.1, format="csr", dtype=np.float32, rng=rng), rng.normal(size=(200, 2))
    expected = Ridge(1.5, fit_intercept=False).fit(x.toarray(), y).coef_.T
    assert_allclose(ridge(x, y.astype(np.float32), 1.5), expected, atol=0.01)


def test_directions_match_the_exact_decomposition():
    x = random_array((200, 30), density=0.2, format="csr", dtype=np.float32, rng=np.random.default_rng(0))
    x = x.multiply(np.float32(0.7) ** np.arange(30, dtype=np.float32)).tocsr()
    assert_allclose(np.abs(np.linalg.svd(x.toarray())[2][:3] @ principal_directions(x, 3)), np.eye(3), atol=0.01)


def test_a_row_trains_on_a_score_that_never_saw_its_target():
    rng = np.random.default_rng(0)
    texts, y = sentences(rng, 400, 30), rng.normal(size=400)
    bag, values = fit(texts, y)
    assert np.corrcoef(bag_values(bag, pl.Series(texts))[:, 0], y)[0, 1] > 0.5
    assert abs(np.corrcoef(values[:, 0], y)[0, 1]) < 0.15


def test_heavy_rows_decide_what_a_word_means_and_every_row_gets_its_score():
    texts, is_heavy = pl.Series(["up", "up", "up", "down", "down", "down"] * 51), np.arange(306) % 3 == 0
    y = np.where((texts == "up").to_numpy() == is_heavy, 1.0, -1.0)
    bag, values = fit(texts, y, weight=np.where(is_heavy, 20.0, 1.0))
    assert_array_equal(values[:, 0] > 0, texts == "up")
    assert_allclose(values, bag_values(bag, texts), rtol=0.05)


def test_rows_beyond_the_limit_are_scored_and_not_fitted(monkeypatch):
    monkeypatch.setattr(bags, "MAX_FITTED_ROWS", 300)
    monkeypatch.setattr(bags, "CHUNK_BYTES", 1000)
    table = reviews()
    bag, values = fit(table["review"], table["y"])
    assert (values == bag_values(bag, table["review"])).all(axis=1).sum() == 300
    assert np.corrcoef(values[:, 0], table["y"])[0, 1] > 0.7


def test_a_shared_bag_is_stored_once():
    first, second = (fit([word] * 8, np.arange(8.0))[0] for word in ("one", "two"))
    arrays = {}
    copies = restore(flatten([first, second, second, first], arrays), arrays)
    assert len(arrays) == 6 and copies[0] is copies[3] and copies[1] is copies[2]
    assert [copy.vocabulary.spellings[0] for copy in copies] == ["one", "two", "two", "one"]
