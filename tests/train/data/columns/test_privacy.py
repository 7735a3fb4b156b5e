"""No text that would give a row away reaches the schema."""

import numpy as np
import polars as pl
import pytest
from preparing import noise, prepared

from growboost.train.data.columns.privacy import is_sentence


def with_texts(counts):
    texts = np.repeat(list(counts), list(counts.values()))
    return noise(len(texts)).with_columns(text=texts, z=pl.col("x") * 2)


def test_a_code_needs_two_rows_and_a_sentence_five():
    counts = {"usual": 86, "asked to close the account": 5, "told us of her divorce": 4, "B7": 2, "A1": 1, "": 2}
    (column,) = prepared(with_texts(counts)).problem.schema.categorical
    assert column.levels == ("usual", "asked to close the account", "B7") and column.rare_rate == 0.05


def test_copies_of_a_row_and_the_rows_of_an_entity_count_once():
    table = with_texts({"secret": 1, "a": 30, "b": 20})
    assert prepared(table[[0] * 99 + list(range(51))]).problem.schema.categorical[0].levels == ("a", "b")
    assert "secret" not in repr(prepared(table[[0] * 99 + list(range(51))]).problem.schema)
    table = with_texts({"secret": 10, "a": 40}).with_columns(who=pl.int_range(50) // 10)
    assert prepared(table, entity="who").problem.schema.categorical[0].levels == ("a",)


def test_rows_with_no_target_do_not_vouch_for_a_text():
    table = with_texts({"secret": 5, "a": 30}).with_columns(y=pl.when(pl.int_range(35) > 3).then("y"))
    assert prepared(table).problem.schema.categorical[0].levels == ("a",)


@pytest.mark.parametrize(
    "text", ["Patient has HIV", "CALLED BACK ABOUT HER LOAN", "Owes Us Money.", "彼女は離婚について話しました"]
)
def test_sentences(text):
    assert is_sentence(text)


@pytest.mark.parametrize("text", ["V57", "New York", "Maruti Swift Dzire VDI", "light blue", "東京都"])
def test_codes_and_short_names(text):
    assert not is_sentence(text)
