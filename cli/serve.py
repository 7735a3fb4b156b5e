"""`growboost serve`."""

from pathlib import Path
from typing import Annotated

import typer

from growboost.cli.common import say


def serve(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX file from `growboost export`.")],
    host: Annotated[str, typer.Option(help="The address to listen on. Whoever reaches it can score.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port to listen on; 0 takes a free one.")] = 8000,
    name: Annotated[str | None, typer.Option(help="The model's name in URLs; by default, the file's.")] = None,
    workers: Annotated[int, typer.Option(help="How many processes answer requests.")] = 1,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse rows with new gaps, unseen categories or values far out of range.")
    ] = False,
) -> None:
    """Score rows over HTTP: JSON records, or the Open Inference Protocol.

    POST /predict takes records by column name, /docs describes every route, and /metrics is for Prometheus.

    Example:
      growboost serve model.onnx --port 8000
    """
    from growboost.serve.http.launch import serve_model

    serve_model(model, host=host, port=port, name=name, workers=workers, strict=strict, announce=say)
