"""Writing a file so that it is whole or absent."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from growboost.models.errors import InputError

Kind = Literal["model", "graph", "table", "page"]
_ENDINGS: dict[Kind, tuple[str, ...]] = {
    "model": (".growboost",),
    "graph": (".onnx",),
    "table": (".csv", ".tsv", ".txt", ".gz", ".parquet", ".parq", ".pq", ".xlsx", ".xls", ".json", ".jsonl", ".ndjson"),
    "page": (".html", ".htm"),
}


def check_output(path: str | Path, inputs: Iterable[str | Path] = (), kind: Kind | None = None) -> None:
    """Refuse, before any work starts, an output that is an input, is named as another `kind`, or cannot be written."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"The output {path} is a folder; name a file.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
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
    if path.exists() and not path.is_file():
        raise InputError(f"The output {path} is not a regular file; choose another path.")
    scratch = path.resolve().with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise _unwritable(path, error) from error
    try:
        yield scratch
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        scratch.unlink(missing_ok=True)


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {path} ({error.strerror or error}); fix that or choose another path.")
