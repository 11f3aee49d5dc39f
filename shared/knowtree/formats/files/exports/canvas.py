"""Canvas's "student analysis" of a quiz: a row an attempt, and two columns a question.

The first is headed by the question's id and text, and holds the response. The second is headed
by its points, and holds the score.
"""

import re

import polars as pl

from knowtree.course.elements import as_number
from knowtree.errors import KnowtreeError, listed, quoted
from knowtree.formats.files.exports.questions import Question, Quiz, quiz_name
from knowtree.formats.tables import cells
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes

_QUESTION = re.compile(r"(\d+): ?(.*)", re.DOTALL)


def quiz_of(table: Table) -> Quiz | None:
    if "item" in table.rows.columns or not table.find("submitted", "n_correct"):
        return None
    questions = list(_questions(table).values())
    return Quiz(quiz_name(table), questions, has_ids=True) if questions else None


def as_answers(table: Table, items: dict[str, str]) -> None:
    """A question with no score was not among those drawn for that student."""
    table.layout = "Canvas's student analysis of a quiz"
    if "student" not in table.rows.columns:
        table.take("student", table.find("id"))
    table.take("answered_at", table.find("submitted"))
    table.require("student", "answered_at")
    questions = _questions(table)
    waiting = _ungraded(table, [str(at + 1) for at in questions])
    if waiting:
        table.skipped += sum(table.rows[at].count() for at in waiting)
        shown = listed(questions[int(at) - 1].label for at in waiting)
        notes.warning("%s: questions that nobody has graded yet, left out: %s", table.source, shown)
    parts = [
        table.rows.select(
            LINE,
            "student",
            "answered_at",
            item=pl.lit(items.get(question.label) or None, pl.String),
            score=pl.lit(None, pl.String) if str(at + 1) in waiting else pl.col(str(at + 1)),
            max_score=pl.lit(table.header[at + 1]),
            omitted=pl.when(pl.col(str(at)).is_null(), _is_zero(str(at + 1))).then(pl.lit("true")),
        )
        for at, question in questions.items()
    ]
    table.rows = pl.concat(parts).drop_nulls(["item", "score"]).sort(LINE, maintain_order=True)
    table.others = {}
    table.columns = {name: table.columns[name] for name in ("student", "answered_at")}


def _questions(table: Table) -> dict[int, Question]:
    """By the position of each one's first column."""
    questions = {}
    for at, header in enumerate(table.header[:-1]):
        found, points = _QUESTION.fullmatch(header), as_number(plain(table.header[at + 1]))
        if found and points is None:
            raise KnowtreeError(
                f"{table.source}: the column after question {found[1]} should be headed by its "
                f"points, and not {quoted(table.header[at + 1])}"
            )
        if found and table.others.keys() >= {str(at), str(at + 1)}:
            questions[at] = Question(found[1], " ".join(found[2].split()), bool(points))
    return questions


def _is_zero(column: str) -> pl.Expr:
    return (cells.number(pl.col(column)) == 0).fill_null(False)


def _ungraded(table: Table, scores: list[str]) -> list[str]:
    """The columns of essays that await their marks.

    Canvas scores those 0, but leaves them out of `n incorrect`. So nobody has scored on one, and
    each attempt has a spare zero for it. Of several such columns, the wordiest are the essays.
    """
    wrong = table.find("n_incorrect")
    if wrong is None:
        return []
    rows = table.rows
    spare = pl.sum_horizontal(map(_is_zero, scores)).cast(pl.Int64) - cells.number(pl.col(wrong))
    unscored = [
        at for at in scores if rows.select(_is_zero(at).sum()).item() == rows[at].count() > 0
    ]
    lengths = {at: rows[str(int(at) - 1)].str.len_chars().sum() for at in unscored}
    waiting: list[str] = []
    for at in sorted(unscored, key=lengths.__getitem__, reverse=True):
        zeros = pl.sum_horizontal(map(_is_zero, [*waiting, at]))
        if rows.select((~_is_zero(at) | (zeros <= spare).fill_null(False)).all()).item():
            waiting.append(at)
    return waiting
