"""A fitted model to one ONNX graph that scores raw rows."""

from growboost.export.file import export_onnx, graph_bytes

__all__ = ["export_onnx", "graph_bytes"]
