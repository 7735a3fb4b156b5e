"""The path of a scoring request, from its bytes to its reply."""

import asyncio
import logging
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from growboost.models import InputError
from growboost.serve.http.messages import ClientGone, JsonReply, Message, NeedsThread, ParsedRequest, read_message
from growboost.serve.http.metrics import Metrics
from growboost.serve.http.scorer import Scorer

# Up to these sizes, handing a request to a thread costs more than doing it. Larger ones would hold up the event loop.
SMALL_BODY_BYTES = 16_384
SMALL_ROWS = 16

_log = logging.getLogger("uvicorn.error")


@dataclass(frozen=True)
class ScoringRoute:
    """An ASGI application that answers its own errors, and so needs no middleware. `label` names it in the metrics."""

    label: str
    parse: Callable[[Message], ParsedRequest]
    scorer: Scorer
    metrics: Metrics
    pool: Executor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()
        try:
            message = await read_message(scope, receive)
            if job := self._small_job(message):
                response = job.reply(await self.scorer.together(job.numeric, job.categorical))
            else:
                response = await self._large_reply(message, receive)
        except Exception as error:
            response = error_reply(error)
        self.metrics.count_request(self.label, response.status_code, time.perf_counter() - start)
        await response(scope, receive, send)

    def _small_job(self, message: Message) -> ParsedRequest | None:
        if len(message.body) > SMALL_BODY_BYTES:
            return None
        try:
            job = self.parse(message)
        except NeedsThread:
            return None
        return job if len(job.numeric) <= SMALL_ROWS else None

    async def _large_reply(self, message: Message, receive: Receive) -> Response:
        """If the client leaves, a request that waits for a thread is dropped, and one that has a thread stops early."""
        gone = threading.Event()
        answer = asyncio.wrap_future(self.pool.submit(self._answer_in_thread, message._replace(gone=gone)))
        event = asyncio.ensure_future(receive())
        try:
            either: list[asyncio.Future[Any]] = [answer, event]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done() and event.result()["type"] == "http.disconnect":
                raise ClientGone
            return await answer
        finally:
            gone.set()
            answer.cancel()
            event.cancel()

    def _answer_in_thread(self, message: Message) -> Response:
        job = self.parse(message)
        message.check_client()
        outputs = self.scorer.alone(job.numeric, job.categorical)
        message.check_client()
        return job.reply(outputs)


def error_reply(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JsonReply({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, InputError):
        return JsonReply({"error": str(error)}, 400)
    # An exception's message may quote a row, so the log gets only its type and the code that raised it.
    _log.error("%s while scoring:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return JsonReply({"error": "The server failed on this request; its log says where."}, 500)
