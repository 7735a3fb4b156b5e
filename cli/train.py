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
    target: Annotated[list[str], _column("--target", "The column to predict. Repeat for several numbers at once.")],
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
        str, _column("--time", "Hold out the latest rows by this column; auto if the table is in date order; or none.")
    ] = "auto",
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
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes a GPU for a large fit.")] = "auto",
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the holdout and the fit.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from an interrupted run's checkpoint.")] = False,
) -> None:
    """Train a model on a table.

    Example:
      growboost train flights.csv --target arr_delay -o model.growboost
    """
    # torch's idle threads would spin for milliseconds, which on a busy machine starves the thread that they wait for.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    # polars' allocator would hold what reading has freed for over a second, just as the trainer takes its own.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:100,muzzy_decay_ms:0")
    from growboost.cli.train_messages import Narrator, say_result
    from growboost.tables import ReadOptions
    from growboost.train.data.labels import Roles
    from growboost.train.pipeline.job import TrainJob
    from growboost.train.pipeline.parameters import build_settings

    options = {"preset": preset, "loss": loss, "device": device, "random_state": seed, "time_limit": time_limit}
    roles = Roles(
        targets=tuple(target),
        task=task,
        group=group,
        weight=weight,
        time=time,
        drop=tuple(drop or ()),
        categorical=tuple(categorical or ()),
        text=tuple(text or ()),
        entity=entity,
        positive=positive,
        keep_outliers=keep_outliers,
        exposure=exposure,
        monotone=(*((name, 1) for name in increasing or ()), *((name, -1) for name in decreasing or ())),
    )
    job = TrainJob(
        data=data,
        valid=valid,
        output=output,
        read=ReadOptions.parse(read or []),
        roles=roles,
        settings=build_settings(model, options, assignments or ()),
        resume=resume,
        oof=oof,
    )
    with _stopping_politely(job), progress("Reading") as bar:
        trained = job.run(Narrator(bar))
    if job.processes.is_first:
        say_result(trained, output, job.in_sample)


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
