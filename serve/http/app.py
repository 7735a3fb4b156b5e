"""The routes, and the path of a scoring request from its bytes to its reply."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from growboost.models import InputError
from growboost.serve.http.messages import Job, JsonReply, Message, NeedsThread, read_message
from growboost.serve.http.metrics import CONTENT_TYPE, Metrics
from growboost.serve.http.openapi import documentation_routes
from growboost.serve.http.protocol import Protocol
from growboost.serve.http.records import Records
from growboost.serve.http.scorer import Scorer
from growboost.serve.predictor import Predictor

# Up to these sizes, handing a request to a thread costs more than doing it. Larger ones would hold up the event loop.
SMALL_BODY_BYTES = 16_384
SMALL_ROWS = 16

Endpoint = Callable[[Request], Awaitable[Response]]
Parser = Callable[[Message], Job]

_log = logging.getLogger("uvicorn.error")


def create_app(predictor: Predictor, name: str, *, strict: bool = False) -> Starlette:
    metrics, protocol, records = Metrics(predictor.schema), Protocol(predictor, name), Records(predictor)
    scoring = _Scoring(Scorer(predictor, metrics, strict=strict), metrics, predictor.threads)
    infer = scoring.endpoint("infer", protocol.parse)

    def constant(content: object) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            if request.path_params:
                protocol.check_path(request)
            return JsonReply(content)

        return endpoint

    routes = [Route("/predict", scoring.endpoint("predict", records.parse), methods=["POST"])]
    for model in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        routes += [
            Route(f"{model}/infer", infer, methods=["POST"]),
            Route(f"{model}/ready", constant({"name": name, "ready": True})),
            Route(model, constant(protocol.metadata())),
        ]
    server = {"name": "growboost", "version": version("growboost"), "extensions": ["binary_tensor_data"]}
    return Starlette(
        routes=[
            *routes,
            Route("/v2/health/live", constant({"live": True})),
            Route("/v2/health/ready", constant({"ready": True})),
            Route("/v2", constant(server)),
            Route("/metrics", lambda request: Response(metrics.render(), media_type=CONTENT_TYPE)),
            *documentation_routes(predictor.schema, protocol, records),
        ],
        exception_handlers={HTTPException: _refuse},
    )


class _Scoring:
    def __init__(self, scorer: Scorer, metrics: Metrics, threads: int) -> None:
        self._scorer, self._metrics, self._pool = scorer, metrics, ThreadPoolExecutor(threads)

    def endpoint(self, route: str, parse: Parser) -> Endpoint:
        async def answer(request: Request) -> Response:
            start = time.perf_counter()
            try:
                response = await self._answer(request, parse)
            except Exception as error:
                response = _error_reply(error)
            self._metrics.count_request(route, response.status_code, time.perf_counter() - start)
            return response

        return answer

    async def _answer(self, request: Request, parse: Parser) -> Response:
        message = await read_message(request)
        if len(message.body) <= SMALL_BODY_BYTES:
            try:
                job = parse(message)
            except NeedsThread:
                pass
            else:
                if len(job.numeric) <= SMALL_ROWS:
                    return job.reply(await self._scorer.together(job.numeric, job.categorical))
        return await asyncio.wrap_future(self._pool.submit(self._answer_in_thread, message, parse))

    def _answer_in_thread(self, message: Message, parse: Parser) -> Response:
        job = parse(message._replace(in_thread=True))
        return job.reply(self._scorer.alone(job.numeric, job.categorical))


async def _refuse(request: Request, error: Exception) -> Response:
    return _error_reply(error)


def _error_reply(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JsonReply({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, InputError):
        return JsonReply({"error": str(error)}, 400)
    # An exception's message may quote a row, so the log gets only its type and the code that raised it.
    _log.error("%s while scoring:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return JsonReply({"error": "The server failed on this request; its log says where."}, 500)
