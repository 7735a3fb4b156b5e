"""Finding the columns that a user or a model asks for among those that a table has."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from growboost.models import InputError, Schema
from growboost.models.wording import listed

MAX_COLUMNS = 20_000


def loose(name: str) -> str:
    """Return what is left of a name when letter case, spaces and underscores do not count."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def check_width(n_columns: int, table: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"There are {n_columns:,} columns in {table}, over the limit of {MAX_COLUMNS:,}; keep fewer.")


def check_names(names: Sequence[str], table: str) -> None:
    check_width(len(names), table)
    if len(set(names)) < len(names):
        ((name, count),) = Counter(names).most_common(1)
        raise InputError(f"There are {count} columns named {name!r} in {table}; give each its own name.")
    for name in names:
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise InputError(f"Column {name!r} of {table} has a name that polars takes for a pattern; rename it.")


def match_names(wanted: Iterable[str], columns: Sequence[str], table: str) -> list[str]:
    """Return the table's spelling of each wanted name. A column that is asked for exactly serves no other name."""
    wanted = list(wanted)
    present = set(columns)
    if present.issuperset(wanted):
        return wanted
    free: dict[str, list[str]] = {}
    for column in sorted(present.difference(wanted)):
        free.setdefault(loose(column), []).append(column)
    found = {name: name for name in wanted if name in present}
    for name in wanted:
        if name in found:
            continue
        matches = free.pop(loose(name), [])
        if len(matches) > 1:
            raise InputError(f"Both {matches[0]!r} and {matches[1]!r} in {table} could be {name!r}; rename one.")
        if matches:
            found[name] = matches[0]
    if missing := [name for name in dict.fromkeys(wanted) if name not in found]:
        others = f", nor {listed(missing[1:], spell=_short)}" if missing[1:] else ""
        raise InputError(
            f"There is no column {missing[0]!r} in {table}{others}; {_advice(missing[0], wanted, columns)}."
        )
    return [found[name] for name in wanted]


def _advice(name: str, wanted: list[str], columns: Sequence[str]) -> str:
    if len(columns) > 1 and list(columns) == numbered_names(len(columns)):
        return f"it has no header, so its columns are {columns[0]} to {columns[-1]}"
    if "," in name and set(map(loose, name.split(","))) <= set(map(loose, columns)):
        return "name one column at a time, and repeat the option for each"
    asked = set(wanted)
    others = {loose(column): column for column in columns if column not in asked}
    if nearest := difflib.get_close_matches(loose(name), others, n=1):
        return f"check whether you mean {others[nearest[0]]!r}"
    return f"check the name and the table (it has {listed(columns, spell=_short) or 'no columns'})"


def _short(name: str) -> str:
    """A wrong separator makes one name of a whole line."""
    return repr(name[:40])


def numbered_names(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def schema_names(schema: Schema) -> list[str]:
    """Return the name of every column that the training table is known to have had."""
    roles = [name for name in (schema.group, schema.weight) if name is not None]
    return [*(column.name for column in schema.columns), *schema.targets, *roles, *schema.left_out]


def are_all_features(columns: Iterable[str], schema: Schema | None) -> bool:
    return schema is not None and set(map(loose, columns)) <= {loose(column.name) for column in schema.columns}


def is_numbered(schema: Schema) -> bool:
    """Whether the model was trained on columns that had no names."""
    return all(re.fullmatch(r"column_\d+", column.name) for column in schema.columns)


def positional_names(schema: Schema, width: int) -> list[str] | None:
    """Name `width` unnamed columns as in a training table that had none, with or without its target, if they fit."""
    if not is_numbered(schema):
        return None
    numbers = [int(found[1]) for name in schema_names(schema) if (found := re.fullmatch(r"column_(\d+)", name))]
    names = numbered_names(max(numbers, default=0))
    for absent in ((), schema.targets, (*schema.targets, schema.group, schema.weight)):
        present = [name for name in names if name not in absent]
        if len(present) == width:
            return present
    return None
