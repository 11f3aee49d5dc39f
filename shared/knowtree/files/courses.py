"""Reads a model, or a course in any of its forms."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from knowtree.course.outline import Outline
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError
from knowtree.files import course_table, moodle_report, stored
from knowtree.files.course_yaml import read_yaml
from knowtree.model import Model
from knowtree.tables.reader import read_table
from knowtree.tables.source import Reading, Source

_BANKS = (".xml", ".zip")


class Import(NamedTuple):
    model: Model
    fitted: bool
    """False for a bare course, whose parameters are the priors."""
    notes: list[str]


def is_table(source: Source) -> bool:
    data = source.data()
    is_object = source.suffix == ".json" and b"{" in data.lstrip()[:4].partition(b"[")[0]
    is_other = source.suffix in (".yaml", ".yml", *_BANKS)
    return not (is_object or is_other or stored.is_model(data))


def is_framework(source: Source) -> bool:
    return source.suffix == ".json" and b'"CFDocument"' in source.data()


def read_model(source: Source | pl.DataFrame, reading: Reading | None = None) -> Import:
    """A course with no id of its own takes the file's name."""
    if isinstance(source, pl.DataFrame):
        outline, id_ = Outline("the data frame"), "course"
    else:
        outline, id_ = Outline(str(source.path)), source.path.stem
        source = Source(source.path, source.reading, data := source.data())
        if stored.is_model(data):
            return Import(stored.parse_model(data, outline.source), True, [])
        if is_framework(source):
            raise KnowtreeError(
                f"{source.path} is a CASE framework, which has no items; join it to yours with "
                "`knowtree import FRAMEWORK ITEMS --out course.yaml`"
            )
        if source.suffix in _BANKS:
            from knowtree.files import banks

            course, notes = banks.combined([banks.read_bank(source)], id_)
            return Import(Model(course), False, notes)
        if not is_table(source):
            course = read_yaml(source.text(), outline, id_)
            return Import(Model(course), False, list(dict.fromkeys(outline.notes)))
    table = read_table(source, course_table.FIELDS, reading)
    if moodle_report.is_report(table):
        return Import(Model(moodle_report.report_course(table, outline, id_)), False, [])
    # Apart, since an answer log used as a course has other things in columns such as `grade`.
    if "stem" in table.rows.columns and "item" in table.rows.columns:
        course_table.read_details(read_table(source, course_table.DETAIL_FIELDS, reading), outline)
    return Import(Model(course_table.read_course_table(table, outline, id_)), False, outline.notes)


def import_course(
    sources: Sequence[Source], id_: str, *, numbers: bool = False
) -> tuple[Course, list[str]]:
    """One course, with notes, from any banks and courses, and at most one CASE framework."""
    from knowtree.files import banks

    frameworks = [source for source in sources if is_framework(source)]
    if len(frameworks) > 1:
        raise KnowtreeError("a course takes one CASE framework")
    found, said = [], []
    for source in (source for source in sources if source not in frameworks):
        if source.suffix in _BANKS:
            found.append(banks.read_bank(source, numbers=numbers))
        else:
            model, _, notes = read_model(source)
            found.append(banks.bank_of(model.course, str(source.path)))
            said += notes
    framework = banks.framework_of(frameworks[0]) if frameworks else None
    course, notes = banks.combined(found, id_, framework)
    return course, said + notes
