"""A blueprint written as YAML, or as JSON of the same shape."""

import difflib
from collections.abc import Hashable
from typing import Any

import polars as pl
import yaml
from pydantic import ValidationError

from knowtree.contracts.papers import Blueprint
from knowtree.errors import KnowtreeError, explained, quoted
from knowtree.formats.tables import cells
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.source import Source

_MEANT = {"difficulty": "p_correct", "time": "minutes", "items": "length"}


class _Loader(yaml.CBaseLoader):
    """Every scalar stays text, so an item named 007 or `no` is itself."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=node.start_mark)
        return mapping


def read_blueprint(source: Source) -> Blueprint:
    try:
        document = yaml.load(source.text(), _Loader)
        if not isinstance(document, dict):
            raise KnowtreeError("a blueprint is YAML with keys such as length and topics")
        given = {plain(str(key)): value for key, value in document.items() if value != ""}
        return Blueprint.model_validate({key: _value(key, value) for key, value in given.items()})
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        line = mark.line + 1 if mark else 1
        raise KnowtreeError(f"{source.path}, line {line}: not valid YAML: {problem}") from error
    except ValidationError as error:
        raise KnowtreeError(f"{source.path}: {explained(error)}") from error
    except KnowtreeError as error:
        raise KnowtreeError(f"{source.path}: {error}") from error


def _value(key: str, value: object) -> object:
    """A field as people write it, made into what `Blueprint` takes."""
    if key not in Blueprint.model_fields:
        close = difflib.get_close_matches(key, Blueprint.model_fields, 1)
        meant = _MEANT.get(key) or next(iter(close), None)
        hint = f"did you mean {meant}?" if meant else f"it has {', '.join(Blueprint.model_fields)}"
        raise KnowtreeError(f"a blueprint has no key {quoted(key)}; {hint}")
    if key in ("topics", "types") and isinstance(value, dict):
        return {name: _share(name, share) for name, share in value.items()}
    if key in ("p_correct", "tolerance"):
        return _share(key, value)
    if key in ("include", "exclude") and isinstance(value, str):
        return [value]
    if key in ("points", "minutes") and isinstance(value, str):
        return cells.amounts(pl.Series([value]))[0] or value
    return value


def _share(name: str, text: object) -> float:
    share = cells.shares(pl.Series([text]))[0] if isinstance(text, str) else None
    if share is None:
        raise KnowtreeError(
            f"{quoted(name)} needs a share such as 40%, 0.4 or 2/5, not {quoted(text)}"
        )
    return float(share)
