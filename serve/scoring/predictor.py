"""Scoring tables, records and arrays with an exported graph."""

import functools
import math
import numbers
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from growboost.models import InputError, Schema
from growboost.models.container import usable_cores
from growboost.models.graph.files import read_file
from growboost.models.graph.metadata import read_schema, read_training
from growboost.models.graph.tensors import Layout, Output, output_tensors
from growboost.serve.scoring import forks
from growboost.serve.scoring.runner import Runner
from growboost.serve.scoring.session import open_on_cpu
from growboost.tables import as_table, quick_inputs, to_inputs
from growboost.tables.inputs.convert import as_codes
from growboost.tables.readers.frames import has_columns, is_records
from growboost.tables.scores import score_names

BLOCK_VALUES = 2_000_000  # A larger table is converted a block at a time, so that no whole copy of it is made.
CODED_ROWS = 1024  # From here on the graph is given categories as codes, for which it is opened a second time.


class Predictor:
    """An exported model, from a path or from the file's bytes. Many threads may call one Predictor at once.

    threads: how many chunks of a large table are scored side by side; by default, every core that may be used
    device:  "cpu"; "cuda", which fails if CUDA does; or "auto", which uses a GPU only where it pays: on large batches
    """

    def __init__(self, path: str | Path | bytes, *, threads: int | None = None, device: str = "auto") -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"device must be 'auto', 'cpu' or 'cuda', not {device!r}.")
        if threads is not None and not (isinstance(threads, numbers.Integral) and threads >= 1):
            raise InputError(f"threads must be a whole number of 1 or more, not {threads!r}.")
        self.threads, self.device = threads or usable_cores(), device
        self._content, name = (path, "The model") if isinstance(path, bytes) else (read_file(path), str(path))
        session, self.metadata = open_on_cpu(self._content, name)
        self.schema, self.training = read_schema(self.metadata), read_training(self.metadata)
        self.threshold: float | None = self.metadata["threshold"]
        self.layout = Layout(self.metadata["layout"], self.metadata["input_dtype"])
        self.inputs, self.outputs = self.layout.tensors(self.schema), output_tensors(self.schema)
        self._runner = Runner(self._content, session, self.inputs, self.metadata["members"], self.threads, device)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Predictor, threads=self.threads, device=self.device), (self._content,)

    @property
    def uses_gpu(self) -> bool:
        """Whether large batches now run on a GPU."""
        return self._runner.gpu is not None

    @property
    def gpu_failure(self) -> str | None:
        """Why `auto` gave up on a GPU that it tried, if it did."""
        return self._runner.gpu_failure

    def predict(self, data: Any) -> np.ndarray:
        """Return (n_rows,) labels or values, or (n_rows, n_outputs) for several targets or quantiles.

        `data` is a polars or pandas frame, a dict or a list of dicts, matched by name, or an array in column order.
        """
        prediction = self._score(self.outputs[:1], data)[0]
        return prediction[:, 0] if prediction.shape[1] == 1 else prediction

    def predict_proba(self, data: Any) -> np.ndarray:
        """Return (n_rows, n_classes) float32 probabilities, in the order of `schema.classes`."""
        if not self.schema.classes:
            raise InputError(f"A {self.schema.task} model has no probabilities; call predict.")
        return self._score(self.outputs[1:], data)[0]

    def predict_columns(self, data: Any) -> dict[str, np.ndarray]:
        """Return the (n_rows,) columns that `growboost predict` writes, by name."""
        columns = (column for output in self._score(self.outputs, data) for column in output.T)
        return dict(zip(score_names(self.schema), columns, strict=True))

    def explain(self, data: Any, k: int = 3, *, adverse: bool = False) -> pl.DataFrame:
        """Return each row's `k` most influential columns, whose contributions lead from a baseline to its score.

        With `adverse`, only the columns that raise the positive class's probability are listed.
        """
        if forks.delegate:
            return forks.delegate.call(self, "explain", data, k, adverse=adverse)
        return self.reasons(*to_inputs(data, self.schema), k, adverse=adverse)

    def reasons(self, numeric: np.ndarray, categorical: np.ndarray, k: int, *, adverse: bool = False) -> pl.DataFrame:
        """As `explain`, for the two arrays that `run` takes."""
        from growboost.metrics.shapley.reasons import explain

        encode = functools.partial(as_codes, schema=self.schema) if self._runner.takes_codes else np.asarray
        return explain(
            self.schema, self._scores, *self._checked(numeric, categorical), k, adverse=adverse, encode=encode
        )

    def scores(self, numeric: np.ndarray, categorical: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_scores) doubles: the probabilities, or else the predictions."""
        return self._scores(*self._checked(numeric, categorical))

    def run(self, numeric: np.ndarray, categorical: np.ndarray) -> dict[str, np.ndarray]:
        """Return the graph's outputs by name, for (n_rows, n_numeric) numbers and (n_rows, n_categorical) texts."""
        results = self._runner.run(self.outputs, *self._checked(numeric, categorical))
        return {output.name: result for output, result in zip(self.outputs, results, strict=True)}

    def _scores(self, numeric: np.ndarray, categorical: np.ndarray) -> np.ndarray:
        return self._runner.run(self.outputs[-1:], numeric, categorical)[0].astype(np.float64, copy=False)

    def _checked(self, numeric: np.ndarray, categorical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shapes = (len(numeric), len(self.schema.numeric)), (len(numeric), len(self.schema.categorical))
        if (numeric.shape, categorical.shape) != shapes:
            raise InputError(
                f"The numbers and texts have shapes {numeric.shape} and {categorical.shape}; "
                f"pass arrays of shapes {shapes[0]} and {shapes[1]}."
            )
        return numeric, categorical.astype(object, copy=False)  # A caller's whole numbers are categories, not codes.

    def _score(self, outputs: list[Output], data: Any) -> list[np.ndarray]:
        if forks.delegate:
            if inputs := _without_polars(data, self.schema):
                return self._runner.run(outputs, *inputs)
            return forks.delegate.call(self, "_score", outputs, data)
        shape = (1,) if type(data) is dict else getattr(data, "shape", None) or (1,)
        coded = shape[0] >= CODED_ROWS and self._runner.takes_codes
        if math.prod(shape) <= BLOCK_VALUES:
            return self._runner.run(outputs, *to_inputs(data, self.schema, coded=coded))
        converted = (to_inputs(block, self.schema, coded=coded) for block in _blocks(data, self.schema))
        blocks = [self._runner.run(outputs, *block) for block in converted]
        return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def score_types(schema: Schema) -> dict[str, str]:
    """Return the NumPy type of each column of `Predictor.predict_columns`, by the column's name."""
    dtypes = (output.dtype for output in output_tensors(schema) for _ in range(output.width))
    return dict(zip(score_names(schema), dtypes, strict=True))


def _without_polars(data: Any, schema: Schema) -> tuple[np.ndarray, np.ndarray] | None:
    records = [data] if type(data) is dict and not has_columns(data) else data
    return quick_inputs(records, schema) if is_records(records) else None


def _blocks(data: Any, schema: Schema) -> Iterator[Any]:
    """Cut a large frame or array of numbers by rows. Doubles in row order are scored where they lie."""
    if hasattr(data, "columns"):
        yield from as_table(data).chunks()
    elif (
        isinstance(data, np.ndarray)
        and schema.exposure is None  # A refusal must count its row from the start of the array.
        and data.dtype.kind in "fiub"
        and not (data.dtype == float and data.flags.c_contiguous)
    ):
        yield from np.array_split(data, min(len(data), data.size // BLOCK_VALUES))
    else:
        yield data
