"""Parquet, folders of parts, workbooks, JSON Lines and LIBSVM."""

import datetime
import gzip
import json
import struct

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from reading import EXPECTED, as_csv, learn, save, score, seconds, train_on
from sklearn.datasets import dump_svmlight_file

from growboost.models import InputError
from growboost.tables import as_table, conform, fingerprint, open_table, read_labels
from growboost.tables.core import table

TYPED = pl.read_csv(as_csv().encode(), try_parse_dates=True)


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def write_parts(path):
    path.mkdir()
    TYPED[:1].write_parquet(path / "part-2.parquet")
    TYPED[1:2].select(TYPED.columns[::-1]).write_parquet(path / "part-10.parquet")
    TYPED[:0].write_parquet(path / "part-11.parquet")
    TYPED[2:].cast({"age": pl.Float32}).write_parquet(path / "part-12.parquet")
    (path / "_temporary").mkdir()
    TYPED.write_parquet(path / "_temporary" / "checkpoint.parquet")


WRITERS = {
    "parquet": TYPED.write_parquet,
    "parquet of text": TYPED.cast(pl.String).write_parquet,
    "parts": write_parts,
    "json lines": TYPED.write_ndjson,
    "json array": TYPED.write_json,
    "gzipped json lines": lambda path: path.write_bytes(gzip.compress(TYPED.write_ndjson().encode())),
    "xlsx": lambda path: write_workbook(path, {"data": [TYPED.columns, *TYPED.rows()]}),
    "xlsx with a cover, a title and a margin": lambda path: write_workbook(
        path,
        {
            "cover": [["Report"]],
            "data": [[None, "Customers"], [], *([None, *r] for r in (TYPED.columns, *TYPED.rows()))],
        },
    ),
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_values_of_the_csv(form, tmp_path):
    schema, _ = train_on(save(tmp_path, as_csv()))
    WRITERS[form](tmp_path / "data[1]")
    assert train_on(tmp_path / "data[1]")[1] == EXPECTED
    assert score(tmp_path / "data[1]", schema) == EXPECTED


def test_a_table_keeps_its_fingerprint_in_any_format_and_order(tmp_path, monkeypatch):
    def of(path):
        return fingerprint(conform(chunk, schema.columns) for chunk in open_table(path).chunks())

    monkeypatch.setattr(table, "CHUNK_VALUES", 24)
    schema, _ = train_on(save(tmp_path, as_csv()))
    TYPED.reverse().write_parquet(tmp_path / "reversed")
    TYPED.with_columns(pl.col("city").reverse()).write_parquet(tmp_path / "cities swapped")
    assert [len(chunk) for chunk in open_table(tmp_path / "reversed").chunks()] == [3, 1]
    assert of(tmp_path / "reversed") == of(tmp_path / "table.csv") != of(tmp_path / "cities swapped")


@pytest.mark.parametrize("height", [0, 5, 6, 7, 13])  # Around the end of a read.
def test_a_parquet_read_is_cut_into_chunks(height, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_VALUES", 24)
    monkeypatch.setattr("growboost.tables.readers.parquet._ROWS_A_READ", 7)
    pl.DataFrame({"n": range(height)}).write_parquet(tmp_path / "rows")
    chunks = list(open_table(tmp_path / "rows").chunks())
    assert [n for chunk in chunks for n in chunk.frame["n"]] == list(range(height))
    assert [chunk.first_row for chunk in chunks] == list(range(1, max(height, 1) + 1, 3))
    assert [chunk.done == 1 for chunk in chunks] == [False] * (len(chunks) - 1) + [True]


def test_a_pattern_joins_files_and_a_folder_can_hold_a_column(tmp_path):
    for year, content in ((2023, "code,x\n01,1\n"), (2024, "X,code\n2.5,02\n")):
        (tmp_path / f"year={year}").mkdir()
        save(tmp_path / f"year={year}", content)
    schema, values = train_on(tmp_path / "*" / "*.csv", categorical=["code"])
    assert values == {"x": [1, 2.5], "year": [2023, 2024], "code": ["01", "02"]}
    assert score(tmp_path / "*" / "*.csv", schema) == values


def test_parts_must_share_their_columns(tmp_path):
    TYPED.write_parquet(tmp_path / "1.parquet")
    TYPED.drop("age").write_parquet(tmp_path / "2.parquet")
    with pytest.raises(InputError, match=r"no column 'age' in .*2\.parquet"):
        open_table(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.csv", None, "no file at"),
        ("*.parquet", None, "no files at"),
        (".", None, "no Parquet files at"),
        ("cut.parquet", b"PAR1" + bytes(50), "as Parquet"),
        ("cut.xlsx", b"PK\x03\x04" + bytes(50), "as a workbook"),
        ("a.jsonl", '{"a": 1}\n\n{"a": \n', "Line 3 .* not valid JSON"),
        ("a.jsonl", '{"a": 1}\n[2]\n', "Line 2 .* not a JSON object"),
        ("a.svm", "1 1:2\n0 1:3\n0 1:abc\n", "Row 3 .* '1:abc'"),
        ("a.svm", "1 " + " ".join(f"{index}:1" for index in range(20_001)), "over the limit"),
    ],
    ids=range(9),
)
def test_a_missing_or_broken_file_is_refused(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_on(tmp_path / name if content is None else save(tmp_path, content, name))


def test_two_sheets_of_data_need_a_choice(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", {"old": [["a", "b"], [1, 2]], "new": [["a", "b"], [3, 4], [5, 6]]})
    with pytest.raises(InputError, match="sheet=NAME with one of 'old', 'new'"):
        train_on(path)
    assert train_on(path, "sheet=new")[1] == {"a": [3, 5], "b": [4, 6]}


def test_a_sheet_keeps_its_digits_times_and_whole_labels(tmp_path):
    noon = datetime.datetime(1970, 3, 2, 12)
    rows = [["x", "when", "label"], [1.234567890123e-7, noon, 7], ["NA", noon.replace(hour=0), -1], ["2,5", None, 7]]
    path = write_workbook(tmp_path / "a.xlsx", {"data": rows})
    values = train_on(path, target="label")[1]
    assert values == {"x": [1.234567890123e-7, None, 2.5], "when": [60.5 * 86_400, 60 * 86_400, None]}
    assert list(map(repr, read_labels(open_table(path).read(), "label"))) == ["7", "-1", "7"]


def test_json_rows_may_differ_in_keys_and_types(tmp_path):
    records = [{"x": 1, "tags": ["a"]}, {"x": "2.5", "late": True}, {"x": float("nan"), "late": False}]
    schema, values = train_on(save(tmp_path, "\n".join(map(json.dumps, records))))
    assert values == {"x": [1, 2.5, None], "late": [None, 1, 0]}
    assert schema.left_out == {"tags": "not single values"}


def test_libsvm_reads_back_what_scikit_learn_writes(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 6)).round(6) * (rng.random((30, 6)) < 0.4)
    x[0] = 0
    y, queries = rng.integers(0, 3, 30), np.arange(30) // 7
    dump_svmlight_file(x, y, str(tmp_path / "a.txt"), query_id=queries, zero_based=False, comment="made, by: us")
    features = {f"feature_{index + 1}": column.tolist() for index, column in enumerate(x.T)}
    assert train_on(tmp_path / "a.txt")[1] == {"label": y.tolist(), "qid": queries.tolist(), **features}


def test_sparse_features_are_zero_at_scoring_too(tmp_path):
    schema, _ = train_on(save(tmp_path, "+1 1:2 7:3 #doc = a\n-1 3:4\t7:5\n"), target="label")
    expected = {"feature_1": [0], "feature_3": [0.5], "feature_7": [0]}
    assert score(save(tmp_path, "0 3:0.5 99:1\n"), schema) == expected
    assert score(save(tmp_path, "3:0.5 99:1\n"), schema) == expected


def test_a_query_file_groups_the_rows(tmp_path):
    path = save(tmp_path, "2 1:1\n0 1:2\n1 1:3\n", "rank.train")
    sizes = save(tmp_path, "2\n1\n", "rank.train.query")
    assert read_labels(open_table(path).read(), "qid").to_list() == [1, 1, 2]
    assert open_table(path).files == (path, sizes)
    sizes.write_text("2\n2\n")
    with pytest.raises(InputError, match=r"add up to 4, but .* has 3 rows"):
        open_table(path).read()


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("part", ["", "data/day=1", "data/*/*.parquet"])
def test_a_table_that_keeps_its_old_versions_is_refused(log, part, tmp_path):
    for file in (tmp_path / log, tmp_path / "data/day=1/0.parquet"):
        file.parent.mkdir(parents=True)
        TYPED.write_parquet(file)
    with pytest.raises(InputError, match="replaced or deleted"):
        open_table(tmp_path / part)


@pytest.mark.parametrize("part", ["", "*.parquet", "0.parquet"])
def test_one_partition_has_the_columns_of_its_folders(part, tmp_path):
    folder = tmp_path / "shop=b" / "day=01"
    folder.mkdir(parents=True)
    pl.DataFrame({"x": [5]}).write_parquet(folder / "0.parquet")
    schema, _ = learn(as_table({"x": [1, 2], "day": [1, 2], "shop": ["a", "b"]}))
    assert score(folder / part, schema) == {"x": [5], "day": [1], "shop": ["b"]}


def test_parts_may_differ_only_in_columns_that_the_model_does_not_read(tmp_path):
    TYPED[:2].with_columns(old=1).write_parquet(tmp_path / "1.parquet")
    TYPED[2:].with_columns(new=1).write_parquet(tmp_path / "2.parquet")
    assert score(tmp_path, learn(as_table(TYPED))[0]) == EXPECTED
    with pytest.raises(InputError, match=r"no column 'new' in .*1\.parquet"):
        score(tmp_path, learn(as_table({"new": [1, 2]}))[0])


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_times_reach_any_year(store_schema, tmp_path):
    times = pa.table({"t": [datetime.datetime(9999, 12, 31), datetime.datetime(1000, 1, 1)]})
    pq.write_table(times, tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert train_on(tmp_path / "t")[1] == {"t": [seconds(9999, 12, 31), seconds(1000, 1, 1)]}


def test_text_may_be_stored_as_bytes(tmp_path):
    TYPED.cast(pl.String).cast(pl.Binary).with_columns(blob=b"\xff").write_parquet(tmp_path / "t")
    schema, values = train_on(tmp_path / "t")
    assert values == score(tmp_path / "t", schema) == EXPECTED
    assert schema.left_out == {"blob": "not single values"}


@pytest.mark.parametrize("freq", ["Y", "Q", "Q-MAR", "M", "W", "W-WED", "W-SAT", "D", "h", "min"])
def test_periods_read_from_parquet_as_from_their_frame(freq, tmp_path):
    frame = pd.DataFrame({"p": pd.PeriodIndex(["1969-05-07 10:30", None, "2024-12-31 23:00"], freq=freq)})
    frame.to_parquet(tmp_path / "t")
    assert train_on(tmp_path / "t") == learn(as_table(frame))


def test_a_column_of_a_newer_type_is_left_out(tmp_path):
    point = pa.array([struct.pack("<BIdd", 1, 1, 1.0, 1.0)] * 2)

    class Geometry(pa.ExtensionType):
        def __arrow_ext_serialize__(self):
            return b"{}"

        @classmethod
        def __arrow_ext_deserialize__(cls, storage, serialized):
            return cls(storage, "geoarrow.wkb")

    places = pa.ExtensionArray.from_storage(Geometry(pa.binary(), "geoarrow.wkb"), point)
    pq.write_table(pa.table({"place": places, "x": [1, 2]}), tmp_path / "t", store_schema=False)
    schema, values = train_on(tmp_path / "t")
    assert (values, schema.left_out) == ({"x": [1, 2]}, {"place": "not single values"})
