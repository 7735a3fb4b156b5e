"""Settings as text: from `--set NAME=VALUE`, and to JSON for the model file."""

import ast
import dataclasses
import difflib
from collections.abc import Sequence
from typing import Any

import numpy as np

from growboost.models import InputError
from growboost.train.core.constraints import POWERS
from growboost.train.core.settings import Settings
from growboost.train.pipeline.kinds import SETTINGS

_FOREST_LOSSES = {"squared_error": "LS", "absolute_error": "Abs", "log_loss": "Log"} | {name: name for name in POWERS}
_WORDS = {"true": True, "false": False, "none": None}


def build_settings(kind: str | None, options: dict[str, Any], assignments: Sequence[str]) -> Settings:
    """Return checked settings of this kind. Each of `assignments` is NAME=VALUE, and overrides `options`."""
    kind = kind or _implied_kind(options.get("preset"), assignments)
    settings = SETTINGS[kind]()
    if not hasattr(settings, "device") and options.pop("device", None) == "cuda":
        raise InputError(f"--model {kind} trains on the CPU; leave out --device cuda.")
    for name, value in (options | _losses(kind, options.get("loss"))).items():
        if value is not None:
            _assign(settings, name, value, kind)
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}.")
        _assign(settings, name.strip(), _parse(text.strip()), kind)
    settings.check()
    return settings


def settings_as_json(settings: Settings) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, tuple | list):
            return [plain(item) for item in value]
        if callable(value):  # A user's own loss goes by its name alone: no code, and none of the data that it holds.
            return getattr(value, "__name__", type(value).__name__)
        return value

    return {field.name: plain(getattr(settings, field.name)) for field in dataclasses.fields(settings)}


def _implied_kind(preset: str | None, assignments: Sequence[str]) -> str:
    """The default, unless a preset or a parameter asks for one plain GrowNet."""
    names = {assignment.partition("=")[0].strip() for assignment in assignments}
    grownet, auto = ({field.name for field in dataclasses.fields(SETTINGS[kind])} for kind in ("grownet", "auto"))
    return "grownet" if preset in ("fast", "paper") or names & (grownet - auto) else "auto"


def _losses(kind: str, loss: str | None) -> dict[str, str | None]:
    """The parameters that `--loss` stands for. Every kind of model takes the names that GrowNet and a forest share."""
    if kind in ("auto", "grownet") or loss in (None, "quantile"):
        return {}
    if kind == "rgf":
        return {"loss": _FOREST_LOSSES.get(str(loss), loss)}
    if loss not in _FOREST_LOSSES:
        raise InputError(
            f"A blend's --loss is one of {', '.join(_FOREST_LOSSES)}, not {loss!r}; "
            "give its parts others with --set grownet__loss=NAME and --set rgf__loss=NAME."
        )
    return {"loss": None, "grownet__loss": loss, "rgf__loss": _FOREST_LOSSES[loss]}


def _assign(settings: Settings, name: str, value: Any, kind: str) -> None:
    if name == "quantiles" or (name, value) == ("loss", "quantile"):
        settings.require("quantiles")
    names = [field.name for field in dataclasses.fields(settings)]
    if name not in names:
        (nearest,) = difflib.get_close_matches(name, names, n=1, cutoff=0)
        raise InputError(f"--model {kind} has no parameter {name!r}; the nearest is {nearest!r}.")
    setattr(settings, name, value)


def _parse(text: str) -> Any:
    """A Python literal, with `0.1,0.9` for a tuple; anything else is text."""
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
