"""A course as the YAML that `course_yaml` reads."""

from typing import Any

import yaml

from knowtree.course import details
from knowtree.course.elements import Element
from knowtree.course.tree import Course

_LISTS = {"topic": "topics", "competency": "competencies", "item": "items"}


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(
    tuple, lambda dumper, values: dumper.represent_sequence("tag:yaml.org,2002:seq", values, True)
)


def dump_yaml(course: Course) -> bytes:
    """Among a topic's children, those of one kind stay together."""
    top = {"id": course.id, "name": course.nodes[0].name, **course.thresholds.model_dump()}
    top |= course.scoring.model_dump(exclude_defaults=True)
    written: list[dict[str, Any]] = [top]
    for n, node in enumerate(course.nodes[1:], 1):
        fields: dict[str, Any] = {"id": node.id, "name": node.name}
        if node.kind == "item":
            if node.also:
                fields["competencies"] = tuple(course.nodes[other].id for other in node.also)
            texts = course.details.get(node.id, {})
            fields |= {name: text for name, text in texts.items() if name in details.FIELDS}
            about = {name: text for name, text in texts.items() if name not in details.FIELDS}
            fields |= {"about": about} if about else {}
            fields |= {"template": True} if node.id in course.templates else {}
            fields |= {"status": course.statuses[node.id]} if node.id in course.statuses else {}
            elements = list(map(_element, node.elements))
            is_plain = len(elements) == 1 and "id" not in elements[0]
            fields |= elements[0] if is_plain else {"elements": elements} if elements else {}
        elif node.id == course.paths[n]:
            del fields["id"]
        written[node.parent].setdefault(_LISTS[node.kind], []).append(fields)
        written.append(fields)
    if course.quizzes:
        top["quizzes"] = {quiz: dict(items) for quiz, items in course.quizzes.items()}
    return yaml.dump(top, Dumper=_Dumper, sort_keys=False, allow_unicode=True, encoding="utf-8")


def _element(element: Element) -> dict[str, Any]:
    fields = element.model_dump(exclude_defaults=True)
    fields |= {"tolerance": str(element.tolerance)} if element.tolerance else {}
    is_single = element.type in ("choice", "number") and len(element.key) == 1
    return fields | {"key": element.key[0]} if is_single else fields
