"""The metadata of either kind of model file."""

from pathlib import Path
from typing import Any

from growboost.models import load_model
from growboost.models.graph.files import is_trainer_file, read_file
from growboost.models.graph.metadata import describe, export_options


def read_metadata(path: str | Path) -> dict[str, Any]:
    """Return an ONNX file's metadata, or for a `.growboost` file what its default export would hold."""
    if is_trainer_file(read_file(path, 10)):
        model = load_model(path)
        return describe(model, *export_options(model))
    from growboost.serve.scoring.session import open_on_cpu

    return open_on_cpu(read_file(path), str(path))[1]
