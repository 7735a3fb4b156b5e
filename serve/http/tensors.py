"""Tensors as the Open Inference Protocol carries them: in JSON, or as bytes that follow the JSON.

Bytes are little-endian and row-major, and each string is led by its length in four bytes.
"""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from growboost.models import InputError
from growboost.serve.http.messages import check_rows

DATATYPES: dict[str, np.dtype] = {
    "FP64": np.dtype("<f8"),
    "FP32": np.dtype("<f4"),
    "INT64": np.dtype("<i8"),
    "INT32": np.dtype("<i4"),
    "BOOL": np.dtype("?"),
    "BYTES": np.dtype(object),
}
_DATATYPE_OF = {dtype.name: name for name, dtype in DATATYPES.items()}
_LENGTH = struct.Struct("<I")
_JSON_TEXT = {str, type(None)}
_JSON_NUMBER = {float, int, bool, type(None)}


@dataclass(frozen=True)
class TensorSpec:
    """An input or output of the graph, shaped (n_rows, width)."""

    name: str
    datatype: str
    width: int

    @classmethod
    def of(cls, name: str, dtype: str, width: int) -> "TensorSpec":
        return cls(name, _DATATYPE_OF[dtype], width)

    def describe(self, n_rows: int = -1) -> dict[str, Any]:
        return {"name": self.name, "datatype": self.datatype, "shape": [n_rows, self.width]}


def decode(port: TensorSpec, tensor: dict[str, Any], raw: bytes | None, max_rows: int) -> np.ndarray:
    """A request's tensor as (n_rows, width) doubles or texts, read from `raw` if it was sent as bytes.

    Numbers may come in any of DATATYPES, whatever the graph takes. A JSON null is a gap.
    """
    datatype, shape = tensor.get("datatype"), tensor.get("shape")
    is_text = port.datatype == "BYTES"
    if not isinstance(datatype, str) or datatype not in DATATYPES or (datatype == "BYTES") != is_text:
        raise _refusal(port, "datatype", f"must be {port.datatype}")
    if type(shape) is not list or list(map(type, shape)) != [int, int] or shape[0] < 0 or shape[1] != port.width:
        raise _refusal(port, "shape", f"must be [rows, {port.width}]")
    check_rows(shape[0], max_rows, "A 'shape' in 'inputs'")
    if raw is None:
        values = _from_json(port, tensor.get("data"))
    elif "data" in tensor:
        raise _refusal(port, "data", "must be left out when there is a binary_data_size")
    else:
        values = _texts_from_bytes(port, raw) if is_text else _numbers_from_bytes(port, raw, datatype)
    if values.size != shape[0] * port.width:
        raise _refusal(port, "shape", f"is {shape}, but the number of values sent is {values.size}")
    return values.reshape(shape)


def to_bytes(array: np.ndarray) -> bytes:
    if array.dtype != object:
        return array.tobytes()
    return b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, array.flat))


def _from_json(port: TensorSpec, data: Any) -> np.ndarray:
    if type(data) is not list:
        raise _refusal(port, "data", "must be a list")
    if data and type(data[0]) is list:
        if any(type(row) is not list or len(row) != port.width for row in data):
            raise _refusal(port, "data", f"must be flat, or hold a list of length {port.width} for each row")
        data = [value for row in data for value in row]
    is_text = port.datatype == "BYTES"
    allowed = _JSON_TEXT if is_text else _JSON_NUMBER
    if not allowed.issuperset(map(type, data)):
        row, place = divmod([type(value) in allowed for value in data].index(False), port.width)
        kind = "a string" if is_text else "a number"
        raise _refusal(port, "data", f"must hold {kind} or null in row {row + 1}, position {place + 1}")
    if is_text:
        return np.array([text or "" for text in data], dtype=object)
    try:
        return np.array(data, dtype=np.float64)
    except OverflowError:
        raise _refusal(port, "data", "holds a number too large for a double") from None


def _numbers_from_bytes(port: TensorSpec, raw: bytes, datatype: str) -> np.ndarray:
    if len(raw) % DATATYPES[datatype].itemsize:
        raise _refusal(port, "binary_data_size", f"must be a whole number of {datatype} values")
    return np.frombuffer(raw, DATATYPES[datatype]).astype(np.float64)


def _texts_from_bytes(port: TensorSpec, raw: bytes) -> np.ndarray:
    texts, end = [], 0
    try:
        while end + _LENGTH.size <= len(raw):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(raw, end)[0]
            texts.append(raw[start:end].decode())
    except UnicodeDecodeError:
        raise _refusal(port, "data", f"must be UTF-8 in row {len(texts) // port.width + 1}") from None
    if end != len(raw):
        raise _refusal(port, "binary_data_size", "must end where a string ends, each led by its length in four bytes")
    return np.array(texts, dtype=object)


def _refusal(port: TensorSpec, field: str, rule: str) -> InputError:
    return InputError(f"In input {port.name!r}, {field!r} {rule}.")
