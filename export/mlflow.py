"""A folder that MLflow loads and serves: the graph, its signature, and requirements that leave PyTorch out."""

import os
import shutil
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from growboost.export.folders import check_folder
from growboost.models import InputError, Schema, atomic_output
from growboost.serve.scoring.example import example_record
from growboost.serve.scoring.predictor import score_types

# MLflow would add the uv.lock of the current folder, and with it the training libraries, so only these are kept.
FILES = (
    "data/model.onnx",
    "requirements.txt",
    "python_env.yaml",
    "conda.yaml",
    "input_example.json",
    "serving_input_example.json",
    "MLmodel",
)

_DATA_TYPES = {"float64": "double", "float32": "float", "int64": "long", "bool": "boolean", "object": "string"}


def check_mlflow(folder: Path) -> None:
    """Refuse, before any work starts, an export that could not be written or would mix with other files."""
    if not find_spec("mlflow"):
        raise InputError("An MLflow model needs mlflow, which is not installed; install the extra growboost[mlflow].")
    check_folder(folder / "data", "an MLflow model")
    if folder.is_dir() and os.listdir(folder) and not (folder / "MLmodel").exists():
        raise InputError(f"The folder {folder} holds files and no MLflow model; name a new or an empty folder.")


def write_mlflow(folder: Path, content: bytes, schema: Schema) -> None:
    with tempfile.TemporaryDirectory() as work:
        graph, saved = Path(work, "model.onnx"), Path(work, "saved")
        graph.write_bytes(content)
        _save(saved, graph, schema)
        (folder / "data").mkdir(parents=True, exist_ok=True)
        for name in FILES:
            with atomic_output(folder / name) as scratch:
                shutil.copyfile(saved / name, scratch)


def _save(folder: Path, graph: Path, schema: Schema) -> None:
    import pandas as pd
    from mlflow.models import ModelSignature
    from mlflow.pyfunc import save_model
    from mlflow.types import schema as types

    # MLflow's `double` refuses integers, its `string` refuses pandas categories, and its `datetime` guesses formats.
    # `any` leaves the reading of a value to growboost.
    inputs = [types.ColSpec(types.AnyType(), column.name) for column in schema.columns]
    outputs = [types.ColSpec(_DATA_TYPES[dtype], name) for name, dtype in score_types(schema).items()]
    save_model(
        str(folder),
        loader_module="growboost.serve.pyfunc",
        data_path=str(graph),
        signature=ModelSignature(types.Schema(inputs), types.Schema(outputs)),
        input_example=pd.DataFrame([example_record(schema)]),
        pip_requirements=[f"growboost[cpu]=={version('growboost')}", f"mlflow=={version('mlflow')}"],
        metadata={"column_types": {column.name: column.type for column in schema.columns}},
    )
