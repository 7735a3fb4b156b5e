"""What the commands share: messages on stderr and the `--read` option."""

import sys
from typing import Annotated

import typer

from growboost.cli.progress import progress

__all__ = ["ReadOption", "progress", "say"]

ReadOption = Annotated[
    list[str] | None,
    typer.Option("--read", metavar="NAME=VALUE", help="Settle how an ambiguous file is read. Repeatable."),
]


def say(message: str) -> None:
    """Print one message on stderr, verbatim. While a progress bar is drawn, the message appears above it."""
    print(message, file=sys.stderr, flush=True)
