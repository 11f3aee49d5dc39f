"""One request of a teacher who has signed in."""

import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from knowtree.client import Client
from knowtree.contracts.calls import Scope
from knowtree.contracts.replies import Publication
from knowtree.course.tree import Course
from knowtree.errors import ConflictError, KnowtreeError, NotFoundError, quoted
from knowtree.formats.files import stored
from knowtree.formats.tables.sheets import MEDIA_TYPES, write_sheet
from knowtree.network.model import Model
from knowtree.runtime.access import Caller
from knowtree_console.rendering import templates
from knowtree_console.signing import Signer

Sheet = tuple[Sequence[str], Iterable[Sequence[object]]]


class NoCourseError(Exception):
    """The server has none yet, so the teacher is sent to the start."""


@dataclass
class PageContext:
    request: Request
    server: Client
    owner: Client
    """With the console's own token. A page checks the `caller` before it uses this."""
    caller: Caller
    signer: Signer
    form_token: str
    form: FormData

    def __getitem__(self, name: str) -> str:
        """A field of the form or else of the query. One that is absent is empty."""
        value = self.form.get(name, self.request.query_params.get(name, ""))
        return value if isinstance(value, str) else ""

    def number(self, name: str) -> int:
        if not re.fullmatch(r"[0-9]{0,18}", self[name]):
            raise KnowtreeError(f"{name} must be a whole number, not {quoted(self[name])}")
        return int(self[name] or 0)

    @cached_property
    def courses(self) -> dict[str, Publication]:
        return self.server.courses()

    @cached_property
    def published(self) -> Publication:
        if not self.courses:
            raise NoCourseError
        id_ = self["course"] or next(iter(self.courses))
        if id_ not in self.courses:
            raise NotFoundError(f"there is no course {quoted(id_)}")
        return self.courses[id_]

    @property
    def course(self) -> str:
        return self.published["course"]

    @property
    def group(self) -> str | None:
        """One who reads only some groups starts in the first."""
        return self["group"] or min(self.caller.groups(self.course, "read") or [""]) or None

    def may(self, *scopes: Scope) -> bool:
        return (
            self.caller.reaches(self.course, *scopes) if self.courses else self.caller.has(*scopes)
        )

    @property
    def reads_all(self) -> bool:
        return self.caller.groups(self.course, "read") is None

    @property
    def pages(self) -> list[str]:
        """Those that this visitor may open, the likeliest first."""
        if not self.courses:
            return ["start"]
        has_class = self.reads_all or self.group is not None
        allowed = {
            "class": has_class,
            "judge": has_class and self.may("teach"),
            "items": has_class and self.may("teach"),
            "course": self.may("author"),
            "models": self.may("author"),
            "forecast": has_class,
            "start": self.may("author") or (self.may("submit") and self.may("teach")),
        }
        return [page for page, is_allowed in allowed.items() if is_allowed]

    @property
    def tree(self) -> Course:
        self.caller.require_course(self.course, "teach", "author")
        return _tree(self.owner, self.course, self.published["course_version"])

    def publish(self, course: Course) -> Publication:
        """The teacher consents to a loss with the button that comes with the warning of it."""
        if self.number("replaces") != self.published["course_version"]:
            raise ConflictError("the course has changed since this page was shown; reload it")
        file = stored.dump_model(Model(course))
        return self.server.publish_course(
            course.id,
            file,
            replaces=self.number("replaces"),
            confirm=bool(self["consent"] or self["remove"]),
        )

    def url(self, page: str, **query: object) -> str:
        """Relative, so that the console works under any prefix. The course and group carry over."""
        given = {"course": self["course"], "group": self["group"], **query}
        return (
            f"{page}?{urlencode({name: value for name, value in given.items() if value})}".rstrip(
                "?"
            )
        )

    def render(self, template: str, /, **context: Any) -> Response:
        said = self.signer.unseal(self["said"]) if self["said"] else []
        usual = {"visit": self, "url": self.url, "said": said}
        return HTMLResponse(templates.get_template(template).render(usual | context))

    def redirect(self, page: str, *said: str, **query: object) -> Response:
        address = self.url(page, **query, said=self.signer.seal(list(said[:8])) if said else "")
        if self.is_scripted:
            return Response(status_code=204, headers={"x-go-to": address})
        return RedirectResponse(address, 303)

    @property
    def is_scripted(self) -> bool:
        """Whether the page's script sent the form, and will put the reply in its place."""
        return "x-fragment" in self.request.headers

    def export_url(self, table: str, format_: str) -> str:
        query = dict(self.request.query_params) | {"said": "", "table": table, "export": format_}
        return self.url(self.request.url.path.rpartition("/")[2], **query)

    def export(self, sheets: Mapping[str, Callable[[], Sheet]]) -> Response:
        table, format_ = self["table"], self["export"]
        if table not in sheets or format_ not in MEDIA_TYPES:
            raise NotFoundError(f"this page has no table {quoted(table)} in {quoted(format_)}")
        write_sheet(*sheets[table](), format_, out := io.BytesIO())
        headers = {"content-disposition": f'attachment; filename="{table}.{format_}"'}
        return Response(out.getvalue(), headers=headers, media_type=MEDIA_TYPES[format_])


@lru_cache(8)
def _tree(server: Client, course: str, version: int) -> Course:
    return server.course(course)


def _current(request: Request) -> PageContext:
    visit: PageContext = request.state.visit
    return visit


Visiting = Annotated[PageContext, Depends(_current)]
