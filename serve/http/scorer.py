"""Scoring for requests: drift is counted, and small requests that arrive together share one run of the graph."""

import asyncio

import numpy as np
from starlette.exceptions import HTTPException

from growboost.models import InputError
from growboost.serve.http.metrics import Metrics
from growboost.serve.scoring.drift import DriftCounter
from growboost.serve.scoring.predictor import Predictor

Outputs = dict[str, np.ndarray]


class Scorer:
    """Takes (n_rows, n_numeric) doubles and (n_rows, n_categorical) texts, and gives the graph's outputs by name."""

    def __init__(self, predictor: Predictor, metrics: Metrics, *, strict: bool) -> None:
        self._predictor, self._metrics, self._strict = predictor, metrics, strict
        self._drift = DriftCounter(predictor.schema)
        self._waiting: list[tuple[np.ndarray, np.ndarray, asyncio.Future[Outputs]]] = []

    def alone(self, numeric: np.ndarray, categorical: np.ndarray) -> Outputs:
        """Score in the calling thread."""
        self._admit(numeric, categorical)
        return self._run(numeric, categorical)

    def together(self, numeric: np.ndarray, categorical: np.ndarray) -> asyncio.Future[Outputs]:
        """Score on the event loop's next turn, with every request that came in this one. Nothing waits for a timer."""
        self._admit(numeric, categorical)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._run_waiting)
        result = loop.create_future()
        self._waiting.append((numeric, categorical, result))
        return result

    def _run_waiting(self) -> None:
        waiting, self._waiting = [entry for entry in self._waiting if not entry[2].cancelled()], []
        try:
            numerics, categoricals, _ = zip(*waiting, strict=True)
            outputs = self._run(np.concatenate(numerics), np.concatenate(categoricals))
        except Exception as error:
            for _, _, result in waiting:
                result.set_exception(error)
            return
        end = 0
        for numeric, _, result in waiting:
            start, end = end, end + len(numeric)
            result.set_result({name: output[start:end] for name, output in outputs.items()})

    def _admit(self, numeric: np.ndarray, categorical: np.ndarray) -> None:
        if not self._strict:
            return
        try:
            self._drift.refuse(numeric, categorical)
        except InputError as error:
            self._count(numeric, categorical)
            raise HTTPException(422, str(error)) from None

    def _run(self, numeric: np.ndarray, categorical: np.ndarray) -> Outputs:
        self._count(numeric, categorical)
        return self._predictor.run(numeric, categorical)

    def _count(self, numeric: np.ndarray, categorical: np.ndarray) -> None:
        self._metrics.count_rows(len(numeric), self._drift.tally(numeric, categorical))
