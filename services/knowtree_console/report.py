"""The class and student views as one HTML file, which needs no server and no network."""

import gzip
import hashlib
from base64 import b64encode
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from knowtree import limits
from knowtree.contracts.classes import Window
from knowtree.errors import LimitError
from knowtree_console.rendering import STATIC, templates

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
    script = (STATIC / "report.js").read_text("utf-8")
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
    course = room.model.course
    views: Any = templates.get_template("report_views.html").module
    pages = [
        (n, first)
        for n, children in enumerate(course.children)
        if course.nodes[n].kind == "topic"
        for first in range(0, len(children) or 1, _COLUMNS)
    ]
    for group in ("", *groups):
        shown_room = room.group(group) if group else room
        progress(f"Writing the views of {group or 'the class'}")

        def url(page: str, group: str = group, node: str = "", **query: Any) -> str | None:
            if page == "student":
                return None if node else f"#{_anchor(page, query['student'])}"
            n = course.branches.get(node, 0)
            if n and course.nodes[n].kind != "topic":
                return None
            return f"#{_anchor(page, group, n, query.get('first_column', 0))}"

        windows = [
            Window(
                node=course.nodes[n].id, limit=len(shown_room), first_column=first, columns=_COLUMNS
            )
            for n, first in pages
        ]
        for (n, first), grid in zip(pages, shown_room.views(windows), strict=True):
            html = views.class_view(grid, group or whole or "All students", url, first, _COLUMNS)
            yield _anchor("class", group, n, first), html
    for done, view in enumerate(room.students()):
        progress(f"Writing students: {done:,} of {len(room):,}")
        yield _anchor("student", view.person.student), views.student_view(view)


@cache
def _anchor(*names: object) -> str:
    return "v" + hashlib.blake2b(repr(names).encode(), digest_size=8).hexdigest()


def _packed(html: str) -> str:
    return b64encode(gzip.compress(html.encode(), 5)).decode()
