"""The OpenAPI document of the whole system, from the table of calls."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

from pydantic import TypeAdapter

from knowtree.contracts import calls
from knowtree.contracts.calls import EVERY_CALL, Call
from knowtree.contracts.course_file import CourseDocument
from knowtree.contracts.events import Answer
from knowtree.contracts.replies import Problem

_JSON, _LINES, _FILE = "application/json", "application/x-ndjson", "application/octet-stream"
_BINARY = {"type": "string", "format": "binary"}
_Schema = dict[str, Any]
_Mode = Literal["validation", "serialization"]
_REFERENCE = "#/components/schemas/{model}"


@cache
def document() -> _Schema:
    """Each operation's tag is the service that answers it."""
    # Replies are described as they would be read, so that each type has one schema and one name.
    mode: _Mode = "validation"
    types = {Problem, CourseDocument, Answer}
    types |= {call.reply for call in EVERY_CALL.values()} - {bytes, None}  # type: ignore[arg-type]
    types |= {
        call.request for call in EVERY_CALL.values() if call.body in ("json", "each", "items")
    }
    found, definitions = TypeAdapter.json_schemas(
        [(kind, mode, TypeAdapter(kind)) for kind in sorted(types, key=str)],
        ref_template=_REFERENCE,
    )
    schemas = {kind: schema for (kind, _), schema in found.items()}
    problem = {"description": "A refusal.", "content": {_JSON: {"schema": schemas[Problem]}}}
    paths: dict[str, _Schema] = {}
    for name, call in EVERY_CALL.items():
        method, path = call.route.split()
        operation = {
            "operationId": name.lower(),
            "tags": [call.service],
            "description": call.summary,
            "parameters": list(_parameters(call)),
            "responses": _success(call, schemas) | {"4XX": problem, "503": problem},
        }
        content = _request_content(call, schemas, definitions["$defs"])
        if content:
            operation["requestBody"] = {"required": True, "content": content}
        if call is calls.XAPI_ABOUT:
            operation["security"] = []
        paths.setdefault(f"/v1{path}", {})[method.lower()] = operation
    paths["/healthz"] = {"get": _of_every_server("get_health", "It is healthy.") | {"security": []}}
    paths["/metrics"] = {"get": _of_every_server("get_metrics", "In Prometheus's text format.")}
    return {
        "openapi": "3.1.0",
        "info": {"title": "knowtree", "version": version("knowtree")},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}],
    }


def _of_every_server(name: str, success: str) -> _Schema:
    return {"operationId": name, "responses": {"200": {"description": success}}}


def _parameters(call: Call) -> Iterator[_Schema]:
    if call.body in ("json", "each"):
        return
    schema = call.request.model_json_schema()
    for name, field in schema["properties"].items():
        if name != call.body:
            # A parameter cannot be null: it is left out instead.
            field = {key: value for key, value in field.items() if value is not None}
            field |= field.pop("anyOf", [{}])[0]
            required = name in schema.get("required", ())
            yield {"name": name, "in": "query", "required": required, "schema": field}


def _request_content(call: Call, schemas: dict[Any, _Schema], definitions: _Schema) -> _Schema:
    if call.body == "json":
        return {_JSON: {"schema": schemas[call.request]}}
    if call.body == "each":
        one = schemas[call.request]
        return {_JSON: {"schema": {"oneOf": [one, {"type": "array", "items": one}]}}}
    if call.body == "items":
        return {_JSON: {"schema": definitions[call.request.__name__]["properties"]["items"]}}
    if call.body == "lines":
        return {_LINES: {"schema": schemas[Answer]}}
    if call in (calls.PUBLISH_COURSE, calls.PREVIEW_COURSE):
        return {_JSON: {"schema": schemas[CourseDocument]}, _FILE: {"schema": _BINARY}}
    if call.body == "file":
        return {_FILE: {"schema": _BINARY}}
    if call.body == "raw" and call is not calls.XAPI_ABOUT:
        return {_JSON: {"schema": {"type": ["object", "array"]}}}
    return {}


def _success(call: Call, schemas: dict[Any, _Schema]) -> _Schema:
    if call.reply is None:
        return {"204": {"description": "It was taken."}}
    content: _Schema
    if call.reply is bytes:
        content = {call.media_type: {"schema": _BINARY}}
    elif call.body == "each":
        results = {"results": {"type": "array", "items": schemas[call.reply]}}
        many = {"type": "object", "properties": results, "required": ["results"]}
        content = {_JSON: {"schema": {"anyOf": [many, schemas[call.reply]]}}}
    else:
        content = {_LINES if call.body == "lines" else _JSON: {"schema": schemas[call.reply]}}
    return {"200": {"description": "The reply.", "content": content}}
