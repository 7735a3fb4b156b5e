"""The server's routes."""

from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from growboost.serve.http.messages import JsonReply
from growboost.serve.http.metrics import CONTENT_TYPE, Metrics
from growboost.serve.http.openapi import documentation_routes
from growboost.serve.http.protocol import Protocol
from growboost.serve.http.records import Records
from growboost.serve.http.route import ScoringRoute, error_reply
from growboost.serve.http.scorer import Scorer
from growboost.serve.scoring.predictor import Predictor


def create_app(predictor: Predictor, name: str, *, strict: bool = False) -> Starlette:
    metrics, protocol, records = Metrics(predictor.schema), Protocol(predictor, name), Records(predictor)
    scorer, pool = Scorer(predictor, metrics, strict=strict), ThreadPoolExecutor(predictor.threads)
    predict = ScoringRoute("predict", records.parse, scorer, metrics, pool)
    infer = ScoringRoute("infer", protocol.parse, scorer, metrics, pool)

    def constant(content: object) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            protocol.check_path(request.scope)
            return JsonReply(content)

        return endpoint

    routes = [Route("/predict", predict, methods=["POST"])]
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


async def _refuse(request: Request, error: Exception) -> Response:
    return error_reply(error)
