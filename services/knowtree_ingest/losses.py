"""Finds the answers that do not count under a course, or that a change would stop counting."""

from collections import Counter
from collections.abc import Iterable

from knowtree.backends.interfaces import Store
from knowtree.contracts.replies import SetAsideAnswer
from knowtree.course import changes
from knowtree.course.tree import Course
from knowtree.errors import UnavailableError, listed
from knowtree.evidence.ledger import Ledger
from knowtree.evidence.rules import Version


def set_aside(store: Store, course: Course, item: str) -> list[SetAsideAnswer]:
    answers: list[SetAsideAnswer] = []
    for versions in store.answers_to(course.id, [item]):
        student = versions[0].event.student
        aside = sorted(_ledger(course, versions).set_aside.items())
        answers += [{"student": student, "id": id_, "item": item} for id_, item in aside]
    return sorted(answers, key=lambda answer: answer["student"])


def losses(store: Store, old: Course, new: Course) -> list[str]:
    """A sentence for each way in which going from `old` to `new` stops answers counting."""
    sentences = []
    if keyless := changes.removed_keys(old, new):
        sentences.append(f"responses can no longer be marked, for want of a key: {listed(keyless)}")
    if not (items := changes.marked_differently(old, new)):
        return sentences
    try:
        lost = _lost_answers(store, old, new, items)
    except UnavailableError:
        return [
            *sentences,
            f"answers may stop counting, and cannot be counted now: {listed(items)}",
        ]
    reasons = {
        "answers that stop counting, since their item is removed": [
            i for i in lost if i not in new.items
        ],
        "answers that the new key cannot regrade, set aside until they are sent again": [
            item for item in lost if item in new.items
        ],
    }
    for reason, affected in reasons.items():
        if affected:
            count = sum(lost[item] for item in affected)
            sentences.append(f"{reason}: {count:,}, on {listed(sorted(affected))}")
    return sentences


def _lost_answers(store: Store, old: Course, new: Course, items: list[str]) -> Counter[str]:
    """By item."""
    lost = Counter[str]()
    for versions in store.answers_to(old.id, items):
        before, after = _ledger(old, versions), _ledger(new, versions)
        counted = before.tries.keys() - after.tries.keys()
        lost.update(answer.item for answer in before.given() if answer.id in counted)
    return lost


def _ledger(course: Course, versions: Iterable[Version]) -> Ledger:
    ledger = Ledger(course)
    for version in versions:
        ledger.add(version)
    return ledger
