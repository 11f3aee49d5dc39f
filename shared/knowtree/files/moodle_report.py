"""Moodle's quiz grades report: a row an attempt, and a column such as "Q. 3 /2.00" a question."""

import re
from pathlib import PurePath

import polars as pl

from knowtree.course.outline import Entry, Outline
from knowtree.course.tree import ROOT, Course, Thresholds
from knowtree.errors import KnowtreeError, NotFoundError, listed, quoted
from knowtree.tables import cells
from knowtree.tables.grid import LINE
from knowtree.tables.header import plain
from knowtree.tables.reader import Table
from knowtree.tables.source import notes

_QUESTION = re.compile(r"q\.?_?(\d+)_?/_?(\d+(?:[.,]\d+)?)")
_SLOT = re.compile(r"(.*?)(?<![^\W_])(?:q|question)[\W_]*(\d+)")
_STUDENTS = ("email_address", "username", "id_number")
_UNMARKED = ["requires grading", "not yet graded"]
_FINISHED = "finished"
_UNFINISHED = ["not started", "in progress", "overdue", "never submitted", "submitted"]
_ROUNDING = 0.0051


def is_report(table: Table) -> bool:
    names = [plain(name) for name in table.others.values()]
    if "response_1" in names and any(name.startswith("grade/") for name in names):
        raise KnowtreeError(
            f"{table.source} is Moodle's responses report, which has no marks for the questions; "
            "download the quiz's Grades report"
        )
    return "item" not in table.rows.columns and any(map(_QUESTION.fullmatch, names))


def report_course(table: Table, outline: Outline, id_: str) -> Course:
    """The quiz is one competency."""
    words = [word for word in _words(PurePath(table.source).stem) if word.lower() != "grades"]
    outline.add(Entry(0, quiz := " ".join(words) or "Quiz", quiz, "competency", ROOT))
    for slot, _ in _questions(table).values():
        item = " ".join([*words, f"Q{slot}"])
        outline.add(Entry(0, item, item, "item", quiz))
    return outline.build(id_, id_, Thresholds())


def as_answers(table: Table, course: Course) -> None:
    """Each finished attempt gives a row for each question. A dash is a question left blank."""
    columns = {plain(name): at for at, name in table.others.items()}
    questions = _questions(table)
    items = _items(table, course, {slot for slot, _ in questions.values()})

    def column(*names: str) -> pl.Expr:
        found = [columns[name] for name in names if name in columns]
        return pl.col(found[0]).replace("-", None) if found else pl.lit(None, pl.String)

    own = table.rows.columns
    if "student" not in own and not columns.keys() & _STUDENTS:
        table.require("student")
    student = pl.col("student") if "student" in own else column(*_STUDENTS)
    student = pl.when(student.str.contains("@")).then(student.str.to_lowercase()).otherwise(student)
    state, ended = (
        column("state", "status").str.normalize("NFKC").str.to_lowercase(),
        column("completed"),
    )
    started = column("started_on", "started")
    # Midday's "12:04 PM" comes as "0:04 PM" from some converters.
    time = pl.coalesce(ended, started).str.replace(r"(?i)\b0?0(:\d\d(:\d\d)? *[ap]m)", "12${1}")
    rows = table.rows.with_columns(student=student, answered_at=time, state=state)
    # The rows of averages have neither a student nor a state.
    table.rows = rows.filter(pl.col("student").is_not_null() | pl.col("state").is_not_null())
    is_known = pl.col("state").is_in([_FINISHED, *_UNFINISHED])
    table.reject(~is_known, "the state {} is not one of Moodle's, such as Finished", "state")
    finished = (rows := table.rows).filter(pl.col("state").fill_null(_FINISHED) == _FINISHED)
    if unfinished := len(rows) - len(finished):
        notes.warning("%s: attempts that are not finished, left out: %d", table.source, unfinished)
    table.rows = finished.unpivot(
        list(questions),
        index=[LINE, "student", "answered_at"],
        variable_name="at",
        value_name="mark",
    ).sort(LINE, maintain_order=True)
    table.others = {}
    _score(table, {at: most for at, (_, most) in questions.items()})
    item = pl.col("at").replace_strict({at: items[slot] for at, (slot, _) in questions.items()})
    table.rows = table.rows.select(LINE, "student", "answered_at", "score", "omitted", item=item)


def _score(table: Table, maxima: dict[str, float]) -> None:
    mark, most = pl.col("mark"), pl.col("at").replace_strict(maxima, return_dtype=pl.Float64)
    given = table.rows.filter(mark.is_not_null() & ~mark.str.to_lowercase().is_in(_UNMARKED))
    if waiting := len(table.rows) - len(given):
        notes.warning("%s: answers with no mark yet, left out: %d", table.source, waiting)
    table.rows = given.with_columns(
        omitted=pl.when(mark == "-").then(pl.lit("true")), mark=mark.replace("-", "0")
    )
    value = cells.number(mark)
    share = pl.when(value <= most + _ROUNDING).then((value / most).clip(0, 1).cast(pl.String))
    table.convert(
        "mark", share, "the mark {} is not a number up to the question's maximum", "score"
    )


def _questions(table: Table) -> dict[str, tuple[int, float]]:
    """Each column's question and maximum. One that is worth nothing says nothing."""
    found = {at: _QUESTION.fullmatch(plain(name)) for at, name in table.others.items()}
    read = {at: (int(own[1]), float(own[2].replace(",", "."))) for at, own in found.items() if own}
    if not (worth := {at: own for at, own in read.items() if own[1]}):
        raise KnowtreeError(f"{table.source}: no question is worth any marks")
    return worth


def _items(table: Table, course: Course, slots: set[int]) -> dict[int, str]:
    """Question 3 is the item "Q3", or "Quiz 1 Q3" if the file's name has "Quiz 1" in it."""
    file = f" {' '.join(_words(PurePath(table.source).stem.casefold()))} "
    quizzes: dict[str, dict[int, str]] = {}
    for item in course.items:
        if found := _SLOT.fullmatch(item.casefold()):
            quiz = "".join(f" {word}" for word in _words(found[1]))
            if f"{quiz} " in file:
                quizzes.setdefault(quiz, {}).setdefault(int(found[2]), item)
    items = quizzes[max(quizzes, key=len)] if quizzes else {}
    if missing := sorted(slots - items.keys()):
        raise NotFoundError(
            f"{table.source} is a Moodle grades report, and course {quoted(course.id)} has no item "
            f"for its question {listed(missing)}. Name each like 'Q3', or like 'Quiz 1 Q3' with "
            "the quiz as in the file's name; `knowtree import` makes such a course from reports"
        )
    return items


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
