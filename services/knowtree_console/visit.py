"""One request of a teacher who has signed in."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from knowtree import limits
from knowtree.client import Client
from knowtree.contracts.classes import ClassView
from knowtree.contracts.jobs import Job
from knowtree.contracts.replies import Publication
from knowtree.course.tree import Course
from knowtree.errors import ConflictError, KnowtreeError, NotFoundError, quoted
from knowtree.formats.files import stored
from knowtree.network.model import Model
from knowtree.runtime.access import Caller
from knowtree_console.access import Access
from knowtree_console.naming import Names
from knowtree_console.rendering import templates
from knowtree_console.signing import Signer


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
        """The course that the request names. A page that names none shows the first.

        A form must name its course, since which is first can change while its page is open.
        """
        if not self.courses:
            raise NoCourseError
        if self.request.method != "GET" and not self["course"]:
            raise KnowtreeError("this form names no course; reload the page and try again")
        id_ = self["course"] or next(iter(self.courses))
        if id_ not in self.courses:
            raise NotFoundError(f"there is no course {quoted(id_)}")
        return self.courses[id_]

    @property
    def course(self) -> str:
        return self.published["course"]

    @property
    def group(self) -> str | None:
        """The class that is shown. A visitor who reaches only some starts in the first that they
        teach, or else in the first that they read."""
        taught, read = (self.caller.groups(self.course, scope) for scope in ("teach", "read"))
        if self["group"] or taught is None:
            return self["group"] or None
        return min(taught or read or (), default=None)

    @cached_property
    def access(self) -> Access:
        if not self.courses:
            return Access(self.caller, None, None)
        return Access(self.caller, self.course, self.group)

    @cached_property
    def roll(self) -> ClassView:
        """Every student of the class that is shown, with no topics."""
        return self.server.class_view(
            self.course, self.group, limit=limits.CLASS_STUDENTS, columns=0
        )

    @cached_property
    def jobs(self) -> list[Job]:
        """Those of this course and of the models that all courses share, newest first."""
        courses, every = (None, self.access.course), self.server.jobs(1000)
        return [job for job in every if job.request and job.request.course in courses]

    @property
    def page(self) -> str:
        return self.request.url.path.rpartition("/")[2]

    @property
    def tree(self) -> Course:
        """The whole course, with its keys."""
        self.caller.require_course(self.course, "teach", "author")
        return self._tree_unchecked

    @cached_property
    def names(self) -> Names:
        return Names(self._tree_unchecked)

    @property
    def pass_mark(self) -> float:
        return self._tree_unchecked.thresholds.pass_mark

    @property
    def _tree_unchecked(self) -> Course:
        """Any visitor to the course may see its names and pass mark, but not its keys."""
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

    def url(self, page: str, /, **query: object) -> str:
        """Relative, so that the console works under any prefix. It names the course that is
        shown, and any class that was chosen."""
        is_showing = self.request.method == "GET" and self.courses
        given = {"course": self.course if is_showing else self["course"], "group": self["group"]}
        fields = {name: value for name, value in (given | query).items() if value}
        return f"{page}?{urlencode(fields)}" if fields else page

    def link(self, page: str, /, **query: object) -> str | None:
        """As `url`, or None if the visitor may not open the page."""
        return self.url(page, **query) if page in self.access.pages else None

    def here(self, /, **changes: object) -> str:
        """The address of this page, with these fields changed and no message."""
        query = {name: value for name, value in self.request.query_params.items() if value}
        return self.url(self.page, **(query | {"said": "", **changes}))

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


@lru_cache(8)
def _tree(server: Client, course: str, version: int) -> Course:
    return server.course(course)


def _current(request: Request) -> PageContext:
    visit: PageContext = request.state.visit
    return visit


Visiting = Annotated[PageContext, Depends(_current)]
