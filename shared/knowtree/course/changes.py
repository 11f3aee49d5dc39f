"""How a new version of a course differs from the one that it replaces."""

from collections.abc import Iterable

from knowtree.course.tree import Course, Node
from knowtree.errors import listed, quoted


def described(old: Course, new: Course) -> list[str]:
    """A sentence for each kind of change. Empty only if the two mark and judge alike."""
    both = [item for item in new.items if item in old.items]
    pairs = {item: (_item(old, item), _item(new, item)) for item in both}
    tested = {item: (_tested(old, item), _tested(new, item)) for item in both}
    kinds = {
        "new items": [item for item in new.items if item not in old.items],
        "items that are removed": removed_items(old, new),
        "items that get their first key": [i for i in both if i in new.keys and i not in old.keys],
        "items whose key changes": corrected_keys(old, new),
        "items that lose their key": removed_keys(old, new),
        "items whose options change": [
            item
            for item, (was, now) in pairs.items()
            if was.elements != now.elements and old.keys.get(item) == new.keys.get(item)
        ],
        "items that move to another competency": [
            item for item, (was, now) in tested.items() if was.isdisjoint(now)
        ],
        "items that gain a competency": [
            item for item, (was, now) in tested.items() if was & now and now - was
        ],
        "items that lose a competency": [
            item for item, (was, now) in tested.items() if was & now and was - now
        ],
        "items whose name or text changes": [
            item
            for item, (was, now) in pairs.items()
            if (was.name, old.details.get(item)) != (now.name, new.details.get(item))
        ],
        "items that become templates": sorted(new.templates - old.templates),
        "items that are no longer templates": sorted(
            old.templates.intersection(both) - new.templates
        ),
        "items that go live": [i for i in both if i in old.statuses and i not in new.statuses],
        "items that become field tests": _newly(old, new, "field_test"),
        "items that are retired": _newly(old, new, "retired"),
        "field tests that are dropped": _newly(old, new, "dropped"),
        "new topics and competencies": _paths_only_in(new, old),
        "topics and competencies that are removed": _paths_only_in(old, new),
    }
    sentences = [f"{kind}: {listed(names)}" for kind, names in kinds.items() if names]
    return [*sentences, *_renamed(old, new), *_settings(old, new)]


def only_retires(old: Course, new: Course) -> bool:
    """Whether the change only alters which items are offered, and so moves no verdict."""
    return old.uncounted == new.uncounted and old.all_live == new.all_live


def removed_items(old: Course, new: Course) -> list[str]:
    return [item for item in old.items if item not in new.items]


def removed_keys(old: Course, new: Course) -> list[str]:
    return [item for item in old.keys if item in new.items and item not in new.keys]


def corrected_keys(old: Course, new: Course) -> list[str]:
    return [item for item, key in new.keys.items() if old.keys.get(item, key) != key]


def marked_differently(old: Course, new: Course) -> list[str]:
    """The items to which an answer may count under `old` and not under `new`."""
    return [
        item
        for item in old.items
        if item not in new.items
        or _item(old, item).elements != _item(new, item).elements
        or (item in new.uncounted and item not in old.uncounted)
    ]


def undone_keys(old: Course, new: Course, earlier: Iterable[Course]) -> list[str]:
    """The items whose key goes back to that of an `earlier` version, as in an out-of-date file."""
    changed, undone = corrected_keys(old, new), set[str]()
    for version in earlier if changed else ():
        undone.update(item for item in changed if version.keys.get(item) == new.keys[item])
        if len(undone) == len(changed):
            break
    return [item for item in changed if item in undone]


def _newly(old: Course, new: Course, status: str) -> list[str]:
    return [item for item, now in new.statuses.items() if now == status != old.status_of(item)]


def _item(course: Course, item: str) -> Node:
    return course.nodes[course.items[item]]


def _tested(course: Course, item: str) -> set[str]:
    return {course.nodes[n].id for n in _item(course, item).competencies}


def _paths_only_in(course: Course, other: Course) -> list[str]:
    return [course.paths[n] for id_, n in course.branches.items() if id_ not in other.branches]


def _renamed(old: Course, new: Course) -> list[str]:
    """Those beneath a renamed or moved topic go with it, and are not listed."""
    sentences = []
    for id_, n in new.branches.items():
        if n and id_ in old.branches:
            was, now = old.nodes[old.branches[id_]], new.nodes[n]
            if (was.name, old.nodes[was.parent].id) != (now.name, new.nodes[now.parent].id):
                sentences.append(f"{quoted(new.paths[n])} keeps the id {quoted(id_)}")
    return sentences


def _settings(old: Course, new: Course) -> list[str]:
    before, after = ({**dict(each.thresholds), **dict(each.scoring)} for each in (old, new))

    def shown(value: object) -> str:
        return f"{value:g}" if isinstance(value, int | float) else str(value)

    return [
        f"{name} goes from {shown(before[name])} to {shown(value)}"
        for name, value in after.items()
        if value != before[name]
    ]
