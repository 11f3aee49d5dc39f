"""Judge: the teacher's own word on who has mastered what."""

import secrets
from datetime import UTC, datetime

from fastapi import APIRouter, Response

from knowtree.contracts.events import Label
from knowtree.errors import KnowtreeError
from knowtree_console.pages.models import calibration_of
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()


@router.get("/judge")
def judge_page(visit: Visiting) -> Response:
    if visit["only"]:
        return visit.render("calibration.html", **calibration_of(visit), back="judge")
    asked = visit.server.judging(visit.course, visit.group, node=visit["node"] or None)
    if visit["export"]:
        rows = [
            (row["student"], row["name"], column["node"], cell["label"])
            for row in asked["rows"]
            for column, cell in zip(asked["columns"], row["cells"], strict=True)
        ]
        return visit.export({"labels": lambda: (("student", "name", "node", "mastered"), rows)})
    return visit.render("judge.html", asked=asked, **calibration_of(visit), back="judge")


@router.post("/label")
def label(visit: Visiting) -> Response:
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
    visit.caller.require_course(visit.course, "teach")
    events = visit.owner.export(visit["student"])["events"]
    labels = [Label(**exported["event"]) for exported in events if exported["kind"] == "label"]
    labels.sort(key=lambda label: (label.revision, label.voided))
    return [
        label.model_copy(update={"revision": label.revision + 1, "voided": True})
        for label in {label.id: label for label in labels if label.course == visit.course}.values()
        if label.node == visit["node"] and not label.voided
    ]
