"""Scoring a Spark DataFrame. The executors need `growboost[cpu,spark]`, and Spark sends them the model."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from growboost.models import InputError
from growboost.models.graph.files import read_file
from growboost.serve.scoring.predictor import Predictor, score_types
from growboost.tables.core.names import check_names, match_names
from growboost.tables.readers.frames import FrameTable

try:
    import pyarrow as pa
    from pyspark import TaskContext
    from pyspark.sql import DataFrame, types
except ModuleNotFoundError as error:
    message = f"Scoring on Spark needs {error.name}, which is not installed; install the extra growboost[spark]."
    raise ModuleNotFoundError(message, name=error.name) from error

NAME = "the DataFrame"

_SPARK_TYPES = {
    "float64": types.DoubleType(),
    "float32": types.FloatType(),
    "int64": types.LongType(),
    "bool": types.BooleanType(),
    "object": types.StringType(),
}


def score(frame: DataFrame, model: str | Path | bytes, *, keep: Sequence[str] = ()) -> DataFrame:
    """Return a row for each row of `frame`: the `keep` columns, then those that `growboost predict` writes.

    `model` is the path of an ONNX file on the driver, or its bytes. A missing column is refused at once, and a bad
    value when an action reaches it.
    """
    if not isinstance(frame, DataFrame):
        raise InputError(f"Cannot score this {type(frame).__name__} on Spark; pass a Spark DataFrame.")
    predictor = Predictor(model, threads=1, device="cpu")
    inputs = match_names([column.name for column in predictor.schema.columns], frame.columns, NAME)
    kept = match_names(dict.fromkeys([keep] if isinstance(keep, str) else keep), frame.columns, NAME)
    needed = list(dict.fromkeys([*kept, *inputs]))
    check_names([name for name in frame.columns if name in needed], NAME)
    scores = score_types(predictor.schema)
    if clashes := [name for name in kept if name in scores]:
        raise InputError(
            f"Column {clashes[0]!r} of {NAME} cannot be kept, because the output has a column of that name; "
            "rename it, or do not keep it."
        )

    # Spark reads dots and backticks in a name as syntax, and ignores case, so columns go through it by number.
    numbered = frame.toDF(*map(str, range(len(frame.columns))))
    chosen = numbered.select(*(str(frame.columns.index(name)) for name in needed))
    data_types = [field.dataType for field in chosen.schema.fields[: len(kept)]]
    data_types += [_SPARK_TYPES[dtype] for dtype in scores.values()]
    result = types.StructType([types.StructField(str(index), kind) for index, kind in enumerate(data_types)])
    content = model if isinstance(model, bytes) else read_file(model)
    task = functools.partial(_score_batches, content, {name: needed.index(name) for name in inputs}, len(kept))
    return chosen.mapInArrow(task, result).toDF(*kept, *scores)


def _score_batches(
    content: bytes, inputs: dict[str, int], n_kept: int, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """`inputs` has the position in a batch of each of the model's columns. The kept ones come first."""
    context = TaskContext.get()
    predictor = _open(content, context.cpus() if context else 1)
    for batch in batches:
        rows = pl.DataFrame(batch.select(list(inputs.values())).rename_columns(list(inputs)))
        scores = predictor.predict_columns(FrameTable(rows, f"a batch of {NAME}"))
        columns = [*batch.columns[:n_kept], *map(pa.array, scores.values())]
        yield pa.record_batch(columns, names=list(map(str, range(len(columns)))))


@functools.lru_cache(maxsize=4)
def _open(content: bytes, threads: int) -> Predictor:
    """Spark keeps a Python worker from task to task, so each loads a model once."""
    return Predictor(content, threads=threads, device="cpu")
