"""Keeping numba's compiled code on disk, and telling the user when there is none yet."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event, runtime

COMPILING = "Compiling the training loops, which takes about 20 s and happens once on each machine."


def compile_once(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` at its first call on this machine, and again when any file in its folder has changed."""
    # numba names its cache after the function, and would not notice a change in another file's callee.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    compiled: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # Neither the package's folder, the user's cache nor NUMBA_CACHE_DIR can be written.
        compiled._cache = _Cache(function)
    return compiled


def awaits_cache(compiled: Any) -> bool:
    """Whether a function from `compile_once` has no code yet, in memory or on disk, and its code can be kept."""
    folder, name = compiled.stats.cache_path, compiled.py_func.__qualname__
    return folder is not None and not compiled.signatures and not any(Path(folder).glob(f"*.{name}-*.nbi"))


def compile_elsewhere(module: str) -> None:
    """Run a module that fills the cache in a process of its own, since numba compiles one function at a time.

    If that fails, the kernels are compiled here at their first call, which also shows what is wrong.
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with suppress(OSError):
        subprocess.run([sys.executable, "-P", "-m", module], env=environment, capture_output=True, check=False)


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


class _Cache(caching.FunctionCache):
    """numba's own cache first imports all that its compiler knows, and SciPy. Finished code needs only the runtime."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        runtime.rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:12]
