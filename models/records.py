"""This package's dataclasses to JSON plus named arrays, and back. Only the classes listed here can be built."""

import dataclasses
from typing import Any

import numpy as np

from growboost.models.bodies import Forest, Network
from growboost.models.derived import Bag, Derived, Statistic, Vocabulary
from growboost.models.encoder import Category, Curve, Cycle, Encoder, Number
from growboost.models.link import Link
from growboost.models.model import History, Member, Model, Probe, Training
from growboost.models.schema import Column, Schema

_CLASSES = {
    cls.__name__: cls
    for cls in (
        *(Column, Schema, Cycle, Curve, Number, Category, Statistic, Vocabulary, Bag, Encoder),
        *(Network, Forest, Link, History, Member, Probe, Training, Model),
    )
}


def flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return `value` as JSON data, moving its arrays into `arrays`. Each JSON object has one key: its kind.

    Derived numbers are large, and members share them, so each is written once and then referred to by its number.
    """
    shared: dict[Derived, int] = {}

    def flat(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = str(len(arrays))
            arrays[name] = np.asarray(value, order="C")
            return {"array": name}
        if isinstance(value, Derived):
            if value in shared:
                return {"same": shared[value]}
            shared[value] = len(shared)
        if dataclasses.is_dataclass(value):
            fields = {field.name: flat(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {type(value).__name__: fields}
        if isinstance(value, dict):
            return {"dict": {key: flat(item) for key, item in value.items()}}
        if isinstance(value, tuple | list):
            return [flat(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    return flat(value)


def restore(data: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Undo `flatten`. Every sequence comes back as a tuple."""
    shared: dict[int, Derived] = {}

    def built(data: Any) -> Any:
        if isinstance(data, list):
            return tuple(built(item) for item in data)
        if not isinstance(data, dict):
            return data
        ((kind, content),) = data.items()
        if kind in ("array", "same"):
            return arrays[content] if kind == "array" else shared[content]
        fields = {key: built(item) for key, item in content.items()}
        value = fields if kind == "dict" else _CLASSES[kind](**fields)
        if isinstance(value, Derived):
            shared[len(shared)] = value
        return value

    return built(data)
