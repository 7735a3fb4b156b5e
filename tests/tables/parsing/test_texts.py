import numpy as np
import pandas as pd
import polars as pl
import pytest

from growboost.models import Column, InputError, Schema
from growboost.models.text import MAX_CHARACTERS
from growboost.tables import to_inputs


def read(kind, values, **fields):
    """The strings that a few records and a long frame both give."""
    schema = Schema("regression", ("y",), (Column("x", "number"),), (Column("words", kind, **fields),))
    few = to_inputs([{"x": 0, "words": value} for value in values], schema)[1][:, 0].tolist()
    frame = pd.DataFrame({"x": 0, "words": pd.Series(values * 40, dtype=object)})
    assert to_inputs(frame, schema)[1][:, 0].tolist() == few * 40
    return few


def test_a_text_is_trimmed_and_never_respelled():
    values = [" Good one\n", "good ONE", "NA", None, np.nan, "  ", 12, "N/a"]
    expected = ["Good one", "good ONE", "NA", "", "", "", "12", ""]
    assert read("text", values, levels=("Good one",), gaps=("n/a",)) == expected


def test_any_collection_of_strings_is_a_list():
    values = [["a b", "c"], ("d",), np.array(["e", "f"]), {"g"}, [], None, [None, "h"]]
    assert read("list", values) == ["a b\nc", "d", "e\nf", "g", "", "", "h"]
    assert read("list", [["a", "b"], []]) == read("list", ["a\nb", ""]) == ["a\nb", ""]


def test_typed_lists_are_read():
    schema = Schema("regression", ("y",), (), (Column("words", "list"),))
    for dtype in (pl.List(pl.Categorical), pl.Array(pl.String, 2)):
        frame = pl.DataFrame({"words": pl.Series([["a", "b"], None] * 20, dtype=dtype)})
        assert to_inputs(frame, schema)[1][:2, 0].tolist() == ["a\nb", ""]


@pytest.mark.parametrize(
    ("kind", "value", "complaint"),
    [
        ("text", ["a"], "not a single value"),
        ("list", [1, 2], "not a list of strings"),
        ("list", {"a": "b"}, "not a list of strings"),
        ("list", "['a', 'b']", "a list written out as text"),
        pytest.param("text", "é" * (MAX_CHARACTERS + 1), "over 2,000,000 characters", id="long"),
    ],
)
def test_a_wrong_value_is_refused_by_row(kind, value, complaint):
    with pytest.raises(InputError, match=f"'words' .* in row 2, .*{complaint}"):
        read(kind, [None, value])
