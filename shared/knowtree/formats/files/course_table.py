"""A course written as a table of items and their paths."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from knowtree.course import details
from knowtree.course.outline import Entry, Outline
from knowtree.course.tree import PATH_SEPARATOR, ROOT, UNASSIGNED, Course, Thresholds
from knowtree.errors import RowsError, listed, quoted
from knowtree.formats.files import keys, tag_tables
from knowtree.formats.files.further import further_columns
from knowtree.formats.files.statuses import read_statuses
from knowtree.formats.tables.cells import case_twins, present, truths
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table

FIELDS = ("item", "path", "name", "stem", "template", *keys.FIELDS)
DETAIL_FIELDS = ("item", *details.FIELDS)
_NOT_A_MARK = "template {} is not true or false; if the column means something else, rename it"
_ESCAPED = r"\>"
"""A `>` that is part of a name."""
_ESCAPED_TILDES = r"\~\~"


def read_course_table(table: Table, outline: Outline, id_: str) -> Course:
    """Rows may repeat, as they do where an answer log names each item's topic. An item tests each
    competency that it is listed under.

    Raises with every bad row.
    """
    if tag_tables.is_q_matrix(table):
        tag_tables.from_q_matrix(table)
    table.require("item", "path")
    tag_tables.split_cells(table)
    table.layout = table.layout or "a row for each item"
    outline.templates = _templates(table)
    outline.statuses = {} if _is_log(table) else read_statuses(table)
    table.reject(pl.col("item").is_null(), "the item is blank")
    keyed = [name for name in keys.FIELDS if {name, "key"} <= set(table.rows.columns)]
    rows = table.rows.select(LINE, "item", "path", *keyed)
    rows = rows.unique(rows.columns[1:], keep="first", maintain_order=True)
    names, competencies = _item_names(table), _add_paths(table, rows, outline)
    unassigned = []
    for line, item, path, *key in _without_spare_rows(rows, competencies).iter_rows():
        fields = dict(zip(keyed, key, strict=True))
        with _gathered(table):
            elements = (keys.read_element(fields, line, outline),) if fields.get("key") else ()
            parent = competencies[path]
            if _is_blank(table, parent, outline):
                unassigned.append(item)
                parent = _unassigned_under(parent, outline)
            _add_item(Entry(line, item, names.get(item, item), "item", parent, elements), outline)
    table.raise_problems()
    _add_notes(outline, list(dict.fromkeys(unassigned)))
    return outline.build(id_, id_, Thresholds())


def written_path(course: Course, n: int) -> str:
    """A topic's or competency's path, as a cell that reads back as the same names."""
    node = course.nodes[n]
    above = written_path(course, node.parent) + PATH_SEPARATOR if node.parent else ""
    return above + node.name.replace(">", _ESCAPED).replace(tag_tables.SEPARATOR, _ESCAPED_TILDES)


@contextmanager
def _gathered(table: Table) -> Iterator[None]:
    """A bad row goes to the table's problems, and reading goes on."""
    try:
        yield
    except RowsError as error:
        table.problems += error.problems


def _item_names(table: Table) -> dict[str, str]:
    """In an answer log, `name` is the student's."""
    if "name" not in table.rows.columns:
        return {}
    names = table.rows.select("item", "name").drop_nulls().unique()
    is_log = _is_log(table) or names["item"].is_duplicated().any()
    return {} if is_log and "name" not in table.reading.columns else dict(names.rows())


def _add_paths(table: Table, rows: pl.DataFrame, outline: Outline) -> dict[str | None, str]:
    """The id of each path's last node. A bad path's rows go to the table's problems."""
    ids: dict[str | None, str] = {}
    for path, lines in rows.group_by("path", maintain_order=True).agg(LINE).iter_rows():
        try:
            ids[path] = _add_path(outline, lines[0], path or "")
        except RowsError as error:
            table.problems += [(line, error.problems[0][1]) for line in lines]
    return ids


def _without_spare_rows(rows: pl.DataFrame, competencies: dict[str | None, str]) -> pl.DataFrame:
    """A row with no path is not needed if another row places its item."""
    is_placed = pl.col("path").is_not_null()
    is_sound = pl.col("path").is_in(list(filter(None, competencies)))
    return rows.filter(is_sound | ~is_placed.any().over("item"))


def _is_blank(table: Table, parent: str, outline: Outline) -> bool:
    """Whether a row has no path, or has a topic in one column and nothing in the next."""
    is_split = len(table.columns.get("path", ())) > 1
    return parent == ROOT or (is_split and outline.branches[parent].kind == "topic")


def _unassigned_under(topic: str, outline: Outline) -> str:
    id_ = UNASSIGNED if topic == ROOT else topic + PATH_SEPARATOR + UNASSIGNED
    if id_ not in outline.branches:
        outline.add(Entry(0, id_, UNASSIGNED, "competency", topic))
    return id_


def _add_item(entry: Entry, outline: Outline) -> None:
    if outline.branches[entry.parent].kind == "topic":
        message = f"item {quoted(entry.id)} has no competency: {quoted(entry.parent)} is a topic"
        raise outline.error(entry.line, message)
    known = outline.items.get(entry.id)
    is_listed = known and entry.parent in (known.parent, *known.also)
    if not (known and is_listed and entry.elements in ((), known.elements)):
        outline.add(entry)


def _add_notes(outline: Outline, unassigned: list[str]) -> None:
    if unassigned:
        outline.notes.append(
            f"{outline.source}: items with no competency, which go under {quoted(UNASSIGNED)} "
            f"unless the course has a place for them: {listed(unassigned, 50)}"
        )
    for first, other in case_twins(pl.Series(list(outline.branches), dtype=pl.String)):
        outline.notes.append(
            f"{outline.source}: {quoted(first)} and {quoted(other)} differ only in case, "
            "and are kept apart"
        )


def _templates(table: Table) -> set[str]:
    """The items that any row marks as a template. A blank is no mark."""
    if "template" not in table.rows.columns:
        return set()
    table.rows = table.rows.with_columns(present(table.rows["template"]))
    table.convert("template", truths(table.rows["template"]), _NOT_A_MARK)
    return set(table.rows.filter("template")["item"].drop_nulls())


def may_have_details(table: Table) -> bool:
    """In an answer log with no stems, columns such as `seconds` are about the answers."""
    if "item" not in table.rows.columns:
        return False
    has_attributes = table.find(*details.ATTRIBUTES) or _type_is_an_attribute(table)
    return "stem" in table.rows.columns or bool(has_attributes and not _is_log(table))


def _is_log(table: Table) -> bool:
    return table.find("student", "student_id") is not None


def _type_is_an_attribute(table: Table) -> bool:
    """With no key for it to be the type of, `type` is the type of the question."""
    return "type" in table.rows.columns and "key" not in table.rows.columns


def read_details(table: Table, placed: Table, outline: Outline) -> None:
    """`table` was read for DETAIL_FIELDS, and `placed` is the same file, read for FIELDS.

    A bank's further columns are kept for the difficulty model.
    """
    if _type_is_an_attribute(placed) and table.lacks("question_type"):
        table.take("question_type", table.find(*map(plain, placed.columns["type"])))
    known = [name for name in DETAIL_FIELDS if name in table.rows.columns]
    taken = [header for headers in placed.columns.values() for header in headers]
    further = (
        {} if _is_log(placed) or tag_tables.is_q_matrix(placed) else further_columns(table, taken)
    )
    if _is_log(placed):
        known = [name for name in known if name != "points"]
    given = table.rows.select(*known, **further)
    for row in given.drop_nulls("item").unique("item", keep="first").iter_rows(named=True):
        outline.describe(row.pop("item"), row)


def _add_path(outline: Outline, line: int, path: str) -> str:
    """Where any `>` has spaces around it, those without are part of a name, as in `x>0`."""
    separator = r"\s>\s" if re.search(r"\s>\s", path) else r"(?<!\\)>"
    names = [" ".join(name.split()).replace(_ESCAPED, ">") for name in re.split(separator, path)]
    names = [name.replace(_ESCAPED_TILDES, tag_tables.SEPARATOR) for name in names]
    outline.check_depth(line, len(names))
    if path and (not all(names) or re.search(r"(?<!\\)>$", path)):
        raise outline.error(line, f"the path {quoted(path)} has a blank part")
    *topics, last = outline.add_path(line, list(filter(None, names))) or [ROOT]
    for id_ in topics:
        outline.branches[id_] = outline.branches[id_]._replace(kind="topic")
    return last
