"""What both scoring routes share: the limits of a request, reading its body, and JSON in and out."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import jiter
import numpy as np
import orjson
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope

from growboost.models import InputError, Schema

# Parsing JSON is the one step that holds up other requests, even from a thread, so these two limits bound that wait.
MAX_BODY_BYTES = 16 * 2**20
MAX_BRACKETS = 500_000
MAX_ROWS = 100_000
MAX_REPLY_VALUES = 4_000_000


class ClientGone(HTTPException):
    """The client closed its connection. Nobody reads the reply, but the metrics count its status, which is nginx's."""

    def __init__(self) -> None:
        super().__init__(499, "The connection closed before the reply.")


class Message(NamedTuple):
    """A request whose body has arrived. The headers' names are in lower case.

    Only a request that is answered in a thread has `gone`, which the event loop sets if the client leaves.
    """

    scope: Scope
    headers: dict[bytes, bytes]
    body: bytes
    gone: threading.Event | None = None

    @property
    def in_thread(self) -> bool:
        return self.gone is not None

    def check_client(self) -> None:
        """Call this before each slow step."""
        if self.gone and self.gone.is_set():
            raise ClientGone


class ParsedRequest(NamedTuple):
    """A request that has been understood: its rows, and how to answer once the graph's outputs are known."""

    numeric: np.ndarray
    categorical: np.ndarray
    reply: Callable[[dict[str, np.ndarray]], Response]


class NeedsThread(Exception):
    """Raised by a parser that meets work too slow for the event loop. It is then called again, `in_thread`."""


class JsonReply(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content)


def to_json(content: Any) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def from_json(text: bytes) -> Any:
    """A bare NaN, which tritonclient and Python's own json module write, is accepted."""
    if len(text) > MAX_BRACKETS and text.count(b"{") + text.count(b"[") > MAX_BRACKETS:
        raise HTTPException(413, f"The body opens more than {MAX_BRACKETS:,} objects and lists; split the request.")
    try:
        return jiter.from_json(text, allow_inf_nan=True, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        raise InputError(f"The body is not valid JSON ({error}).") from None


async def read_message(scope: Scope, receive: Receive) -> Message:
    """Refuse a body past the limit by its declared length or, if it has none, as soon as it gets there."""
    headers = dict(scope["headers"])  # Starlette's own lookups and body stream are slow beside one row.
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise HTTPException(415, "Content-Encoding is not supported; send the body uncompressed.")
    _check_bytes(int(headers.get(b"content-length", 0)))
    parts, n_bytes = [], 0
    while (event := await receive())["type"] == "http.request":
        parts.append(event.get("body", b""))
        n_bytes += len(parts[-1])
        _check_bytes(n_bytes)
        if not event.get("more_body"):
            return Message(scope, headers, b"".join(parts))
    raise ClientGone


def max_rows(schema: Schema) -> int:
    return min(MAX_ROWS, MAX_REPLY_VALUES // (len(schema.outputs) + len(schema.classes)))


def check_rows(n_rows: int, limit: int, holder: str) -> None:
    if n_rows > limit:
        raise HTTPException(413, f"{holder} has {n_rows:,} rows, and the limit is {limit:,}; split the request.")


def _check_bytes(n_bytes: int) -> None:
    if n_bytes > MAX_BODY_BYTES:
        raise HTTPException(413, f"The body is past the limit of {MAX_BODY_BYTES:,} bytes; split the request.")
