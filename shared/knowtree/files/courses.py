"""Reads a model, or a course in any of its forms."""

from typing import NamedTuple

import polars as pl

from knowtree.course.outline import Outline
from knowtree.files import course_table, stored
from knowtree.files.course_yaml import read_yaml
from knowtree.model import Model
from knowtree.tables.reader import read_table
from knowtree.tables.source import Reading, Source


class Import(NamedTuple):
    model: Model
    fitted: bool
    """False for a bare course, whose parameters are the priors."""
    notes: list[str]


def is_table(source: Source) -> bool:
    data = source.data()
    is_object = source.suffix == ".json" and b"{" in data.lstrip()[:4].partition(b"[")[0]
    return not (is_object or source.suffix in (".yaml", ".yml") or stored.is_model(data))


def read_model(source: Source | pl.DataFrame, reading: Reading | None = None) -> Import:
    """A course with no id of its own takes the file's name."""
    if isinstance(source, pl.DataFrame):
        outline, id_ = Outline("the data frame"), "course"
    else:
        outline, id_ = Outline(str(source.path)), source.path.stem
        source = Source(source.path, source.reading, data := source.data())
        if stored.is_model(data):
            return Import(stored.parse_model(data, outline.source), True, [])
        if not is_table(source):
            course = read_yaml(source.text(), outline, id_)
            return Import(Model(course), False, list(dict.fromkeys(outline.notes)))
    table = read_table(source, course_table.FIELDS, reading)
    # Apart, since an answer log used as a course has other things in columns such as `grade`.
    if "stem" in table.rows.columns and "item" in table.rows.columns:
        course_table.read_details(read_table(source, course_table.DETAIL_FIELDS, reading), outline)
    return Import(Model(course_table.read_course_table(table, outline, id_)), False, outline.notes)
