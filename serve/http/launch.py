"""Running the application under uvicorn, in this process or in several."""

import contextlib
import functools
import multiprocessing
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from growboost.models import InputError
from growboost.models.container import usable_cores
from growboost.serve.http.app import create_app
from growboost.serve.http.metrics import SHARED_FOLDER
from growboost.serve.scoring.predictor import Predictor

MAX_WORKERS = 256
DRAIN_SECONDS = 60
KEEP_ALIVE_SECONDS = 75  # Longer than load balancers keep an idle connection, so that they are the ones to close it.


def serve_model(
    path: Path, *, host: str, port: int, name: str | None, workers: int, strict: bool, announce: Callable[[str], None]
) -> None:
    """Serve until SIGTERM or Ctrl-C. `announce` gets one sentence once connections are being taken."""
    name = path.stem if name is None else name
    if not name.strip(".") or "/" in name or not name.isprintable():
        raise InputError(f"The name {name!r} cannot be part of a URL; give --name a word without a slash.")
    if not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"--workers must be from 1 to {MAX_WORKERS}, not {workers}.")
    # Workers get the model's bytes, so one that restarts after the file was replaced still agrees with the others.
    predictor = Predictor(path, threads=max(1, usable_cores() // workers), device="cpu")
    with listen(host, port) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        announce(f"Serving {path} as {name!r} at {url} (try it at {url}/docs). Stop with Ctrl-C.")
        run(functools.partial(create_app, predictor, name, strict=strict), listener, workers)


def listen(host: str, port: int) -> socket.socket:
    if not host or not 0 <= port <= 65_535:
        raise InputError(f"Cannot listen on {host!r}, port {port}; give --host an address and --port 0 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}); choose another --host or --port.") from error


def run(build_app: Callable[[], ASGIApp], listener: socket.socket, workers: int = 1) -> None:
    """Each worker calls `build_app` once. On SIGTERM or Ctrl-C, requests in flight are finished first."""
    config = uvicorn.Config(
        build_app,
        factory=True,
        workers=workers,
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,  # It would hold whatever a client puts in a URL.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=60,  # The default of 5 s kills workers that start slowly on a busy machine.
        callback_notify=_stop_if_orphaned if workers > 1 else None,
        timeout_notify=0,  # As often as uvicorn looks, which is once a second.
    )
    # Having drained, uvicorn raises the signal again, and the default action would end the process as failed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        if workers == 1:
            uvicorn.Server(config).run([listener])
            return
        with _metrics_folder() as folder:
            os.environ[SHARED_FOLDER] = folder
            Multiprocess(config, [listener]).run()


def _metrics_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="growboost-metrics-")
    except OSError as error:
        raise InputError(
            "Several workers share their metrics through a temporary folder, and none can be written to; "
            "set TMPDIR to one that can, or use one worker."
        ) from error


async def _stop_if_orphaned() -> None:
    """A supervisor that was killed can neither stop its workers nor remove their folder, so they do both."""
    supervisor = multiprocessing.parent_process()
    if supervisor and not supervisor.is_alive():
        shutil.rmtree(os.environ[SHARED_FOLDER], ignore_errors=True)
        signal.raise_signal(signal.SIGTERM)
