"""What a new version of a course inherits from the version that it replaces."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace

from knowtree.contracts.replies import ItemStatus
from knowtree.course.tree import Course


def revise(old: Course, new: Course) -> Course:
    """`new`, with the ids of renamed and moved nodes, and the late keys and quizzes of `old`."""
    by_path = {n for id_, n in new.branches.items() if id_ == new.paths[n]}
    kept = inherited_ids(old, new, by_path)
    nodes = tuple(
        node._replace(id=kept[n]) if n in kept else node for n, node in enumerate(new.nodes)
    )
    late = {
        item: key for item, key in new.keys.items() if item in old.items and item not in old.keys
    }
    quizzes = {**old.quizzes, **new.quizzes}
    # Retiring a field test must not make its answers count.
    statuses: dict[str, ItemStatus] = {
        item: "dropped" if status == "retired" and item in old.uncounted else status
        for item, status in new.statuses.items()
    }
    late_keys = {**late, **old.late_keys}
    return replace(
        new, id=old.id, nodes=nodes, late_keys=late_keys, quizzes=quizzes, statuses=statuses
    )


def inherited_ids(old: Course, new: Course, heirs: Container[int]) -> dict[int, str]:
    """An id that defaults to a path changes with a rename or a move, and so is traced back.

    One of the `heirs` with a new id takes the id of a node that has gone, if it holds most of those
    children of that node that the course still has.
    """
    former = {n: old.items[id_] for id_, n in new.items.items() if id_ in old.items}
    gone = {n for id_, n in old.branches.items() if id_ not in new.branches}
    kept = {}
    surviving = Counter(home for was in former.values() for home in old.nodes[was].competencies)
    for n in range(len(new.branches) - 1, 0, -1):
        node = new.nodes[n]
        was = old.branches.get(node.id)
        if was is None and n in heirs:
            children = (old.nodes[former[c]] for c in new.children[n] if c in former)
            homes = Counter(home for child in children for home in child.competencies)
            for home, count in homes.most_common():
                if (
                    home in gone
                    and old.nodes[home].kind == node.kind
                    and 2 * count > surviving[home]
                ):
                    was = home
                    gone.remove(was)
                    kept[n] = old.nodes[home].id
                    break
        if was is not None:
            former[n] = was
            surviving[old.nodes[was].parent] += 1
    return kept
