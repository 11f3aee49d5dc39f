"""A students-by-items matrix of marks or of responses, turned into one row an answer."""

import polars as pl

from knowtree.course.elements import Element
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, NotFoundError, listed, quoted
from knowtree.formats.files import responses
from knowtree.formats.files.id_columns import MAXIMA
from knowtree.formats.tables import cells
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.header import plain
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes

ATTEMPT = "matrix"
_OF_THE_ROW = ("student", "course", "answered_at", "attempt", "sequence", "mode")
"""In a matrix, any other field, such as `id` or `score`, describes the student."""
_NO_ITEM = (
    "total total_score sum average mean % percent percentage pct grade rank gender sex female male "
    "age class section group year school form version booklet weight name first_name last_name"
)
_ENOUGH_CELLS = 5


def maxima_of(table: Table) -> dict[str, str | None]:
    """Each column's highest mark, if a row such as `Points possible` gives them."""
    found = table.rows.filter(pl.col("student").str.contains(MAXIMA))
    return found.row(0, named=True) if len(found) else {}


def unpivot(table: Table, course: Course, maxima: dict[str, str | None]) -> None:
    """The matrix is one exam attempt, or each row is if rows have times. A blank was not given."""
    items = _item_columns(table, course)
    if not items:
        table.require("item")
    elements = {at: course.nodes[course.items[item]].elements for at, item in items.items()}
    coded = _may_have_codes(table, list(items))
    table.rows = table.rows.with_columns(_filled(table, at, elements[at]) for at in coded)
    answered = _response_columns(table, elements, has_maxima=bool(maxima))
    strangers = {at: name for at, name in table.others.items() if at not in items}
    _refuse_unknown_items(table, course, strangers, answered)

    kept = [name for name in _OF_THE_ROW if name in table.rows.columns]
    rows = table.rows.unpivot(
        list(items), index=[LINE, *kept], variable_name="at", value_name="score"
    )
    rows = rows.drop_nulls("score").sort(LINE, maintain_order=True)
    if maxima:
        rows = rows.with_columns(max_score=pl.col("at").replace({at: maxima[at] for at in items}))
    if answered:
        is_response = pl.col("at").is_in(answered)
        rows = rows.with_columns(
            response=pl.when(is_response).then("score"), score=pl.when(~is_response).then("score")
        )
    if len(answered) == len(items):
        rows = rows.drop("score")
    rows = rows.with_columns(item=pl.col("at").replace_strict(items)).drop("at")
    # A row with a time needs no attempt: answers of one instant do not fade each other.
    is_dated = "answered_at" in kept and rows["answered_at"].is_not_null().any()
    if not (is_dated or "attempt" in kept):
        rows = rows.with_columns(attempt=pl.lit(ATTEMPT))
    table.rows, table.others = rows, strangers
    table.columns = {name: table.columns[name] for name in kept if name in table.columns}
    table.layout = f"a matrix, with a column for each of {len(items):,} items"


def _item_columns(table: Table, course: Course) -> dict[str, str]:
    """A header that differs from one item's id only in case or spacing names that item."""
    loosely: dict[str, list[str]] = {}
    if not course.items.keys() >= set(table.others.values()):
        for item in course.items:
            loosely.setdefault(plain(item), []).append(item)
    columns: dict[str, str] = {}
    for at, name in table.others.items():
        matches = [name] if name in course.items else loosely.get(plain(name), [])
        if len(matches) == 1 and columns.setdefault(matches[0], at) != at:
            raise KnowtreeError(f"{table.source} has two columns for item {quoted(name)}")
    return {at: item for item, at in columns.items()}


def _may_have_codes(table: Table, columns: list[str]) -> list[str]:
    """Most columns have only 0 and 1, which one pass over them all can show."""
    usual = [mark for mark in "01" if mark not in table.reading.missing]
    is_usual = table.rows.select(pl.col(columns).is_in(usual).all()).row(0)
    return [at for at, is_plain in zip(columns, is_usual, strict=True) if not is_plain]


def _filled(table: Table, at: str, elements: tuple[Element, ...]) -> pl.Series:
    """The column with its codes for a blank made null. `Na` is no such code if it is the key."""
    answers = [text for element in elements for text in (*element.key, *element.options)]
    return cells.present(table.rows[at], table.reading.missing, keep=answers)


def _response_columns(
    table: Table, elements: dict[str, tuple[Element, ...]], *, has_maxima: bool
) -> list[str]:
    """The columns that hold what was answered. An item with no key can only have marks."""
    stated = table.reading.cells
    if stated == "marks" or (not stated and (has_maxima or table.reading.out_of is not None)):
        return []
    keyed = {at: parts[0] for at, parts in elements.items() if len(parts) == 1}
    by_element = [
        at
        for at, parts in elements.items()
        if len(parts) > 1 and table.rows[at].str.starts_with("{").any()
    ]
    if stated:
        if not (keyed or by_element):
            raise KnowtreeError(f"{table.source}: none of its items has a key to mark responses by")
        return [*keyed, *by_element]
    signs = {at: responses.signs_of(table.rows[at], element) for at, element in keyed.items()}
    as_a_whole = responses.hold_responses(signs)
    if as_a_whole is None:
        raise KnowtreeError(
            f"{table.source}: its cells could be marks, or the answers that students gave; "
            "say which with --cells marks or --cells responses"
        )
    found = []
    for at, column in signs.items():
        if column.responses != column.marks:
            holds_them = column.responses > column.marks
        else:
            holds_them = as_a_whole and not _is_marked_by_hand(table.rows[at], keyed[at])
        if holds_them:
            found.append(at)
    if found:
        notes.warning(
            "%s: the cells of %s items are read as responses, and marked by the key",
            table.source,
            f"{len(found):,}",
        )
    return [*found, *by_element]


def _is_marked_by_hand(column: pl.Series, element: Element) -> bool:
    """Whether a typed answer's column has nothing but 0 and 1, of which neither is its key."""
    given = column.drop_nulls()
    if element.type not in ("number", "text") or len(given) < _ENOUGH_CELLS:
        return False
    return given.is_in(["0", "1"]).all() and not (element.is_right("0") or element.is_right("1"))


def _refuse_unknown_items(
    table: Table, course: Course, strangers: dict[str, str], answered: list[str]
) -> None:
    """A column that looks like the items' is more likely a misspelled item than anything else."""
    given = {text for at in answered for text in table.rows[at].unique()}
    unknown = []
    for at, name in strangers.items():
        texts = cells.present(table.rows[at].unique(), table.reading.missing).drop_nulls()
        looks_answered = len(texts) > 0 and given.issuperset(texts)
        if plain(name) not in _NO_ITEM.split() and (looks_answered or holds_scores(texts)):
            unknown.append(name)
    if unknown:
        raise NotFoundError(
            f"{table.source}: unknown item {listed(unknown)} in course {quoted(course.id)}; "
            "pass over a column that is not an item with --ignore NAME"
        )


def holds_scores(column: pl.Series) -> bool:
    given = cells.present(column).drop_nulls()
    return len(given) > 0 and not cells.shares(given).has_nulls()
