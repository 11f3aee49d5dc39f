"""The options that say how to read a file, which each command gets as one `Reading`."""

import inspect
import logging
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from knowtree.errors import KnowtreeError, quoted

if TYPE_CHECKING:
    from knowtree.formats.tables.source import Reading

Command = Callable[..., None]
Subject = Literal["answers", "questions", "attributes", "grades", "papers", "anything"]


def _option(kind: Any, name: str, metavar: str | None, help_: str) -> inspect.Parameter:
    flag = f"--{name.replace('_', '-')}"
    option = Option(flag, metavar=metavar, help=help_, rich_help_panel="Reading files")
    default = False if kind is bool else None
    annotation = Annotated[kind if kind is bool else kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


ENCODING = _option(str, "encoding", None, "Such as cp1251 or gbk.")
IGNORE = _option(list[str], "ignore", "NAME", "A column to pass over.")
ANY_TABLE = (
    _option(
        list[str],
        "column",
        "FIELD=NAME",
        "Your name for a column, as in student='Student ID'. Repeat path= or item= to join some.",
    ),
    ENCODING,
    IGNORE,
)
RECORDS = (
    *ANY_TABLE,
    _option(Literal["dmy", "mdy"], "date_order", None, "For dates like 03/04/2026."),
    _option(list[str], "missing", "CODE", "What stands for a blank, such as 9."),
)
QUIZZES = (
    _option(str, "quiz", "NAME", "The quiz that a report is of; by default, the file's name says."),
    _option(list[str], "match", "NUMBER=ITEM", "The item that a report's question is, or none."),
    _option(bool, "by_position", None, "A report's questions are the course's items, in order."),
    _option(str, "within", "NODE", "Or they are those of this topic or competency."),
)
MARKS = (
    _option(Literal["marks", "responses"], "cells", None, "What a matrix holds."),
    _option(float, "out_of", "POINTS", "What a wholly right answer scores."),
)
ANSWERS = (
    *RECORDS,
    *MARKS,
    _option(str, "date", "TIME", "When answers with no times were given."),
    *QUIZZES,
)
SITTING = _option(
    str, "sitting", "NAME", "A name for rows with no times, to send them again under."
)


def reads(*options: inspect.Parameter, of: Subject = "answers") -> Callable[[Command], Command]:
    """Give a command these options, in place of its parameter `reading`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_reading(**given: Any) -> None:
            chosen = {option.name: given.pop(option.name) for option in options}
            subject: Subject = "grades" if given.get("grades") else of
            command(**given, reading=_reading(subject, **chosen))

        signature = inspect.signature(command, annotation_format=Format.FORWARDREF)
        kept = [each for each in signature.parameters.values() if each.name != "reading"]
        with_reading.__signature__ = signature.replace(parameters=[*kept, *options])  # type: ignore[attr-defined]
        with_reading.__annotations__ = {each.name: each.annotation for each in (*kept, *options)}
        return with_reading

    return decorate


def show_how_tables_are_read() -> None:
    """For a command that keeps something made from them."""
    logging.getLogger("knowtree").setLevel(logging.INFO)


def _reading(
    subject: Subject,
    column: list[str] | None = None,
    ignore: list[str] | None = None,
    missing: list[str] | None = None,
    match: list[str] | None = None,
    by_position: bool = False,
    within: str | None = None,
    **as_given: Any,
) -> Reading:
    from knowtree.formats.tables.source import Reading, with_parts

    return Reading(
        _columns(column or [], _fields(subject)),
        ignore=with_parts(ignore or []),
        missing=with_parts(missing or []),
        match=_matches(match or []),
        by_position=within or ("" if by_position else None),
        **as_given,
    )


def _fields(subject: Subject) -> list[str]:
    from knowtree.formats.files import answer_rows, course_table, labels, rosters

    if subject == "anything":
        return [*_fields("questions"), *_fields("attributes"), *_fields("grades")]
    if subject == "grades":
        from knowtree.formats.files import transcripts

        return list(transcripts.FIELDS)
    of_courses = [*course_table.FIELDS, *course_table.DETAIL_FIELDS]
    fields = [*answer_rows.FIELDS, *of_courses, *labels.FIELDS, *rosters.FIELDS]
    if subject == "answers":
        return fields
    if subject == "papers":
        from knowtree.formats.files import papers

        return [*fields, *papers.FIELDS]
    from knowtree.formats.files.item_tables import POINTS_FIELDS, QUESTION_FIELDS

    return [*QUESTION_FIELDS, *fields] if subject == "questions" else POINTS_FIELDS


def _columns(given: list[str], fields: list[str]) -> dict[str, list[str]]:
    mapped: dict[str, list[str]] = {}
    for column in given:
        field, _, name = column.partition("=")
        if field.strip() not in fields or not name:
            names = dict.fromkeys(fields)
            shown = ", ".join(f for f in names if not f.startswith("option_") or f < "option_c")
            raise KnowtreeError(
                f"--column {quoted(column)} is not FIELD=NAME; the fields are {shown}"
            )
        mapped.setdefault(field.strip(), []).append(name)
    return mapped


def _matches(given: list[str]) -> dict[str, str]:
    items = {}
    for match in given:
        number, sign, item = match.partition("=")
        if not sign:
            raise KnowtreeError(f"--match {quoted(match)} is not NUMBER=ITEM, as in 3=q17")
        items[number.strip().lstrip("Qq. ")] = item.strip()
    return items
