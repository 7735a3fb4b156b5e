"""The `.growboost` file: safetensors, with versioned JSON and a checksum in its header. Loading runs no code."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from growboost.models.errors import InputError
from growboost.models.model import Model
from growboost.models.output import atomic_output
from growboost.models.records import flatten, restore

FORMAT_VERSION = 2
_IN_MEMORY = "<pickled model>"


def save_model(model: Model, path: str | Path) -> None:
    save_record(model, path, "model")


def load_model(path: str | Path) -> Model:
    model: Model = load_record(path, "model")
    return model


def model_to_bytes(model: Model) -> bytes:
    """Return what `save_model` would write."""
    return _serialize(model, _IN_MEMORY, "model")


def model_from_bytes(data: bytes) -> Model:
    with _refusing_damage(_IN_MEMORY, "model"):
        # safetensors gives the metadata of files only. It lies in the JSON that follows that JSON's 8-byte length.
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
        model: Model = _deserialize(metadata, safetensors.numpy.load(data), _IN_MEMORY, "model")
    return model


def save_record(value: Any, path: str | Path, kind: str) -> None:
    """Write dataclasses of this package, arrays and JSON values, nested in any way, as a file of this `kind`."""
    data = _serialize(value, path, kind)
    with atomic_output(path) as scratch:
        scratch.write_bytes(data)


def load_record(path: str | Path, kind: str) -> Any:
    with _refusing_damage(path, kind):
        if not Path(path).is_file():
            raise InputError(f"There is no {kind} file at {path}; check the path.")
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
            return _deserialize(file.metadata(), {name: file.get_tensor(name) for name in names}, path, kind)


def _serialize(value: Any, path: str | Path, kind: str) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    content = flatten(value, arrays)
    header = {"kind": kind, "version": FORMAT_VERSION, "sha256": _checksum(content, arrays), "content": content}
    try:
        return safetensors.numpy.save(arrays, {"growboost": json.dumps(header)})
    except safetensors.SafetensorError as error:
        if "header too large" not in str(error):
            raise
        raise InputError(
            f"Cannot write {path}, whose names and categories exceed the format's limit of 100 MB; "
            "drop the columns with the most categories, or merge their rare values."
        ) from error


def _deserialize(metadata: dict[str, str], arrays: dict[str, np.ndarray], path: str | Path, kind: str) -> Any:
    """Return the value, provided that it is exactly as some release of growboost saved it."""
    header = json.loads(metadata["growboost"])
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {header['version']}, and this growboost reads up to "
            f"{FORMAT_VERSION}; upgrade growboost."
        )
    if header["kind"] != kind or header["sha256"] != _checksum(header["content"], arrays):
        raise ValueError("The kind or the checksum differs.")
    try:
        return restore(header["content"], arrays)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} holds a part that this growboost does not know; upgrade growboost.") from error


@contextmanager
def _refusing_damage(path: str | Path, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error}); check the path and its permissions.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or is not a growboost {kind} file; copy it again, or train again."
        ) from error


def _checksum(content: Any, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(content).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
