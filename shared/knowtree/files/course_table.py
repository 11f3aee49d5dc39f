"""A course written as a table of items and their paths."""

import re

import polars as pl

from knowtree.course import details
from knowtree.course.outline import Entry, Outline
from knowtree.course.tree import PATH_SEPARATOR, ROOT, Course, Thresholds
from knowtree.errors import quoted
from knowtree.files import keys
from knowtree.tables.cells import case_twins, present, truths
from knowtree.tables.grid import LINE
from knowtree.tables.reader import Table

FIELDS = ("item", "path", "stem", "template", *keys.FIELDS)
DETAIL_FIELDS = ("item", *details.FIELDS)
_NOT_A_MARK = "template {} is not true or false; if the column means something else, rename it"


def read_course_table(table: Table, outline: Outline, id_: str) -> Course:
    """Rows may repeat, as they do where an answer log names each item's topic."""
    table.require("item", "path")
    outline.templates = _templates(table)
    table.raise_problems()
    keyed = [
        name for name in keys.FIELDS if name in table.rows.columns and "key" in table.rows.columns
    ]
    rows = table.rows.select(LINE, "item", "path", *keyed)
    competencies: dict[str | None, str] = {}
    for line, item, path, *key in rows.unique(
        rows.columns[1:], keep="first", maintain_order=True
    ).iter_rows():
        if item is None:
            raise outline.error(line, "the item is blank")
        if path not in competencies:
            competencies[path] = _add_path(outline, line, path or "")
        fields = dict(zip(keyed, key, strict=True))
        elements = (keys.read_element(fields, line, outline),) if fields.get("key") else ()
        entry = Entry(line, item, item, "item", competencies[path], elements)
        if outline.items.get(item, entry._replace(parent=""))[1:] != entry[1:]:
            outline.add(entry)
    for first, other in case_twins(pl.Series(list(outline.branches), dtype=pl.String)):
        outline.notes.append(
            f"{outline.source}: {quoted(first)} and {quoted(other)} differ only in case, "
            "and are kept apart"
        )
    return outline.build(id_, id_, Thresholds())


def _templates(table: Table) -> set[str]:
    """The items that any row marks as a template. A blank is no mark."""
    if "template" not in table.rows.columns:
        return set()
    table.rows = table.rows.with_columns(present(table.rows["template"]))
    table.convert("template", truths(table.rows["template"]), _NOT_A_MARK)
    return set(table.rows.filter("template")["item"].drop_nulls())


def read_details(table: Table, outline: Outline) -> None:
    given = table.rows.select(name for name in DETAIL_FIELDS if name in table.rows.columns)
    for row in given.drop_nulls("item").unique("item", keep="first").iter_rows(named=True):
        outline.describe(row.pop("item"), row)


def _add_path(outline: Outline, line: int, path: str) -> str:
    """Where any `>` has spaces around it, those without are part of a name, as in `x>0`."""
    names = [
        " ".join(name.split())
        for name in re.split(r"\s>\s" if re.search(r"\s>\s", path) else ">", path)
    ]
    outline.check_depth(line, len(names))
    if path and (not all(names) or path.endswith(">")):
        raise outline.error(line, f"the path {quoted(path)} has a blank part")
    parent = ROOT
    for depth, name in enumerate(filter(None, names), 1):
        id_ = PATH_SEPARATOR.join(names[:depth])
        if id_ not in outline.branches:
            outline.add(Entry(line, id_, name, "competency", parent))
        if depth < len(names):
            outline.branches[id_] = outline.branches[id_]._replace(kind="topic")
        parent = id_
    return parent
