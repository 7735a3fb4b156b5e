"""Recording a step as a CUDA graph, and replaying it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import torch

_CAPTURE = threading.Lock()  # PyTorch allows one capture at a time in a process.


class Recorder:
    """Once a capture has failed, `on_failure` hears why, and steps run eagerly from then on."""

    def __init__(self, on_failure: Callable[[Exception], None]) -> None:
        self._on_failure, self._has_failed = on_failure, False

    @contextmanager
    def replayed(self, step: Callable[[], None]) -> Iterator[Callable[[], None]]:
        """Yield a function that runs `step`. Its first call also records a graph, which the rest replay.

        Dropping any graph frees the cuBLAS workspace that the others on its stream point to. So a graph ends with
        this block, and not whenever it is collected.
        """
        graph: torch.cuda.CUDAGraph | None = None

        def run() -> None:
            nonlocal graph
            if graph is not None:
                graph.replay()
                return
            step()  # This compiles the kernels and wakes cuBLAS, neither of which can be recorded.
            if not self._has_failed:
                try:
                    graph = _record(step)
                except Exception as error:  # A capture computes nothing, so a failed one has spoiled no weights.
                    self._has_failed = True
                    self._on_failure(error)

        try:
            yield run
        finally:
            if graph is not None:
                graph.reset()


def _record(step: Callable[[], None]) -> torch.cuda.CUDAGraph:
    """Each graph has a memory pool of its own. A shared one would fragment, as each stage's tensors are larger."""
    graph = torch.cuda.CUDAGraph()
    with _CAPTURE:
        torch.cuda.empty_cache()  # This frees the pools of earlier graphs, which no capture can do for itself.
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            try:
                step()
            except BaseException:
                with suppress(RuntimeError):  # Ending a spoiled capture fails too, which would hide the cause.
                    graph.capture_end()
                raise
            graph.capture_end()
        except BaseException:
            graph.reset()
            raise
    return graph
