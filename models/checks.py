"""What `growboost doctor` finds, one check at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

REINSTALL = "Install growboost afresh in a new environment, and report this as a bug if that does not help."


@dataclass(frozen=True)
class Check:
    """`absent` means that a part is not installed, which is no failure. `cure` says how to get or mend it."""

    name: str
    status: Literal["ok", "absent", "failed"]
    detail: str = ""
    cure: str = ""


def checked(name: str, job: Callable[[], str | None], cure: str = REINSTALL) -> Check:
    """Run `job`, which returns its detail or raises."""
    try:
        return Check(name, "ok", job() or "")
    except Exception as error:  # A broken install can raise anything.
        return Check(name, "failed", gist(error), cure)


def gist(error: BaseException | str) -> str:
    """Return the first line of another library's error, to be quoted within a sentence."""
    return str(error).strip().partition("\n")[0][:400].rstrip(".") or type(error).__name__
