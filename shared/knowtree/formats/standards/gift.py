"""A question bank in GIFT, as the Moodle XML that Moodle would make of it."""

import re
from collections.abc import Iterator
from decimal import Decimal
from xml.etree.ElementTree import SubElement

from knowtree.course.elements import as_number
from knowtree.errors import RowsError
from knowtree.formats.standards.markup import COMMENT, Tag
from knowtree.items.text import plain

_ESCAPE = re.compile(r"\\([\\:#={}~n])")
_HIDDEN = {sign: chr(0xFDD0 + n) for n, sign in enumerate("\\:#={}~n")}
"""While a question is taken apart, a noncharacter stands in for each escaped sign."""
_SHOWN = str.maketrans({code: "\n" if sign == "n" else sign for sign, code in _HIDDEN.items()})
_FORMAT = re.compile(r"\s*\[(html|moodle|plain|markdown)\]")
_WEIGHT = re.compile(r"\s*%(-?[\d.]+)%")
_CATEGORY = "$CATEGORY:"
_SIGNS = re.compile(
    r"^\s*(\$CATEGORY:|::)|(?<![\"\\])\{\s*([=~#]|(T|F|TRUE|FALSE)\s*[#}])", re.MULTILINE
)
_TRUTHS = {"T": True, "TRUE": True, "F": False, "FALSE": False}
_NAME_LENGTH = 80


def is_gift(text: str) -> bool:
    return _SIGNS.search(text[:20_000]) is not None


def as_quiz(text: str, source: str) -> Tag:
    """Raises with the line of each question whose braces do not pair."""
    quiz, problems = Tag("quiz"), []
    for line, comments, written in _paragraphs(text):
        body = _ESCAPE.sub(lambda found: _HIDDEN[found[1]], written)
        if body.startswith(_CATEGORY):
            category = SubElement(quiz, "question", type="category")
            _add(category, "category", body.removeprefix(_CATEGORY))
        elif body.count("{") != body.count("}") or body.find("}") < body.find("{"):
            problems.append((line, r"the braces do not pair; write one in a text as \{ or \}"))
        elif body.count("{") > 1:
            problems.append((line, "a question has one { }; put a blank line before the next"))
        else:
            _add_question(quiz, comments, body)
    if problems:
        raise RowsError(source, problems)
    return quiz


def _paragraphs(text: str) -> Iterator[tuple[int, str, str]]:
    """Each question's or category's first line, its comments, and its other lines."""
    first, comments, lines = 0, list[str](), list[str]()
    for number, line in enumerate([*map(str.strip, text.splitlines()), ""], 1):
        if line.startswith("//"):
            comments.append(line)
        elif line:
            first = first if lines else number
            lines.append(line)
        if not line or line.startswith(_CATEGORY):
            if lines:
                yield first, " ".join(comments), "\n".join(lines)
            comments, lines = [], []


def _add_question(quiz: Tag, comments: str, body: str) -> None:
    number = re.search(r"question: *\d+", comments)
    if number:
        SubElement(quiz, COMMENT, text=number[0])
    question, name = SubElement(quiz, "question"), ""
    titled = re.match(r"::(.*?)::", body, re.DOTALL)
    if titled:
        name, body = titled[1], body[titled.end() :]
    before, brace, rest = body.partition("{")
    answers, _, after = rest.partition("}")
    stem = _text(f"{before}___{after}" if after.strip() else before)
    _add(question, "name", name or plain(stem)[:_NAME_LENGTH])
    SubElement(question, "questiontext").text = stem
    for field, value in re.findall(r"\[(id|tag):((?:\\\]|[^\]])+)\]", comments):
        _add(question, "idnumber" if field == "id" else "tag", value.replace("\\]", "]"))
    answers = answers.partition("####")[0].strip()
    question.set("type", _add_answers(question, answers) if brace else "description")


def _add_answers(question: Tag, answers: str) -> str:
    """Return the question's type, which only the signs in its answers tell."""
    if not answers:
        return "essay"
    if answers.startswith("#"):
        for option in _options(answers[1:].partition("~")[0], "="):
            _add_number(question, option)
        return "numerical"
    if "~" in answers:
        for option in _options(answers.replace("=", "~="), "~"):
            _add_option(question, option.removeprefix("="), 100 if option[0] == "=" else 0)
        has_one = sum(as_number(a.get("fraction", "")) == 100 for a in question.iter("answer")) == 1
        _add(question, "single", str("=" in answers or has_one))
        return "multichoice"
    if "=" in answers and "->" in answers:
        for asked, _, answer in (pair.partition("->") for pair in _options(answers, "=")):
            _add(_add(question, "subquestion", asked), "answer", answer)
        return "matching"
    truth = _TRUTHS.get(answers.partition("#")[0].strip())
    if truth is not None:
        _add_option(question, str(truth), 100)
        return "truefalse"
    for option in _options(answers, "="):
        _add_option(question, option, 100)
    return "shortanswer"


def _options(answers: str, sign: str) -> list[str]:
    """Each without its feedback."""
    return [text for part in answers.split(sign) if (text := part.partition("#")[0].strip())]


def _add_option(question: Tag, option: str, usual_weight: int) -> Tag:
    weighted = _WEIGHT.match(option)
    answer = _add(question, "answer", option[weighted.end() :] if weighted else option)
    answer.set("fraction", weighted[1] if weighted else str(usual_weight))
    return answer


def _add_number(question: Tag, option: str) -> None:
    """It is `3.14:0.01`, or the range `3.13..3.15`."""
    weighted = _WEIGHT.match(option)
    weight = weighted[0] if weighted else ""
    value, _, tolerance = option.removeprefix(weight).partition(":")
    low, _, high = map(as_number, value.partition(".."))
    if isinstance(low, Decimal) and isinstance(high, Decimal):
        value, tolerance = str((low + high) / 2), str((high - low) / 2)
    _add(_add_option(question, weight + value, 100), "tolerance", tolerance)


def _add(parent: Tag, name: str, written: str) -> Tag:
    field = SubElement(parent, name)
    SubElement(field, "text").text = _text(written)
    return field


def _text(written: str) -> str:
    marked = _FORMAT.match(written)
    return written[marked.end() if marked else 0 :].translate(_SHOWN).strip()
