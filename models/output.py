"""Writing a file so that it is whole or absent."""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from growboost.models.errors import InputError

PARQUET_ENDINGS = (".parquet", ".parq", ".pq")

Kind = Literal["model", "graph", "table", "page"]
_ENDINGS: dict[Kind, tuple[str, ...]] = {
    "model": (".growboost",),
    "graph": (".onnx",),
    "table": (".csv", ".tsv", ".txt", ".gz", *PARQUET_ENDINGS, ".xlsx", ".xls", ".json", ".jsonl", ".ndjson"),
    "page": (".html", ".htm"),
}


def check_output(path: str | Path, inputs: Iterable[str | Path] = (), kind: Kind | None = None) -> None:
    """Refuse, before any work starts, an output that is an input, is named as another `kind`, or cannot be written."""
    path = Path(path)
    if any(os.path.exists(path) and os.path.exists(source) and path.samefile(source) for source in inputs):
        raise InputError(f"The output {path} is also an input; choose another path.")
    for other, endings in _ENDINGS.items():
        if kind and kind != other and path.suffix.lower() in endings:
            raise InputError(
                f"The output {path} is named as a {other}, and this writes a {kind}; "
                f"end the name in {_ENDINGS[kind][0]}."
            )
    with _scratch_file(path):
        pass


@contextmanager
def atomic_output(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends well, and is removed if it does not."""
    path = Path(path)
    with _scratch_file(path) as scratch:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            scratch.chmod(path.stat().st_mode)
        scratch.replace(path.resolve())


@contextmanager
def _scratch_file(path: Path) -> Iterator[Path]:
    """Yield an empty file beside the one that `path` leads to, which nobody can read who could not read that one."""
    try:
        mode = _earlier_mode(path) | stat.S_IRUSR | stat.S_IWUSR
        scratch = path.resolve().with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.part")
        scratch.touch(mode, exist_ok=False)
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror or error}); fix that or choose another path."
        ) from error


def _earlier_mode(path: Path) -> int:
    """Return the permissions of the file that is to be replaced, provided that it may be; or else a new file's."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return 0o666
    if stat.S_ISDIR(mode):
        raise InputError(f"The output {path} is a folder; name a file.")
    if not stat.S_ISREG(mode):
        raise InputError(f"The output {path} is not a regular file; choose another path.")
    if not os.access(path, os.W_OK):  # A rename asks only the folder.
        raise InputError(f"The output {path} is read-only; remove it, or choose another path.")
    return stat.S_IMODE(mode)
