"""Using an exported ONNX file. Nothing here needs torch, numba or scikit-learn."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from growboost.serve.scoring.predictor import Predictor

__all__ = ["Predictor"]

# Otherwise onnxruntime keeps an identifier in the home folder, warns if it cannot, and sends events to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """Import onnxruntime on first use, so that a model's metadata can be described without it."""
    if name == "Predictor":
        from growboost.serve.scoring.predictor import Predictor

        return Predictor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
