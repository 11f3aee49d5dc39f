"""What a new question is likely to do, and what it is worth."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Response

from knowtree import limits
from knowtree.contracts.items import Attributes, Question
from knowtree.errors import KnowtreeError, LimitError, NotFoundError
from knowtree_console.pasting import stem_and_options
from knowtree_console.visit import Visiting

router = APIRouter()
_MOST_LINES = 500


@router.post("/question")
def new_question(visit: Visiting) -> Response:
    text = visit["text"]
    if len(text) > limits.ITEM_TEXT or len(text.splitlines()) > _MOST_LINES:
        most = f"{limits.ITEM_TEXT:,} characters and {_MOST_LINES} lines"
        raise LimitError(f"a question has at most {most}")
    stem, options = stem_and_options(text)
    question = Question(
        stem=stem, options=options, key=visit["key"].strip(), chapter=visit["chapter"].strip()
    )
    predicted: Any = None
    summary = points = None
    with suppress(NotFoundError):
        [predicted] = visit.server.difficulty([question])
        if "error" in predicted:
            raise KnowtreeError(predicted["error"])
        summary = visit.server.summaries(predicted["chapter"])[0] if predicted["chapter"] else None
    with suppress(NotFoundError):
        known = {name: visit[name].strip() for name in ("type", "cognitive_level")}
        [points] = visit.server.points(
            [Attributes(**known, p_correct=predicted and predicted["p_correct"])]
        )
    return visit.render(
        "question.html", question=question, predicted=predicted, summary=summary, points=points
    )
