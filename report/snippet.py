"""The Python program that the report offers for pasting."""

import numpy as np

from growboost.models import Column, Schema
from growboost.models.encoder import SECONDS_A_DAY
from growboost.models.graph.tensors import Layout
from growboost.report.effects import MIN_LEVEL_ROWS
from growboost.serve.analysis.sample import LabelledRows


def snippet(schema: Schema, sample: LabelledRows, layout: Layout) -> str:
    """A Python program that scores a made-up typical row with plain onnxruntime. Users' text appears as literals.

    A category's typical value gives way to a gap where `sample` has so few of it that it could be one person's.
    """
    texts = {
        column.name: column.typical if np.count_nonzero(values == column.typical) >= MIN_LEVEL_ROWS else ""
        for column, values in zip(schema.categorical, sample.categorical.T, strict=True)
    }
    lines = ["import numpy as np", "import onnxruntime", ""]
    values = {column.name: _rounded(column) for column in schema.numeric} | texts
    entries = []
    for tensor in layout.tensors(schema):
        names = [getattr(schema, tensor.kind)[position].name for position in tensor.columns]
        if layout.inputs == "named":
            entries.append(f'    {tensor.name!r}: np.array([[{values[names[0]]!r}]], dtype="{tensor.dtype}"),')
        else:
            lines += [f"{tensor.name} = [", *(f"    {values[name]!r},  # {name!r}" for name in names), "]"]
            entries.append(f'    "{tensor.name}": np.array([{tensor.name}], dtype="{tensor.dtype}"),')
    lines += ["inputs = {", *entries, "}", ""]
    outputs = "prediction, probabilities" if schema.classes else "prediction"
    lines.append('session = onnxruntime.InferenceSession("model.onnx")')
    lines.append(f"[{outputs}] = session.run(None, inputs)")
    order = schema.classes or (schema.outputs if len(schema.outputs) > 1 else ())
    lines.append(f"print({outputs})" + (f"  # In the order {list(order)!r}" if order else ""))
    return "\n".join(lines)


def _rounded(column: Column) -> float:
    """The typical value, which is often one row's own, cut to a few digits or to the day."""
    value = float(column.typical)
    return value - value % SECONDS_A_DAY if column.type in ("date", "datetime") else float(f"{value:.3g}")
