"""Finds the answers that do not count under a course, or that a change would stop counting."""

from collections import Counter
from collections.abc import Iterator

from knowtree.contracts.replies import SetAsideAnswer
from knowtree.course import changes
from knowtree.course.tree import Course
from knowtree.errors import UnavailableError, listed
from knowtree.evidence.entries import Entry
from knowtree.evidence.ledger import standing_answers
from knowtree.evidence.marking import Marks
from knowtree.runtime.waiting import each_student
from knowtree.runtime.worker import Worker
from knowtree.storage.interfaces import Store


async def set_aside(
    store: Store, reader: Worker, course: Course, item: str
) -> list[SetAsideAnswer]:
    """By student, and then by id."""
    marks = Marks(course)

    def find(student: str, entries: list[Entry]) -> Iterator[SetAsideAnswer]:
        for entry, mark in standing_answers(marks, entries, {item}):
            if mark.is_set_aside:
                yield {"student": student, "id": entry.id, "item": item}

    answers = await each_student(store, reader, course.id, find)
    return sorted(answers, key=lambda answer: (answer["student"], answer["id"]))


async def losses(store: Store, reader: Worker, old: Course, new: Course) -> list[str]:
    """A sentence for each way in which going from `old` to `new` stops answers counting."""
    sentences = []
    keyless = changes.removed_keys(old, new)
    if keyless:
        sentences.append(f"responses can no longer be marked, for want of a key: {listed(keyless)}")
    items = changes.marked_differently(old, new)
    if not items:
        return sentences
    try:
        lost = await _lost_answers(store, reader, old, new, set(items))
    except UnavailableError:
        return [
            *sentences,
            f"answers may stop counting, and cannot be counted now: {listed(items)}",
        ]
    reasons = {
        "answers that stop counting, since their item is removed": [
            i for i in lost if i not in new.items
        ],
        "answers that stop counting, since their item becomes a field test": [
            item for item in lost if item in new.uncounted
        ],
        "answers that the new key cannot regrade, set aside until they are sent again": [
            item for item in lost if item in new.items and item not in new.uncounted
        ],
    }
    for reason, affected in reasons.items():
        if affected:
            count = sum(lost[item] for item in affected)
            sentences.append(f"{reason}: {count:,}, on {listed(sorted(affected))}")
    return sentences


async def _lost_answers(
    store: Store, reader: Worker, old: Course, new: Course, items: set[str]
) -> Counter[str]:
    """By item."""
    old_marks, new_marks = Marks(old), Marks(new)

    def find(student: str, entries: list[Entry]) -> list[str]:
        if not any(
            old_marks[entry.outcome].counts != new_marks[entry.outcome].counts for entry in entries
        ):
            return []
        after = {
            entry.id for entry, mark in standing_answers(new_marks, entries, items) if mark.counts
        }
        before = standing_answers(old_marks, entries, items)
        return [
            mark.outcome.node for entry, mark in before if mark.counts and entry.id not in after
        ]

    return Counter(await each_student(store, reader, old.id, find))
