"""Papers: build them to a blueprint, see the class's predicted marks, and export both."""

from fastapi import APIRouter, Response
from pydantic import TypeAdapter, ValidationError

from knowtree.contracts.papers import (
    AssembledPaper,
    Blueprint,
    ClassPaperPrediction,
    Paper,
    PaperItem,
)
from knowtree.course.elements import as_number
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, explained, quoted
from knowtree.exams.bank import folded_type, type_of
from knowtree_console.exports import Sheet, export, of_class
from knowtree_console.visit import PageContext, Visiting

router = APIRouter()
_PAPER: TypeAdapter[list[PaperItem]] = TypeAdapter(Paper)
_DETAILS = ("type:", "include", "exclude", "apart")
"""The fields that the form folds away while they are blank."""
_MOST_TOPICS, _STUDENTS_SHOWN = 60, 200


@router.get("/papers")
def papers_page(visit: Visiting) -> Response:
    """The address holds the blueprint, so a teacher can keep it as a bookmark."""
    tree = visit.tree
    built, refusal = [], ""
    try:
        if visit["length"]:
            papers = visit.server.assemble(visit.course, _blueprint(visit))["papers"]
            built = [_with_prediction(visit, paper) for paper in papers]
    except ValidationError as error:
        refusal = explained(error)
    except KnowtreeError as error:
        refusal = str(error)
    context = {
        "tree": tree,
        "topics": _topics(tree),
        "types": _types(tree),
        "most_students": _STUDENTS_SHOWN,
    }
    filled = [field for field, text in visit.request.query_params.items() if text]
    has_details = any(field.startswith(_DETAILS) for field in filled)
    return visit.render(
        "papers.html", **context, has_details=has_details, built=built, refusal=refusal
    )


@router.post("/export-paper")
def export_paper(visit: Visiting) -> Response:
    """The form holds the paper that was shown, since building it again might give another."""
    tree, paper = visit.tree, _PAPER.validate_json(visit["paper"])
    whose = of_class(visit) | {"paper": visit["number"]}
    if visit["table"] == "paper":
        del whose["class"]
    sheets = {
        "paper": lambda: _paper_sheet(visit, tree, paper),
        "predicted marks": lambda: _marks_sheet(_prediction(visit, paper, _number(visit, "cut"))),
    }
    return export(visit, sheets, whose)


def _topics(tree: Course) -> list[int]:
    """The nodes to offer a share for: the first level of the tree that has more than one."""
    level = tree.children[0]
    while len(level) == 1 and tree.nodes[level[0]].kind == "topic":
        level = tree.children[level[0]]
    return level[:_MOST_TOPICS]


def _types(tree: Course) -> list[str]:
    """The types of question to offer a share for, if the course has several."""
    types = {folded_type(type_of(tree, item)) for item in tree.items} - {""}
    return sorted(types)[:_MOST_TOPICS] if len(types) > 1 else []


def _blueprint(visit: PageContext) -> Blueprint:
    def shares(prefix: str) -> dict[str, float]:
        fields = [field for field in visit.request.query_params if field.startswith(prefix)]
        typed = {field.removeprefix(prefix): _share(visit, field) for field in fields}
        return {name: share for name, share in typed.items() if share is not None}

    def lines(field: str) -> list[str]:
        return [line.strip() for line in visit[field].splitlines() if line.strip()]

    return Blueprint(
        length=visit.number("length"),
        papers=visit.number("papers") or 1,
        topics=shares("topic:"),
        types=shares("type:"),
        points=_number(visit, "points"),
        minutes=_number(visit, "minutes"),
        p_correct=_share(visit, "mean"),
        include=lines("include"),
        exclude=lines("exclude"),
        apart=[lines("apart")] if lines("apart") else [],
    )


def _number(visit: PageContext, field: str) -> float | None:
    """None if the field is blank."""
    text = visit[field].strip()
    number = as_number(text)
    if text and number is None:
        raise KnowtreeError(f"{quoted(text)} is not a number")
    return None if number is None else float(number)


def _share(visit: PageContext, field: str) -> float | None:
    percentage = _number(visit, field)
    return None if percentage is None else percentage / 100


def _with_prediction(visit: PageContext, paper: AssembledPaper) -> dict[str, object]:
    """What the page shows of one paper. An author who reads no class gets no prediction.

    Unless a share was typed, passing takes the marks that a student at the course's pass mark can
    expect. So a hard paper passes as many as an easy one.
    """
    items = [PaperItem(item=each["item"], points=each["points"]) for each in paper["items"]]
    share = _share(visit, "passing")
    cut = round(paper["pass_marks"], 1) if share is None else round(share * paper["points"], 6)
    prediction = _prediction(visit, items, cut) if "class" in visit.access.pages else None
    as_json = _PAPER.dump_json(items, exclude_defaults=True).decode()
    return {"paper": paper, "json": as_json, "cut": cut, "prediction": prediction}


def _prediction(
    visit: PageContext, paper: list[PaperItem], cut: float | None
) -> ClassPaperPrediction:
    """Lowest marks first."""
    found = visit.server.predict_class(visit.course, visit.group, paper, cut=cut)
    found["rows"].sort(key=lambda row: row["marks"])
    return found


def _paper_sheet(visit: PageContext, tree: Course, paper: list[PaperItem]) -> Sheet:
    """`knowtree paper` reads it as it is."""
    return ("item", "points", "name", "skills", "text"), [
        (
            *(each.item, each.points, tree.nodes[tree.find_item(each.item)].name),
            *("; ".join(visit.names.skills(each.item)), tree.stems.get(each.item)),
        )
        for each in paper
    ]


def _marks_sheet(found: ClassPaperPrediction) -> Sheet:
    return ("student", "name", "marks", "low", "high", "out of", "chance of passing"), [
        (
            row["student"],
            row["name"],
            row["marks"],
            row["low"],
            row["high"],
            found["out_of"],
            row["p_pass"],
        )
        for row in found["rows"]
    ]
