"""What a new version of a course inherits from the version that it replaces."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from knowtree.course.tree import Course


class Revision(NamedTuple):
    course: Course
    renamed: dict[str, str]
    """The new path of each renamed or moved node, by the id that it keeps."""
    corrected: list[str]
    """Items whose key has changed."""


def revise(old: Course, new: Course) -> Revision:
    kept = _inherited_ids(old, new)
    nodes = tuple(
        node._replace(id=kept[n]) if n in kept else node for n, node in enumerate(new.nodes)
    )
    late = {
        item: key for item, key in new.keys.items() if item in old.items and item not in old.keys
    }
    return Revision(
        replace(new, id=old.id, nodes=nodes, late_keys=late | dict(old.late_keys)),
        {
            id_: new.paths[n]
            for n, id_ in kept.items()
            if old.paths[old.branches[id_]] != new.paths[n]
        },
        [item for item, key in new.keys.items() if old.keys.get(item, key) != key],
    )


def _inherited_ids(old: Course, new: Course) -> dict[int, str]:
    """An id that defaults to a path changes with a rename or a move, and so is traced back.

    A node with a new id takes the id of a node that has gone, if it holds most of those
    children of that node that the course still has.
    """
    former = {n: old.items[id_] for id_, n in new.items.items() if id_ in old.items}
    gone = {n for id_, n in old.branches.items() if id_ not in new.branches}
    kept = {}
    surviving = Counter(old.nodes[was].parent for was in former.values())
    for n in range(len(new.branches) - 1, 0, -1):
        node = new.nodes[n]
        was = old.branches.get(node.id)
        if was is None and node.id == new.paths[n]:
            homes = Counter(old.nodes[former[c]].parent for c in new.children[n] if c in former)
            for home, count in homes.most_common():
                if (
                    home in gone
                    and old.nodes[home].kind == node.kind
                    and 2 * count > surviving[home]
                ):
                    gone.remove(was := home)
                    kept[n] = old.nodes[home].id
                    break
        if was is not None:
            former[n] = was
            surviving[old.nodes[was].parent] += 1
    return kept
