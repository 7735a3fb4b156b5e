"""Scoring tables, records and arrays with an exported graph."""

import numbers
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import polars as pl

from growboost.models import InputError
from growboost.serve.metadata import Layout, output_tensors, read_file, read_schema, read_training
from growboost.serve.session import cuda_is_installed, open_on_cpu, open_on_cuda, usable_cores
from growboost.tables import to_inputs

CPU_CHUNK_VALUES = 100_000  # Rows times the graph's width, so that a chunk's tensors stay in the cache.
GPU_CHUNK_VALUES = 32_000_000
GPU_BATCH_ROWS = 8192  # Under `auto`, smaller batches stay on the CPU, which answers them sooner.
GPU_START_ROWS = 250_000  # Starting CUDA takes about as long as the CPU needs for this many rows.
GPU_THREADS = 4  # Enough to copy some chunks while others are computed.


class Predictor:
    """An exported model, from a path or from the file's bytes. Many threads may call one Predictor at once.

    threads: how many chunks of a large table are scored side by side; by default, every core that may be used
    device:  "cpu"; "cuda", which fails if CUDA does; or "auto", which uses a GPU only where it pays: on large batches

    >>> Predictor("model.onnx").predict({"age": 41, "city": "Lyon"})  # doctest: +SKIP
    """

    def __init__(self, path: str | Path | bytes, *, threads: int | None = None, device: str = "auto") -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"device must be 'auto', 'cpu' or 'cuda', not {device!r}.")
        if threads is not None and not (isinstance(threads, numbers.Integral) and threads >= 1):
            raise InputError(f"threads must be a whole number of 1 or more, not {threads!r}.")
        self.threads, self.device = threads or usable_cores(), device
        self._content, name = (path, "The model") if isinstance(path, bytes) else (read_file(path), str(path))
        self._cpu, self.metadata = open_on_cpu(self._content, name)
        self.schema, self.training = read_schema(self.metadata), read_training(self.metadata)
        self.threshold: float | None = self.metadata["threshold"]
        self.layout = Layout(self.metadata["layout"], self.metadata["input_dtype"])
        self.inputs, self.outputs = self.layout.tensors(self.schema), output_tensors(self.schema)
        self._output_names = [output.name for output in self.outputs]

        members = self.metadata["members"]
        width = max(2 * member["channels"] + member.get("learners", 0) * member.get("units", 0) for member in members)
        width += len(self.schema.classes)
        self._cpu_rows = min(max(CPU_CHUNK_VALUES // width // 48, 2), 20) * 48
        self._gpu_rows = min(max(GPU_CHUNK_VALUES // width, 1024), 131_072)

        self.gpu_failure: str | None = None  # Why `auto` gave up on a GPU that it tried.
        self._gpu = open_on_cuda(self._content) if device == "cuda" else None
        has_network = any(member["kind"] == "grownet" for member in members)  # Trees run on the CPU in any case.
        self._may_start_gpu = device == "auto" and has_network and cuda_is_installed()
        self._large_batch_rows = 0
        self._gpu_lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._content, self.threads, self.device)

    @property
    def uses_gpu(self) -> bool:
        """Whether large batches now run on a GPU."""
        return self._gpu is not None

    def predict(self, data: Any) -> np.ndarray:
        """Return (n_rows,) labels or values, or (n_rows, n_outputs) for several targets or quantiles.

        `data` is a polars or pandas frame, a dict or a list of dicts, matched by name, or an array in column order.
        """
        [prediction] = self._fetch(["prediction"], *to_inputs(data, self.schema))
        return prediction[:, 0] if prediction.shape[1] == 1 else prediction

    def predict_proba(self, data: Any) -> np.ndarray:
        """Return (n_rows, n_classes) float32 probabilities, in the order of `schema.classes`."""
        if not self.schema.classes:
            raise InputError(f"A {self.schema.task} model has no probabilities; call predict.")
        return self._fetch(["probabilities"], *to_inputs(data, self.schema))[0]

    def explain(self, data: Any, k: int = 3) -> pl.DataFrame:
        """Return each row's `k` most influential columns, whose contributions lead from a baseline to its score."""
        from growboost.serve.explain import explain

        return explain(self, *to_inputs(data, self.schema), k)

    def scores(self, numeric: np.ndarray, categorical: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_scores) doubles: the probabilities, or else the predictions."""
        return self._fetch(self._output_names[-1:], numeric, categorical)[0].astype(np.float64, copy=False)

    def run(self, numeric: np.ndarray, categorical: np.ndarray) -> dict[str, np.ndarray]:
        """Return the graph's outputs by name, for (n_rows, n_numeric) numbers and (n_rows, n_categorical) texts."""
        return dict(zip(self._output_names, self._fetch(self._output_names, numeric, categorical), strict=True))

    def _fetch(self, names: list[str], numeric: np.ndarray, categorical: np.ndarray) -> list[np.ndarray]:
        n_rows = len(numeric if self.schema.numeric else categorical)
        gpu = self._gpu_for(n_rows)
        session, step = (self._cpu, self._cpu_rows) if gpu is None else (gpu, self._gpu_rows)
        if n_rows <= step:
            return session.run(names, self._feed(numeric, categorical))

        results = [np.empty((n_rows, output.width), output.dtype) for output in self.outputs if output.name in names]
        starts = iter(range(0, n_rows, step))

        def score_chunks() -> None:
            for start in starts:
                rows = slice(start, start + step)
                parts = session.run(names, self._feed(numeric[rows], categorical[rows]))
                for result, part in zip(results, parts, strict=True):
                    result[rows] = part

        n_helpers = min(self.threads, n_rows // step, self.threads if gpu is None else GPU_THREADS) - 1
        with ThreadPoolExecutor(max(n_helpers, 1)) as pool:
            helpers = [pool.submit(score_chunks) for _ in range(n_helpers)]
            try:
                score_chunks()
            finally:
                for _ in starts:  # After Ctrl-C or a failure, leave the helpers nothing more to take.
                    pass
            for helper in helpers:
                helper.result()
        return results

    def _feed(self, numeric: np.ndarray, categorical: np.ndarray) -> dict[str, np.ndarray]:
        if numeric.dtype != self.layout.input_dtype:
            with np.errstate(over="ignore"):
                numeric = numeric.astype(self.layout.input_dtype)
        packed = {"numeric": numeric, "categorical": categorical}
        if self.layout.inputs == "packed":
            return {tensor.name: packed[tensor.kind] for tensor in self.inputs}
        return {tensor.name: packed[tensor.kind][:, tensor.columns.start, None] for tensor in self.inputs}

    def _gpu_for(self, n_rows: int) -> onnxruntime.InferenceSession | None:
        if n_rows < (1 if self.device == "cuda" else GPU_BATCH_ROWS):
            return None
        with self._gpu_lock:
            self._large_batch_rows += n_rows
            if self._may_start_gpu and self._large_batch_rows >= GPU_START_ROWS:
                self._may_start_gpu = False
                try:
                    self._gpu = open_on_cuda(self._content)
                except InputError as error:
                    self.gpu_failure = str(error)
        return self._gpu


def _reopen(content: bytes, threads: int, device: str) -> Predictor:
    return Predictor(content, threads=threads, device=device)
