"""Declaring a public estimator: its keywords, its docstring and the name that it is pickled under."""

import dataclasses
import inspect
import textwrap
from collections.abc import Callable
from typing import TypeVar

from growboost.train.core.settings import Settings, describe_allowed
from growboost.train.estimators.base import Estimator

PUBLIC_MODULE = "growboost.train"
_Class = TypeVar("_Class", bound=type[Estimator])


def parameters_of(settings: type[Settings]) -> Callable[[_Class], _Class]:
    """Make each field of `settings` a keyword of an estimator, whose docstring is a summary and then its Examples.

    Each default is also a class attribute, which serves a pickle from before its parameter existed.
    """

    def declare(cls: _Class) -> _Class:
        cls._settings_class = settings
        cls.__annotations__ = {field.name: field.type for field in dataclasses.fields(settings)}
        for field in dataclasses.fields(settings):
            setattr(cls, field.name, dataclasses.field(default=field.default, metadata=field.metadata))
        dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls)
        cls.__doc__, cls.__module__ = _docstring(cls), PUBLIC_MODULE
        return cls

    return declare


def _docstring(cls: type[Estimator]) -> str:
    """In numpydoc's form, from which scikit-learn's display in a notebook also takes its hints."""
    summary, heading, examples = inspect.cleandoc(cls.__doc__ or "").partition("Examples\n")
    parameters = {
        f"{field.name} : {describe_allowed(field)}, default={field.default!r}": field.metadata["help"]
        for field in dataclasses.fields(cls)
    }
    attributes = {name: text for base in cls.__mro__[::-1] for name, text in vars(base).get("_attributes", {}).items()}
    return summary + _section("Parameters", parameters) + _section("Attributes", attributes) + heading + examples


def _section(title: str, entries: dict[str, str]) -> str:
    body = "".join(f"{name}\n{textwrap.indent(textwrap.fill(text, 84), '    ')}\n\n" for name, text in entries.items())
    return f"{title}\n{'-' * len(title)}\n{body}"
