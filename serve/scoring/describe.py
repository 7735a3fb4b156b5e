"""The metadata of either kind of model file."""

from pathlib import Path
from typing import Any

from growboost.models import load_model
from growboost.models.graph.decision import Decision
from growboost.models.graph.files import is_trainer_file, read_file
from growboost.models.graph.metadata import describe
from growboost.models.graph.tensors import Layout


def read_metadata(path: str | Path) -> dict[str, Any]:
    """Return an ONNX file's metadata, or for a `.growboost` file what its default export would hold."""
    if is_trainer_file(read_file(path, 10)):
        return describe(load_model(path), Layout(), Decision())
    from growboost.serve.scoring.session import open_on_cpu

    return open_on_cpu(read_file(path), str(path))[1]
