"""What a target column asks for: the task, and a classifier's classes."""

import shlex

import numpy as np
import polars as pl

from growboost.models import InputError, Label, Task
from growboost.models.wording import listed
from growboost.tables.core.missing import TRUTHS
from growboost.tables.parsing.categories import Levels, spell

MAX_CLASSES = 2_000
MANY_VALUES = 20
FEWEST_ORDERED_VALUES = 5

_GAP_MARKS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")  # What programs write for a gap; "none" is a word.


def infer_task(labels: pl.Series) -> tuple[Task, str]:
    """Return the task, and the reason for it in words that follow the target's name."""
    if labels.dtype.is_float() and (labels != labels.floor()).any():
        return "regression", "holds numbers"
    counts = labels.drop_nulls().rename("value").value_counts().sort("value")
    n_values = len(counts)
    if not labels.dtype.is_numeric():
        return classification_task(n_values), f"holds {n_values:,} labels"
    values = counts["value"].to_numpy().astype(np.float64)
    if n_values < 2:
        return "regression", "holds numbers"
    if n_values > MANY_VALUES:
        return "regression", f"holds {n_values:,} different whole numbers"
    if n_values >= FEWEST_ORDERED_VALUES and _look_ordered(values, counts["count"].to_numpy().astype(np.float64)):
        return "regression", f"holds {n_values} whole numbers that look like amounts"
    return classification_task(n_values), f"holds only {n_values} different whole numbers"


def classification_task(n_classes: int) -> Task:
    return "binary" if n_classes <= 2 else "multiclass"


def list_classes(labels: pl.Series, task: Task, source: str) -> tuple[Label, ...]:
    """Return the sorted labels, or refuse a number of them that the task cannot take."""
    classes = labels.drop_nulls().unique().sort()
    found = f"The target {labels.name!r} of {source} has {len(classes):,} classes"
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{found}, and the limit is {MAX_CLASSES:,}; merge rare classes, or name another target.")
    if task == "binary" and len(classes) > 2:
        raise InputError(f"{found}, and a binary task takes two; use --task multiclass.")
    return tuple(classes)


def check_no_gap_class(classes: tuple[Label, ...], target: str, source: str) -> None:
    """In a text file, NA may be a gap as well as North America."""
    task = classification_task(len(classes))
    for label in classes:
        if isinstance(label, str) and label.lower() in _GAP_MARKS:
            raise InputError(
                f"The target {target!r} of {source} holds {label!r}, which may be a gap or a class; pass "
                f"--read {shlex.quote('gaps=' + label)} for a gap, or --task {task} for a class."
            )


def positive_class(classes: tuple[Label, ...], totals: np.ndarray, wanted: Label | None) -> int:
    """Return the index of the `wanted` class; else of 1, true or yes beside its opposite; else of the rarer."""
    texts = [spell(label) for label in classes]
    if wanted is not None:
        if (text := Levels(texts)(wanted)) not in texts:
            raise InputError(f"The positive class {wanted!r} is not one of {listed(classes)}; name one of those.")
        return texts.index(text)
    truths = [(TRUTHS | {"0": 0.0, "1": 1.0}).get(text.lower()) for text in texts]
    return truths.index(1.0) if set(truths) == {0.0, 1.0} else int(totals[1] <= totals[0])


def _look_ordered(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether whole numbers are amounts and not codes: they seldom repeat, go in even strides, or form one hill."""
    strides = np.diff(values)
    if np.median(counts) < 2 or (strides[0] > 1 and (strides == strides[0]).all()):
        return True
    rim = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    has_valley = (rim - counts > 3 * np.sqrt(rim)).any()  # Deeper than chance would dig.
    return bool(not has_valley and np.median(strides) == 1 and counts.max() >= 5 * counts.min())
