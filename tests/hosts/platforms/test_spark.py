"""`score` on a real local Spark with two workers, against `growboost predict`. `make hosts` runs these."""

import datetime
import decimal
import os
import sys

import polars as pl
import pyarrow as pa
import pytest
from factories import make_frame, make_model, make_schema
from polars.testing import assert_frame_equal

from growboost.export import export_onnx, graph_bytes
from growboost.models import Column, InputError

sql = pytest.importorskip("pyspark.sql", reason="run `make hosts`")

from growboost.serve.spark import _open, score  # noqa: E402

SCHEMAS = {
    "text labels": make_schema("multiclass", n_dates=1),
    "integer labels": make_schema("binary", n_dates=1, classes=(7, 2)),
    "boolean labels": make_schema("binary", n_dates=1, classes=(False, True)),
    "quantiles": make_schema(n_dates=1, quantiles=(0.1, 0.9)),
}


@pytest.fixture(scope="module")
def spark():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        options = {
            "spark.ui.enabled": "false",
            "spark.sql.session.timeZone": "America/New_York",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        }
        with sql.SparkSession.builder.master("local[2]").config(map=options).getOrCreate() as session:
            yield session


@pytest.fixture
def check(spark, cli, tmp_path):
    """Score one Parquet file on Spark and with the command, and compare the two by the column `id`."""

    def compare(model, rows, keep=(), **options):
        graph, table, scores = (tmp_path / name for name in ("model.onnx", "rows.parquet", "scores.parquet"))
        export_onnx(model, graph, **options)
        rows.with_columns(id=pl.int_range(len(rows))).write_parquet(table)
        keep = ["id", *keep]
        cli("predict", graph, table, "-o", scores, *(f"--keep={name}" for name in keep))
        scored = score(spark.read.parquet(str(table)).repartition(4), graph, keep=keep)
        graph.unlink()  # The workers get the model from Spark.
        scored.write.parquet(str(tmp_path / "spark"))
        assert_frame_equal(pl.read_parquet(tmp_path / "spark" / "*.parquet").sort("id"), pl.read_parquet(scores))

    return compare


@pytest.mark.parametrize("name", SCHEMAS)
def test_each_kind_of_output_is_that_of_predict(check, name):
    model = make_model(schema=SCHEMAS[name], members=("grownet", "rgf"))
    options = {"threshold": 0.3, "inputs": "named"} if model.schema.task == "binary" else {}
    check(model, make_frame(model.schema, 1000, odd=0.15), keep=["c0"], **options)


def test_sparks_types_and_awkward_names(check):
    year = (1.67e9, 1.71e9)
    numeric = (
        Column("price.net", "number", usual=(0, 100)),
        Column("a `count`", "number", usual=(0, 9)),
        Column("member", "boolean", usual=(0, 1)),
        Column("day", "date", usual=year),
        Column("instant", "datetime", usual=year),
        Column("written", "datetime", usual=year),
    )
    categorical = (Column("Zip Code", "category", typical="2", levels=("2", "10")),)
    moments = [datetime.datetime(2023, 3, 12, 7, 30), None, datetime.datetime(2023, 11, 5, 5, 45)]
    rows = {
        "price.net": [decimal.Decimal("12.50"), decimal.Decimal("71.25"), None],
        "a `count`": pl.Series([None, 3, 8], dtype=pl.Int16),
        "member": [True, None, False],
        "day": pl.Series(moments).dt.date(),
        "instant": pl.Series(moments).dt.replace_time_zone("UTC"),
        "written": ["2023-06-01T10:00:00+02:00", "2023-12-24 18:00:00", None],
        "zip_code": [10, 2, None],
        "tags": [["a"], [], None],
    }
    model = make_model(schema=make_schema(numeric=numeric, categorical=categorical))
    check(model, pl.DataFrame(rows), keep=["price.net", "tags"])


def test_what_is_wrong_is_named(spark):
    model = graph_bytes(make_model(n_numeric=2, n_categorical=0))
    frame = spark.createDataFrame([(1.0, "2.5", 0), (2.0, "lots", 0)], "x0 double, x1 string, prediction int")
    with pytest.raises(InputError, match="no column 'x1'"):
        score(frame.drop("x1"), model)
    with pytest.raises(InputError, match="no column 'id'"):
        score(frame, model, keep=["id"])
    with pytest.raises(InputError, match=r"'prediction' .* cannot be kept"):
        score(frame, model, keep=["prediction"])
    with pytest.raises(InputError, match="2 columns named 'x0'"):
        score(frame.select("*", "x0"), model)
    with pytest.raises(InputError, match="pass a Spark DataFrame"):
        score(pl.DataFrame(), model)
    with pytest.raises(Exception, match=r"Column 'x1' .* holds 'lots'"):
        score(frame, model).collect()
    assert score(frame.limit(0), model).collect() == []


def test_each_worker_loads_the_model_once(spark):
    def count_loads(rows):
        list(rows)  # Spark does not keep a worker that left rows unread.
        yield pa.record_batch({"pid": [os.getpid()], "loads": [_open.cache_info().misses]})

    frame = spark.range(800, numPartitions=8).toDF("x0")
    model = graph_bytes(make_model(n_numeric=1, n_categorical=0))
    before = dict(frame.mapInArrow(count_loads, "pid long, loads long").collect())
    for _ in range(2):
        score(frame, model).collect()
    after = dict(frame.mapInArrow(count_loads, "pid long, loads long").collect())
    assert max(loads - before.get(pid, 0) for pid, loads in after.items()) == 1
