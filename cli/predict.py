"""`growboost predict`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from growboost.cli.common import ReadOption, progress, say

if TYPE_CHECKING:
    from growboost.serve.scoring.drift import DriftCounter

MAX_DRIFT_LINES = 20


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An exported ONNX file.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="The rows to score; columns are matched by name.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv or .parquet file. Without it, CSV goes to stdout.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Copy this column to the output. Repeatable.")
    ] = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="auto uses a GPU for large tables only.")
    ] = "auto",
    threads: Annotated[int | None, typer.Option(metavar="N", help="By default, every core that may be used.")] = None,
    explain: Annotated[int | None, typer.Option(metavar="K", help="Add each row's K most influential columns.")] = None,
    adverse: Annotated[
        bool, typer.Option("--adverse", help="With --explain: only columns that push towards the positive class.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse new gaps, unseen categories and values far out of range.")
    ] = False,
    read: ReadOption = None,
) -> None:
    """Score a table of any length with an ONNX file.

    Writes one row for each input row, in order, and then says which columns differ from the training table.

    Example:
      growboost predict model.onnx new.csv -o scores.csv --keep id
    """
    if threads is not None and threads >= 1:
        os.environ.setdefault("POLARS_MAX_THREADS", str(threads))  # Read when polars is imported.
    from growboost.models import check_output
    from growboost.serve import Predictor
    from growboost.serve.scoring.batch import predict_table
    from growboost.tables import ReadOptions, open_table

    predictor = Predictor(model, threads=threads, device=device)
    table = open_table(data, ReadOptions.parse(read or []), schema=predictor.schema)
    if output is not None:
        check_output(output, [model, *table.files], "table")
    with progress("Scoring") as bar:
        drift = predict_table(
            predictor,
            table,
            output,
            keep=keep or [],
            n_reasons=explain,
            adverse=adverse,
            strict=strict,
            on_progress=bar.update,
        )
    if predictor.gpu_failure:
        say(predictor.gpu_failure)
    rows = f"{drift.n_rows:,} row{'s' * (drift.n_rows != 1)}"
    say(f"Scored {rows} on the {'GPU' if predictor.uses_gpu else 'CPU'}{f' into {output}' if output else ''}.")
    _say_drift(drift)


def _say_drift(drift: "DriftCounter") -> None:
    columns = sorted(drift.counts.items(), key=lambda item: -sum(item[1].values()))
    if columns:
        say("These columns differ from the training table, so the scores of their rows may be less accurate:")
    for name, kinds in columns[:MAX_DRIFT_LINES]:
        counts = (f"{kind.replace('_', ' ')}: {count:,} ({count / drift.n_rows:.1%})" for kind, count in kinds.items())
        say(f"  {name!r}  {', '.join(counts)}")
    if len(columns) > MAX_DRIFT_LINES:
        say(f"  and {len(columns) - MAX_DRIFT_LINES:,} more")
