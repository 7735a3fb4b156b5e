"""`growboost serve` under load, beside a Starlette handler that does nothing under the same uvicorn.

Each round sends 20,000 one-row requests over 32 loopback connections, one in ten malformed, to a default GrowNet.
Every reply is checked afterwards. The figures are medians over the rounds, which alternate between the two servers.
"""

import asyncio
import contextlib
import gc
import json
import multiprocessing
import re
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httptools
import numpy as np
import polars as pl
import psutil
import suite
import uvloop
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from growboost.export import export_onnx
from growboost.serve import Predictor
from growboost.serve.http import launch
from growboost.tables import to_inputs

HOST = "127.0.0.1"
N_REQUESTS = 20_000
N_CONNECTIONS = 32
N_ROUNDS = 3
MALFORMED_EVERY = 10


@dataclass(frozen=True)
class Load:
    """Requests to one route, the last score that each should get, and how to find that score in a reply."""

    requests: list[bytes]
    expected: np.ndarray
    score_in: Callable[[Any], float]


class Connection(asyncio.Protocol):
    """Sends the next request as soon as a reply ends. It is lean, so that the server is what gets measured."""

    def __init__(self, requests: Iterator[tuple[int, bytes]], replies: dict[int, tuple[float, int, bytes]]) -> None:
        self.requests, self.replies, self.parser = requests, replies, httptools.HttpResponseParser(self)
        self.closed = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self.send_next()

    def send_next(self) -> None:
        for self.index, request in self.requests:  # noqa: B020
            self.body, self.start = b"", time.perf_counter()
            return self.transport.write(request)
        self.transport.close()

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self.replies[self.index] = time.perf_counter() - self.start, self.parser.get_status_code(), self.body
        self.send_next()

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set_result(None)


async def send(port: int, requests: list[bytes], n_connections: int) -> list[tuple[float, int, bytes]]:
    """Return each request's seconds, status and body."""
    loop, queue, replies = asyncio.get_running_loop(), enumerate(requests), {}
    opened = [
        await loop.create_connection(lambda: Connection(queue, replies), HOST, port) for _ in range(n_connections)
    ]
    await asyncio.wait_for(asyncio.gather(*(connection.closed for _, connection in opened)), 120)
    return [replies[index] for index in range(len(requests))]


def make_loads(predictor: Predictor, x: pl.DataFrame, seed: int) -> dict[str, Load]:
    """One row in five has a category that no request had before, where the model has a text column."""
    rng, schema = np.random.default_rng(seed), predictor.schema
    records = x[rng.integers(len(x), size=N_REQUESTS)].to_dicts()
    for record in records[::5] if schema.categorical else []:
        record[schema.categorical[0].name] = rng.bytes(16).hex()
    numeric, categorical = to_inputs(records, schema)
    tensors = [
        [
            {"name": name, "datatype": datatype, "shape": [1, len(values)], "data": values}
            for name, datatype, values in (("numeric", "FP64", numbers), ("categorical", "BYTES", texts))
            if values
        ]
        for numbers, texts in zip(numeric.tolist(), categorical.tolist(), strict=True)
    ]
    for turn, index in enumerate(range(0, N_REQUESTS, MALFORMED_EVERY)):
        if turn % 3 == 1:  # Text in place of a number.
            records[index][schema.numeric[0].name] = tensors[index][0]["data"][0] = "abc"
        if turn % 3 == 2:  # A value short.
            del records[index][schema.numeric[0].name], tensors[index][0]["data"][0]

    def encode(path: str, contents: list[Any]) -> list[bytes]:
        bodies = [json.dumps(content, default=str).encode() for content in contents]
        bodies[:: 3 * MALFORMED_EVERY] = [body[:-9] for body in bodies[:: 3 * MALFORMED_EVERY]]  # Broken JSON.
        head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\nContent-Length: ".encode()
        return [b"%s%d\r\n\r\n%s" % (head, len(body), body) for body in bodies]

    expected = predictor.scores(numeric, categorical)[:, -1]
    infer = encode("/v2/models/model/infer", [{"inputs": inputs} for inputs in tensors])
    return {
        "predict": Load(encode("/predict", records), expected, lambda reply: list(reply.values())[-1]),
        "infer": Load(infer, expected, lambda reply: reply["outputs"][-1]["data"][-1]),
    }


def count_wrong(load: Load, replies: list[tuple[float, int, bytes]], tolerance: float) -> int:
    """Malformed requests that got no 4xx with an error, and good ones that did not get their own score."""
    right = 0
    for index, (_, status, body) in enumerate(replies):
        if index % MALFORMED_EVERY == 0:
            right += 400 <= status < 500 and "error" in json.loads(body)
        elif status == 200:
            right += bool(abs(load.score_in(json.loads(body)) - load.expected[index]) <= tolerance)
    return len(replies) - right


def serve_nothing(listener: socket.socket) -> None:
    async def empty(request: Request) -> Response:
        return Response(b"{}", media_type="application/json")

    gc.set_threshold(100_000)  # As the command line does for our server.
    launch.run(lambda: Starlette(routes=[Route("/{path:path}", empty, methods=["POST"])]), listener)


@contextlib.contextmanager
def servers(path: Path) -> Iterator[tuple[int, int, psutil.Process]]:
    """Yield the empty handler's port, ours, and our process."""
    command = [*suite.GROWBOOST, "serve", str(path), "--port", "0", "--name", "model"]
    with launch.listen(HOST, 0) as listener, subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as ours:
        empty = multiprocessing.get_context("spawn").Process(target=serve_nothing, args=(listener,))
        empty.start()
        try:
            port = int(re.search(rf"{HOST}:(\d+)", ours.stderr.readline())[1])
            yield listener.getsockname()[1], port, psutil.Process(ours.pid)
        finally:
            ours.terminate()
            empty.terminate()
            empty.join()


def measure(path: Path, x: pl.DataFrame, n_rounds: int = N_ROUNDS) -> Iterator[list[Any]]:
    """Yield a row of the table for each route."""
    predictor = Predictor(path)
    rounds = [make_loads(predictor, x, seed) for seed in range(n_rounds + 1)]
    gc.disable()  # A collection in this process would count as the server's latency.
    with servers(path) as (empty_port, our_port, process):
        for route, warm_up in rounds[0].items():
            ports, figures, n_failed, n_wrong = (our_port, empty_port), [], 0, 0
            for port in ports:
                uvloop.run(send(port, warm_up.requests[:2000], N_CONNECTIONS))
            alone = [uvloop.run(send(port, warm_up.requests[:500], 1)) for port in ports]
            memory = process.memory_info().rss
            for load in (loads[route] for loads in rounds[1:]):
                runs = [suite.timed(lambda: uvloop.run(send(port, load.requests, N_CONNECTIONS))) for port in ports]  # noqa: B023
                rates = [N_REQUESTS / seconds for _, seconds in runs]
                tails = [1000 * np.quantile([reply[0] for reply in replies], 0.99) for replies, _ in runs]
                figures.append([*rates, rates[0] / rates[1], *tails])
                n_failed += sum(status >= 500 for _, status, _ in runs[0][0])
                n_wrong += count_wrong(load, runs[0][0], 1e-5 * predictor.training.spread[-1])
            lone = [1000 * statistics.median(reply[0] for reply in replies) for replies in alone]
            growth = (process.memory_info().rss - memory) / 2**20
            yield [route, *np.median(figures, axis=0).tolist(), *lone, n_failed, n_wrong, memory / 2**20, growth]


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--tables", nargs="+", default=["adult"])
    arguments = parser.parse_args()
    tables = suite.load_tables(arguments.data)

    def rows() -> Iterator[list[Any]]:
        for name in arguments.tables:
            with tempfile.TemporaryDirectory() as folder:
                export_onnx(tables[name].fit(), path := Path(folder) / "model.onnx")
                yield from ([name, *row] for row in measure(path, tables[name].part("test").x))

    header = ["Table", "Route", "Requests/s", "Empty handler", "Ratio", "p99 ms", "Empty", "One connection, median ms"]
    suite.print_table([*header, "Empty", "5xx", "Wrong", "Memory MiB", "Growth MiB"], rows())


if __name__ == "__main__":
    main()
