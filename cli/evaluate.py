"""`growboost evaluate`."""

import json
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from growboost.cli.common import ReadOption, progress

if TYPE_CHECKING:
    from growboost.metrics.display import TextTable
    from growboost.models import Schema

NOTE_WIDTH = 100


def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An exported ONNX file.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="Rows with the model's columns and its target.")],
    importance: Annotated[bool, typer.Option("--importance", help="Add each column's permutation importance.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    read: ReadOption = None,
) -> None:
    """Measure an ONNX file on a table whose outcomes are known.

    Each figure comes with a 95% interval, and with the figure of a baseline that gives every row the same score.

    Example:
      growboost evaluate model.onnx test.csv --importance
    """
    from growboost.metrics.display import printable
    from growboost.serve import Predictor
    from growboost.serve.evaluate import evaluate_table
    from growboost.tables import ReadOptions, open_table

    predictor = Predictor(model)
    table = open_table(data, ReadOptions.parse(read or []), schema=predictor.schema)
    with progress("Reading") as bar:
        evaluation = evaluate_table(
            predictor, table, importance=importance, on_progress=lambda done, step: bar.update(done, label=step)
        )
    if as_json:
        print(json.dumps(evaluation.figures, indent=2, allow_nan=False))
    else:
        print_figures(evaluation.figures, predictor.schema, heading=printable(table.name))


def print_figures(
    figures: dict[str, Any], schema: "Schema", *, heading: str = "Validation", brief: bool = False, stderr: bool = False
) -> None:
    """Print what `metrics.figures` returns as plain text. `brief` keeps to the main table."""
    from growboost.metrics import display

    figures = display.with_names(figures, schema.targets, schema.quantiles, schema.classes)
    main, *others = display.tabulate(figures)
    if "importance" in figures:
        others.append(display.importance_table(figures["importance"]))
    lines = [f"{heading}: {display.describe_rows(figures)}"]
    lines += [line for caveat in display.caveats(figures) for line in textwrap.wrap(caveat, NOTE_WIDTH)]
    for table in [main] if brief else [main, *others]:
        lines += ["", *_lay_out(table)]
    print("\n".join(lines), file=sys.stderr if stderr else sys.stdout, flush=True)


def _lay_out(table: "TextTable") -> list[str]:
    """Aligned lines, which are never cut or wrapped: a number must survive a narrow terminal or a pipe."""
    from rich.cells import cell_len

    rows = [table.header, *table.rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for index, row in enumerate(rows, -1):
        cells = []
        for position, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if position < table.n_names else padding + cell)
        lines.append(("> " if index == table.marked else "  ") + "   ".join(cells))
    return lines + textwrap.wrap(table.note, NOTE_WIDTH, initial_indent="  ", subsequent_indent="  ")
