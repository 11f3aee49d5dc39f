"""From a file that is to be published, the version of its course that it stands for."""

from dataclasses import replace
from pathlib import Path

from knowtree import limits
from knowtree.contracts.requests import COURSE_FORMATS
from knowtree.course import changes
from knowtree.course.revision import revise
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, quoted
from knowtree.formats.files.courses import read_model
from knowtree.formats.tables.source import Source, collected_notes
from knowtree.network.model import Model
from knowtree.runtime.access import caller


def source_of(id_: str, file: bytes, format_: str) -> Source:
    """Raises unless the caller is an author of the course, and the format is known."""
    caller().require_course(id_, "author")
    if format_ not in COURSE_FORMATS:
        raise KnowtreeError(
            f"the format must be one of {', '.join(COURSE_FORMATS)}, not {quoted(format_)}"
        )
    return Source(Path(f"course.{format_}"), content=file)


def draft(source: Source, id_: str, old: Model | None) -> tuple[Course, list[str]]:
    """The course that the file makes of the `old` one, with notes on the file and the change."""
    with collected_notes() as notes:
        imported = read_model(source)
    notes += imported.notes
    if old is None:
        return named(imported.model.course, id_), notes
    new = revise(old.course, named(imported.onto(old.course), id_))
    return new, [*notes, *changes.described(old.course, new), *old.ignored_changes(new)]


def named(course: Course, id_: str) -> Course:
    """A course with no name of its own is called by its id."""
    limits.check_id(id_, "course")
    root = course.nodes[0]
    root = root._replace(name=id_) if root.name == course.id else root
    return replace(course, id=id_, nodes=(root, *course.nodes[1:]), late_keys={})
