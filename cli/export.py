"""`growboost export`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from growboost.cli.common import ReadOption, say


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `growboost train`.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    inputs: Annotated[
        Literal["packed", "named"] | None,
        typer.Option(help="packed, the default: one input of numbers and one of text. named: one for each column."),
    ] = None,
    input_dtype: Annotated[
        Literal["float64", "float32"] | None, typer.Option(help="The type of the numeric inputs. By default, float64.")
    ] = None,
    triton: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the model into this Triton model repository.")
    ] = None,
    mlflow: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the model into this folder as an MLflow model.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="P", help="Predict the positive class from this probability on.")
    ] = None,
    calibrate: Annotated[
        str | None, typer.Option(metavar="DATA", help="Fit a slope and an intercept on these recent, labelled rows.")
    ] = None,
    read: ReadOption = None,
) -> None:
    """Write one ONNX file that scores raw rows.

    The graph is checked against the trainer's own scores, and is not written if it disagrees. A model from
    `train --like` keeps the earlier file's inputs and threshold, unless you give others.

    Example:
      growboost export model.growboost -o model.onnx
      growboost export model.growboost -o model.onnx --calibrate last_month.csv --threshold 0.2
    """
    from growboost.export import export_onnx
    from growboost.metrics.display import caveats
    from growboost.models import check_output
    from growboost.models.graph.files import load_trainer_file
    from growboost.tables import ReadOptions, open_table

    check_output(output, [model])
    fitted = load_trainer_file(model)
    table = None if calibrate is None else open_table(calibrate, ReadOptions.parse(read or []), schema=fitted.schema)
    decision = export_onnx(
        fitted,
        output,
        inputs=inputs,
        input_dtype=input_dtype,
        triton=triton,
        mlflow=mlflow,
        threshold=threshold,
        calibrate=table,
    )
    if decision.calibrated_on:
        say(" ".join([f"Calibrated: {decision.calibration}.", *caveats(decision.calibrated_on)]))
    if decision.threshold is not None:
        positive = fitted.schema.classes[fitted.schema.positive]
        say(f"The prediction is {positive!r} where its probability is at least {decision.threshold:g}.")
    say(f"Wrote {output} ({output.stat().st_size / 1000:,.0f} kB), which gives the trainer's scores on the probe rows.")
    if triton is not None:
        say(f"Wrote the Triton model {triton / output.stem}.")
    if mlflow is not None:
        say(f"Wrote the MLflow model {mlflow}.")
    say(f"Next: growboost predict {shlex.quote(str(output))} DATA -o scores.csv")
