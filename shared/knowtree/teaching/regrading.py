"""What a corrected key has done to the answers to its item."""

from collections.abc import Iterable, Sequence

from knowtree.contracts.classes import Regraded, Regrading
from knowtree.course.tree import Course
from knowtree.evidence.ledger import Ledger
from knowtree.evidence.rules import Version


def regrading(
    then: Course, now: Course, item: str, students: Iterable[Sequence[Version]], limit: int
) -> Regrading:
    changed = []
    now.find_item(item)
    for own in students:
        before, after, student = (
            _scores(then, item, own),
            _scores(now, item, own),
            own[0].event.student,
        )
        changed += [
            Regraded(
                student=student, name=student, id=id_, before=before.get(id_), after=after.get(id_)
            )
            for id_ in sorted(before.keys() | after.keys())
            if before.get(id_) != after.get(id_)
        ]
    moves = [own["after"] > (own["before"] or 0) for own in changed if own["after"] is not None]
    return Regrading(
        raised=sum(moves),
        lowered=len(moves) - sum(moves),
        set_aside=len(changed) - len(moves),
        answers=sorted(changed, key=lambda own: own["student"])[:limit],
    )


def _scores(course: Course, item: str, versions: Iterable[Version]) -> dict[str, float]:
    ledger, n = Ledger(course), course.find_item(item)
    for version in versions:
        ledger.add(version)
    return {id_: score for _, id_, (_, score, _, node, *_) in ledger.tries.values() if node == n}
