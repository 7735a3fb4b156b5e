"""This package's dataclasses to JSON plus named arrays, and back. Only the classes listed here can be built."""

import dataclasses
from typing import Any

import numpy as np

from growboost.models.bodies import Forest, Network
from growboost.models.derived import Statistic
from growboost.models.encoder import Category, Curve, Cycle, Encoder, Number
from growboost.models.link import Link
from growboost.models.model import History, Member, Model, Probe, Training
from growboost.models.schema import Column, Schema

_CLASSES = {
    cls.__name__: cls
    for cls in (
        *(Column, Schema, Cycle, Curve, Number, Category, Statistic, Encoder),
        *(Network, Forest, Link, History, Member, Probe, Training, Model),
    )
}


def flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return `value` as JSON data, moving its arrays into `arrays`. Each JSON object has one key: its kind."""
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {"array": name}
    if dataclasses.is_dataclass(value):
        fields = {field.name: flatten(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {type(value).__name__: fields}
    if isinstance(value, dict):
        return {"dict": {key: flatten(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def restore(data: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Undo `flatten`. Every sequence comes back as a tuple."""
    if isinstance(data, list):
        return tuple(restore(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    ((kind, content),) = data.items()
    if kind == "array":
        return arrays[content]
    fields = {key: restore(item, arrays) for key, item in content.items()}
    return fields if kind == "dict" else _CLASSES[kind](**fields)
