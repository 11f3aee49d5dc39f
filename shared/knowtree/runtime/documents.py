"""Checks what callers send, and says in one way why it was refused."""

from codecs import BOM_UTF8
from typing import Any

import msgspec
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from knowtree import limits
from knowtree.contracts.replies import Failure
from knowtree.errors import KnowtreeError, explained, status_of

_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


def parsed_json(content: bytes) -> Any:
    try:
        return from_json(content.removeprefix(BOM_UTF8))
    except ValueError as error:
        raise KnowtreeError(f"the body is not JSON: {error}") from error


def one_or_many(content: bytes) -> Any:
    """A JSON body as one document or a list. An array's parts are left as `Raw` if they can be."""
    if content[:1] == b"[":
        try:
            return _split_array(content)
        except msgspec.DecodeError, RecursionError:
            pass  # a NaN fails only its own document, and anything else gets the usual message
    return parsed_json(content)


def fields_in(document: object) -> object:
    """A document as Python values."""
    return parsed_json(bytes(document)) if type(document) is msgspec.Raw else document


def validated[Request: BaseModel](kind: type[Request], document: object) -> Request:
    """Raises KnowtreeError, with each field that is wrong."""
    try:
        return kind.model_validate(fields_in(document))
    except ValidationError as error:
        raise KnowtreeError(explained(error)) from error


def validated_items(kind: type[BaseModel], documents: list[object]) -> list[BaseModel]:
    """Raises for the first that is wrong, with its number."""
    limits.check_items(len(documents))
    items = []
    for number, document in enumerate(documents, 1):
        try:
            items.append(validated(kind, document))
        except KnowtreeError as error:
            raise KnowtreeError(f"item {number}: {error}") from error
    return items


def failure_of(error: Exception) -> Failure:
    """For one request of a batch. An error that is no refusal is a fault, and is raised again."""
    if not isinstance(error, KnowtreeError):
        raise error
    return {"error": str(error), "code": status_of(error)}
