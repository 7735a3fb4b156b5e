"""Checkpoints in a folder beside the model file, each named after the data and the settings that made it."""

import contextlib
import hashlib
import json
from pathlib import Path
from typing import Any

from growboost.models import InputError
from growboost.models.file import load_record, save_record
from growboost.train.core.run import Checkpoints

_SUFFIX = ".state"
_VERSION = 2  # Raise it when what a trainer saves changes, so that an older checkpoint counts as another run's.


def checkpoint_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


class CheckpointFolder(Checkpoints):
    """A run that starts afresh reads nothing, and leaves the checkpoints of other runs alone until it has finished.

    `data` and `settings` are JSON data that identify the run.
    """

    def __init__(self, folder: Path, data: Any, settings: Any) -> None:
        self.folder = folder
        self._data = _digest(data)
        self._prefix = f"{self._data}-{_digest([_VERSION, settings])}-"
        self._resuming = False

    def resume(self) -> bool:
        """Go on from this run's checkpoints, and return whether there are any. Refuse if there are only others'."""
        names = [path.name for path in self.folder.glob(f"*{_SUFFIX}")]
        self._resuming = self.has_states()
        if names and not self._resuming:
            same_data = any(name.startswith(self._data) for name in names)
            other = (
                "settings, another release or another number of processes"
                if same_data
                else "data, or other options for its columns or classes"
            )
            raise InputError(
                f"The checkpoint in {self.folder} was made with other {other}; "
                "repeat the first command exactly, or leave out --resume to start afresh."
            )
        return self._resuming

    def has_states(self) -> bool:
        return any(self.folder.glob(f"{self._prefix}*{_SUFFIX}"))

    def load(self, name: str) -> Any | None:
        path = self._path(name)
        if not self._resuming or not path.exists():
            return None
        try:
            return load_record(path, "checkpoint")
        except InputError as error:
            raise InputError(f"The checkpoint {path} cannot be read; leave out --resume to start afresh.") from error

    def save(self, name: str, state: Any) -> None:
        with contextlib.suppress(OSError):  # Writing into a folder that could not be made reports the cause.
            self.folder.mkdir(exist_ok=True)
        save_record(state, self._path(name), "checkpoint")

    def remove(self) -> None:
        """Delete the checkpoints and what a kill left half-written. Any other file stays, and its folder with it."""
        for path in [*self.folder.glob(f"*{_SUFFIX}"), *self.folder.glob(".*.part")]:
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self.folder.rmdir()

    def _path(self, name: str) -> Path:
        return self.folder / f"{self._prefix}{name}{_SUFFIX}"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
