"""What an ONNX file says about itself: the JSON under its `growboost` key, written by export and read by scoring."""

import dataclasses
import json
from typing import Any

from growboost.models import Column, Member, Model, Network, Schema, Training
from growboost.models.graph.decision import Decision
from growboost.models.graph.tensors import Layout

METADATA_VERSION = 2
METADATA_KEY = "growboost"
# Of `Schema`. Metadata of version 1 lacks them, and means their defaults.
_LATER_FIELDS = ("entity", "positive", "exposure", "tweedie_power", "monotone")


def export_options(model: Model, **given: Any) -> tuple[Layout, Decision]:
    """Return what is `given` and not None, or else what the model took over from an earlier one."""
    options = model.training.export | {name: value for name, value in given.items() if value is not None}
    decision = Decision(options.pop("threshold", None))
    return Layout(**options), decision


def describe(model: Model, layout: Layout, decision: Decision) -> dict[str, Any]:
    """Return the metadata as strict JSON data, which has null in place of NaN and the infinities."""
    schema = model.schema
    columns = {"numeric": schema.numeric, "categorical": schema.categorical}
    metadata = {
        "version": METADATA_VERSION,
        "task": schema.task,
        "target": schema.targets[0] if len(schema.targets) == 1 else schema.targets,
        "group": schema.group,
        "weight": schema.weight,
        **{key: getattr(schema, key) for key in _LATER_FIELDS},
        "numeric": [column.name for column in schema.numeric],
        "categorical": [column.name for column in schema.categorical],
        "classes": schema.classes,
        "quantiles": schema.quantiles,
        "outputs": schema.outputs,
        "layout": layout.inputs,
        "input_dtype": layout.input_dtype,
        "inputs": [
            {
                "name": tensor.name,
                "type": "string" if tensor.kind == "categorical" else tensor.dtype,
                "columns": [columns[tensor.kind][position].name for position in tensor.columns],
            }
            for tensor in layout.tensors(schema)
        ],
        **dataclasses.asdict(decision),
        "members": [_describe_member(member) for member in model.members],
        "training": vars(model.training),
        "left_out": schema.left_out,
        "columns": [vars(column) for column in schema.columns],
    }
    strict: dict[str, Any] = json.loads(json.dumps(metadata), parse_constant=lambda _: None)
    return strict


def read_schema(metadata: dict[str, Any]) -> Schema:
    columns = tuple(Column(**_with_tuples(column)) for column in metadata["columns"])
    n_numeric, target = len(metadata["numeric"]), metadata["target"]
    return Schema(
        targets=(target,) if isinstance(target, str) else tuple(target),
        numeric=columns[:n_numeric],
        categorical=columns[n_numeric:],
        **_with_tuples({key: metadata[key] for key in ("task", "classes", "quantiles", "group", "weight", "left_out")}),
        **_with_tuples({key: metadata[key] for key in _LATER_FIELDS if key in metadata}),
    )


def read_training(metadata: dict[str, Any]) -> Training:
    return Training(**_with_tuples(metadata["training"]))


def _describe_member(member: Member) -> dict[str, Any]:
    body = member.body
    size: dict[str, Any]
    if isinstance(body, Network):
        n_learners, n_layers, d_hidden = body.biases.shape
        size = {"kind": "grownet", "learners": n_learners, "layers": n_layers, "units": d_hidden}
    else:
        size = {"kind": "rgf", "trees": len(body.output), "leaves": int((body.feature < 0).sum())}
    return size | {"channels": member.encoder.n_channels, "link": member.link.name, "weight": float(member.weight)}


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: _as_tuples(value) for key, value in fields.items()}


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
