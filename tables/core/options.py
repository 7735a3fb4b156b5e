"""The `--read NAME=VALUE` options, each of which settles something that a file leaves open."""

import csv
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

from growboost.models import InputError


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a file. None leaves the matter to the file itself."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    names: tuple[str, ...] | None = None
    skip: int | None = None
    footer: int | None = None
    decimal: str | None = None
    dates: str | None = None
    gaps: tuple[str, ...] = ()
    sheet: str | None = None

    @classmethod
    def parse(cls, pairs: Iterable[str] | None) -> Self:
        values: dict[str, Any] = {}
        for pair in pairs or ():
            name, equals, text = pair.partition("=")
            if not equals or name not in _OPTIONS:
                raise InputError(f"--read takes NAME=VALUE with one of the names {', '.join(_OPTIONS)}, not {pair!r}.")
            convert, wanted = _OPTIONS[name]
            try:
                value = convert(text)
            except (LookupError, ValueError, csv.Error):
                raise InputError(f"--read {name} must be {wanted}, not {text!r}.") from None
            values[name] = values.get(name, ()) + value if name == "gaps" else value
        return cls(**values)


def _separator(text: str) -> str:
    text = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}.get(text, text)
    if len(text.encode()) != 1 or text in '"\r\n':
        raise ValueError(text)
    return text


def _encoding(text: str) -> str:
    "".encode(text)
    return text


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(text)
    return int(text)


def _list(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in next(csv.reader([text])))


_OPTIONS: dict[str, tuple[Callable[[str], Any], str]] = {
    "separator": (_separator, "one character, or comma, semicolon, tab, pipe or space"),
    "encoding": (_encoding, "the name of an encoding, such as utf-8 or cp1252"),
    "header": ({"yes": True, "no": False, "true": True, "false": False}.__getitem__, "yes or no"),
    "names": (_list, "column names with commas between them"),
    "skip": (_count, "a number of rows"),
    "footer": (_count, "a number of rows"),
    "decimal": ({"point": ".", ".": ".", "comma": ",", ",": ","}.__getitem__, "point or comma"),
    "dates": ({order: order for order in ("dmy", "mdy", "ymd")}.__getitem__, "dmy, mdy or ymd"),
    "gaps": (_list, "words with commas between them"),
    "sheet": (str, "the name of a sheet"),
}
