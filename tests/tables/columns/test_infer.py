"""What training makes of each column, of targets and of the truth that a model is judged by."""

import datetime
import math

import numpy as np
import polars as pl
import pytest
from reading import learn, save, schema_of

from growboost.models import InputError, Schema
from growboost.tables import as_table, open_table, read_labels, read_truth
from growboost.tables.columns import infer

N = 40


def cycle(*values):
    return [values[row % len(values)] for row in range(N)]


def test_each_column_gets_its_type_or_a_reason_to_be_left_out():
    columns = {
        "seconds": ("number", [1_700_000_000 + row for row in range(N)]),
        "text_numbers": ("number", cycle("1.5", "NA", "-2")),
        "one_huge": ("number", [1e300, *cycle(1.0, 2.0)[1:]]),
        "one_value_and_gaps": ("number", cycle(1.0, None)),
        "answers": ("boolean", cycle("Yes", "no", "?")),
        "midnights": ("date", cycle(datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 2))),
        "moments": ("datetime", cycle("2024-01-01 10:00", "3 Feb 2024")),
        "clock": ("time", cycle("9:30", "17:00")),
        "letters": ("category", cycle("F", "N")),
        "children": ("category", cycle("0", "1", "2", "3+")),
        "versions": ("category", cycle("1.2.10", "1.3.11")),
        "addresses": ("category", cycle("10.0.0.1", "192.168.100.200", "10.0.0.2")),
        "enum": ("category", pl.Series(cycle("1", "2"), dtype=pl.Categorical)),
        "always_20": ("constant", cycle(20.0)),
        "always_a": ("constant", cycle("a", " a")),
        "nulls": ("empty", cycle(None)),
        "gap_words": ("empty", cycle("NA", "")),
        "infinities": ("no finite values", cycle(math.inf, -math.inf)),
        "name": ("id-like", [f"person {row}" for row in range(N)]),
        "ticket": ("id-like", [f"PC {row}" if row % 4 == 0 else str(row) for row in range(N)]),
        "PassengerId": ("id-like", list(range(N))),
        "shop_id": ("number", cycle(1, 2, 3)),
        "lists": ("not single values", cycle([1], [2])),
    }
    schema = schema_of({name: values for name, (_, values) in columns.items()})
    found = {column.name: column.type for column in schema.columns} | schema.left_out
    assert found == {name: expected for name, (expected, _) in columns.items()}


@pytest.mark.parametrize(
    "values",
    [
        [*cycle("1", "2")[1:], "abc"],
        [*map(str, range(N - 1)), *["abc"] * 4],
        [*cycle("2024-01-01", "2024-01-02")[1:], "abc"],
    ],
)
def test_a_stray_word_is_refused_unless_the_column_is_declared_categorical(values):
    with pytest.raises(InputError, match=r"Column 'x' of the data holds 'abc' in row 40.*categorical"):
        schema_of({"x": values})
    assert "abc" in schema_of({"x": values}, categorical=["x"]).categorical[0].levels


@pytest.mark.parametrize("n_rows", [5_000, 100_000])
def test_statistics_match_numpy_on_short_and_long_tables(n_rows):
    rng = np.random.default_rng(0)
    x, rare = rng.normal(size=n_rows), np.zeros(n_rows)
    x[::10], x[1], rare[1] = np.nan, np.inf, 1
    city = rng.choice(["a", "b", "", "c"], n_rows, p=[0.3, 0.5, 0.15, 0.05]).tolist()
    city[1:3] = ["seldom", " a"]
    schema, values = learn(as_table({"x": x, "rare": rare, "city": city}))
    number, seldom_one, category = schema.columns
    finite = x[np.isfinite(x)]
    assert (number.gap_rate, number.extremes) == (0.1, (finite.min(), finite.max()))
    assert number.typical == pytest.approx(np.median(finite), abs=0.03)
    assert np.mean((number.usual[0] <= finite) & (finite <= number.usual[1])) == pytest.approx(0.999, abs=0.0007)
    assert values["x"][1] == math.inf
    assert seldom_one.usual == (0, 1)
    assert (category.levels, category.typical) == (("b", "a", "c", "seldom"), "b")
    assert category.gap_rate == city.count("") / n_rows
    assert values["city"] == [text.strip() for text in city]


def test_the_typical_category_is_a_gap_where_gaps_are_commonest():
    schema = schema_of({"cabin": cycle("a", "b", None, "", "c"), "deck": cycle("a", "a", None, "b")})
    assert [column.typical for column in schema.categorical] == ["", "a"]


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr(infer, "MAX_CATEGORIES", 3)
    with pytest.raises(InputError, match=r"'x' .* 4 categories, over the limit of 3"):
        schema_of({"x": cycle(*"abcd")})


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("pear|apple|NA|", ["pear", "apple", "NA", None]),
        ("10|2|-1|NA", [10, 2, -1, None]),
        ("1.0|0.0", [1.0, 0.0]),
        ("0,5|2|?", [0.5, 2.0, None]),
        ("true|false|", [True, False, None]),
        ("Yes|No|Yes|YES|NA", ["Yes", "No", "Yes", "Yes", None]),
        ("01|1|02", ["01", "1", "02"]),
        ("9007199254740993|9007199254740992", [9007199254740993, 9007199254740992]),
        ("Zürich|東京|🙂", ["Zürich", "東京", "🙂"]),
    ],
)
def test_labels_come_back_as_the_file_spelled_them(cells, expected, tmp_path):
    path = save(tmp_path, "y;x\n" + "".join(f"{cell};1\n" for cell in cells.split("|")))
    chunk = open_table(path).read()
    assert list(map(repr, read_labels(chunk, "Y"))) == list(map(repr, expected))
    classes = tuple(dict.fromkeys(label for label in expected if label is not None))
    truth = read_truth(chunk, Schema("multiclass", ("y",), classes=classes))
    assert truth.known.tolist() == [label is not None for label in expected]
    assert [classes[int(index)] for index in truth.y[:, 0]] == [label for label in expected if label is not None]


@pytest.mark.parametrize("labels", [["1", "2"], [" a", "a", "b "], ["1.0", "1"], [True, False], [2.0, 0.5]])
def test_typed_labels_keep_their_type_and_spelling(labels):
    chunk = as_table({"y": labels}).read()
    assert list(map(repr, read_labels(chunk, "y"))) == list(map(repr, labels))
    assert read_truth(chunk, Schema("multiclass", ("y",), classes=tuple(labels))).y[:, 0].tolist() == [
        *range(len(labels))
    ]


def test_a_stray_word_does_not_turn_a_measured_target_into_classes(tmp_path):
    path = save(tmp_path, "y,x\n" + "".join(f"{row}.5,1\n" for row in range(30)) + "abc,1\n")
    with pytest.raises(InputError, match="'abc' in row 31"):
        read_labels(open_table(path).read(), "y")


def test_truth_covers_the_rows_that_have_a_target():
    data = {"y": [2, None, 0], "query": ["q2", None, "q1"], "weight": [0.5, None, 2]}
    truth = read_truth(as_table(data).read(), Schema("ranking", ("y",), group="query", weight="weight"))
    assert (truth.y.tolist(), truth.weight.tolist(), truth.group.to_list()) == ([[2], [0]], [0.5, 2], ["q2", "q1"])


@pytest.mark.parametrize(
    ("column", "values", "fields", "message"),
    [
        (
            "y",
            ["a", "c"],
            {"classes": ("a", "b")},
            r"'c' in row 2, which is not one of the model's classes \('a', 'b'\)",
        ),
        ("y", [1, math.inf], {}, "inf in row 2, which is not a finite number"),
        ("w", [1, -1], {"weight": "w"}, "-1 in row 2, but a weight"),
        ("q", [1, None], {"group": "q"}, "nothing in row 2, but every row needs its query"),
    ],
)
def test_an_unusable_truth_is_refused(column, values, fields, message):
    with pytest.raises(InputError, match=message):
        read_truth(as_table({"y": [1, 2], column: values}).read(), Schema("regression", ("y",), **fields))


def test_estimated_counts_do_not_make_a_category_look_like_an_id():
    schema = schema_of({"shop": [f"small {row}" if row % 5 < 2 else "large" for row in range(39_000)]})
    assert (schema.left_out, len(schema.categorical[0].levels)) == ({}, 15_601)
