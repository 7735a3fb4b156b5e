"""A cache for what is worked out from a schema, a column or a dtype, which would be slow or impossible to hash."""

import functools
import weakref
from collections.abc import Callable
from typing import TypeVar

Owner = TypeVar("Owner")
Result = TypeVar("Result")


def once_each(build: Callable[[Owner], Result]) -> Callable[[Owner], Result]:
    """Remember `build(owner)` for as long as that very object lives, without hashing its contents."""
    results: dict[int, Result] = {}

    @functools.wraps(build)
    def remembered(owner: Owner) -> Result:
        if id(owner) not in results:
            results[id(owner)] = build(owner)
            weakref.finalize(owner, results.pop, id(owner), None)
        return results[id(owner)]

    return remembered
