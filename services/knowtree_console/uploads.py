"""An uploaded file, and which of its columns hold what.

The file stays in the teacher's browser, and is sent with each step, so a replica keeps nothing.
"""

from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple, cast

from starlette.datastructures import UploadFile

from knowtree.course.elements import as_number
from knowtree.errors import KnowtreeError, quoted
from knowtree.formats.tables.header import plain, usual_names
from knowtree.formats.tables.reader import read_table
from knowtree.formats.tables.source import Reading, Source, with_parts
from knowtree_console.visit import PageContext

ENCODINGS = {
    "": "Automatic",
    "utf-8": "Unicode (UTF-8)",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "gb18030": "Simplified Chinese",
    "big5": "Traditional Chinese",
    "cp932": "Japanese",
}


class Field(NamedTuple):
    name: str
    label: str
    also: str = ""
    """Other headers that people give it. A guess is always shown before it is used."""


_STUDENT = Field(
    "student",
    "Student",
    "pupil pupil_id learner learner_id user user_id email_address username candidate id_number",
)
_ITEM = Field("item", "Question", "question question_id problem problem_id task")
_PART = Field("item2", "Its part or step")
OPTIONS = ("encoding", "date_order", "ignore", "missing", "cells", "out_of", "sitting", "date")
LEFT_OUT = "(leave out)"
FIELDS = {
    "course": (
        _ITEM,
        _PART,
        Field("path", "Topic, or the whole path", "topic chapter unit category"),
        Field("path2", "Subtopic", "subtopic section"),
        Field("path3", "Skill", "skill skill_id competency objective"),
        Field("key", "Right answer", "answer_key correct_answer right_answer"),
        Field("options", "Options", "choices"),
        Field("stem", "Question text", "question_text text"),
        Field("template", "Is a template", "is_template"),
    ),
    "answer": (
        _STUDENT,
        _ITEM,
        _PART,
        Field("correct", "Right or wrong", "result right is_correct"),
        Field("score", "Score"),
        Field("max_score", "Out of"),
        Field("response", "Answer given", "answer choice"),
        Field("answered_at", "When", "date timestamp submitted"),
        Field("duration", "Seconds taken", "seconds"),
        Field("attempt", "Attempt"),
        Field("sequence", "Order"),
        Field("id", "Answer id"),
    ),
    "enrolment": (
        _STUDENT,
        Field("group", "Class", "class section form set"),
        Field("name", "Name", "full_name student_name"),
        Field("enrolled_at", "From", "date since"),
    ),
    "grade": (
        _STUDENT,
        Field("course", "Course", "module"),
        Field("course2", "Course number"),
        Field("grade", "Grade", "mark result"),
        Field("graded_at", "When", "date"),
    ),
}


def chosen_file(visit: PageContext) -> tuple[str, bytes]:
    """The name and the content of the file that came with a form."""
    file = visit.form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise KnowtreeError("choose a file first")
    return PurePosixPath(file.filename).name, file.file.read()


class Upload:
    def __init__(self, visit: PageContext, kind: str) -> None:
        if kind not in FIELDS:
            raise KnowtreeError("choose a file first")
        name, self._content = chosen_file(visit)
        self._visit, self.fields, self._path = visit, FIELDS[kind], Path(name)
        self.header: list[str] = []
        self.chosen: dict[str, str] = {}
        self._guessed: dict[str, str] = {}

    def match(self) -> None:
        """Take the teacher's choice of columns, or else a guess."""
        spellings = {f.name: [*usual_names(f.name), *f.also.split()] for f in self.fields}
        known = [name for spelled in spellings.values() for name in spelled]
        self.header = list(filter(None, read_table(self.source(), known).header))
        free = {plain(name): name for name in self.header}
        for field, names in spellings.items():
            self._guessed[field] = next((free.pop(name) for name in names if name in free), "")
            key = f"column_{field}"
            self.chosen[field] = (
                self._visit[key] if key in self._visit.form else self._guessed[field]
            )

    @property
    def has_options(self) -> bool:
        return any(self._visit[name] for name in OPTIONS)

    def reworded(self, refusal: str) -> str:
        """One that asks for a command's option asks for the teacher's choice."""
        lacking = (field for field in self.fields if f"--column {field.name}=NAME" in refusal)
        return next((f"choose the column for “{field.label}”" for field in lacking), refusal)

    def source(self) -> Source:
        visit = self._visit
        encoding, order, cells = visit["encoding"], visit["date_order"], visit["cells"]
        reading = Reading(
            self._columns(),
            encoding if encoding and encoding in ENCODINGS else None,
            cast(Literal["dmy", "mdy"], order) if order in ("dmy", "mdy") else None,
            ignore=with_parts([visit["ignore"]]),
            missing=with_parts([visit["missing"]]),
            cells=cast(Literal["marks", "responses"], cells)
            if cells in ("marks", "responses")
            else None,
            out_of=self._out_of(),
            sitting=visit["sitting"].strip() or None,
            date=visit["date"] or None,
            quiz=visit["quiz"].strip() or None,
            match=self._matches(),
            by_position=visit["by_position"] or None,
        )
        return Source(self._path, reading, self._content)

    def _columns(self) -> dict[str, list[str]]:
        """A field whose column has its usual name, or is absent, is left for the reader."""
        columns: dict[str, list[str]] = {}
        stated = set()
        for control, name in self.chosen.items():
            field = control.rstrip("23")
            columns.setdefault(field, []).extend([name] if name else [])
            is_usual = not name or plain(name) in usual_names(control)
            if not is_usual or name != self._guessed[control]:
                stated.add(field)
        return {field: names for field, names in columns.items() if field in stated}

    def _out_of(self) -> float | None:
        text = self._visit["out_of"].strip()
        number = as_number(text)
        if number is None and text:
            raise KnowtreeError(f"“Marks are out of” must be a number, not {quoted(text)}")
        return None if number is None else float(number)

    def _matches(self) -> dict[str, str]:
        given = {
            key: self._visit[key].strip() for key in self._visit.form if key.startswith("match_")
        }
        return {
            key.removeprefix("match_"): "" if item == LEFT_OUT else item
            for key, item in given.items()
            if item
        }
