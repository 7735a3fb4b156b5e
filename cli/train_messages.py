"""What `growboost train` says: how it is going, and how it went."""

import shlex
from pathlib import Path

from growboost.cli.common import say
from growboost.cli.progress import Progress
from growboost.cli.text import print_figures
from growboost.models import Model
from growboost.train.core.run import Listener


class Narrator(Listener):
    def __init__(self, bar: Progress) -> None:
        self._bar = bar

    def note(self, message: str) -> None:
        say(message)

    def warn(self, message: str) -> None:
        say(f"Warning: {message}")

    def progress(self, label: str, done: float, status: str) -> None:
        self._bar.update(done, status, label)


def say_figures(model: Model, in_sample: bool) -> None:
    if model.training.validation:
        heading = "In-sample" if in_sample else "Validation"
        print_figures(model.training.validation, model.schema, heading=heading, brief=True)
    else:
        say("No rows were held out, so there are no figures; run `growboost evaluate` on rows the model has not seen.")


def say_next_step(output: Path) -> None:
    graph = output.with_suffix(".onnx")
    say(f"Wrote {output}. Next: {shlex.join(['growboost', 'export', str(output), '-o', str(graph)])}")
