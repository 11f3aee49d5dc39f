"""A question bank in Moodle XML."""

import re
from collections.abc import Callable
from functools import partial
from string import ascii_uppercase

from knowtree.course.elements import as_number
from knowtree.formats.standards import cloze
from knowtree.formats.standards.bank import (
    Bank,
    BankItem,
    Category,
    Keyed,
    UnmarkableError,
    choice,
    numbered,
)
from knowtree.formats.standards.case import tidy
from knowtree.formats.standards.cloze import Option, number, right, text
from knowtree.formats.standards.markup import COMMENT, Tag
from knowtree.items.text import plain

_PARAGRAPH = re.compile(r"<p>([^<>&]*)</p>")
_GAP = re.compile(r"\[\[(\d{1,4})\]\]")
_CONTEXT = re.compile(r"^\$\w+\$(/top(?=/|$))?")


def read_quiz(quiz: Tag, source: str, *, numbers: bool = False) -> Bank:
    """An item's id is its ID number or else its name; with `numbers`, Moodle's own number."""
    bank, path, category, comment = Bank(source), list[str](), "", ""
    for question in quiz:
        if question.tag != "question":
            comment = question.get("text", "") if question.tag == COMMENT else ""
            continue
        kind, id_number = question.get("type", ""), _field(question, "idnumber")
        found, comment = re.fullmatch(r"\s*question: *([1-9]\d*)\s*", comment), ""
        stem = _field(question, "questiontext")
        name = tidy(_field(question, "name")) or tidy(plain(stem)) or "Question"
        if kind == "category":
            # A slash in a category's name is doubled.
            names = _CONTEXT.sub("", _field(question, "category")).replace("//", "\0").split("/")
            path, category = [part.replace("\0", "/") for part in names if part.strip()], id_number
        elif kind in ("description", "random"):
            bank.remarks[f"left out, as no question of its own ({kind})"].append(name)
        else:
            tags = [_field(tag, "text") for tag in question.iter("tag")]
            id_ = found[1] if numbers and found else tidy(id_number) or name
            shown = cloze.PART.sub("___", stem) if kind in ("cloze", "multianswer") else stem
            shown = _GAP.sub("___", shown) if kind in ("gapselect", "ddwtos") else shown
            item = BankItem(id_, name, [Category(path, category)], codes=tags)
            bank.add(item, _shown(shown), partial(_TYPES.get(kind, _unsupported), question))
    return bank


def _shown(html: str) -> str:
    """Most texts are one bare paragraph, which needs no parser."""
    found = _PARAGRAPH.fullmatch(html)
    return plain(found[1] if found else html)


def _field(tag: Tag, name: str) -> str:
    """Most fields hold their text in a `text`, and old files have it bare."""
    child = tag.find(name)
    return "" if child is None else (child.findtext("text") or child.text or "").strip()


def _options(question: Tag, clean: Callable[[str], str] = str) -> list[Option]:
    return [
        Option(
            clean(_field(answer, "text")),
            as_number(answer.get("fraction", "")) or 0,
            _field(answer, "tolerance"),
        )
        for answer in question.findall("answer")
    ]


def _unsupported(question: Tag) -> Keyed:
    raise UnmarkableError(tidy(question.get("type", "")) or "no type")


def _multichoice(question: Tag) -> Keyed:
    options = _options(question, _shown)
    if len(options) > len(ascii_uppercase):
        raise UnmarkableError(f"over {len(ascii_uppercase)} options")
    lettered = [
        option._replace(text=id_) for option, id_ in zip(options, ascii_uppercase, strict=False)
    ]
    several = _field(question, "single").lower() in ("false", "0")
    element = choice(
        right(lettered, several), (option.text for option in lettered), several=several
    )
    return Keyed([element], [option.text for option in options])


def _truefalse(question: Tag) -> Keyed:
    return Keyed([choice(right(_options(question, str.lower)), ("true", "false"))])


def _shortanswer(question: Tag) -> Keyed:
    return Keyed([text(_options(question), _field(question, "usecase") == "1")])


def _numerical(question: Tag) -> Keyed:
    if question.find("units/unit") is not None:
        raise UnmarkableError("a number with units")
    return Keyed([number(_options(question))])


def _matching(question: Tag) -> Keyed:
    """A pair with no question is a distractor."""
    pairs = [
        (_field(pair, "text"), plain(_field(pair, "answer")))
        for pair in question.iterfind("subquestion")
    ]
    answers = [answer for _, answer in pairs]
    return numbered(choice([answer], answers) for asked, answer in pairs if asked)


def _gaps(question: Tag) -> Keyed:
    """[[2]] is a gap for the second choice, which is offered with the rest of its group."""
    tags = [*question.iterfind("selectoption"), *question.iterfind("dragbox")]
    choices = {
        str(n): (plain(_field(t, "text")), _field(t, "group")) for n, t in enumerate(tags, 1)
    }
    keys = [choices.get(n, ("", "")) for n in _GAP.findall(_field(question, "questiontext"))]
    return numbered(
        choice([key], (text for text, choice_group in choices.values() if choice_group == group))
        for key, group in keys
    )


def _cloze(question: Tag) -> Keyed:
    return numbered(cloze.elements(_field(question, "questiontext")))


_TYPES: dict[str, Callable[[Tag], Keyed]] = {
    "multichoice": _multichoice,
    "truefalse": _truefalse,
    "shortanswer": _shortanswer,
    "numerical": _numerical,
    **dict.fromkeys(("matching", "match"), _matching),
    **dict.fromkeys(("gapselect", "ddwtos"), _gaps),
    **dict.fromkeys(("cloze", "multianswer"), _cloze),
}
