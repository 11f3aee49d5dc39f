"""What the pages call a topic, a skill or a question, so that no two are called alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from knowtree.course.tree import Course


class Names:
    """Takes the parts of the services' replies. It shows nothing else of the course.

    A reply may be from a later version of the course. A node that is new there keeps its own name.
    """

    def __init__(self, course: Course) -> None:
        self._course = course

    def of(self, entry: Mapping[str, Any]) -> str:
        """For anything with a `name`, and either an `item` or a `node`."""
        course = self._course
        if "item" in entry or entry.get("kind") == "item":
            n = course.items.get(entry.get("item") or entry["node"])
        else:
            n = course.branches.get(entry["node"])
        return str(entry["name"]) if n is None else course.distinct_names[n]

    def among(self, entry: Mapping[str, Any], beside: Sequence[Mapping[str, Any]]) -> str:
        """For a column under its topic's heading, which need only differ from those `beside` it."""
        is_shared = sum(other["name"] == entry["name"] for other in beside) > 1
        return self.of(entry) if is_shared else str(entry["name"])

    def of_node(self, node: str) -> str:
        return self.of({"node": node, "name": node})

    def of_item(self, item: str) -> str:
        return self.of({"item": item, "name": item})

    def skills(self, item: str) -> list[str]:
        """Those that a question tests."""
        course = self._course
        if item not in course.items:
            return []
        return [course.distinct_names[n] for n in course.nodes[course.items[item]].competencies]
