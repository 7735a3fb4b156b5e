"""Real servers on a free loopback port: in a thread, which is quick, or as the command, which has signals and logs."""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass

import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from growboost.serve.http.app import create_app
from growboost.serve.http.launch import listen

HOST = "127.0.0.1"
PATIENCE = 120


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass(frozen=True)
class Server:
    port: int
    process: subprocess.Popen | None = None

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=PATIENCE))

    def send(self, method, path, body=None, headers=None):
        with self.connect() as connection:
            connection.request(method, path, body, headers or {})
            return receive(connection)

    def get(self, path):
        return self.send("GET", path)

    def post(self, path, content, headers=None):
        """Bytes are sent as they are, and anything else as JSON."""
        return self.send("POST", path, content if isinstance(content, bytes) else to_json(content), headers)

    def metrics(self):
        """(name, *label values in the order of their names) to value, as Prometheus' own parser reads them."""
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        samples = (sample for family in families for sample in family.samples)
        return {
            (sample.name, *(sample.labels[key] for key in sorted(sample.labels))): sample.value for sample in samples
        }


def to_json(content):
    return json.dumps(content, default=str).encode()


def receive(connection):
    response = connection.getresponse()
    return Reply(response.status, response.headers, response.read())


@contextlib.contextmanager
def serving(predictor, name="model", *, strict=False):
    server = uvicorn.Server(uvicorn.Config(create_app(predictor, name, strict=strict), log_config=None, ws="none"))
    with listen(HOST, 0) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Server(port)
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def serving_command(path, *options, environment=None):
    """`growboost serve`, with all that it prints after its first line left in `server.process.stdout`."""
    command = [sys.executable, "-m", "growboost.cli", "serve", str(path), "--port", "0", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | (environment or {}), start_new_session=True, **pipes) as process:
        try:
            line = process.stdout.readline()
            address = re.search(rf"http://{HOST}:(\d+)", line)
            assert address, line
            yield Server(int(address[1]), process)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
