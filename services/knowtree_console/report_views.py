"""Writes each of the report's views as HTML, under an anchor that the others link to."""

import gzip
import hashlib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from knowtree.contracts.classes import ItemAnalysis, Window
from knowtree.course.tree import Course
from knowtree.errors import LimitError
from knowtree_console.naming import Names
from knowtree_console.rendering import standings_by_period, templates

if TYPE_CHECKING:
    from knowtree.api.classroom import Classroom

View = tuple[str, str]
"""An anchor, and the HTML that it shows. In a large report that is compressed."""
_COLUMNS, _SKILLS_SHOWN, _PLAIN_VERDICTS = 24, 4, 20_000


class ViewWriter:
    def __init__(self, room: Classroom) -> None:
        self._room, self._course = room, room.model.course
        shared = {
            "names": Names(self._course),
            "title": self._course.nodes[0].name,
            "pass_mark": self._course.thresholds.pass_mark,
            "is_calibrated": bool(room.model.parameters.items),
            "is_dated": room.is_dated,
        }
        self._macros: Any = templates.get_template("report_views.html").make_module(shared)

    def of_students(self, places: range) -> list[View]:
        """Of those at these places in the class."""
        part = self._room.part(places)
        return [
            self._view(
                anchor("student", view.person.student), self._macros.student_view(view, timeline)
            )
            for view, timeline in zip(
                part.students(limit=_SKILLS_SHOWN), part.timelines(), strict=True
            )
        ]

    def of_group(self, group: str, called: str) -> Iterator[View]:
        """One for each topic, and for each further page of its columns. "" is all the students."""
        room, course = self._room.group(group) if group else self._room, self._course
        pages = [
            (n, first)
            for n, children in enumerate(course.children)
            if course.nodes[n].kind == "topic"
            for first in range(0, len(children) or 1, _COLUMNS)
        ]
        windows = [
            Window(node=course.nodes[n].id, limit=len(room), first_column=first, columns=_COLUMNS)
            for n, first in pages
        ]
        url, weeks = partial(_url, course, group), _weeks(room)
        for (n, first), grid in zip(pages, room.views(windows), strict=True):
            html = self._macros.class_view(
                grid, called, url, first, _COLUMNS, self._doubted, [] if n else weeks
            )
            yield self._view(anchor("class", group, n, first), html)

    @cached_property
    def _doubted(self) -> list[ItemAnalysis]:
        """The items whose key is likelier wrong than right. Lesser doubts are common in a small
        class, and not worth a warning on every view."""
        items = self._room.analysis()["items"]
        return [
            item for item in items if item["wrong_key"] and item["wrong_key"]["probability"] > 0.5
        ]

    def _view(self, id_: str, html: str) -> View:
        if len(self._room) * len(self._course.branches) <= _PLAIN_VERDICTS:
            return id_, html
        return id_, b64encode(gzip.compress(html.encode(), 5)).decode()


@cache
def anchor(*names: object) -> str:
    return "v" + hashlib.blake2b(repr(names).encode(), digest_size=8).hexdigest()


def _url(course: Course, group: str, page: str, node: str = "", **query: Any) -> str | None:
    """The report's address for one of the console's pages, or None if it has no such view."""
    if page == "student":
        return None if node else f"#{anchor(page, query['student'])}"
    n = course.branches.get(node, 0)
    if page != "class" or course.nodes[n].kind != "topic":
        return None
    return f"#{anchor(page, group, n, query.get('first_column', 0))}"


def _weeks(room: Classroom) -> list[dict[str, Any]]:
    """The class's progress in the whole course, if its answers have times and are not too many."""
    with suppress(LimitError):
        if room.is_dated:
            return standings_by_period(room.progress())
    return []
