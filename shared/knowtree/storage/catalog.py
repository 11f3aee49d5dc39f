"""The published versions of every course and of its parameters."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise

from knowtree.contracts.replies import CourseState
from knowtree.contracts.versions import PRIORS
from knowtree.course.tree import Course
from knowtree.errors import (
    ConflictError,
    DamagedError,
    NotFoundError,
    overtaken,
    quoted,
)
from knowtree.evidence.entries import course_ref
from knowtree.formats.files import stored
from knowtree.network.model import Model
from knowtree.network.parameters import Parameters
from knowtree.storage.artifacts import Artifacts
from knowtree.storage.course_states import CourseStates
from knowtree.storage.damaged_courses import DamagedCourses
from knowtree.storage.interfaces import Change, Log, Pointer
from knowtree.storage.stored_models import read_course, read_model

_log = logging.getLogger("knowtree_models")
_PAST_MODELS = 8


class Catalog:
    """Moves only when it is told to. Parameter version 0 is the priors. For one thread."""

    def __init__(self, log: Log, artifacts: Artifacts) -> None:
        self._log, self._artifacts = log, artifacts
        self._changes: dict[str, list[Change]] = {}
        self._live: dict[str, tuple[int, str, Model]] = {}
        self._past = lru_cache(_PAST_MODELS)(self._read)
        self._damaged = DamagedCourses()
        self._markers_read = self._course_changes = 0
        self.states = CourseStates(log)
        self.numbering = log.notebook.numbering
        self.position = 0
        self.last_time = 0
        """When the latest change was logged."""
        self.follow()

    def follow(self) -> None:
        """Take the changes that this process has heard of."""
        for change in self._log.changes(self.position):
            if not self.is_deleted(change.pointer.course):
                self._take(change)
            self.position, self.last_time = change.position, max(change.time, self.last_time)
        self.states.follow()
        if self._markers_read != self._log.erasures.position:
            self._markers_read = self._log.erasures.position
            for course in list(filter(self.is_deleted, self._changes)):
                del self._changes[course]
                self._live.pop(course, None)
                self._course_changes += 1

    @property
    def generation(self) -> int:
        """It grows whenever a course changes, gets another state, or is deleted."""
        return self._course_changes + self.states.changes

    def refresh(self) -> None:
        """Take every change that has been acknowledged to anyone."""
        self._log.refresh()
        self.follow()

    def __contains__(self, course: str) -> bool:
        return course in self._changes

    def pointers(self) -> list[Pointer]:
        return [changes[-1].pointer for _, changes in sorted(self._changes.items())]

    def pointer(self, course: str) -> Pointer:
        if course not in self._changes:
            raise NotFoundError(f"unknown course {quoted(course)}")
        return self._changes[course][-1].pointer

    def is_deleted(self, course: str) -> bool:
        return self._log.erasures.has_course(course_ref(course))

    def is_pinned(self, course: str) -> bool:
        return course in self and self.pointer(course).pinned

    def is_frozen(self, course: str) -> bool:
        """Whether it refuses changes."""
        return self.is_pinned(course) or self.states.of(course) == "archived"

    def artifacts_of(self, course: str) -> set[str]:
        """Of every version of the course and of its parameters."""
        pointers = [change.pointer for change in self._changes[course]]
        return {name for p in pointers for name in (p.course_artifact, p.parameter_artifact)}

    def models_of(self, course: str) -> list[Change]:
        """The changes that gave the course a new model, oldest first."""
        changes = self._changes[course]
        return [
            changes[0],
            *(b for a, b in pairwise(changes) if not _same_model(a.pointer, b.pointer)),
        ]

    def last_resending(self, course: str) -> int:
        """The position of the latest `resend` of the course, or 0."""
        pairs = pairwise(self._changes[course])
        return max((new.position for old, new in pairs if new.pointer == old.pointer), default=0)

    def course_when(self, course: str, when: int) -> Course:
        """The version in force at a time on the log's clock, or else the first."""
        changes = self._changes[course]
        then = next((c for c in reversed(changes) if c.time <= when), changes[0]).pointer
        if then.course_version == self.pointer(course).course_version:
            return self.model(course).course
        return self._past(then.course_artifact, "").course

    def earlier_courses(self, course: str) -> Iterator[Course]:
        """Readable versions before this one, newest first. Any thread may go through them."""
        pointers = [change.pointer for change in self._changes[course]]
        artifacts = list({p.course_version: p.course_artifact for p in pointers}.values())
        return self._readable(artifacts[-2::-1])

    def check_change(self, course: str, replaces: int, despite_pin: bool = False) -> None:
        """Raises if the course takes no change, or is not at the version that one `replaces`."""
        now = self.pointer(course)
        checked = now._replace(pinned=False) if despite_pin else now
        self._check(checked, "course", now.course_version, replaces)

    def changes_to(self, course: str) -> int:
        return len(self._changes[course]) + self.states.changes_to(course)

    def origins(self, course: str) -> list[str]:
        """By parameter version, the registry's version that it came from."""
        self.pointer(course)
        origins = [PRIORS]
        for _, pointer, _, origin in self._changes[course]:
            if pointer.parameter_version == len(origins):
                origins.append(origin or pointer.parameter_artifact)
        return origins

    def model(self, course: str) -> Model:
        return (self._live.get(course) or self._load(course))[2]

    def served(self, course: str) -> tuple[Pointer, Model]:
        """The live model and its versions. Damaged parameters give way to those before them."""
        now = self.pointer(course)
        version, artifact, model = self._live.get(course) or self._load(course)
        if version != now.parameter_version:
            now = now._replace(parameter_version=version, parameter_artifact=artifact)
        return now, model

    def model_at(self, course: str, course_version: int, parameter_version: int) -> Model:
        now, model = self.served(course)
        if (course_version, parameter_version) == (now.course_version, now.parameter_version):
            return model
        courses = {
            c.pointer.course_version: c.pointer.course_artifact for c in self._changes[course]
        }
        parameters = self._parameters_of(course)
        if course_version not in courses:
            raise NotFoundError(f"course {quoted(course)} has no version {course_version}")
        if parameter_version not in parameters:
            raise NotFoundError(
                f"course {quoted(course)} has no parameter version {parameter_version}"
            )
        return self._past(courses[course_version], parameters[parameter_version])

    def create(self, course: Course, parameters: Parameters | None, replaces: int) -> None:
        first = Pointer(course.id, 0, "", 0, "", pinned=False)
        if self.is_deleted(course.id):
            raise ConflictError(f"course {quoted(course.id)} was deleted; choose another id")
        self._check(first, "course", 0, replaces)
        pointer = self._with_course(first, course)
        if parameters is not None:
            pointer = self._with_parameters(pointer, parameters)
        self._publish(pointer, Model(course, parameters or Parameters()))

    def change_course(self, course: Course, replaces: int, despite_pin: bool = False) -> None:
        """Publishing what is already current changes nothing, so a retry is safe."""
        now, (served, model) = self.pointer(course.id), self.served(course.id)
        if course != model.course:
            self.check_change(course.id, replaces, despite_pin)
            known = Model(course, model.parameters) if served == now else None
            self._publish(self._with_course(now, course), known)

    def change_parameters(
        self, course: str, parameters: Parameters, replaces: int, origin: str = ""
    ) -> None:
        """`origin` is the registry's version that they come from, if they are not a new one."""
        now, (served, model) = self.pointer(course), self.served(course)
        is_same = served == now and origin in ("", self.origins(course)[-1])
        if not (is_same and parameters == model.parameters):
            self._check(now, "parameter", now.parameter_version, replaces)
            pointer = self._with_parameters(now, parameters)
            self._publish(pointer, Model(model.course, parameters), origin)

    def replace_damaged(self, course: Course, replaces: int) -> None:
        """As `change_course`, for a course whose present version cannot be read."""
        self.check_change(course.id, replaces)
        self._publish(self._with_course(self.pointer(course.id), course), None)

    def repair(self, course: Course, parameters: Parameters | None = None) -> None:
        """Store either of these again, if it is what the course's live artifact should hold."""
        now = self.pointer(course.id)
        self._artifacts.mend(now.course_artifact, partial(stored.dump_course, course))
        if parameters is not None and now.parameter_artifact:
            dump = partial(stored.dump_parameters, parameters)
            self._artifacts.mend(now.parameter_artifact, dump)
        self._damaged.retry_now(course.id)

    def is_readable(self, course: str) -> bool:
        """False while its artifact is damaged or missing."""
        with suppress(DamagedError):
            self.model(course)
            return True
        return False

    def find_repairs(self) -> bool:
        """Whether any course that could not be read can be now. Each repair is told once."""
        self.follow()
        return self._damaged.forget(lambda course: course not in self or self.is_readable(course))

    def set_state(self, course: str, state: CourseState) -> None:
        self.states.put(self.pointer(course).course, state)

    def pin(self, course: str, pinned: bool) -> None:
        now = self.pointer(course)
        if now.pinned != pinned:
            self._publish(now._replace(pinned=pinned), None)

    def resend(self, course: str) -> None:
        """Ask belief to put every student on `mastery` again, with a change that alters nothing."""
        before = self.position
        self._publish(self.pointer(course), None)
        if self.last_resending(course) <= before:
            raise overtaken(course)

    def _with_course(self, now: Pointer, course: Course) -> Pointer:
        artifact = self._artifacts.put(stored.dump_course(course))
        return now._replace(course_version=now.course_version + 1, course_artifact=artifact)

    def _with_parameters(self, now: Pointer, parameters: Parameters) -> Pointer:
        artifact = self._artifacts.put(stored.dump_parameters(parameters))
        return now._replace(
            parameter_version=now.parameter_version + 1, parameter_artifact=artifact
        )

    def _publish(self, pointer: Pointer, model: Model | None, origin: str = "") -> None:
        course = pointer.course
        self._log.publish(pointer, self.pointer(course) if course in self else None, origin)
        self.follow()
        if model is not None and self.pointer(course) == pointer:
            self._live[course] = pointer.parameter_version, pointer.parameter_artifact, model

    def _take(self, change: Change) -> None:
        course = change.pointer.course
        changes = self._changes.setdefault(course, [])
        if changes and not _same_model(changes[-1].pointer, change.pointer):
            self._live.pop(course, None)
        changes.append(change)
        self._course_changes += 1

    def _check(self, now: Pointer, what: str, version: int, replaces: int) -> None:
        if self.states.of(now.course) == "archived":
            raise ConflictError(f"course {quoted(now.course)} is archived; open it to change it")
        if now.pinned:
            raise ConflictError(f"course {quoted(now.course)} is pinned; unpin it to change it")
        if replaces != version:
            raise ConflictError(
                f"the {what} version of {quoted(now.course)} is {version}, "
                f"but this change replaces {replaces}"
            )

    def _load(self, course: str) -> tuple[int, str, Model]:
        self._live[course] = self._damaged.read(self.pointer(course), self._newest_whole)
        return self._live[course]

    def _newest_whole(self, now: Pointer) -> tuple[int, str, Model]:
        tree = self._course(now.course_artifact)
        for version, artifact in reversed(self._parameters_of(now.course).items()):
            try:
                return version, artifact, read_model(self._artifacts, tree, artifact)
            except DamagedError as error:
                _log.error(
                    "%s; course %s keeps the parameters before it", error, quoted(now.course)
                )
        return 0, "", Model(tree)

    def _readable(self, artifacts: list[str]) -> Iterator[Course]:
        for artifact in artifacts:
            with suppress(DamagedError):
                yield self._course(artifact)

    def _parameters_of(self, course: str) -> dict[int, str]:
        pointers = (change.pointer for change in self._changes[course])
        return {0: ""} | {p.parameter_version: p.parameter_artifact for p in pointers}

    def _read(self, course_artifact: str, parameter_artifact: str) -> Model:
        return read_model(self._artifacts, self._course(course_artifact), parameter_artifact)

    def _course(self, artifact: str) -> Course:
        return read_course(self._artifacts, artifact)


def _same_model(one: Pointer, other: Pointer) -> bool:
    return one._replace(pinned=other.pinned) == other
