"""YAML as text, lists and mappings that know their line. No scalar is ever retyped."""

import unicodedata
from typing import NamedTuple

import yaml

from knowtree.course.outline import Outline
from knowtree.errors import quoted
from knowtree.formats.tables.header import plain


class Part(NamedTuple):
    line: int
    value: str | list[Part] | dict[str, Part]


def parse(text: str, outline: Outline) -> Part:
    """From events, so that an alias has its own line and cannot contain itself."""
    documents: list[Part] = []
    open_parts: list[tuple[yaml.CollectionStartEvent | None, list[Part]]] = [(None, documents)]
    anchors: dict[str | None, Part] = {}
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                open_parts.append((event, []))
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                start, parts = open_parts.pop()
                assert start is not None
                is_list = isinstance(start, yaml.SequenceStartEvent)
                part = Part(_line(start), parts if is_list else _mapping(parts, outline))
                anchors[start.anchor] = part
            elif isinstance(event, yaml.ScalarEvent):
                value = unicodedata.normalize(
                    "NFC", event.value.replace("\N{NO-BREAK SPACE}", " ").strip()
                )
                is_null = value in ("~", "null") and not event.style
                part = anchors[event.anchor] = Part(_line(event), "" if is_null else value)
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    inside = any(s and s.anchor == event.anchor for s, _ in open_parts)
                    why = "cycle: {} contains itself" if inside else "unknown anchor {}"
                    raise outline.error(_line(event), why.format(quoted(event.anchor)))
                part = Part(_line(event), anchors[event.anchor].value)
            else:
                continue
            open_parts[-1][1].append(part)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise outline.error(mark.line + 1 if mark else 1, f"not valid YAML: {problem}") from error
    filled = [document for document in documents if document.value] or [Part(1, {})]
    if len(filled) > 1:
        raise outline.error(filled[1].line, "a file holds one course, and this is a second")
    return filled[0]


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _mapping(parts: list[Part], outline: Outline) -> dict[str, Part]:
    mapping: dict[str, Part] = {}
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        if not isinstance(key.value, str):
            raise outline.error(key.line, "a key must be plain text")
        name = plain(key.value)
        if name in mapping:
            raise outline.error(key.line, f"{quoted(key.value)} is given twice")
        mapping[name] = value
    if "<<" in mapping and isinstance(merged := mapping["<<"].value, dict):
        del mapping["<<"]
        return merged | mapping
    return mapping
