"""An estimator's pickled state. Its model is the model file's bytes, so a pickle names no class but the estimator's."""

import dataclasses
from typing import Any

from growboost.models.file import model_from_bytes, model_to_bytes


def packed(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"model_": model_to_bytes(state["model_"])} if "model_" in state else state


def unpacked(state: dict[str, Any]) -> dict[str, Any]:
    if "model_" not in state:
        return state
    model = state["model_"]
    return state | {"model_": model_from_bytes(model) if isinstance(model, bytes) else _completed(model)}


def _completed(value: Any) -> Any:
    """The first release pickled the model's dataclasses. Built again, each gets the fields that it has gained since."""
    if isinstance(value, tuple):
        return tuple(map(_completed, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value)(**{name: _completed(item) for name, item in vars(value).items()})
    return value
