"""Running a graph on any number of rows: in chunks that fit the cache, side by side, on the CPU or on a GPU."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime

from growboost.models import InputError
from growboost.models.graph.files import CHECKSUM_KEY, CODES_KEY
from growboost.models.graph.metadata import METADATA_KEY, read_training
from growboost.models.graph.tensors import Output, Tensor
from growboost.serve.scoring.session import CPU, cuda_is_installed, open_on_cuda, open_session, summarise

CPU_CHUNK_VALUES = 400_000  # Rows times the graph's width, so that a chunk's tensors stay in the cache.
GPU_CHUNK_VALUES = 32_000_000
GPU_BATCH_ROWS = 8192  # Under `auto`, smaller batches stay on the CPU, which answers them sooner.
GPU_START_ROWS = 250_000  # Under `auto`, CUDA starts once large batches add up to this, which pays for starting it.
GPU_THREADS = 4  # Enough to copy some chunks while others are computed.
GPU_CHECKED_ROWS = 128  # The first rows that a GPU is given are scored on the CPU too.
GPU_TOLERANCE = 1e-3  # As a share of the target's spread, or of 1 for probabilities.


class Runner:
    """`members` is the metadata's list of them. `gpu_failure` says why `auto` gave up on a GPU that it tried."""

    def __init__(
        self,
        content: bytes,
        cpu: onnxruntime.InferenceSession,
        inputs: list[Tensor],
        members: list[dict[str, Any]],
        threads: int,
        device: str,
    ) -> None:
        self._content, self._cpu, self._inputs, self._threads, self._device = content, cpu, inputs, threads, device
        width = max(2 * member["channels"] + member.get("learners", 0) * member.get("units", 0) for member in members)
        self.cpu_rows = 48 * min(max(CPU_CHUNK_VALUES // width // 48, 2), 32)
        self.gpu_rows = min(max(GPU_CHUNK_VALUES // width, 1024), 65_536)

        self.gpu = open_on_cuda(content) if device == "cuda" else None
        self.gpu_failure: str | None = None
        has_network = any(member["kind"] == "grownet" for member in members)  # Trees run on the CPU in any case.
        self._may_start_gpu = device == "auto" and has_network and cuda_is_installed()
        keys = cpu.get_modelmeta().custom_metadata_map
        self._codes_input = keys.get(CODES_KEY) if CHECKSUM_KEY in keys else None  # A rewritten graph may lack it.
        self._large_batch_rows = self._checked_rows = 0
        self._lock = threading.Lock()

    @property
    def takes_codes(self) -> bool:
        """Whether `run` takes the categories' int32 codes too, which spares it the cost of strings."""
        return self._codes_input is not None and self.gpu is None and not self._may_start_gpu

    def run(self, outputs: list[Output], numeric: np.ndarray, categorical: np.ndarray) -> list[np.ndarray]:
        if not len(numeric):  # Sorting the quantiles of no rows kills the process in onnxruntime 1.28 and older.
            return [np.empty((0, output.width), output.dtype) for output in outputs]
        if categorical.dtype == np.int32:
            return self._run(self._cpu_for_codes, self.cpu_rows, self._threads, outputs, numeric, categorical)
        is_large = len(numeric) >= (1 if self._device == "cuda" else GPU_BATCH_ROWS)
        if is_large and (gpu := self._gpu_for(len(numeric))):
            try:
                failure = self._check(gpu, numeric, categorical)
                if failure is None:
                    n_threads = min(self._threads, GPU_THREADS)
                    return self._run(gpu, self.gpu_rows, n_threads, outputs, numeric, categorical)
            except Exception as error:  # onnxruntime's errors share no narrower base.
                failure = f"The GPU failed while scoring ({summarise(error)}); free its memory, or use the device cpu."
            if self._device == "cuda":
                raise InputError(failure)
            self.gpu, self.gpu_failure = None, failure
        return self._run(self._cpu, self.cpu_rows, self._threads, outputs, numeric, categorical)

    def _check(self, gpu: onnxruntime.InferenceSession, numeric: np.ndarray, categorical: np.ndarray) -> str | None:
        """Return how the GPU's scores differ from the CPU's, if they do, until enough rows have agreed."""
        if self._checked_rows >= GPU_CHECKED_ROWS:
            return None
        feed = self._feed(numeric[:GPU_CHECKED_ROWS], categorical[:GPU_CHECKED_ROWS])
        scores = [self._cpu.get_outputs()[-1].name]  # Labels could differ by a tie alone.
        actual, expected = (session.run(scores, feed)[0] for session in (gpu, self._cpu))
        wrong = ~np.isclose(actual, expected, rtol=1e-5, atol=self._tolerance, equal_nan=True)
        if wrong.any():
            return (
                f"The GPU scores a row as {actual[wrong][0]:.6g} where the CPU has {expected[wrong][0]:.6g}; "
                "update the driver and onnxruntime-gpu, or use the device cpu."
            )
        self._checked_rows += len(expected)
        return None

    @cached_property
    def _cpu_for_codes(self) -> onnxruntime.InferenceSession:
        # Its strings will have no rows while its numbers have some, so tensors declared alike cannot share memory.
        return open_session(self._content + bytes.fromhex(str(self._codes_input)), [CPU], shares_memory=False)

    @cached_property
    def _codes_name(self) -> str:
        return str(self._cpu_for_codes.get_overridable_initializers()[0].name)

    @cached_property
    def _tolerance(self) -> np.ndarray:
        metadata = json.loads(self._cpu.get_modelmeta().custom_metadata_map[METADATA_KEY])
        return GPU_TOLERANCE * np.array(read_training(metadata).spread)

    def _run(
        self,
        session: onnxruntime.InferenceSession,
        step: int,
        n_threads: int,
        outputs: list[Output],
        numeric: np.ndarray,
        categorical: np.ndarray,
    ) -> list[np.ndarray]:
        names = [output.name for output in outputs]
        if len(numeric) <= step:
            return session.run(names, self._feed(numeric, categorical))
        results = [np.empty((len(numeric), output.width), output.dtype) for output in outputs]

        def run_chunk(start: int) -> None:
            rows = slice(start, start + step)
            parts = session.run(names, self._feed(numeric[rows], categorical[rows]))
            for result, part in zip(results, parts, strict=True):
                result[rows] = part

        _side_by_side(run_chunk, range(0, len(numeric), step), min(n_threads, len(numeric) // step))
        return results

    def _feed(self, numeric: np.ndarray, categorical: np.ndarray) -> dict[str, np.ndarray]:
        feed = {}
        if categorical.dtype == np.int32:
            feed[self._codes_name], categorical = categorical.T, categorical[:0]
        for tensor in self._inputs:
            values = numeric if tensor.kind == "numeric" else categorical
            if len(tensor.columns) < values.shape[1]:
                values = values[:, tensor.columns.start : tensor.columns.stop]
            if values.dtype != tensor.dtype:
                with np.errstate(over="ignore"):
                    values = values.astype(tensor.dtype)
            feed[tensor.name] = values
        return feed

    def _gpu_for(self, n_rows: int) -> onnxruntime.InferenceSession | None:
        with self._lock:
            self._large_batch_rows += n_rows
            if self._may_start_gpu and self._large_batch_rows >= GPU_START_ROWS:
                self._may_start_gpu = False
                try:
                    self.gpu = open_on_cuda(self._content)
                except InputError as error:
                    self.gpu_failure = str(error)
        return self.gpu


def _side_by_side(job: Callable[[int], None], starts: range, n_threads: int) -> None:
    """Run `job` on each start, in this thread and in helpers that end with the call."""
    waiting = iter(starts)

    def work() -> None:
        try:
            for start in waiting:
                job(start)
        finally:
            for _ in waiting:  # After Ctrl-C or a failure, leave the other threads nothing more to take.
                pass

    with ThreadPoolExecutor(n_threads) as pool:
        helpers = [pool.submit(work) for _ in range(n_threads - 1)]
        work()
    for helper in helpers:
        helper.result()
