"""The published versions of every course and of its parameters."""

from functools import lru_cache

from knowtree.backends.interfaces import Artifacts, Log, Pointer
from knowtree.course.tree import Course
from knowtree.errors import ConflictError, NotFoundError, quoted
from knowtree.files import stored
from knowtree.model import Model
from knowtree.network.parameters import Parameters

_PAST_MODELS = 8


class Catalog:
    """Parameter version 0 is the priors."""

    def __init__(self, log: Log, artifacts: Artifacts) -> None:
        self._log, self._artifacts = log, artifacts
        self._changes: dict[str, list[Pointer]] = {}
        self._live: dict[str, Model] = {}
        self._past = lru_cache(_PAST_MODELS)(self._read)
        for pointer in log.pointers():
            self._changes.setdefault(pointer.course, []).append(pointer)

    def __contains__(self, course: str) -> bool:
        return course in self._changes

    def pointers(self) -> list[Pointer]:
        return [changes[-1] for _, changes in sorted(self._changes.items())]

    def pointer(self, course: str) -> Pointer:
        if course not in self._changes:
            raise NotFoundError(f"unknown course {quoted(course)}")
        return self._changes[course][-1]

    def model(self, course: str) -> Model:
        if course not in self._live:
            pointer = self.pointer(course)
            self._live[course] = self._read(pointer.course_artifact, pointer.parameter_artifact)
        return self._live[course]

    def model_at(self, course: str, course_version: int, parameter_version: int) -> Model:
        now, changes = self.pointer(course), self._changes[course]
        if (course_version, parameter_version) == (now.course_version, now.parameter_version):
            return self.model(course)
        courses = {p.course_version: p.course_artifact for p in changes}
        parameters = {0: ""} | {p.parameter_version: p.parameter_artifact for p in changes}
        if course_version not in courses:
            raise NotFoundError(f"course {quoted(course)} has no version {course_version}")
        if parameter_version not in parameters:
            raise NotFoundError(
                f"course {quoted(course)} has no parameter version {parameter_version}"
            )
        return self._past(courses[course_version], parameters[parameter_version])

    def create(self, course: Course, parameters: Parameters | None, replaces: int) -> None:
        first = Pointer(course.id, 0, "", 0, "", pinned=False)
        _check(first, "course", 0, replaces)
        pointer = self._with_course(first, course)
        if parameters is not None:
            pointer = self._with_parameters(pointer, parameters)
        self._publish(pointer, Model(course, parameters or Parameters()))

    def change_course(self, course: Course, replaces: int) -> None:
        """Publishing what is already current changes nothing, so a retry is safe."""
        now, model = self.pointer(course.id), self.model(course.id)
        if course != model.course:
            _check(now, "course", now.course_version, replaces)
            self._publish(self._with_course(now, course), Model(course, model.parameters))

    def change_parameters(self, course: str, parameters: Parameters, replaces: int) -> None:
        now, model = self.pointer(course), self.model(course)
        if parameters != model.parameters:
            _check(now, "parameter", now.parameter_version, replaces)
            self._publish(self._with_parameters(now, parameters), Model(model.course, parameters))

    def pin(self, course: str, pinned: bool) -> None:
        if (now := self.pointer(course)).pinned != pinned:
            self._publish(now._replace(pinned=pinned), self.model(course))

    def _with_course(self, now: Pointer, course: Course) -> Pointer:
        artifact = self._artifacts.put(stored.dump_course(course))
        return now._replace(course_version=now.course_version + 1, course_artifact=artifact)

    def _with_parameters(self, now: Pointer, parameters: Parameters) -> Pointer:
        artifact = self._artifacts.put(stored.dump_parameters(parameters))
        return now._replace(
            parameter_version=now.parameter_version + 1, parameter_artifact=artifact
        )

    def _publish(self, pointer: Pointer, model: Model) -> None:
        self._log.publish(pointer)
        self._changes.setdefault(pointer.course, []).append(pointer)
        self._live[pointer.course] = model

    def _read(self, course_artifact: str, parameter_artifact: str) -> Model:
        course = stored.parse_course(self._artifacts.get(course_artifact), course_artifact)
        if not parameter_artifact:
            return Model(course)
        content = self._artifacts.get(parameter_artifact)
        return Model(course, stored.parse_parameters(content, parameter_artifact))


def _check(now: Pointer, what: str, version: int, replaces: int) -> None:
    if now.pinned:
        raise ConflictError(f"course {quoted(now.course)} is pinned; unpin it to change it")
    if replaces != version:
        raise ConflictError(
            f"the {what} version of {quoted(now.course)} is {version}, "
            f"but this change replaces {replaces}"
        )
