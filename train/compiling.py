"""Telling the user when numba has to compile, which it does once on each machine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event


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
