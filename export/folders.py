"""The folders that an export writes beside its file."""

import os
from pathlib import Path

from growboost.models import InputError


def check_folder(folder: Path, contents: str) -> None:
    """Refuse a folder that can be neither written to nor made. `contents` names what it is for."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write {contents} in {nearest}; name a folder that can be written to.")
