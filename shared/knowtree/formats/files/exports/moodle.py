"""Moodle's quiz reports, with a row for each attempt.

The Grades report has a column such as "Q. 3 /2.00" for each question. The Responses report has
"Response 3", and perhaps "Question 3" and "Right answer 3".
"""

import re

import polars as pl

from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, listed
from knowtree.formats.files.exports import moodle_responses
from knowtree.formats.files.exports.questions import Question, Quiz, quiz_name
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes

_MARK = re.compile(r"q\.?_?(\d+)_?/_?(\d+(?:[.,]\d+)?)")
_RESPONSE = re.compile(r"response_(\d+)")
_STUDENTS = ("email_address", "username", "id_number")
_UNMARKED = ["requires grading", "not yet graded"]
_FINISHED = "finished"
_UNFINISHED = ["not started", "in progress", "overdue", "never submitted", "submitted"]


def quiz_of(table: Table) -> Quiz | None:
    if "item" in table.rows.columns:
        return None
    questions = [
        Question(found[1], counts=float(found[2].replace(",", ".")) > 0)
        for found in _columns(table, _MARK).values()
    ]
    if not questions and any(plain(name).startswith("grade/") for name in table.header):
        labels = [found[1] for found in _columns(table, _RESPONSE).values()]
        questions = [Question(label, _text(table, label)) for label in labels]
    if questions and not any(question.counts for question in questions):
        raise KnowtreeError(f"{table.source}: no question is worth any marks")
    return Quiz(quiz_name(table), questions) if questions else None


def as_answers(table: Table, items: dict[str, str], course: Course) -> None:
    """Each finished attempt gives a row for each question. A dash is a question left blank."""
    _keep_finished(table)
    is_of_marks = bool(_columns(table, _MARK))
    parts = _marks(table, items) if is_of_marks else _responses(table, items, course)
    attempts = table.rows.select(LINE, "student", "answered_at")
    rows = pl.concat(
        [attempts.hstack(part) for part in parts] or [attempts.clear()], how="diagonal"
    )
    table.rows = rows.sort(LINE, maintain_order=True)
    table.layout = f"Moodle's {'grades' if is_of_marks else 'responses'} report"
    table.others = {}
    table.columns = {name: table.columns[name] for name in table.columns if name in attempts}
    if not parts:
        raise KnowtreeError(
            f"{table.source}: none of its questions can be marked. Give their items keys, or "
            "download the quiz's Grades report"
        )
    if is_of_marks:
        score = pl.col("score")
        table.skip(score.is_null() | score.str.to_lowercase().is_in(_UNMARKED), "not marked yet")


def _columns(table: Table, header: re.Pattern[str]) -> dict[str, re.Match[str]]:
    matches = {at: header.fullmatch(plain(name)) for at, name in table.others.items()}
    return {at: found for at, found in matches.items() if found}


def _text(table: Table, label: str) -> str:
    """The question's text without its options, if every student had the same one."""
    column = table.find(f"question_{label}")
    if column is None:
        return ""
    stems = table.rows[column].replace("-", None).drop_nulls().str.replace(r"(?s)\s*\n:.*", "")
    return str(stems[0]) if stems.n_unique() == 1 else ""


def _keep_finished(table: Table) -> None:
    """Give the table `student` and `answered_at`, and only its finished attempts."""

    def column(*names: str) -> pl.Expr:
        found = table.find(*names)
        return pl.col(found).replace("-", None) if found else pl.lit(None, pl.String)

    if "student" not in table.rows.columns:
        table.take("student", table.find(*_STUDENTS))
    table.require("student")
    student = pl.col("student").replace("-", None)
    time = pl.coalesce(column("completed"), column("started_on", "started"))
    table.rows = table.rows.with_columns(
        student=pl.when(student.str.contains("@"))
        .then(student.str.to_lowercase())
        .otherwise(student),
        # Midday's "12:04 PM" comes as "0:04 PM" from some converters.
        answered_at=time.str.replace(r"(?i)\b0?0(:\d\d(:\d\d)? *[ap]m)", "12${1}"),
        state=column("state", "status").str.normalize("NFKC").str.to_lowercase(),
    )
    dates = table.find("completed", "started_on", "started")
    if dates in table.others:
        table.columns["answered_at"] = [table.others[str(dates)]]
    state = pl.col("state")
    # The rows of averages have neither a student nor a state.
    table.rows = table.rows.filter(pl.col("student").is_not_null() | state.is_not_null())
    message = "the state {} is not one of Moodle's, such as Finished"
    table.reject(~state.is_in([_FINISHED, *_UNFINISHED]), message, "state")
    table.skip(state != _FINISHED, "attempts that are not finished")


def _marks(table: Table, items: dict[str, str]) -> list[pl.DataFrame]:
    return [
        table.rows.select(
            item=pl.lit(items[found[1]]),
            score=pl.col(at).replace("-", "0"),
            max_score=pl.lit(found[2]),
            omitted=pl.when(pl.col(at) == "-").then(pl.lit("true")),
        )
        for at, found in _columns(table, _MARK).items()
        if items.get(found[1]) and float(found[2].replace(",", ".")) > 0
    ]


def _responses(table: Table, items: dict[str, str], course: Course) -> list[pl.DataFrame]:
    parts, unmarked, unkeyed = [], [], []
    for at, found in _columns(table, _RESPONSE).items():
        item = items.get(found[1])
        if not item:
            continue
        right = table.find(f"right_answer_{found[1]}")
        part = moodle_responses.outcomes(
            table.rows[at], table.rows[right] if right else None, course, item
        )
        if part is None:
            unmarked.append(found[1])
        else:
            parts.append(part.with_columns(item=pl.lit(item)))
            unkeyed += [found[1]] if "score" in part.columns else []
    if unkeyed:
        notes.warning(
            "%s: with no key in the course, only the report's own right answer counts, and no "
            "tolerance or other spelling: question %s",
            table.source,
            listed(unkeyed),
        )
    if unmarked:
        notes.warning(
            "%s: left out, since neither the course nor the report can mark them: question %s",
            table.source,
            listed(unmarked),
        )
    return parts
