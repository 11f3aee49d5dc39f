"""Reads the network's models from the artifacts that a pointer names."""

from collections.abc import Callable

from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, UnavailableError
from knowtree.formats.files import stored
from knowtree.network.model import Model
from knowtree.storage.artifacts import Artifacts


def read_course(artifacts: Artifacts, name: str) -> Course:
    return _parsed(stored.parse_course, artifacts, name)


def read_model(artifacts: Artifacts, course: Course, parameters: str) -> Model:
    """The course under these parameters, or with "" under the priors."""
    if not parameters:
        return Model(course)
    return Model(course, _parsed(stored.parse_parameters, artifacts, parameters))


def _parsed[Part](parse: Callable[[bytes, str], Part], artifacts: Artifacts, name: str) -> Part:
    """One that a later release wrote is an outage here, and no fault of any event's."""
    content = artifacts.get(name)
    try:
        return parse(content, name)
    except KnowtreeError as error:
        raise UnavailableError(str(error)) from error
