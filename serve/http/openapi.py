"""The OpenAPI description of one model's server, and a Swagger UI page that loads nothing from elsewhere.

A description is rendered as Markdown, so the model's own names appear only as keys, enums and examples.
"""

from typing import Any
from urllib.parse import quote

from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from growboost.models import Schema
from growboost.models.text import MAX_CHARACTERS
from growboost.serve.http.messages import MAX_BODY_BYTES, JsonReply
from growboost.serve.http.protocol import JSON_LENGTH, VERSION, Protocol
from growboost.serve.http.records import Records
from growboost.serve.http.tensors import DATATYPES
from growboost.serve.scoring.example import example_record

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>growboost</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="assets/swagger-ui.css">
<div id="page"></div>
<script src="assets/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "openapi.json", dom_id: "#page", tryItOutEnabled: true, validatorUrl: null})</script>
</html>
"""

_VALUES = {
    "number": {"type": ["number", "null"]},
    "boolean": {"type": ["boolean", "null"]},
    "date": {"type": ["string", "number", "null"], "description": "An ISO date, or seconds since 1970 UTC."},
    "datetime": {"type": ["string", "number", "null"], "description": "An ISO time, or seconds since 1970 UTC."},
    "time": {"type": ["string", "number", "null"], "description": "HH:MM:SS, or seconds since midnight."},
    "category": {"type": ["string", "number", "boolean", "null"]},
    "text": {"type": ["string", "null"], "maxLength": MAX_CHARACTERS},
    "list": {"type": ["array", "null"], "items": {"type": "string"}},
}

Json = dict[str, Any]


def documentation_routes(schema: Schema, protocol: Protocol, records: Records) -> list[BaseRoute]:
    document = _document(schema, protocol, records)
    return [
        Route("/", lambda request: RedirectResponse("docs")),
        Route("/docs", lambda request: HTMLResponse(PAGE)),
        Route("/openapi.json", lambda request: JsonReply(document)),
        # Some installs, editable ones among them, link each file.
        Mount("/assets", StaticFiles(packages=[("growboost.serve.http", "vendor")], follow_symlink=True)),
    ]


def _document(schema: Schema, protocol: Protocol, records: Records) -> Json:
    model = f"/v2/models/{quote(protocol.name)}"
    facts = {
        model: "The model's tensors, with the columns that each holds",
        f"{model}/ready": "Whether the model is ready",
        "/v2": "The server's name and version",
        "/v2/health/live": "Whether the server is alive",
        "/v2/health/ready": "Whether the server is ready",
        "/metrics": "Prometheus metrics: requests, rows and drift",
    }
    limits = f"A request may have {MAX_BODY_BYTES:,} bytes and {records.max_rows:,} rows."
    return {
        "openapi": "3.1.0",
        "info": {"title": protocol.name, "version": VERSION, "description": f"A {schema.task} model. {limits}"},
        "paths": {
            "/predict": {"post": _predict(schema, records)},
            f"{model}/infer": {"post": _infer(schema, protocol)},
            **{
                path: {"get": {"summary": summary, "responses": {"200": {"description": "OK"}}}}
                for path, summary in facts.items()
            },
        },
    }


def _predict(schema: Schema, records: Records) -> Json:
    row = _object({column.name: _VALUES[column.type] for column in schema.columns})
    scores: Json = {name: {"type": "number"} for name in records.names}
    if schema.classes:
        scores["prediction"] = {"type": ["string", "number", "boolean"]}
    explain = {
        "name": "explain",
        "in": "query",
        "description": f"Add this many reasons to each row, for up to {records.max_explained_rows:,} rows.",
        "schema": {"type": "integer", "minimum": 1},
    }
    adverse = {
        "name": "adverse",
        "in": "query",
        "description": "With explain, give only reasons that raise the positive class's probability, or null.",
        "schema": {"type": "boolean"},
    }
    parameters = [explain, adverse] if schema.task == "binary" else [explain]
    example = example_record(schema)
    summary = "Score one record, or a list of them; null is a gap"
    return _operation(summary, parameters, _one_or_many(row), example, _one_or_many(_object(scores)))


def _infer(schema: Schema, protocol: Protocol) -> Json:
    def tensors(names: list[str]) -> Json:
        fields = {"name": {"enum": names}, "datatype": {"enum": list(DATATYPES)}, "shape": _list({"type": "integer"})}
        return _list(_object(fields, data=_list({}), parameters={"type": "object"}))

    text = {"type": "string"}
    wanted = _list(_object({"name": {"enum": list(protocol.outputs)}}, parameters={"type": "object"}))
    request = _object({"inputs": tensors(list(protocol.inputs))}, id=text, outputs=wanted)
    reply = _object({"model_name": text, "model_version": text, "outputs": tensors(list(protocol.outputs))}, id=text)
    typical = iter(column.typical for column in schema.columns)
    inputs = [
        port.describe(1) | {"data": [next(typical) for _ in range(port.width)]} for port in protocol.inputs.values()
    ]
    length = {
        "name": JSON_LENGTH,
        "in": "header",
        "description": "Only with binary tensors: how many bytes of JSON come before them.",
        "schema": {"type": "integer", "minimum": 0},
    }
    return _operation("Score tensors by the Open Inference Protocol", [length], request, {"inputs": inputs}, reply)


def _operation(summary: str, parameters: list[Json], request: Json, example: Json, reply: Json) -> Json:
    error = _object({"error": {"type": "string"}})
    responses = {
        "200": ("The scores, in the order of the rows.", reply),
        "400": ("The request is malformed; the error names the field.", error),
        "413": ("The request has too many bytes or rows.", error),
        "422": ("Under --strict, a row differs from the training table.", error),
    }
    return {
        "summary": summary,
        "parameters": parameters,
        "requestBody": {"required": True, "content": {"application/json": {"schema": request, "example": example}}},
        "responses": {
            status: {"description": description, "content": {"application/json": {"schema": shape}}}
            for status, (description, shape) in responses.items()
        },
    }


def _object(required: Json, **optional: Json) -> Json:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _one_or_many(item: Json) -> Json:
    return {"oneOf": [item, _list(item)]}
