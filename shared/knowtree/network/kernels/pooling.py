"""Narrows a bank to the items among which an adaptive test is to choose its next one.

Items are given by their place among the items. `Tests` lists the competencies of each.
"""

from typing import NamedTuple

from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, kernel

BARRED, FRESH, SEEN = range(3)


class Tests(NamedTuple):
    first: Array  # [items + 1], where each item's competencies begin
    competency: Array


@kernel
def gather_pool(
    tests: Tests,
    parent: Array,
    part: Array,
    asked: Array,
    cover: int,
    is_undecided: Array,
    standing: Array,
    marks: Array,
    pool: Array,
) -> tuple[int, bool]:
    """Write the items to choose among. Return their number, and whether they are to cover a part.

    Those for a part that has had under `cover` of the `asked` items come first. With none, they are
    the items beneath a branch that `is_undecided`. `standing` has BARRED, FRESH or SEEN for each
    item, and seen ones are left out unless there are no others. `marks` [B] starts at zero.
    """
    _mark_uncovered(tests, part, asked, cover, marks)
    size = _gather_best(tests, marks, standing, pool)
    if size:
        return size, True
    is_decided = True
    for branch in range(len(marks)):
        marks[branch] = is_undecided[branch] or (branch > 0 and marks[parent[branch]] > 0)
        is_decided &= not is_undecided[branch]
    return 0 if is_decided else _gather_best(tests, marks, standing, pool), False


@inner
def _mark_uncovered(tests: Tests, part: Array, asked: Array, cover: int, counts: Array) -> None:
    """Turn `counts` [B], which starts at zero, into whether each branch's part is short of items.

    `part` [B] is the branch that each is covered with, or -1. An item that has been `asked` counts
    once in each part that it tests, and a part is short until it has `cover` of them.
    """
    for item in asked:
        for tag in range(tests.first[item], tests.first[item + 1]):
            home = part[tests.competency[tag]]
            for earlier in range(tests.first[item], tag):
                if part[tests.competency[earlier]] == home:
                    home = -1
            if home >= 0:
                counts[home] += 1
    # Children first, since a part's count is in the branch at its top.
    for branch in range(len(part) - 1, -1, -1):
        counts[branch] = part[branch] >= 0 and counts[part[branch]] < cover


@inner
def _gather_best(tests: Tests, marks: Array, standing: Array, pool: Array) -> int:
    """Write the fresh items that test a marked competency, or else the seen ones."""
    size = 0
    for wanted in (FRESH, SEEN):
        for item in range(len(standing)):
            if standing[item] == wanted and _tests_marked(tests, marks, item):
                pool[size] = item
                size += 1
        if size:
            break
    return size


@inner
def _tests_marked(tests: Tests, marks: Array, item: int) -> bool:
    found = False
    for tag in range(tests.first[item], tests.first[item + 1]):
        found |= marks[tests.competency[tag]] > 0
    return found
