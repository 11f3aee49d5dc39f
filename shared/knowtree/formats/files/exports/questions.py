"""Matches the questions of a quiz's report to a course's items."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from knowtree.course.elements import folded
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, NotFoundError, listed, quoted
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table

_NUMBERED_ITEM = re.compile(r"(.*?)(?<![^\W_])(?:q|question)[\W_]*(\d+)")
_KIND_OF_REPORT = (
    r"(?<![^\W_])(?:grades|responses|(?:quiz )?student analysis(?: report)?)(?![^\W_])"
)
_COPY_NUMBER = r"\s*\(\d+\)$"
_BY_ID = "by id"
"""Stands for every quiz whose questions have ids of their own."""


class Question(NamedTuple):
    label: str
    """Its number in the quiz, or its id."""
    text: str = ""
    counts: bool = True
    """One that is worth nothing says nothing, and needs no item."""


class Quiz(NamedTuple):
    name: str
    questions: list[Question]
    has_ids: bool = False

    @property
    def key(self) -> str:
        """What a course remembers it under."""
        return _BY_ID if self.has_ids else words_of(self.name)


class Matching(NamedTuple):
    items: dict[str, str]
    """By label; "" for a question that is left out."""
    is_guess: bool = False
    """Whether nothing but the numbers, as in Q1 and Q2, says that these are this quiz's items."""
    is_stated: bool = False


def quiz_name(table: Table) -> str:
    """The user's name for it, or else the file's without the kind of report."""
    stem = re.sub(_COPY_NUMBER, "", PurePath(table.source).stem)
    parts = re.split(_KIND_OF_REPORT, stem, flags=re.IGNORECASE)
    return table.reading.quiz or next((part.strip(" -_") for part in parts if words_of(part)), "")


def proposed(table: Table, quiz: Quiz, course: Course) -> Matching:
    """As many of the questions as can be matched. What the user states comes first."""
    reading, labels = table.reading, [question.label for question in quiz.questions]
    strangers = reading.match.keys() - set(labels)
    if strangers:
        raise NotFoundError(
            f"{table.source} has no question {listed(sorted(strangers))}; it has {listed(labels)}"
        )
    if reading.by_position is not None:
        found = Matching(_by_position(table, labels, course), is_stated=True)
    else:
        found = _unstated(quiz, course)
    items = {label: item for label, item in found.items.items() if label in labels}
    items = {label: item for label, item in items.items() if not item or item in course.items}
    stated = {label: item for label, item in reading.match.items() if items.get(label) != item}
    return Matching(items | stated, found.is_guess, found.is_stated or bool(stated))


def matched(table: Table, quiz: Quiz, course: Course) -> Matching:
    """Raises unless every question that counts has an item of its own, or is left out."""
    found = proposed(table, quiz, course)
    items = list(filter(None, found.items.values()))
    for item in items:
        course.find_item(item)
    shared = [item for item, count in Counter(items).items() if count > 1]
    if shared:
        raise KnowtreeError(f"{table.source}: two questions are matched to {listed(shared)}")
    lacking = [q.label for q in quiz.questions if q.counts and q.label not in found.items]
    if lacking:
        known = [name for name in course.quizzes if name != _BY_ID]
        advice = f" If it is the quiz {listed(known)}, say so with --quiz NAME." if known else ""
        raise NotFoundError(
            f"{table.source} is a report of the quiz {quoted(quiz.name)}, and course "
            f"{quoted(course.id)} has no item for its question {listed(lacking)}. Match them with "
            f"--by-position, or each with --match {lacking[0]}=ITEM.{advice}"
        )
    return found


def remembering(course: Course, quiz: Quiz, matching: Matching) -> Course:
    """The course with this matching, which the quiz's next report then gets with no option."""
    if not (matching.is_guess or matching.is_stated):
        return course
    if quiz.has_ids:
        items = {**course.quizzes.get(quiz.key, {}), **matching.items}
    else:
        items = {q.label: matching.items.get(q.label, "") for q in quiz.questions}
    return replace(course, quizzes={**course.quizzes, quiz.key: items})


def _unstated(quiz: Quiz, course: Course) -> Matching:
    """By what the course remembers, by id or name, by text, and last by bare numbers."""
    labels = {question.label for question in quiz.questions}
    remembered = dict(course.quizzes.get(quiz.key, {}))
    if quiz.has_ids:
        by_id = {label: label for label in labels if label in course.items}
        return Matching(_by_text(quiz, course) | by_id | remembered)
    if remembered:  # A question that is added or taken out moves those after it.
        return Matching(remembered if remembered.keys() == labels else {})
    numbered = _numbered_items(course)
    for name in _names(quiz):
        if name in numbered:
            return Matching(numbered[name] if numbered[name].keys() <= labels else {})
    by_text, bare = _by_text(quiz, course), numbered.get("", {})
    taken = {item for items in course.quizzes.values() for item in items.values()}
    if bare and not by_text and bare.keys() <= labels and taken.isdisjoint(bare.values()):
        return Matching(bare, is_guess=True)
    return Matching(by_text)


def _names(quiz: Quiz) -> list[str]:
    """The quiz's name, and then that without each prefix: Moodle's is `COURSE-Quiz 1`."""
    parts = quiz.name.split("-")
    return [name for start in range(len(parts)) if (name := words_of("-".join(parts[start:])))]


def _numbered_items(course: Course) -> dict[str, dict[str, str]]:
    """Items such as `Quiz 1 Q3`, by their quiz and number."""
    quizzes: dict[str, dict[str, str]] = {}
    for item in course.items:
        found = _NUMBERED_ITEM.fullmatch(item.casefold())
        if found:
            quizzes.setdefault(words_of(found[1]), {}).setdefault(found[2].lstrip("0"), item)
    return quizzes


def _by_text(quiz: Quiz, course: Course) -> dict[str, str]:
    """Each question whose text is the stem of exactly one item, and of no other question."""
    asked = Counter(folded(question.text) for question in quiz.questions)
    items_by_stem: dict[str, list[str]] = {}
    for item, stem in course.stems.items():
        items_by_stem.setdefault(folded(stem), []).append(item)
    found = {}
    for question in quiz.questions:
        items = items_by_stem.get(folded(question.text), [])
        if len(items) == 1 and asked[folded(question.text)] == 1:
            found[question.label] = items[0]
    return found


def _by_position(table: Table, labels: list[str], course: Course) -> dict[str, str]:
    name = table.reading.by_position
    top = course.find(name) if name else 0
    numbers = sorted(n for n in course.walk(top) if course.nodes[n].kind == "item")
    if len(numbers) != len(labels):
        raise KnowtreeError(
            f"{table.source} has {len(labels):,} questions, and {quoted(name or course.id)} has "
            f"{len(numbers):,} items; name the topic or competency that has the quiz's items "
            "with --within NAME"
        )
    return {label: course.nodes[n].id for label, n in zip(labels, numbers, strict=True)}


def words_of(text: str) -> str:
    """Alike for every spelling of a quiz's name."""
    return " ".join(re.findall(r"[^\W_]+", plain(text)))
