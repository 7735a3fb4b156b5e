"""A model repository for NVIDIA's Triton Inference Server: `NAME/config.pbtxt` and `NAME/1/model.onnx`."""

from pathlib import Path

from growboost.export.folders import check_folder
from growboost.models import InputError, Schema, atomic_output
from growboost.models.graph.tensors import Layout, output_tensors

MAX_BATCH_ROWS = 8192  # Triton refuses a larger request. Its own default is 4.

_DATA_TYPES = {
    "float64": "TYPE_FP64",
    "float32": "TYPE_FP32",
    "int64": "TYPE_INT64",
    "bool": "TYPE_BOOL",
    "object": "TYPE_STRING",
}


def check_repository(repository: Path, name: str) -> None:
    """Refuse, before any work starts, a repository that cannot take a model of this name."""
    if not name.strip("."):
        raise InputError(f"Triton cannot serve a model named {name!r}; give the ONNX file another name.")
    check_folder(repository / name / "1", "a Triton repository")


def write_repository(repository: Path, name: str, content: bytes, schema: Schema, layout: Layout) -> None:
    version = repository / name / "1"
    version.mkdir(parents=True, exist_ok=True)
    with atomic_output(version.parent / "config.pbtxt") as config, atomic_output(version / "model.onnx") as graph:
        config.write_text(_config(schema, layout), encoding="ascii")
        graph.write_bytes(content)


def _config(schema: Schema, layout: Layout) -> str:
    """The model takes its name from its folder, so the folder can be renamed."""
    lines = ['backend: "onnxruntime"', f"max_batch_size: {MAX_BATCH_ROWS}", "dynamic_batching {}"]
    for tensor in layout.tensors(schema):
        lines.append(_tensor("input", tensor.name, tensor.dtype, len(tensor.columns)))
    for output in output_tensors(schema):
        lines.append(_tensor("output", output.name, output.dtype, output.width))
    return "\n".join(lines) + "\n"


def _tensor(role: str, name: str, dtype: str, width: int) -> str:
    quoted = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in name.encode()
    )
    return f'{role} {{ name: "{quoted}" data_type: {_DATA_TYPES[dtype]} dims: [{width}] }}'
