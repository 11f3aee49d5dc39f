"""Narrows a bank to the items among which an adaptive test is to choose its next one.

Items are given by their place among the items. `Tests` lists the competencies of each.
"""

from typing import NamedTuple

from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, kernel


class Tests(NamedTuple):
    first: Array  # [items + 1], where each item's competencies begin
    competency: Array


@kernel
def find_uncovered(tests: Tests, part: Array, asked: Array, cover: int, counts: Array) -> None:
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


@kernel
def spread_down(parent: Array, is_marked: Array) -> None:
    """Also mark each branch that is beneath a marked one."""
    for branch in range(1, len(is_marked)):
        is_marked[branch] |= is_marked[parent[branch]]


@kernel
def gather_pool(tests: Tests, is_marked: Array, allowed: Array, seen: Array, pool: Array) -> int:
    """Write the allowed items that test a marked competency, and return how many they are.

    Items that the student has `seen` [items] are left out, unless there are no others.
    """
    size = _gather(tests, is_marked, allowed, seen, False, pool)
    return size or _gather(tests, is_marked, allowed, seen, True, pool)


@inner
def _gather(
    tests: Tests, is_marked: Array, allowed: Array, seen: Array, was_seen: bool, pool: Array
) -> int:
    size = 0
    for item in range(len(allowed)):
        if allowed[item] and seen[item] == was_seen:
            for tag in range(tests.first[item], tests.first[item + 1]):
                if is_marked[tests.competency[tag]]:
                    pool[size] = item
                    size += 1
                    break
    return size
