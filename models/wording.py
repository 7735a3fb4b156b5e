"""Phrases that messages in every package share."""

from collections.abc import Callable, Iterable
from typing import Any


def listed(items: Iterable[Any], most: int = 8, spell: Callable[[Any], str] = repr) -> str:
    """Return the first `most` items and how many more there are, as in `'a', 'b' and 3 more`."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(spell, items[:most])) + more
