"""What a corrected key has done to the answers to its item."""

from collections.abc import Sequence

from knowtree.contracts.classes import Regraded, Regrading
from knowtree.evidence.entries import Entry
from knowtree.evidence.ledger import standing_answers
from knowtree.evidence.marking import Marks
from knowtree.evidence.rules import enrolled


def regraded(
    then: Marks, now: Marks, item: str, student: str, entries: Sequence[Entry]
) -> list[Regraded]:
    """Those of a student's answers to the item whose scores differ under two versions."""
    before, after = (_scores(marks, item, entries) for marks in (then, now))
    changed = [id_ for id_ in before.keys() | after.keys() if before.get(id_) != after.get(id_)]
    name = (enrolled(entries)[0] if changed else "") or student
    return [
        Regraded(student=student, name=name, id=id_, before=before.get(id_), after=after.get(id_))
        for id_ in sorted(changed)
    ]


def summary(changed: Sequence[Regraded], limit: int) -> Regrading:
    """The counts are of all the answers, and the first `limit` by student are listed."""
    is_raised = [
        answer["after"] > (answer["before"] or 0)
        for answer in changed
        if answer["after"] is not None
    ]
    return Regrading(
        raised=sum(is_raised),
        lowered=len(is_raised) - sum(is_raised),
        set_aside=len(changed) - len(is_raised),
        answers=sorted(changed, key=lambda answer: answer["student"])[:limit],
    )


def _scores(marks: Marks, item: str, entries: Sequence[Entry]) -> dict[str, float]:
    answers = standing_answers(marks, entries, {item})
    return {entry.id: mark.score for entry, mark in answers if mark.counts}
