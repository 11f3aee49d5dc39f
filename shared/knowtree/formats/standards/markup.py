"""XML with no entities, of a bounded size, and with names that ignore namespace and spelling."""

from collections.abc import Container
from functools import lru_cache
from xml.etree.ElementTree import Element as Tag
from xml.etree.ElementTree import ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from knowtree import limits
from knowtree.errors import KnowtreeError, LimitError

__all__ = ["COMMENT", "Tag", "parse", "text_in"]

COMMENT = "!"
_BLOCKS = {"p", "div", "br", "li", "td", "th", "tr", "prompt", "blockquote", "h1", "h2", "h3"}


def parse(content: bytes, source: str) -> Tag:
    """QTI 2's `itemBody` and QTI 3's `qti-item-body` both become `itembody`."""
    if len(content) > limits.MODEL_BYTES or content.count(b"<") > limits.XML_TAGS:
        raise LimitError(
            f"{source} has over {limits.MODEL_BYTES // 2**20} MiB or {limits.XML_TAGS:,} tags"
        )
    parser = XMLParser(target=_Builder())
    try:
        parser.feed(content.lstrip())
        root: Tag = parser.close()
    except DefusedXmlException as error:
        raise KnowtreeError(f"{source} declares an entity, which is refused") from error
    except (ParseError, ValueError, LookupError) as error:
        raise KnowtreeError(f"{source} is not well-formed XML: {error}") from error
    return root


def text_in(tag: Tag, without: Container[str] = (), blanks: Container[str] = ()) -> str:
    """On one line. An image gives its description, and one of the `blanks` a line to write on."""
    parts, stack = [], list[Tag | str]([tag])
    while stack:
        top = stack.pop()
        if isinstance(top, str):
            parts.append(top)
        elif top.tag in blanks:
            parts.append("___")
        elif top is tag or not (top.tag in without or top.tag == COMMENT):
            gap = " " * (top.tag in _BLOCKS)
            parts += [gap, top.get("alt", ""), top.text or ""]
            stack += [gap, *(part for child in top[::-1] for part in (child.tail or "", child))]
    return " ".join("".join(parts).split())


class _Builder(TreeBuilder):
    """Keeps the comments directly under the root, where Moodle puts a question's number."""

    _depth = 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Tag:
        self._depth += 1
        if self._depth > limits.XML_DEPTH:
            raise ValueError(f"it is nested over {limits.XML_DEPTH} deep")
        return super().start(_plain(tag), {_plain(name): value for name, value in attrs.items()})

    def end(self, tag: str, /) -> Tag:
        self._depth -= 1
        return super().end(_plain(tag))

    def comment(self, text: str | None, /) -> None:  # type: ignore[override]
        if self._depth == 1:
            super().start(COMMENT, {"text": text or ""})
            super().end(COMMENT)


@lru_cache(1024)
def _plain(name: str) -> str:
    return name.rpartition("}")[2].removeprefix("qti-").replace("-", "").lower()
