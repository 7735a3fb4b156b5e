"""`growboost evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from growboost.cli.common import ReadOption, progress

AgainstOption = Annotated[
    str | None, typer.Option(metavar="OTHER", help="Compare with another ONNX file, or with a column of scores.")
]
ByOption = Annotated[str | None, typer.Option(metavar="COL", help="Break the figures down by this column's values.")]


def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An exported ONNX file.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="Rows with the model's columns and its target.")],
    importance: Annotated[bool, typer.Option("--importance", help="Add each column's permutation importance.")] = False,
    against: AgainstOption = None,
    by: ByOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    read: ReadOption = None,
) -> None:
    """Measure an ONNX file on a table whose outcomes are known.

    Each figure comes with a 95% interval, and with the figure of a baseline that gives every row the same score.

    Example:
      growboost evaluate model.onnx test.csv --importance
      growboost evaluate model.onnx test.csv --against old.onnx --by region
    """
    from growboost.cli.text import print_figures
    from growboost.metrics.display import printable
    from growboost.serve import Predictor
    from growboost.serve.analysis.evaluate import evaluate_table
    from growboost.tables import ReadOptions, open_table

    predictor = Predictor(model)
    table = open_table(data, ReadOptions.parse(read or []), schema=predictor.schema)
    with progress("Reading") as bar:
        evaluation = evaluate_table(
            predictor,
            table,
            importance=importance,
            against=against,
            by=by,
            on_progress=lambda done, step: bar.update(done, label=step),
        )
    if as_json:
        print(json.dumps(evaluation.figures, indent=2, allow_nan=False))
    else:
        print_figures(evaluation.figures, predictor.schema, heading=printable(table.name))
