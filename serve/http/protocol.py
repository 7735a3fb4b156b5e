"""The Open Inference Protocol's model metadata and `infer`, with Triton's extension for binary tensors.

The tensors are those of the graph, so a client can move between this server and Triton unchanged.
"""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Scope

from growboost.models import InputError
from growboost.models.wording import listed
from growboost.serve.http.messages import JsonReply, Message, ParsedRequest, from_json, max_rows, to_json
from growboost.serve.http.tensors import TensorSpec, decode, to_bytes
from growboost.serve.scoring.predictor import Predictor
from growboost.tables import check_exposure
from growboost.tables.parsing.texts import check_lengths

VERSION = "1"
JSON_LENGTH = "Inference-Header-Content-Length"
_JSON_LENGTH_KEY = JSON_LENGTH.lower().encode()


class Protocol:
    def __init__(self, predictor: Predictor, name: str) -> None:
        self.name, self._predictor = name, predictor
        self.inputs = {
            tensor.name: TensorSpec.of(tensor.name, tensor.dtype, len(tensor.columns)) for tensor in predictor.inputs
        }
        self.outputs = {
            output.name: TensorSpec.of(output.name, output.dtype, output.width) for output in predictor.outputs
        }
        self._numeric = [tensor.name for tensor in predictor.inputs if tensor.kind == "numeric"]
        self._categorical = [tensor.name for tensor in predictor.inputs if tensor.kind == "categorical"]
        self._max_rows = max_rows(predictor.schema)

    def check_path(self, scope: Scope) -> None:
        named = scope.get("path_params", {})
        name, version = named.get("name", self.name), named.get("version", VERSION)
        if name != self.name:
            raise HTTPException(404, f"There is no model {name!r}; this server has {self.name!r}.")
        if version != VERSION:
            raise HTTPException(404, f"There is no version {version!r}; this server has version {VERSION}.")

    def metadata(self) -> dict[str, Any]:
        schema = self._predictor.schema
        meanings = {
            "prediction": _list_parameter("columns", schema.outputs),
            "probabilities": _list_parameter("classes", schema.classes),
        }
        for entry in self._predictor.metadata["inputs"]:
            meanings[entry["name"]] = _list_parameter("columns", entry["columns"])
        inputs, outputs = (
            [port.describe() | {"parameters": meanings[name]} for name, port in ports.items()]
            for ports in (self.inputs, self.outputs)
        )
        return {
            "name": self.name,
            "versions": [VERSION],
            "platform": "onnx_onnxv1",
            "inputs": inputs,
            "outputs": outputs,
        }

    def parse(self, message: Message) -> ParsedRequest:
        self.check_path(message.scope)
        body = message.body
        length = message.headers.get(_JSON_LENGTH_KEY, b"%d" % len(body))
        if not (length.isdigit() and len(length) < 20 and int(length) <= len(body)):
            raise InputError(f"{JSON_LENGTH} must be the number of bytes of JSON at the start of the body.")
        content = from_json(body[: int(length)])
        if type(content) is not dict:
            raise InputError("The body must be an object with 'inputs'.")
        if not isinstance(content.get("id"), str | None):
            raise InputError("'id' must be a string.")
        numeric, categorical = self._pack(self._decode(content, body, int(length)))
        if (schema := self._predictor.schema).exposure is not None:
            check_exposure(numeric[:, schema.exposure_index], schema.exposure, "the request")
        check_lengths(categorical, schema, "the request")
        return ParsedRequest(
            numeric, categorical, functools.partial(self._reply, content.get("id"), self._wanted(content))
        )

    def _decode(self, content: dict[str, Any], body: bytes, start: int) -> dict[str, np.ndarray]:
        arrays = {}
        for name, tensor in _by_name(content, "inputs", self.inputs).items():
            raw, size = None, _parameter(tensor, "binary_data_size")
            if size is not None:
                if type(size) is not int or not 0 <= size <= len(body) - start:
                    raise InputError(f"In input {name!r}, 'binary_data_size' must count bytes that follow the JSON.")
                raw, start = body[start : start + size], start + size
            arrays[name] = decode(self.inputs[name], tensor, raw, self._max_rows)
        if start < len(body):
            raise InputError(f"The body has {len(body) - start} bytes more than each 'binary_data_size' adds up to.")
        if len(arrays) < len(self.inputs):
            raise InputError(f"'inputs' lacks {next(name for name in self.inputs if name not in arrays)!r}; add it.")
        return arrays

    def _pack(self, arrays: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        first = next(iter(arrays))
        n_rows = len(arrays[first])
        for name, array in arrays.items():
            if len(array) != n_rows:
                raise InputError(f"In input {name!r}, 'shape' must have as many rows as {first!r} has: {n_rows}.")

        def join(names: list[str], dtype: type) -> np.ndarray:
            if len(names) == 1:
                return arrays[names[0]]
            return np.concatenate([np.empty((n_rows, 0), dtype), *(arrays[name] for name in names)], axis=1)

        return join(self._numeric, float), join(self._categorical, object)

    def _wanted(self, content: dict[str, Any]) -> dict[str, bool]:
        """The outputs to send, each with whether it goes as bytes."""
        is_binary = bool(_parameter(content, "binary_data_output"))
        if content.get("outputs") in (None, []):
            return dict.fromkeys(self.outputs, is_binary)
        asked = _by_name(content, "outputs", self.outputs)
        for name, output in asked.items():
            if _parameter(output, "classification"):
                raise InputError(f"In output {name!r}, 'classification' is not supported; 'prediction' has the label.")
        return {name: bool(_parameter(output, "binary_data", is_binary)) for name, output in asked.items()}

    def _reply(self, request_id: str | None, wanted: dict[str, bool], outputs: dict[str, np.ndarray]) -> Response:
        tensors, raw = [], []
        for name, is_binary in wanted.items():
            array = outputs[name]
            tensor = self.outputs[name].describe(len(array))
            if is_binary:
                raw.append(to_bytes(array))
                tensor["parameters"] = {"binary_data_size": len(raw[-1])}
            else:
                tensor["data"] = array.ravel().tolist() if array.dtype == object else array.ravel()
            tensors.append(tensor)
        content = {"model_name": self.name, "model_version": VERSION, "outputs": tensors}
        if request_id is not None:
            content["id"] = request_id
        if not raw:
            return JsonReply(content)
        header = to_json(content)
        return Response(b"".join([header, *raw]), 200, {JSON_LENGTH: str(len(header))}, "application/octet-stream")


def _list_parameter(name: str, items: Iterable[Any]) -> dict[str, str]:
    """The protocol allows a parameter only a string, a number or a boolean, so a list goes as its JSON text."""
    return {name: to_json(list(map(str, items))).decode()}


def _by_name(content: dict[str, Any], field: str, ports: dict[str, TensorSpec]) -> dict[str, dict[str, Any]]:
    if type(content.get(field)) is not list:
        raise InputError(f"{field!r} must be a list of tensors.")
    tensors = {}
    for index, tensor in enumerate(content[field]):
        name = tensor.get("name") if type(tensor) is dict else None
        if type(name) is not str:
            raise InputError(f"{field}[{index}] must be an object with a 'name'.")
        if name not in ports:
            raise InputError(f"{field!r} names {name!r}, but the model has {listed(ports)}.")
        if name in tensors:
            raise InputError(f"{field!r} names {name!r} twice; remove one.")
        tensors[name] = tensor
    return tensors


def _parameter(holder: dict[str, Any], name: str, default: Any = None) -> Any:
    parameters = holder.get("parameters")
    if parameters is None:
        return default
    if type(parameters) is not dict:
        raise InputError("'parameters' must be an object.")
    return parameters.get(name, default)
