"""The handler for courses and models."""

import asyncio
from collections import Counter
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from knowtree import limits
from knowtree.backends.interfaces import Store
from knowtree.backends.records import to_version
from knowtree.catalog import Catalog
from knowtree.contracts.replies import Courses, Publication, SetAsideAnswer, SetAsideAnswers
from knowtree.course.revision import revise
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, quoted
from knowtree.evidence.ledger import Ledger
from knowtree.files import stored
from knowtree.files.courses import read_model
from knowtree.model import Model
from knowtree.tables.source import Source
from knowtree.transport.worker import Worker

FORMATS = ("yaml", "json", "csv", "tsv", "xlsx", "parquet", "jsonl")


class Publishing:
    """Files are parsed off the worker, so that a large one does not hold up answers."""

    def __init__(self, catalog: Catalog, store: Store, worker: Worker) -> None:
        self._catalog, self._store, self._worker = catalog, store, worker

    async def publish_course(
        self, id_: str, file: bytes, format_: str, replaces: int
    ) -> Publication:
        if format_ not in FORMATS:
            raise KnowtreeError(
                f"the format must be one of {', '.join(FORMATS)}, not {quoted(format_)}"
            )
        source = Source(Path(f"course.{format_}"), content=file)
        model, _, notes = await asyncio.to_thread(read_model, source)
        return await self._worker.run(self._course, _named(model.course, id_), replaces, notes)

    async def publish_model(self, id_: str, file: bytes, replaces: int) -> Publication:
        model = await asyncio.to_thread(stored.parse_model, file, "the model")
        course = _named(model.course, id_ or model.course.id)
        return await self._worker.run(self._model, Model(course, model.parameters), replaces)

    async def reset_mastery(self, course: str, replaces: int) -> Publication:
        def reset() -> Publication:
            parameters = self._catalog.model(course).with_mastery_reset().parameters
            self._catalog.change_parameters(course, parameters, replaces)
            return self._publication(course, [])

        return await self._worker.run(reset)

    async def pin(self, course: str, pinned: bool) -> Publication:
        await self._worker.run(self._catalog.pin, course, pinned)
        return await self._worker.run(self._publication, course, [])

    async def courses(self) -> Courses:
        pointers = await self._worker.run(self._catalog.pointers)
        return {"courses": [self._publication(pointer.course, []) for pointer in pointers]}

    async def model_file(self, course: str) -> bytes:
        model = await self._worker.run(self._catalog.model, course)
        return await asyncio.to_thread(stored.dump_model, model)

    async def set_aside(self, course: str, item: str) -> SetAsideAnswers:
        tree = (await self._worker.run(self._catalog.model, course)).course
        tree.find_item(item)
        return {"answers": await self._worker.run(self._set_aside, tree, [item])}

    def _course(self, course: Course, replaces: int, notes: list[str]) -> Publication:
        if course.id not in self._catalog:
            self._catalog.create(course, None, replaces)
            return self._publication(course.id, notes)
        old = self._catalog.model(course.id)
        course, renamed, corrected = revise(old.course, course)
        self._catalog.change_course(course, replaces)
        notes += old.ignored_changes(course)
        notes += [f"{quoted(path)} keeps the id {quoted(id_)}" for id_, path in renamed.items()]
        aside = Counter(answer["item"] for answer in self._set_aside(course, corrected))
        notes += [
            f"the key of item {quoted(item)} changed, and its responses are regraded; answers with "
            f"no response, set aside until they are sent again: {aside[item]:,}"
            for item in corrected
        ]
        return self._publication(course.id, notes)

    def _model(self, model: Model, replaces: int) -> Publication:
        id_, notes = model.course.id, []
        if id_ not in self._catalog:
            self._catalog.create(model.course, model.parameters, replaces)
            return self._publication(id_, [])
        course = self._catalog.model(id_).course
        self._catalog.change_parameters(id_, model.parameters_for(course), replaces)
        if revise(course, model.course).course != course:
            notes.append(
                "the model was fitted to another version of the course, and only its parameters "
                "were taken; publish the course to change the tree, keys or thresholds"
            )
        return self._publication(id_, notes)

    def _set_aside(self, course: Course, items: list[str]) -> list[SetAsideAnswer]:
        answers: list[SetAsideAnswer] = []
        records = self._store.answers_to(course.id, items) if items else []
        for student, own in groupby(records, lambda record: record.student):
            ledger = Ledger(course)
            for record in own:
                ledger.add(to_version(record))
            aside = sorted(ledger.set_aside.items())
            answers += [{"student": student, "id": id_, "item": item} for id_, item in aside]
        return answers

    def _publication(self, course: str, notes: list[str]) -> Publication:
        pointer = self._catalog.pointer(course)
        return {
            "course": course,
            "course_version": pointer.course_version,
            "parameter_version": pointer.parameter_version,
            "pinned": pointer.pinned,
            "notes": notes,
        }


def _named(course: Course, id_: str) -> Course:
    """A course with no name of its own is called by its id."""
    if not 0 < len(id_) <= limits.ID_LENGTH:
        raise KnowtreeError(f"a course id has 1 to {limits.ID_LENGTH} characters")
    root = course.nodes[0]
    root = root._replace(name=id_) if root.name == course.id else root
    return replace(course, id=id_, nodes=(root, *course.nodes[1:]), late_keys={})
