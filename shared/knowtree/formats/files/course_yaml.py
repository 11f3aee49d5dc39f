"""A course written as YAML, or as JSON of the same shape."""

import difflib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import polars as pl
from pydantic import BaseModel, ValidationError

from knowtree.course import details
from knowtree.course.elements import Element
from knowtree.course.outline import Entry, Outline
from knowtree.course.tree import PATH_SEPARATOR, ROOT, Course, Kind, Scoring, Thresholds
from knowtree.errors import explained, listed, quoted
from knowtree.formats.files import keys, statuses
from knowtree.formats.files.document import Part, parse
from knowtree.formats.files.exports.questions import words_of
from knowtree.formats.tables import cells
from knowtree.formats.tables.header import plain

_CHILDREN: dict[str, Kind] = {"topics": "topic", "competencies": "competency", "items": "item"}


def read_yaml(text: str, outline: Outline, usual_id: str) -> Course:
    reader = _Reader(outline)
    top = parse(text, outline)
    settings = (*Thresholds.model_fields, *Scoring.model_fields)
    fields = reader.fields(top, ("id", "name", "course", "quizzes", *_CHILDREN, *settings))
    thresholds, scoring = reader.settings(Thresholds, fields), reader.settings(Scoring, fields)
    reader.children(fields, ROOT, [])
    _find_competencies(outline)
    if "quizzes" in fields:
        reader.quizzes(fields["quizzes"])
    for item in outline.items.values():
        if item.id in reader.named:
            first, second = sorted((item, outline.branches[item.id]))
            raise outline.duplicate(second, first)
    id_ = reader.text(fields, "id") or reader.text(fields, "course") or usual_id
    course = outline.build(id_, reader.text(fields, "name") or id_, thresholds)
    return replace(course, scoring=scoring)


def _find_competencies(outline: Outline) -> None:
    """An item may name a competency by its id, or else by a name that no other one has."""
    by_name = defaultdict(list)
    for branch in outline.branches.values():
        if branch.kind == "competency":
            by_name[branch.name].append(branch.id)

    def find(item: Entry, name: str) -> str:
        if name in outline.branches or name == ROOT:
            return name
        if len(by_name[name]) == 1:
            return by_name[name][0]
        why = f"could be {listed(by_name[name])}" if by_name[name] else "is not in the course"
        message = f"item {quoted(item.id)} has no competency: {quoted(name)} {why}"
        raise outline.error(item.line, message)

    for item in list(outline.items.values()):
        parent, *also = (find(item, name) for name in (item.parent, *item.also))
        outline.items[item.id] = item._replace(parent=parent, also=tuple(also))


class _Reader:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.named: set[str] = set()
        self._truths: dict[str, bool | None] = {}

    def fields(
        self, part: Part, known: Collection[str], more: Collection[str] = ()
    ) -> dict[str, Part]:
        """An unknown key is passed over with a note, unless it looks like a misspelling of one
        that is `known`. Misspelling one of the `more` changes no marking, and so gets the note."""
        if not isinstance(part.value, dict):
            raise self.outline.error(part.line, f"expected keys such as {', '.join(known)}")
        for name in (name for name in part.value if name not in known and name not in more):
            line = part.value[name].line
            meant = difflib.get_close_matches(name, known, 1, 0.75)
            if meant:
                raise self.outline.error(
                    line, f"unknown key {quoted(name)}; did you mean {meant[0]}?"
                )
            note = f"{self.outline.source}: the key {quoted(name)} is not used"
            self.outline.notes.append(note)
        return part.value

    def text(self, fields: dict[str, Part], name: str) -> str:
        line, value = fields.get(name, Part(0, ""))
        if not isinstance(value, str):
            raise self.outline.error(line, f"{name} must be text; put it in quotes")
        return value

    def settings[Settings: BaseModel](
        self, kind: type[Settings], fields: dict[str, Part]
    ) -> Settings:
        """Those of the fields that this kind has. A number may have a decimal comma."""
        given = {name: self.text(fields, name) for name in kind.model_fields if name in fields}
        values = {
            name: plain(text) if text[:1].isalpha() else text.replace(",", ".")
            for name, text in given.items()
        }
        try:
            return kind.model_validate(values)
        except ValidationError as error:
            named = error.errors()[0]["loc"] or list(given)
            raise self.outline.error(fields[str(named[0])].line, explained(error)) from error

    def parts(self, fields: dict[str, Part], name: str) -> list[Part]:
        line, value = fields.get(name, Part(0, ""))
        if value and not isinstance(value, list):
            raise self.outline.error(line, f"{name} must be a list")
        return value if isinstance(value, list) else []

    def children(self, fields: dict[str, Part], parent: str, path: list[str]) -> None:
        for name in filter(_CHILDREN.__contains__, fields):
            for part in self.parts(fields, name):
                if name == "items":
                    self._item(part, parent)
                else:
                    self._branch(part, _CHILDREN[name], parent, path)

    def quizzes(self, part: Part) -> None:
        for name, quiz in self._mapping(part).items():
            questions = self._mapping(quiz)
            items = {label: self.text(questions, label) for label in questions}
            self.outline.quizzes[words_of(name)] = items

    def _mapping(self, part: Part) -> dict[str, Part]:
        if not isinstance(part.value, dict):
            raise self.outline.error(part.line, "quizzes are written as {quiz 1: {1: q7, 2: q3}}")
        return part.value

    def _branch(self, part: Part, kind: Kind, parent: str, above: list[str]) -> None:
        known = ("id", "name", "parent", *_CHILDREN)
        fields = {"name": part} if isinstance(part.value, str) else self.fields(part, known)
        id_ = self.text(fields, "id")
        name = self.text(fields, "name") or id_
        if not name:
            raise self.outline.error(part.line, f"a {kind} needs a name")
        self.named.add(id_)
        path = [*above, name]
        self.outline.check_depth(part.line, len(path))
        entry = Entry(
            part.line,
            id_ or PATH_SEPARATOR.join(path),
            name,
            kind,
            self.text(fields, "parent") or parent,
        )
        self.outline.add(entry)
        self.children(fields, entry.id, path)

    def _item(self, part: Part, parent: str) -> None:
        known = ("id", "name", "parent", "template", "elements", *keys.FIELDS)
        fields = (
            {"id": part}
            if isinstance(part.value, str)
            else self.fields(part, known, (*details.FIELDS, "competencies", "about", "status"))
        )
        id_ = self.text(fields, "id")
        if not id_:
            raise self.outline.error(part.line, "an item needs an id")
        texts = {
            name: value.value for name, value in fields.items() if isinstance(value.value, str)
        }
        known_texts = {name: texts.get(name) for name in details.FIELDS}
        self.outline.describe(id_, self._about(fields) | known_texts)
        if self._is_template(fields):
            self.outline.templates.add(id_)
        if self.text(fields, "status"):
            self._status(id_, self.text(fields, "status"), fields["status"].line)
        parts = self.parts(fields, "elements")
        elements = [self._element(self.fields(p, ("id", *keys.FIELDS)), p.line) for p in parts]
        if any(name in fields for name in keys.FIELDS):
            if elements:
                raise self.outline.error(
                    part.line, "an item has either elements or a key of its own"
                )
            elements = [self._element({k: v for k, v in fields.items() if k != "id"}, part.line)]
        homes = self._names(fields, "parent") or ([] if parent == ROOT else [parent])
        first, *also = dict.fromkeys([*homes, *self._names(fields, "competencies")]) or [ROOT]
        name = self.text(fields, "name") or id_
        self.outline.add(Entry(part.line, id_, name, "item", first, tuple(elements), tuple(also)))

    def _status(self, item: str, text: str, line: int) -> None:
        status = statuses.status_named(text)
        if status is not None:
            self.outline.statuses[item] = status
        elif statuses.is_meant_as_status(text):
            raise self.outline.error(line, statuses.NOT_A_STATUS.format(quoted(text)))
        else:
            refusal = statuses.NOT_A_STATUS.format(quoted(text))
            self.outline.notes.append(f"{self.outline.source}: the {refusal}, and is not used")

    def _about(self, fields: dict[str, Part]) -> dict[str, str]:
        """What else the bank knows of an item, under names of its own."""
        line, about = fields.get("about", Part(0, {}))
        if not isinstance(about, dict):
            raise self.outline.error(line, "about is written as {author_rating: 3, source: mock}")
        return {name: self.text(about, name) for name in about}

    def _names(self, fields: dict[str, Part], name: str) -> list[str]:
        """A field that is one name, or a list of them."""
        if name not in fields:
            return []
        value = fields[name].value
        parts = value if isinstance(value, list) else [fields[name]]
        return list(filter(None, (self.text({name: part}, name) for part in parts)))

    def _is_template(self, fields: dict[str, Part]) -> bool:
        text = self.text(fields, "template")
        if not text:
            return False
        if text not in self._truths:
            self._truths[text] = cells.truths(pl.Series([text]))[0]
        if self._truths[text] is None:
            line = fields["template"].line
            raise self.outline.error(line, f"template {quoted(text)} is not true or false")
        return bool(self._truths[text])

    def _element(self, fields: dict[str, Part], line: int) -> Element:
        given = {
            name: [self.text({name: part}, name) for part in value]
            if isinstance(value := fields[name].value, list)
            else self.text(fields, name)
            for name in ("id", *keys.FIELDS)
            if name in fields
        }
        return keys.read_element(given, line, self.outline)
