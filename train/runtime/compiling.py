"""Keeping numba's compiled code on disk, and telling the user when there is none yet."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event


def compile_once(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` at its first call on this machine, and again when any file in its folder has changed."""
    # numba names its cache after the function, and would not notice a change in another file's callee.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package's folder, the user's cache nor NUMBA_CACHE_DIR can be written to.
        return numba.njit(**options)(function)


@contextmanager
def on_first_compile(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` once, as soon as anything in the block has to be compiled and is not found on disk."""
    pending = [action]

    class Watcher(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Watcher()):
        yield


@cache
def _digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:12]
