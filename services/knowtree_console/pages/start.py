"""Start: from a course file and an answers file to a diagnosis."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import polars as pl
from fastapi import APIRouter, Response

from knowtree.client import sending
from knowtree.contracts.jobs import JobRequest
from knowtree.course.editing import completed
from knowtree.course.tree import Course
from knowtree.errors import ConflictError, KnowtreeError, UnavailableError, listed, quoted
from knowtree.files import stored
from knowtree.files.answers import read_answers
from knowtree.files.courses import is_table, read_model
from knowtree.files.rosters import read_roster
from knowtree.files.transcripts import read_grades
from knowtree.tables.reader import Table, read_table
from knowtree.tables.source import collected_notes
from knowtree_console.rendering import counted
from knowtree_console.uploads import ENCODINGS, Upload
from knowtree_console.visit import Visit, Visiting

router = APIRouter()
_NOUNS = {"answer": "answer", "enrolment": "student", "grade": "grade"}
_CONFLICT = (
    "this row came before with other content, and either may stand; "
    "to correct it, give it a later time, or its id and a higher revision"
)
_READERS: dict[str, Callable[[Table, Visit], pl.DataFrame]] = {
    "answer": lambda table, visit: read_answers(table, visit.tree).rows.drop_nulls("marks"),
    "enrolment": lambda table, visit: read_roster(table, visit.tree),
    "grade": lambda table, _: read_grades(table).rows,
}


@dataclass
class _Check:
    """What a file holds, or why it cannot be used."""

    refusal: str = ""
    problems: list[tuple[int, str]] = field(default_factory=list)
    rows: int = 0
    students: int = 0
    course: Course | None = None
    changes: list[str] = field(default_factory=list)
    sent: bool = False


@router.get("/")
def home(visit: Visiting) -> Response:
    if not visit.pages and (own := visit.caller.students(visit.course)):
        return visit.redirect("student", student=own[0])
    return visit.redirect([*visit.pages, "start"][0])


@router.get("/start")
def start(visit: Visiting) -> Response:
    has_course = visit.courses and not visit["new"]
    return visit.render("start.html", tree=visit.tree if has_course else None)


@router.post("/upload")
def upload(visit: Visiting) -> Response:
    """Nothing is kept until the teacher has seen the check, and confirms."""
    kind, check = visit["kind"], _Check()
    visit.caller.require("author" if kind == "course" else "submit")
    file = Upload(visit, kind)
    with collected_notes() as notes:
        try:
            done = (
                _course(visit, file, check, notes)
                if kind == "course"
                else _events(visit, file, check)
            )
            if done is not None:
                return done
        except UnavailableError:
            raise
        except KnowtreeError as error:
            check.refusal = str(error)
    if visit["export"]:
        return visit.export({"problems": lambda: (("line", "problem"), check.problems)})
    context = {"kind": kind, "file": file, "check": check, "notes": list(dict.fromkeys(notes))}
    return visit.render("upload.html", **context, noun=_NOUNS.get(kind), encodings=ENCODINGS)


def _course(visit: Visit, file: Upload, check: _Check, notes: list[str]) -> Response | None:
    if is_table(file.source()):
        file.match()
    model, is_fitted, said = read_model(file.source())
    check.course, notes[:] = model.course, [*notes, *said]
    if visit["replaces"]:
        old, new = visit.tree, model.course
        if is_table(file.source()):
            new = completed(new, old, says_templates=bool(file.chosen["template"]))
        check.course, check.changes = new, _changes(old, new)
        if visit["confirm"]:
            published = visit.publish(replace(new, id=old.id))
            return visit.redirect("course", "The course is updated.", *published["notes"])
    if not visit["confirm"]:
        return None
    if (id_ := " ".join(visit["id"].split())) in visit.courses:
        raise ConflictError(f"there is a course {quoted(id_)} already; give this one another name")
    publish = visit.server.publish_model if is_fitted else visit.server.publish_course
    id_ = publish(id_, stored.dump_model(model))["course"]
    return visit.redirect(
        "start", "The course is ready. Now add its answers.", course=id_, group=""
    )


def _changes(old: Course, new: Course) -> list[str]:
    kinds = {
        "New questions": [item for item in new.items if item not in old.items],
        "Questions whose answers will stop counting": [i for i in old.items if i not in new.items],
        "Changed keys": [i for i in new.items if i in old.keys and new.keys.get(i) != old.keys[i]],
        "Becoming templates": sorted(new.templates - old.templates),
        "No longer templates": sorted(old.templates.intersection(new.items) - new.templates),
    }
    return [f"{what}: {listed(items)}" for what, items in kinds.items() if items]


def _events(visit: Visit, file: Upload, check: _Check) -> Response | None:
    kind = visit["kind"]
    file.match()
    table = read_table(file.source(), sending.FIELDS[kind])
    if not visit["confirm"]:
        rows = _READERS[kind](table, visit)
        check.rows, check.students = len(rows), rows["student"].n_unique()
        check.problems = sorted(table.problems)
        return None
    course = None if kind == "grade" else visit.course
    results = sending.send_table(visit.server, table, course, kind)
    refused = results.filter(pl.col("status").is_in(["rejected", "conflict"]))
    check.problems = refused.select("line", pl.col("reason").fill_null(_CONFLICT)).rows()
    check.rows, check.sent = len(results.filter(status="accepted")), True
    said = [f"Added {counted(check.rows, _NOUNS[kind])}."]
    if known := len(results.filter(status="duplicate")):
        said.append(f"{counted(known, 'was', 'were')} here already.")
    if visit["calibrate"] and check.rows:
        visit.server.start_job(JobRequest(kind="calibration", course=course))
        said.append("The model is being calibrated on them, so verdicts may shift in a moment.")
    if len(check.problems) > len(table.problems):
        return None
    if check.problems:
        said.append(f"Left out {counted(len(check.problems), 'row')} with problems.")
    return visit.redirect("forecast" if kind == "grade" else "class", *said)
