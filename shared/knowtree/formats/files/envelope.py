"""The format name and version with which every stored JSON document starts."""

from typing import Any

from pydantic_core import from_json

from knowtree.errors import KnowtreeError, newer_format


def opened(data: bytes, name: str, newest: int, source: str) -> dict[str, Any]:
    try:
        document = from_json(data, allow_inf_nan=False)
    except ValueError as error:
        raise KnowtreeError(f"{source} is damaged, or is not a {name} file: {error}") from error
    if not isinstance(document, dict) or document.get("format") != name:
        raise KnowtreeError(f"{source} is not a {name} file")
    if document.get("version") not in range(1, newest + 1):
        raise newer_format(source, document.get("version"), newest)
    return document
