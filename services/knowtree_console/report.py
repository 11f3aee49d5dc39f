"""The class and student views as one HTML file, which needs no server and no network."""

import gzip
import hashlib
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from knowtree import limits
from knowtree.contracts.classes import ItemAnalysis, Window
from knowtree.errors import LimitError
from knowtree_console.naming import Names
from knowtree_console.rendering import STATIC, standings_by_period, templates

if TYPE_CHECKING:
    from knowtree.api.classroom import Classroom

_COLUMNS, _PLAIN_VERDICTS = 24, 20_000


def report(room: Classroom, group: str | None, progress: Callable[[str], None]) -> Iterator[str]:
    """A view is parsed only when it is opened, and in a large report it is compressed too."""
    course = room.model.course
    verdicts = len(room) * len(course.branches)
    if len(room) > limits.CLASS_STUDENTS or verdicts > limits.REPORT_VERDICTS:
        raise LimitError(
            f"a report has at most {limits.CLASS_STUDENTS:,} students and "
            f"{limits.REPORT_VERDICTS:,} verdicts, not {len(room):,} and {verdicts:,}; "
            "choose a class with --roster and --group"
        )
    script = "".join((STATIC / name).read_text("utf-8") for name in ("grid.js", "report.js"))
    groups = {} if group else room.groups()
    views = _views(room, group, list(groups), progress)
    return templates.get_template("report.html").generate(
        title=course.nodes[0].name,
        made=datetime.now(UTC),
        style=Markup((STATIC / "console.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        groups=groups,
        anchor=_anchor,
        views=((id_, _packed(html) if verdicts > _PLAIN_VERDICTS else html) for id_, html in views),
    )


def _views(
    room: Classroom, whole: str | None, groups: list[str], progress: Callable[[str], None]
) -> Iterator[tuple[str, Markup]]:
    """Each view with its anchor: those of all students, of each group, and of each student."""
    model = room.model
    shared = {
        "names": Names(model.course),
        "title": model.course.nodes[0].name,
        "pass_mark": model.course.thresholds.pass_mark,
        "is_calibrated": bool(model.parameters.items),
        "is_dated": room.is_dated,
    }
    views: Any = templates.get_template("report_views.html").make_module(shared)
    doubted = [item for item in room.analysis()["items"] if item["wrong_key"]]
    for group in ("", *groups):
        progress(f"Writing the views of {group or 'the class'}")
        called = group or whole or "All students"
        yield from _class_views(views, room.group(group) if group else room, group, called, doubted)
    for done, (view, timeline) in enumerate(zip(room.students(), room.timelines(), strict=True)):
        progress(f"Writing students: {done:,} of {len(room):,}")
        yield _anchor("student", view.person.student), views.student_view(view, timeline)


def _class_views(
    views: Any, room: Classroom, group: str, called: str, doubted: list[ItemAnalysis]
) -> Iterator[tuple[str, Markup]]:
    """One for each topic, and for each further page of its columns."""
    course = room.model.course
    pages = [
        (n, first)
        for n, children in enumerate(course.children)
        if course.nodes[n].kind == "topic"
        for first in range(0, len(children) or 1, _COLUMNS)
    ]

    def url(page: str, node: str = "", **query: Any) -> str | None:
        if page == "student":
            return None if node else f"#{_anchor(page, query['student'])}"
        n = course.branches.get(node, 0)
        if n and course.nodes[n].kind != "topic":
            return None
        return f"#{_anchor(page, group, n, query.get('first_column', 0))}"

    windows = [
        Window(node=course.nodes[n].id, limit=len(room), first_column=first, columns=_COLUMNS)
        for n, first in pages
    ]
    weeks = _weeks(room)
    for (n, first), grid in zip(pages, room.views(windows), strict=True):
        html = views.class_view(grid, called, url, first, _COLUMNS, doubted, [] if n else weeks)
        yield _anchor("class", group, n, first), html


def _weeks(room: Classroom) -> list[dict[str, Any]]:
    """The class's progress in the whole course, if its answers have times and are not too many."""
    with suppress(LimitError):
        if room.is_dated:
            return standings_by_period(room.progress())
    return []


@cache
def _anchor(*names: object) -> str:
    return "v" + hashlib.blake2b(repr(names).encode(), digest_size=8).hexdigest()


def _packed(html: str) -> str:
    return b64encode(gzip.compress(html.encode(), 5)).decode()
