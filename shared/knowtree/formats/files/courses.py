"""Reads a model, or a course in any of its forms."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from knowtree.course.merging import merged
from knowtree.course.outline import Outline
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError
from knowtree.formats.files import course_table, stored
from knowtree.formats.files.course_yaml import read_yaml
from knowtree.formats.files.exports import datashop, reports
from knowtree.formats.tables.reader import Table, read_table
from knowtree.formats.tables.source import Reading, Source
from knowtree.network.model import Model

_BANKS = (".xml", ".zip", ".imscc", ".qti", ".gift")


class Import(NamedTuple):
    model: Model
    fitted: bool
    """False for a bare course, whose parameters are the priors."""
    notes: list[str]
    is_partial: bool = False
    """True of a table or a bank, which cannot say all that a course holds."""
    table: Table | None = None

    def onto(self, old: Course) -> Course:
        """The version of `old` that this file stands for."""
        if not self.is_partial:
            return self.model.course
        return merged(old, self.model.course, self.table.columns if self.table else None)


def is_table(source: Source) -> bool:
    data = source.data()
    is_object = source.suffix == ".json" and b"{" in data.lstrip()[:4].partition(b"[")[0]
    is_yaml = source.suffix in (".yaml", ".yml")
    return not (is_object or is_yaml or stored.is_model(data) or _is_bank(source))


def is_framework(source: Source) -> bool:
    return source.suffix == ".json" and b'"CFDocument"' in source.data()


def read_model(source: Source | pl.DataFrame, reading: Reading | None = None) -> Import:
    """A course with no id of its own takes the file's name."""
    if isinstance(source, pl.DataFrame):
        return _read_table(source, reading, Outline("the data frame"), "course")
    outline, id_ = Outline(str(source.path)), source.path.stem
    source = Source(source.path, source.reading, data := source.data())
    if stored.is_model(data):
        return Import(stored.parse_model(data, outline.source), True, [])
    if is_framework(source):
        raise KnowtreeError(
            f"{source.path} is a CASE framework, which has no items; join it to yours with "
            "`knowtree import FRAMEWORK ITEMS --out course.yaml`"
        )
    if _is_bank(source):
        from knowtree.formats.files import banks

        course, notes = banks.combined([banks.read_bank(source)], id_)
        return Import(Model(course), False, notes, is_partial=True)
    if is_table(source):
        return _read_table(source, reading, outline, id_)
    course = read_yaml(source.text(), outline, id_)
    return Import(Model(course), False, list(dict.fromkeys(outline.notes)))


def import_course(
    sources: Sequence[Source], id_: str, *, numbers: bool = False
) -> tuple[Course, list[str]]:
    """One course, with notes, from any banks and courses, and at most one CASE framework.

    A quiz's report adds an item for each question, unless its questions can be matched to the
    other files' items. The course then remembers that matching.
    """
    from knowtree.formats.files import banks

    frameworks = [source for source in sources if is_framework(source)]
    if len(frameworks) > 1:
        raise KnowtreeError("a course takes one CASE framework")
    framework = banks.framework_of(frameworks[0]) if frameworks else None
    found, imports = [], []
    for source in (source for source in sources if source not in frameworks):
        if _is_bank(source):
            found.append(banks.read_bank(source, numbers=numbers))
        else:
            imported = read_model(source)
            imports.append(imported)
            found.append(banks.bank_of(imported.model.course, str(source.path)))
    quizzes = {name: items for each in imports for name, items in each.model.course.quizzes.items()}
    tables = {
        table.source: table for each in imports if (table := each.table) and reports.quiz_of(table)
    }
    others = [bank for bank in found if bank.source not in tables]
    if tables and others:
        course, _ = banks.combined(deepcopy(others), id_, framework)
        for name, table in tables.items():
            joined = reports.joined(table, course)
            if joined:
                found = [bank for bank in found if bank.source != name]
                quizzes |= joined
    course, notes = banks.combined(found, id_, framework)
    statuses = {
        item: status
        for each in imports
        for item, status in each.model.course.statuses.items()
        if item in course.items
    }
    course = replace(course, quizzes=quizzes, statuses=statuses)
    return course, [*(n for each in imports for n in each.notes), *notes]


def _is_bank(source: Source) -> bool:
    """Moodle gives its GIFT exports the extension `.txt`."""
    if source.suffix != ".txt":
        return source.suffix in _BANKS
    from knowtree.formats.standards import gift

    return gift.is_gift(source.text())


def _read_table(
    source: Source | pl.DataFrame, reading: Reading | None, outline: Outline, id_: str
) -> Import:
    table = read_table(source, course_table.FIELDS, reading)
    quiz = reports.quiz_of(table)
    if quiz:
        table.layout = "a quiz's report, with an item for each question"
        return Import(Model(reports.as_course(quiz, outline, id_)), False, [], True, table)
    if datashop.is_export(table):
        datashop.as_course(table)
    # Apart, since an answer log used as a course has other things in columns such as `grade`.
    elif course_table.may_have_details(table):
        described = read_table(source, course_table.DETAIL_FIELDS, reading)
        course_table.read_details(described, table, outline)
    course = course_table.read_course_table(table, outline, id_)
    return Import(Model(course), False, outline.notes, True, table)
