"""The `growboost` command: registers each module of `COMMANDS` and turns a user's mistake into one sentence."""

import atexit
import gc
import importlib
import inspect
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from growboost.cli.common import say
from growboost.cli.extras import EXTRAS

COMMANDS = ("train", "export", "predict", "evaluate", "inspect", "report", "serve", "doctor")

_EXTRA_OF_MODULE = {module: extra for extra, modules in EXTRAS.items() for module in modules}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Imports make many objects and no garbage, and collecting among them, then again at exit, is most of the
        # time that a small job takes beyond the imports themselves.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    names = arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS
    try:
        _build_app(names)(args=arguments, prog_name="growboost")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        sentence = _explain(error)
        if sentence is None:
            raise
        say(f"Error: {sentence}")
        return 1
    return 0


def _explain(error: Exception) -> str | None:
    """The sentence for an error that the user can cure; None for a fault of ours, which keeps its traceback."""
    from growboost.models import InputError

    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This machine ran out of memory; free some, or use fewer rows or columns."
    if isinstance(error, ModuleNotFoundError):
        module = (error.name or "").partition(".")[0]
        if extra := _EXTRA_OF_MODULE.get(module):
            return f"This command needs {module}, which is not installed; install the extra growboost[{extra}]."
    return None


def _build_app(names: Iterable[str]) -> typer.Typer:
    # Plain help answers in a third of the time that rich's takes.
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(help=_help(_root))(_root)
    for name in names:
        command = getattr(importlib.import_module(f"growboost.cli.{name}"), name)
        text = _help(command)
        app.command(name, help=text, short_help=text.partition("\n")[0], no_args_is_help=name != "doctor")(command)
    return app


def _help(command: object) -> str:
    """The docstring, with each paragraph that holds a command line marked so that it is not rewrapped."""
    paragraphs = (inspect.getdoc(command) or "").split("\n\n")
    example = re.compile(r"^(Examples?:)?\s*growboost ", re.MULTILINE)
    return "\n\n".join(f"\b\n{text}" if example.search(text) and "\b" not in text else text for text in paragraphs)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"growboost {version('growboost')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Train a model on a raw table, and ship one ONNX file that scores raw rows without PyTorch.

    Example:
      growboost train flights.csv --target arr_delay -o model.growboost
      growboost export model.growboost -o model.onnx
      growboost predict model.onnx new.csv -o scores.csv
    """
