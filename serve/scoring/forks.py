"""Scoring in a forked process, as under gunicorn's `--preload` or in a `multiprocessing.Pool`.

A fork copies none of polars' threads, and polars cannot start them again, so it would wait for them for ever. A forked
process therefore hands such calls to a fresh Python process, which starts on first use and ends when its caller does.
"""

import contextlib
import io
import operator
import os
import pickle
import subprocess
import sys
import threading
import weakref
from multiprocessing.connection import Connection, Pipe
from typing import Any

import polars as pl

from growboost.models import InputError


class Delegate:
    """Calls methods on copies of objects that a fresh process holds. An object is sent once, on its first call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sent: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._connection: Connection | None = None

    def call(self, owner: Any, method: str, *arguments: Any, **keywords: Any) -> Any:
        with self._lock:
            request = io.BytesIO()
            _Pickler(request, pickle.HIGHEST_PROTOCOL).dump(operator.methodcaller(method, *arguments, **keywords))
            connection, self._connection = self._connection or self._start(), None
            # If this is interrupted, the connection is dropped, so that no later call reads this one's answer.
            connection.send((list(self._sent), id(owner), None if id(owner) in self._sent else owner))
            connection.send_bytes(request.getbuffer())
            result = connection.recv()
            self._connection, self._sent[id(owner)] = connection, owner
        if isinstance(result, Exception):
            raise result
        return result

    def _start(self) -> Connection:
        self._sent.clear()
        ours, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the caller.
            )
        return ours


class _Pickler(pickle.Pickler):
    """polars pickles its data on its threads, so that goes as plain lists."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.DataFrame):
            return pl.DataFrame, (value.get_columns(),)
        if isinstance(value, pl.Series):
            return pl.Series, (value.name, value.to_list(), value.dtype)
        if isinstance(value, pl.LazyFrame):
            raise InputError("polars cannot run a LazyFrame in a forked process; collect it before the fork.")
        return NotImplemented


def _answer(connection: Connection) -> None:
    owners: dict[int, Any] = {}
    while True:
        alive, key, owner = connection.recv()
        owners = {kept: owners[kept] for kept in alive} | ({} if owner is None else {key: owner})
        try:
            result = pickle.loads(connection.recv_bytes())(owners[key])
        except Exception as error:
            result = error
        connection.send(result)


def _after_fork() -> None:
    global delegate
    delegate = Delegate()


delegate: Delegate | None = None  # Only a forked process has one.

if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)

if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        _answer(Connection(sys.stdin.fileno()))
