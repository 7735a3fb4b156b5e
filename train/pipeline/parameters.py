"""Settings as text: from `--set NAME=VALUE`, and to JSON for the model file."""

import ast
import dataclasses
import difflib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from growboost.models import InputError
from growboost.train.core.constraints import POWERS
from growboost.train.core.settings import Settings
from growboost.train.grownet.config.settings import LOSSES
from growboost.train.pipeline.kinds import SETTINGS

_FOREST_LOSSES = {"squared_error": "LS", "absolute_error": "Abs", "log_loss": "Log"} | {name: name for name in POWERS}
_OF_LOSS = {"quantiles": "quantile", "tweedie_power": "tweedie"}
_PORTABLE = ("random_state", "time_limit", *_OF_LOSS)
_WORDS = {"true": True, "false": False, "none": None}


def build_settings(
    kind: str | None, options: dict[str, Any], assignments: Sequence[str], earlier: dict[str, Any] | None = None
) -> Settings:
    """Return checked settings of this kind. Each of `assignments` is NAME=VALUE, and overrides `options`.

    Those override `earlier`, another model's settings as JSON. From a model of another kind, only `_PORTABLE` is taken.
    """
    earlier, options = earlier or {}, dict(options)
    earlier_kind = _kind_of(earlier)
    kind = kind or (_implied_kind(options.get("preset"), assignments) if earlier_kind == "auto" else earlier_kind)
    settings = SETTINGS[kind]()
    for name, value in _inherited(earlier, kind, options.get("loss")).items():
        _assign(settings, name, tuple(value) if isinstance(value, list) else value, kind)
    if not hasattr(settings, "device") and options.pop("device", None) == "cuda":
        raise InputError(f"--model {kind} trains on the CPU; leave out --device cuda.")
    loss = options.pop("loss", None)
    for name, value in (options | (_losses(kind, loss) or {"loss": loss})).items():
        if value is not None:
            _assign(settings, name, value, kind)
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}.")
        _assign(settings, name.strip(), _parse(text.strip()), kind)
    _refuse_own_loss(settings, earlier)
    settings.check()
    return settings


def settings_as_json(settings: Settings) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, tuple | list):
            return [plain(item) for item in value]
        if callable(value):  # A user's own loss goes by its name alone: no code, and none of the data that it holds.
            name = getattr(value, "__name__", type(value).__name__)
            return f"own {name}" if name in ("auto", *LOSSES) else name
        return value

    return {field.name: plain(getattr(settings, field.name)) for field in dataclasses.fields(settings)}


def _names(kind: str) -> set[str]:
    return {field.name for field in dataclasses.fields(SETTINGS[kind])}


def _kind_of(stored: dict[str, Any]) -> str:
    """Releases add and remove parameters, so this is the kind whose names differ least from the stored ones."""
    return min(SETTINGS, key=lambda kind: len(_names(kind) ^ set(stored))) if stored else "auto"


def _inherited(earlier: dict[str, Any], kind: str, new_loss: str | None) -> dict[str, Any]:
    """This machine need not have the other's GPU. A `new_loss` ends what belonged to the earlier one."""
    if _kind_of(earlier) == kind:
        values = {
            name: value
            for name, value in earlier.items()
            if name in _names(kind) and (name, value) != ("device", "cuda")
        }
    else:
        values = {name: earlier[name] for name in _PORTABLE if name in earlier}
        loss = earlier.get("loss", earlier.get("grownet__loss", "auto"))
        loss = {own: name for name, own in _FOREST_LOSSES.items()}.get(loss, loss)
        if loss != "auto" and new_loss is None:
            values |= _losses(kind, loss) or {"loss": loss}
    ended = {name for name, loss in _OF_LOSS.items() if new_loss not in (None, loss) or values.get(name) is None}
    return {name: value for name, value in values.items() if name not in ended}


def _refuse_own_loss(settings: Settings, earlier: dict[str, Any]) -> None:
    loss = earlier.get("loss", earlier.get("grownet__loss"))
    if _kind_of(earlier) != "rgf" and loss not in (None, "auto", *LOSSES) and loss in settings.losses():
        raise InputError(
            f"The earlier model was trained with a loss of your own, {loss!r}, whose code no file keeps; "
            "name a built-in one with --loss, or train again in Python."
        )


def _implied_kind(preset: str | None, assignments: Sequence[str]) -> str:
    """The default, unless a preset or a parameter asks for one plain GrowNet. A mistyped name counts as its nearest."""
    known = _names("grownet") | _names("auto")
    names = {_nearest(assignment.partition("=")[0].strip(), known) for assignment in assignments}
    return "grownet" if preset in ("fast", "paper") or names & (_names("grownet") - _names("auto")) else "auto"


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
    return {"grownet__loss": loss, "rgf__loss": _FOREST_LOSSES[loss]}


def _assign(settings: Settings, name: str, value: Any, kind: str) -> None:
    if name == "quantiles" or (name, value) == ("loss", "quantile"):
        settings.require("quantiles")
    names = [field.name for field in dataclasses.fields(settings)]
    if name not in names:
        raise InputError(f"--model {kind} has no parameter {name!r}; the nearest is {_nearest(name, names)!r}.")
    setattr(settings, name, value)


def _nearest(name: str, names: Iterable[str]) -> str:
    return difflib.get_close_matches(name, names, n=1, cutoff=0)[0]


def _parse(text: str) -> Any:
    """A Python literal, with `0.1,0.9` for a tuple; anything else is text."""
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
