"""Judge: the teacher's own word on who has mastered what."""

import secrets
from datetime import UTC, datetime

from fastapi import APIRouter, Response

from knowtree.contracts.classes import Row
from knowtree.contracts.events import Label
from knowtree.contracts.queries import HeldQuery
from knowtree.errors import KnowtreeError, LimitError
from knowtree_console.exports import Sheet, export, of_class
from knowtree_console.pages.training import latest_training
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_ROWS = 100


@router.get("/judge")
def judge_page(visit: Visiting) -> Response:
    if visit["export"]:
        return judgements_page(visit)
    training = latest_training(visit, "calibration")
    if visit["only"]:
        return visit.render("calibration.html", training=training, back="judge")
    asked = visit.server.judging(visit.course, visit.group, node=visit["node"] or None)
    return visit.render("judge.html", asked=asked, training=training, back="judge")


@router.get("/judgements")
def judgements_page(visit: Visiting) -> Response:
    """Every judgement that counts in the class, to review, change or export."""
    judged = _judgements(visit)
    if visit["export"]:
        return export(visit, {"labels": lambda: _sheet(visit, judged)}, of_class(visit))
    sought, offset = visit["search"].strip().casefold(), visit.number("offset")
    matching = [
        (who, label)
        for who, label in judged
        if sought in f"{who['name']} {who['student']} {visit.names.of_node(label.node)}".casefold()
    ]
    shown = matching[offset : offset + _ROWS]
    counts = {"total": len(judged), "matching": len(matching), "offset": offset, "rows": _ROWS}
    return visit.render("judgements.html", judged=shown, **counts)


def _judgements(visit: PageContext) -> list[tuple[Row, Label]]:
    """The latest label on each student and node, in the order of the students' names."""
    visit.caller.require_group(visit.course, visit.group, "teach")
    if not visit.roll["complete"]:
        raise LimitError("this course is too large to list its judgements whole; choose a class")
    students = {row["student"]: row for row in visit.roll["rows"]}
    latest: dict[str, dict[str, Label]] = {student: {} for student in students}
    for label in _labels(visit, list(students)):
        latest[label.student][label.node] = label
    return [
        (students[student], by_node[node])
        for student, by_node in latest.items()
        for node in sorted(by_node, key=visit.names.of_node)
    ]


def _labels(visit: PageContext, students: list[str]) -> list[Label]:
    """Those that are not void, oldest first, with every one that has been acknowledged."""
    events, _ = visit.server.held(
        HeldQuery.model_construct(kind="label", course=visit.course, students=students)
    )
    labels = [event for event in events if isinstance(event, Label) and not event.voided]
    return sorted(labels, key=lambda label: (label.time, label.id))


def _sheet(visit: PageContext, judged: list[tuple[Row, Label]]) -> Sheet:
    return ("student", "name", "node", "mastered", "topic", "judged_at"), [
        (
            *(who["student"], who["name"], label.node, label.mastered),
            *(visit.names.of_node(label.node), label.judged_at.isoformat()),
        )
        for who, label in judged
    ]


@router.post("/label")
def label(visit: Visiting) -> Response:
    visit.caller.require_course(visit.course, "teach")
    if visit["mastered"] not in ("yes", "no", "clear"):
        raise KnowtreeError("a judgement is yes, no or clear")
    receipts = visit.server.submit(
        _voids(visit) if visit["mastered"] == "clear" else [_said(visit)]
    )
    refusal = next(
        (receipt["reason"] for receipt in receipts if receipt["status"] == "rejected"), None
    )
    if refusal:
        raise KnowtreeError(refusal)
    if visit["back"] == "judgements":
        return visit.redirect("judgements", search=visit["search"], offset=visit["offset"])
    after = max((receipt["position"] for receipt in receipts), default=0)
    return visit.redirect("student", student=visit["student"], node=visit["node"], after=after)


def _said(visit: PageContext) -> Label:
    return Label(
        id=f"console-{secrets.token_hex(8)}",
        course=visit.course,
        student=visit["student"],
        node=visit["node"],
        mastered=visit["mastered"] == "yes",
        judged_at=datetime.now(UTC),
    )


def _voids(visit: PageContext) -> list[Label]:
    """Of every label on the node, since an earlier one would otherwise count again."""
    return [
        label.model_copy(update={"revision": label.revision + 1, "voided": True})
        for label in _labels(visit, [visit["student"]])
        if label.node == visit["node"]
    ]
