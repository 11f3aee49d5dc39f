"""Start: from a course file and an answers file to a diagnosis."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import polars as pl
from fastapi import APIRouter, Response

from knowtree.client import sending
from knowtree.contracts.calls import Scope
from knowtree.contracts.grades import DEFAULT
from knowtree.contracts.jobs import JobRequest
from knowtree.course.tree import Course
from knowtree.errors import (
    ConflictError,
    ConsentError,
    KnowtreeError,
    RowsError,
    UnavailableError,
    listed,
    quoted,
)
from knowtree.formats.files import stored
from knowtree.formats.files.courses import Import, is_table, read_model
from knowtree.formats.files.exports import questions, reports
from knowtree.formats.tables.reader import read_table
from knowtree.formats.tables.source import collected_notes
from knowtree.network.model import Model
from knowtree_console.exports import export
from knowtree_console.formatting import counted
from knowtree_console.uploads import ENCODINGS, LEFT_OUT, OPTIONS, Upload
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_NOUNS = {"answer": "answer", "enrolment": "student", "grade": "grade"}
_CONFLICT = (
    "this row came before with other content, and either may stand; "
    "to correct it, give it a later time, or its id and a higher revision"
)


@dataclass
class _Check:
    """What a file holds, or why it cannot be used."""

    refusal: str = ""
    problems: list[tuple[int, str]] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    """How it was read."""
    rows: int = 0
    """Those that would change anything."""
    known: int = 0
    students: int = 0
    course: Course | None = None
    changes: list[str] = field(default_factory=list)
    risks: list[str] = field(default_factory=list)
    quiz: questions.Quiz | None = None
    matched: dict[str, str] = field(default_factory=dict)
    sent: bool = False
    said: list[str] = field(default_factory=list)
    """What sending it did."""

    @property
    def needs_option(self) -> bool:
        said = " ".join([self.refusal, *(why for _, why in self.problems[:50])])
        return any(f"--{name.replace('_', '-')}" in said for name in OPTIONS)


@router.get("/")
def home(visit: Visiting) -> Response:
    """Goes to the `page` that is asked for if the visitor may open it, and else to their first."""
    menu = visit.access.menu
    if visit["page"] in menu:
        return visit.redirect(visit["page"])
    themselves = visit.caller.students(visit.access.course)
    if themselves and not menu:
        return visit.redirect("student", student=themselves[0])
    return visit.redirect([*menu, "start"][0])


@router.get("/start")
def start(visit: Visiting) -> Response:
    has_course = visit.courses and not visit["new"]
    return visit.render("start.html", tree=visit.tree if has_course else None)


@router.post("/upload")
def upload(visit: Visiting) -> Response:
    """Nothing is kept until the teacher has seen the check, and confirms."""
    kind, check = visit["kind"], _Check()
    scope: Scope = "author" if kind == "course" else "submit"
    visit.caller.require(scope)
    if kind in ("answer", "enrolment") or visit["replaces"]:
        visit.caller.require_course(visit.course, scope)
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
        except RowsError as error:
            check.refusal = "mend these rows, and choose the file again"
            check.problems = error.problems
        except KnowtreeError as error:
            check.refusal = str(error)
    if visit["export"]:
        sheets = {"problems": lambda: (("line", "problem"), check.problems)}
        return export(visit, sheets, {"file": file.source().path.name})
    context = {"kind": kind, "file": file, "check": check, "notes": list(dict.fromkeys(notes))}
    return visit.render(
        "upload.html", **context, noun=_NOUNS.get(kind), encodings=ENCODINGS, left_out=LEFT_OUT
    )


def _course(visit: PageContext, file: Upload, check: _Check, notes: list[str]) -> Response | None:
    if is_table(file.source()):
        file.match()
    imported = read_model(file.source())
    check.course = imported.model.course
    check.read = imported.table.described() if imported.table else []
    notes += imported.notes
    if visit["replaces"]:
        return _replacement(visit, imported, check)
    if not visit["confirm"]:
        return None
    id_ = " ".join(visit["id"].split())
    if id_ in visit.courses:
        raise ConflictError(f"there is a course {quoted(id_)} already; give this one another name")
    publish = visit.server.publish_model if imported.fitted else visit.server.publish_course
    id_ = publish(id_, stored.dump_model(imported.model))["course"]
    return visit.redirect(
        "start", "The course is ready. Now add its answers.", course=id_, group=""
    )


def _replacement(visit: PageContext, imported: Import, check: _Check) -> Response | None:
    check.course = replace(imported.onto(visit.tree), id=visit.course)
    if visit["confirm"]:
        with suppress(ConsentError):  # Answers have come since the check, so it is shown again.
            published = visit.publish(check.course)
            return visit.redirect("course", "The course is updated.", *published["notes"])
    preview = visit.server.preview_course(visit.course, stored.dump_model(Model(check.course)))
    check.changes = preview["notes"] or ["no question or topic changes"]
    check.risks = preview["losses"]
    if preview["undone"]:
        undone = listed(preview["undone"])
        check.risks.append(
            f"this file may be out of date: it undoes a correction to the key of {undone}"
        )
    return None


def _events(visit: PageContext, file: Upload, check: _Check) -> Response | None:
    kind = visit["kind"]
    file.match()
    table = read_table(file.source(), sending.FIELDS[kind])
    if kind == "answer" and (quiz := reports.quiz_of(table)):
        check.quiz = quiz
        check.matched = questions.proposed(table, quiz, visit.tree).items
    plan = sending.planned(visit.server, table, None if kind == "grade" else visit.course, kind)
    fates = plan.fates
    check.read, check.students = plan.described(), plan.students
    check.known = fates["same"] + fates["outranked"]
    check.rows, check.problems = fates.total() - check.known, sorted(table.problems)
    return _sent(visit, plan, check) if visit["confirm"] else None


def _sent(visit: PageContext, plan: sending.Plan, check: _Check) -> Response | None:
    kind, fates, table = plan.kind, plan.fates, plan.table
    results = plan.send()
    # A row that the check found to be outranked has been reported already.
    failures = ["rejected"] if fates["outranked"] else ["rejected", "conflict"]
    refused = results.filter(pl.col("status").is_in(failures))
    check.problems = refused.select("line", pl.col("reason").fill_null(_CONFLICT)).rows()
    check.rows, check.sent = min(check.rows, len(results.filter(status="accepted"))), True
    check.said = _what_was_done(plan, check.rows, len(results.filter(status="duplicate")))
    if visit["train"] and check.rows:
        check.said += _start_training(visit, kind)
    if len(check.problems) > len(table.problems):
        return None
    if check.problems:
        check.said.append(f"Left out {counted(len(check.problems), 'row')} with problems.")
    if kind == "grade":
        return visit.redirect("forecast", *check.said, name=visit["name"])
    return visit.redirect("class" if "class" in visit.access.pages else "start", *check.said)


def _what_was_done(plan: sending.Plan, changes: int, duplicates: int) -> list[str]:
    """In sentences. `changes` counts the rows that were kept, and were not there already."""
    fates, noun = plan.fates, _NOUNS[plan.kind]
    corrected = min(fates["corrected"], changes)
    restored = min(fates["restored"], changes - corrected)
    added = changes - corrected - restored
    known = max(fates["same"], duplicates - fates["outranked"])
    said = [] if changes else ["Nothing was added."]
    if added and fates["unchecked"] and plan.kind == "enrolment":
        said.append(f"Sent {counted(added, noun)}. Some may have been here already.")
    elif added:
        said.append(f"Added {counted(added, noun)}.")
    if corrected:
        said.append(f"Corrected {corrected:,}.")
    if restored:
        said.append(f"Put back {counted(restored, noun)} in place of later ones.")
    if known:
        said.append(f"{counted(known, 'was', 'were')} here already.")
    if fates["outranked"]:
        older = counted(fates["outranked"], "is", "are")
        said.append(f"{older} older than what is here, which stands.")
    return said


def _start_training(visit: PageContext, kind: str) -> list[str]:
    """Start the job that learns from what was just sent, and say whether it has started.

    The rows are kept whatever happens here, so a refusal is reported and not raised.
    """
    if kind == "grade":
        request = JobRequest(kind="forecast", name=visit["name"] or DEFAULT)
    elif visit.published["pinned"]:
        return ["The course is locked, so the model is not being calibrated on them."]
    else:
        request = JobRequest(kind="calibration", course=visit.course)
    try:
        visit.server.start_job(request)
    except KnowtreeError as error:
        return ["Training could not be started.", str(error)]
    if kind == "grade":
        return ["Training has been started."]
    return ["Calibration has been started, so verdicts may shift in a moment."]
