"""The class and student views as one HTML file, which needs no server and no network."""

import hashlib
from base64 import b64encode
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from markupsafe import Markup

from knowtree import limits
from knowtree.errors import LimitError
from knowtree_console.rendering import STATIC, templates
from knowtree_console.report_students import student_views
from knowtree_console.report_views import View, ViewWriter, anchor

if TYPE_CHECKING:
    from knowtree.api.classroom import Classroom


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
    return templates.get_template("report.html").generate(
        title=course.nodes[0].name,
        made=datetime.now(UTC),
        style=Markup((STATIC / "console.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        groups=groups,
        anchor=anchor,
        views=_views(room, group, list(groups), progress),
    )


def _views(
    room: Classroom, whole: str | None, groups: list[str], progress: Callable[[str], None]
) -> Iterator[View]:
    """Those of all students, of each group, and of each student."""
    writer = ViewWriter(room)
    with student_views(room, writer) as of_students:
        for group in ("", *groups):
            progress(f"Writing the views of {group or 'the class'}")
            yield from writer.of_group(group, group or whole or "All students")
        for done, view in enumerate(of_students):
            progress(f"Writing students: {done:,} of {len(room):,}")
            yield view
