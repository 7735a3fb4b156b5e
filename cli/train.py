"""`growboost train`."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from growboost.cli.common import ReadOption, progress, say

if TYPE_CHECKING:
    from growboost.train.pipeline.job import TrainJob


def _column(name: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(name, metavar="COL", help=help)
    return option


def train(
    data: Annotated[str, typer.Argument(metavar="DATA", help="The table: a file, or a folder or glob of parts.")],
    target: Annotated[
        list[str] | None, _column("--target", "The column to predict. Repeat for several numbers at once.")
    ] = None,
    like: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Repeat this model or ONNX file's inputs and options, and compare."),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")] = Path("model.growboost"),
    task: Annotated[
        Literal["regression", "binary", "multiclass", "ranking"] | None,
        typer.Option(help="By default, inferred from the target."),
    ] = None,
    group: Annotated[str | None, _column("--group", "Each row's query id. Means ranking.")] = None,
    entity: Annotated[
        str | None, _column("--entity", "Whose row each is, such as a person's id. No split parts an entity's rows.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The class that figures are about. By default, the rarer one.")
    ] = None,
    weight: Annotated[str | None, _column("--weight", "Each row's weight.")] = None,
    valid: Annotated[str | None, typer.Option(metavar="FILE", help="Validate on this, not on held-out rows.")] = None,
    time: Annotated[
        str | None,
        _column("--time", "Hold out the latest rows by this column; none; or auto, the default: by date order."),
    ] = None,
    model: Annotated[
        Literal["auto", "grownet", "rgf", "blend"] | None, typer.Option(help="The kind of model. By default, auto.")
    ] = None,
    preset: Annotated[
        Literal["default", "fast", "best", "paper"] | None, typer.Option(help="How much effort to spend.")
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Finish, with a model, in about this time.")
    ] = None,
    oof: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each training row's out-of-fold prediction here.")
    ] = None,
    loss: Annotated[str | None, typer.Option(metavar="NAME", help="By default, the task's usual loss.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any estimator parameter. Repeatable.")
    ] = None,
    drop: Annotated[list[str] | None, _column("--drop", "A column to leave out. Repeatable.")] = None,
    categorical: Annotated[list[str] | None, _column("--categorical", "A column of codes. Repeatable.")] = None,
    text: Annotated[list[str] | None, _column("--text", "A column to read word by word. Repeatable.")] = None,
    exposure: Annotated[
        str | None, _column("--exposure", "What a count or amount is proportional to, such as years insured.")
    ] = None,
    increasing: Annotated[
        list[str] | None, _column("--increasing", "The score never falls as this column rises. Repeatable.")
    ] = None,
    decreasing: Annotated[
        list[str] | None, _column("--decreasing", "The score never rises as this column rises. Repeatable.")
    ] = None,
    keep_outliers: Annotated[
        bool, typer.Option("--keep-outliers", help="Train on a target that lies so far out that it looks mistyped.")
    ] = False,
    read: ReadOption = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"] | None, typer.Option(help="auto, the default, takes a GPU for a large fit.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Seeds the holdout and the fit. By default, 0.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from an interrupted run's checkpoint.")] = False,
) -> None:
    """Train a model on a table.

    Example:
      growboost train flights.csv --target arr_delay -o model.growboost
      growboost train later.csv --like model.onnx -o later.growboost
    """
    if not target and like is None:
        raise typer.BadParameter(
            "name the column to predict, or a model to repeat with --like.", param_hint="'--target'"
        )
    # torch's idle threads would spin for milliseconds, which on a busy machine starves the thread that they wait for.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    # polars' allocator would hold what reading has freed for over a second, just as the trainer takes its own.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:100,muzzy_decay_ms:0")
    from growboost.cli.train_messages import Narrator, say_figures, say_next_step
    from growboost.tables import ReadOptions
    from growboost.train.data.targets.labels import Roles
    from growboost.train.pipeline.job import TrainJob
    from growboost.train.pipeline.like import Earlier
    from growboost.train.pipeline.parameters import build_settings

    options = {"preset": preset, "loss": loss, "device": device, "random_state": seed, "time_limit": time_limit}
    roles = Roles(
        targets=tuple(target or ()),
        task=task,
        group=group,
        weight=weight,
        time=time or "auto",
        drop=tuple(drop or ()),
        categorical=tuple(categorical or ()),
        text=tuple(text or ()),
        entity=entity,
        positive=positive,
        keep_outliers=keep_outliers,
        exposure=exposure,
        monotone=(*((name, 1) for name in increasing or ()), *((name, -1) for name in decreasing or ())),
    )
    reading, earlier, predictor = ReadOptions.parse(read or []), None, None
    if like is not None:
        from growboost.export.file import open_either

        predictor = open_either(like)
        earlier = Earlier.of(like, predictor.metadata)
        reading = earlier.read_options(reading)
        roles = earlier.roles(roles, has_time=time is not None, has_valid=valid is not None)
    job = TrainJob(
        data=data,
        valid=valid,
        output=output,
        read=reading,
        roles=roles,
        settings=build_settings(model, options, assignments or (), earlier.training.settings if earlier else None),
        resume=resume,
        oof=oof,
        earlier=earlier,
    )
    with _stopping_politely(job), progress("Reading") as bar:
        trained = job.run(Narrator(bar))
    if job.processes.is_first:
        say_figures(trained, job.in_sample)
        if like and predictor:
            from growboost.cli.train_comparison import say_comparison

            say_comparison(job, trained, like.name, predictor)
        say_next_step(output)


@contextmanager
def _stopping_politely(job: "TrainJob") -> Iterator[None]:
    """Say how to go on after Ctrl-C, or after the SIGTERM that a scheduler or torchrun sends."""

    def terminate(number: int, frame: object) -> None:
        raise KeyboardInterrupt(number)

    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except KeyboardInterrupt as stop:
        outcome = f"{job.output} is unchanged" if job.output.exists() else "no model was written"
        if job.can_resume():
            say(f"Stopped; {outcome}. To go on from the checkpoint, add --resume to the same command.")
        else:
            say(f"Stopped before the first checkpoint; {outcome}.")
        raise typer.Exit(128 + (stop.args[0] if stop.args else signal.SIGINT)) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
