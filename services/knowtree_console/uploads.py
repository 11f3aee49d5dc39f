"""An uploaded file, and which of its columns hold what.

The file stays in the teacher's browser, and is sent with each step, so a replica keeps nothing.
"""

from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple, cast

from starlette.datastructures import UploadFile

from knowtree.errors import KnowtreeError
from knowtree.tables.header import plain, usual_names
from knowtree.tables.reader import read_table
from knowtree.tables.source import Reading, Source
from knowtree_console.visit import Visit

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
FIELDS = {
    "course": (
        _ITEM,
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
        Field("correct", "Right or wrong", "result right is_correct"),
        Field("score", "Score from 0 to 1"),
        Field("response", "Answer given", "answer choice"),
        Field("answered_at", "When", "date timestamp submitted"),
        Field("duration", "Seconds taken", "seconds"),
        Field("attempt", "Attempt"),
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
        Field("course", "Course", "subject module"),
        Field("grade", "Grade", "mark result"),
        Field("graded_at", "When", "date"),
    ),
}


class Upload:
    def __init__(self, visit: Visit, kind: str) -> None:
        file = visit.form.get("file")
        if not isinstance(file, UploadFile) or not file.filename or kind not in FIELDS:
            raise KnowtreeError("choose a file first")
        self._visit, self.fields = visit, FIELDS[kind]
        self._path, self._content = Path(PurePosixPath(file.filename).name), file.file.read()
        self.header: list[str] = []
        self.chosen: dict[str, str] = {}

    def match(self) -> None:
        """Take the teacher's choice of columns, or else a guess."""
        spellings = {f.name: [*usual_names(f.name), *f.also.split()] for f in self.fields}
        known = [name for own in spellings.values() for name in own]
        self.header = list(filter(None, read_table(self.source(), known).header))
        free = {plain(name): name for name in self.header}
        for field, own in spellings.items():
            if (key := f"column_{field}") in self._visit.form:
                self.chosen[field] = self._visit[key]
            else:
                self.chosen[field] = next((free.pop(name) for name in own if name in free), "")

    def reworded(self, refusal: str) -> str:
        """One that asks for a command's option asks for the teacher's choice."""
        lacking = (own for own in self.fields if f"--column {own.name}=NAME" in refusal)
        return next((f"choose the column for “{own.label}”" for own in lacking), refusal)

    def source(self) -> Source:
        columns: dict[str, list[str]] = {}
        for field, name in self.chosen.items():
            columns.setdefault(field.rstrip("23"), []).extend([name] if name else [])
        encoding, order = self._visit["encoding"], self._visit["date_order"]
        reading = Reading(
            columns,
            encoding if encoding and encoding in ENCODINGS else None,
            cast(Literal["dmy", "mdy"], order) if order in ("dmy", "mdy") else None,
        )
        return Source(self._path, reading, self._content)
