"""Course: its tree, items, keys and thresholds."""

from dataclasses import replace
from typing import cast

from fastapi import APIRouter, Response

from knowtree.course import editing
from knowtree.course.elements import Element, as_number
from knowtree.course.tree import ROOT, Course, Kind, Thresholds
from knowtree.errors import KnowtreeError, NotFoundError, quoted
from knowtree.formats.files import keys
from knowtree.formats.files.course_table import written_path
from knowtree.formats.files.statuses import status_named
from knowtree_console.exports import Sheet, export
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_ROWS = 200


@router.get("/course")
def course_page(visit: Visiting) -> Response:
    tree = visit.tree
    if visit["export"]:
        return export(
            visit, {"course": lambda: _sheet(tree)}, {"course": tree.id}, is_for_upload=True
        )
    path = [_branch(visit, "node")]
    while path[0]:
        path.insert(0, tree.nodes[path[0]].parent)
    named = [{"node": tree.nodes[n].id, "name": tree.nodes[n].name} for n in path]
    return visit.render(
        "course.html", tree=tree, n=path[-1], path=named, offset=visit.number("offset"), rows=_ROWS
    )


@router.post("/thresholds")
def set_thresholds(visit: Visiting) -> Response:
    """Only those that the teacher changed, since the form shows them rounded."""
    shares = visit.tree.thresholds.model_dump()
    for name, old in shares.items():
        number = as_number(visit[name])
        if number is None or not 0 < number < 100:
            raise KnowtreeError(f"each threshold is between 0 and 100%, not {quoted(visit[name])}")
        shares[name] = old if visit[name] == f"{100 * old:g}" else float(number / 100)
    if shares["not_mastered_below"] >= shares["mastered_above"]:
        raise KnowtreeError("“Not mastered below” must be lower than “Mastered above”")
    return _saved(visit, replace(visit.tree, thresholds=Thresholds(**shares)))


@router.post("/reset-mastery")
def reset_mastery(visit: Visiting) -> Response:
    visit.server.reset_mastery(visit.course, replaces=visit.number("parameters"))
    return visit.redirect("course", "Mastery now follows the pass mark, on today's questions.")


@router.post("/pin")
def pin(visit: Visiting) -> Response:
    is_locked = visit.server.pin(visit.course, bool(visit["pinned"]))["pinned"]
    return visit.redirect("course", f"The course is {'locked' if is_locked else 'unlocked'}.")


@router.post("/add-node")
def add_node(visit: Visiting) -> Response:
    if visit["kind"] not in ("topic", "competency", "item"):
        raise KnowtreeError("choose what to add")
    edited = editing.added(
        visit.tree, _branch(visit, "node"), cast(Kind, visit["kind"]), visit["name"]
    )
    return _saved(visit, edited, visit["node"])


@router.post("/edit-node")
def edit_node(visit: Visiting) -> Response:
    tree, n = visit.tree, _branch(visit, "node")
    if visit["remove"]:
        return _saved(visit, editing.removed(tree, n), tree.nodes[tree.nodes[n].parent].id)
    edited = editing.changed(tree, n, visit["name"], _branch(visit, "parent") if n else -1)
    return _saved(visit, edited, visit["node"])


@router.post("/edit-item")
def edit_item(visit: Visiting) -> Response:
    tree, item = visit.tree, visit["item"]
    node = tree.nodes[n := tree.find_item(item)]
    if visit["remove"]:
        return _saved(visit, editing.removed(tree, n), tree.nodes[node.parent].id)
    elements = tuple(
        _element(visit, place, element.id) for place, element in enumerate(node.elements)
    )
    if not elements and visit["key0"].strip():
        elements = (_element(visit, 0, "answer"),)
    also = [_find_branch(tree, str(id_)) for id_ in visit.form.getlist("also") if id_]
    edited = editing.changed(tree, n, visit["name"], _branch(visit, "parent"), elements, also)
    stem = visit["stem"].replace("\r\n", "\n").strip()
    if stem != tree.details.get(item, {}).get("stem", "").strip():
        edited = editing.described(edited, item, {"stem": stem})
    edited = editing.templated(edited, item, bool(visit["template"]))
    status = status_named(visit["status"]) or tree.status_of(item)
    visit.publish(editing.with_status(edited, item, status))
    if edited.keys.get(item) != tree.keys.get(item) and "regraded" in visit.access.pages:
        return visit.redirect("regraded", item=item, since=visit.number("replaces"))
    return visit.redirect("item", "Saved.", item=item)


def _element(visit: PageContext, place: int, id_: str) -> Element:
    def lines(name: str) -> list[str]:
        texts = map(str, visit.form.getlist(f"{name}{place}"))
        return [line.strip() for text in texts for line in text.splitlines() if line.strip()]

    if not lines("key"):
        raise KnowtreeError("give the right answer")
    tolerance = visit[f"tolerance{place}"].replace(",", ".").strip() or 0
    key = list(dict.fromkeys(lines("key") + lines("accepted")))
    given = {"type": visit[f"type{place}"], "key": key, "options": lines("options")}
    return Element.model_validate({"id": id_, "tolerance": tolerance, **given})


def _branch(visit: PageContext, field: str) -> int:
    return _find_branch(visit.tree, visit[field] or ROOT)


def _find_branch(tree: Course, id_: str) -> int:
    if id_ not in tree.branches:
        raise NotFoundError(f"the course has no topic {quoted(id_)}")
    return tree.branches[id_]


def _saved(visit: PageContext, course: Course, node: str = "") -> Response:
    return visit.redirect("course", "Saved.", *visit.publish(course)["notes"], node=node)


def _sheet(tree: Course) -> Sheet:
    """It can be edited and uploaded again. A key that one row cannot hold is left blank.

    An item has a row for each of its competencies.
    """
    header = ["item", "name", "path", *keys.FIELDS]
    tags = [(item, n) for item in tree.nodes[len(tree.branches) :] for n in item.competencies]
    rows = [
        [item.id, item.name, written_path(tree, n), *keys.fields_of(item.elements)]
        for item, n in tags
    ]
    if tree.templates:
        header.append("template")
        for (item, _), row in zip(tags, rows, strict=True):
            row.append("yes" if item.id in tree.templates else "no")
    if tree.statuses:
        header.append("status")
        for (item, _), row in zip(tags, rows, strict=True):
            row.append(tree.status_of(item.id))
    return header, rows
