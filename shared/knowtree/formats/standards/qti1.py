"""Quizzes and question banks in QTI 1.2, which Canvas exports.

An item has no key as such. It has rules that award points, and the key is what earns the most.
"""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial
from string import ascii_uppercase
from typing import NamedTuple

from knowtree.course.elements import Element, as_number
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
from knowtree.formats.standards.markup import Tag, text_in
from knowtree.items.text import plain

_RESPONSES = ("response_lid", "response_str", "response_num", "response_xy", "response_grp")
_UNKEYED = ("essay", "file_upload", "calculated", "hot_spot", "categorization", "ordering")
_LOWER, _UPPER = ("vargte", "vargt"), ("varlte", "varlt")
_GENERIC_TITLE = re.compile(r"(question ?\d*)?", re.IGNORECASE)


class _Rule(NamedTuple):
    """The comparisons with one response that earn so many points."""

    points: Decimal
    tests: list[Tag]


def add_items(bank: Bank, documents: Iterable[Tag]) -> None:
    """A Canvas course holds each quiz twice, and a quiz's questions again in their banks.

    Each is taken once: from the first document that has it, and from a quiz before a bank.
    """
    holders = [holder for document in documents for holder in _holders(document)]
    seen_holders, copied = set[tuple[str, str]](), set[str]()
    for holder in sorted(holders, key=lambda holder: holder.tag == "objectbank"):
        title = holder.get("title") or _metadata(holder).get("bank_title", "")
        name = (holder.get("ident", ""), title)
        if name in seen_holders and name[0]:
            continue
        seen_holders.add(name)
        for item, path in _placed(holder, [title]):
            if holder.tag != "objectbank" or item.get("ident") not in copied:
                _add_item(bank, item, path)
            copied.add(_metadata(item).get("assessment_question_identifierref", ""))


def _holders(document: Tag) -> list[Tag]:
    return [tag for tag in document if tag.tag in ("assessment", "objectbank")] or [document]


def _placed(tag: Tag, above: list[str]) -> Iterator[tuple[Tag, list[str]]]:
    """A section inside the outermost one is a group of questions, and so a category."""
    for child in tag:
        if child.tag == "item":
            yield child, above
        elif child.tag == "section":
            is_outermost = tag.tag == "assessment" and len(tag.findall("section")) == 1
            yield from _placed(child, above if is_outermost else [*above, child.get("title", "")])


def _metadata(tag: Tag) -> dict[str, str]:
    fields = [*tag.iterfind("qtimetadata/*"), *tag.iterfind("itemmetadata/qtimetadata/*")]
    return {f.findtext("fieldlabel", ""): f.findtext("fieldentry", "") for f in reversed(fields)}


def _add_item(bank: Bank, item: Tag, path: list[str]) -> None:
    shown = item.find("presentation")
    responses = [tag for tag in item.iterfind("presentation//*") if tag.tag in _RESPONSES]
    stem = "" if shown is None else _shown(shown)
    title, id_ = tidy(item.get("title", "")), tidy(item.get("ident", ""))
    name = (
        (tidy(stem)[:100] if _GENERIC_TITLE.fullmatch(title) else "") or title or id_ or "Question"
    )
    kind = _metadata(item).get("question_type", "").removesuffix("_question")
    if kind == "text_only" or not (responses or kind):
        bank.remarks["left out, as it asks nothing"].append(name)
    else:
        bank.add(
            BankItem(id_ or name, name, [Category(path)]),
            stem,
            partial(_keyed, item, kind, responses),
        )


def _shown(tag: Tag) -> str:
    """Its text, without that of the responses in it."""
    texts = [
        plain(text_in(child)) if child.tag == "mattext" else _shown(child)
        for child in tag
        if child.tag not in _RESPONSES
    ]
    return " ".join(filter(None, texts))


def _keyed(item: Tag, kind: str, responses: list[Tag]) -> Keyed:
    if kind in _UNKEYED or not responses:
        raise UnmarkableError(kind.replace("_", " "))
    if len(responses) == 1 and kind != "fill_in_multiple_blanks" and _labels(responses[0]):
        return _lone_choice(item, responses[0], kind)
    return numbered(_element(item, response, kind) for response in responses[:100])


def _lone_choice(item: Tag, response: Tag, kind: str) -> Keyed:
    """Its options are A, B and so on, or true and false."""
    labels = _labels(response)
    if len(labels) > len(ascii_uppercase):
        raise UnmarkableError(f"over {len(ascii_uppercase)} options")
    texts = [text.lower() for text in labels.values()]
    is_truth = sorted(texts) == ["false", "true"]
    ids = dict(zip(labels, texts if is_truth else ascii_uppercase, strict=False))
    several = kind == "multiple_answers" or _cardinality(response) == "multiple"
    key = [ids.get(value, "") for value in _right(item, response, several=several)]
    element = choice(key, ids.values(), several=several)
    return Keyed([element], [] if is_truth else list(labels.values()))


def _element(item: Tag, response: Tag, kind: str) -> Element:
    labels, several = _labels(response), _cardinality(response) == "multiple"
    if labels and kind == "fill_in_multiple_blanks":  # Each label is an accepted text.
        if any(
            tag.get("scoring_algorithm", "TextInChoices") != "TextInChoices"
            for tag in response.iter()
        ):
            raise UnmarkableError("marking rules of its own")
        return Element(type="text", key=tuple(filter(None, labels.values())))
    if labels:
        key = [labels.get(value, "") for value in _right(item, response, several=several)]
        return choice(key, labels.values(), several=several)
    if response.tag in ("response_xy", "response_grp"):
        raise UnmarkableError("a point or a group")
    types = {tag.get("fibtype", "").lower() for tag in response.iter("render_fib")}
    if kind == "numerical" or response.tag == "response_num" or types & {"decimal", "integer"}:
        return _number(_best(_rules(item, response)))
    return Element(type="text", key=tuple(_right(item, response)))


def _labels(response: Tag) -> dict[str, str]:
    """The text of each option, by its id."""
    labels = response.iterfind("render_choice//response_label")
    return {label.get("ident", ""): _shown(label) for label in labels}


def _cardinality(response: Tag) -> str:
    found = response.get("rcardinality", "").lower()
    if found == "ordered":
        raise UnmarkableError("ordering")
    return found


def _right(item: Tag, response: Tag, *, several: bool = False) -> list[str]:
    """The values that earn the most or, if `several` are to be chosen, that earn anything."""
    rules = _rules(item, response)
    tests = [test for rule in (rules if several else _best(rules)) for test in rule.tests]
    if any(test.tag != "varequal" for test in tests):
        raise UnmarkableError("marking rules of its own")
    if not _labels(response) and any(test.get("case", "").lower() == "yes" for test in tests):
        raise UnmarkableError("text in which case matters")
    return list(dict.fromkeys(filter(None, map(text_in, tests))))


def _rules(item: Tag, response: Tag) -> list[_Rule]:
    rules = []
    for condition in item.iterfind("resprocessing/respcondition"):
        awards = [s for s in condition.iterfind("setvar") if s.get("action") != "Subtract"]
        points = max((as_number(text_in(s)) or Decimal(0) for s in awards), default=Decimal(0))
        tests = [t for t in _asserted(condition) if t.get("respident") == response.get("ident")]
        if points > 0 and tests:
            rules.append(_Rule(points, tests))
    if not rules:
        raise UnmarkableError("no answer earns points")
    return rules


def _asserted(tag: Tag) -> Iterator[Tag]:
    """The tags beneath, apart from those under a `not`."""
    for child in tag:
        if child.tag != "not":
            yield child
            yield from _asserted(child)


def _best(rules: list[_Rule]) -> list[_Rule]:
    most = max(rule.points for rule in rules)
    return [rule for rule in rules if rule.points == most]


def _number(rules: list[_Rule]) -> Element:
    """Canvas gives a number with a margin as the number itself, or a range around it."""
    if len(rules) > 1:
        raise UnmarkableError(f"{len(rules)} right numbers")
    tests = rules[0].tests
    exact, lows, highs = (
        {as_number(text_in(test)) for test in tests if test.tag in names} - {None}
        for names in (("varequal",), _LOWER, _UPPER)
    )
    low, high = (lows, highs) if lows or highs else (exact, exact)
    if len(low) != 1 or len(high) != 1:
        raise UnmarkableError("no one number or range that is right")
    least, most = Decimal(str(*low)), Decimal(str(*high))
    return Element(type="number", key=(str((least + most) / 2),), tolerance=abs(most - least) / 2)
