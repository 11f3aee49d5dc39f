"""A quiz's report from any system, as answers or as a course."""

import re
from collections.abc import Mapping
from dataclasses import replace

from knowtree.course.outline import Entry, Outline
from knowtree.course.tree import ROOT, Course, Thresholds
from knowtree.errors import quoted
from knowtree.formats.files.exports import canvas, moodle, questions
from knowtree.formats.files.exports.questions import Matching, Quiz
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes

_SHOWN_PAIRS = 60


def quiz_of(table: Table) -> Quiz | None:
    """The quiz that the table is a report of, if it is one."""
    return moodle.quiz_of(table) or canvas.quiz_of(table)


def as_answers(table: Table, quiz: Quiz, course: Course) -> None:
    """Turn the report into a row for each answer."""
    matching = questions.matched(table, quiz, course)
    if matching.is_guess or matching.is_stated:
        _note_pairs(table, quiz, matching)
    if quiz.has_ids:
        canvas.as_answers(table, matching.items)
    else:
        moodle.as_answers(table, matching.items, course)


def joined(table: Table, course: Course) -> Mapping[str, Mapping[str, str]]:
    """The `Course.quizzes` that make a report's questions this course's items. Empty if the user
    has not matched them, and they have nothing in common with the items."""
    quiz = quiz_of(table)
    assert quiz is not None
    if not questions.proposed(table, quiz, course).items:
        notes.warning(
            "%s: its questions become items of their own; if the other files have them, match "
            "them with --by-position, or each with --match NUMBER=ITEM",
            table.source,
        )
        return {}
    matching = questions.matched(table, quiz, course)
    _note_pairs(table, quiz, matching)
    return questions.remembering(course, quiz, matching._replace(is_stated=True)).quizzes


def as_course(quiz: Quiz, outline: Outline, id_: str) -> Course:
    """The quiz is one competency. An item's id is its question's, or is like `Quiz 1 Q3`."""
    words = re.findall(r"[^\W_]+", quiz.name)
    competency = " ".join(words) or "Quiz"
    outline.add(Entry(0, competency, competency, "competency", ROOT))
    items = {}
    for label, text, counts in quiz.questions:
        item = label if quiz.has_ids else " ".join([*words, f"Q{label}"])
        items[label] = item if counts else ""
        if counts:
            outline.add(Entry(0, item, text[:100] or item, "item", competency))
            outline.describe(item, {"stem": text})
    course = outline.build(id_, id_, Thresholds())
    # Bare numbers would fit any other quiz's report.
    return course if words or quiz.has_ids else replace(course, quizzes={quiz.key: items})


def _note_pairs(table: Table, quiz: Quiz, matching: Matching) -> None:
    pairs = [f"{label} is {quoted(item)}" for label, item in matching.items.items() if item]
    shown = ", ".join(pairs[:_SHOWN_PAIRS])
    of_quiz = f"of the quiz {quoted(quiz.name)}, " if quiz.name else ""
    notes.warning("%s: %squestion %s", table.source, of_quiz, shown)
