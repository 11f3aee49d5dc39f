"""The handler for courses and models."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from knowtree import limits
from knowtree.access import ANY_SCOPE, caller
from knowtree.backends.interfaces import Store
from knowtree.catalog import Catalog
from knowtree.contracts.replies import Courses, Publication, SetAsideAnswer, SetAsideAnswers
from knowtree.course.revision import Revision, revise
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, UnavailableError, quoted
from knowtree.evidence.ledger import Ledger
from knowtree.files import stored
from knowtree.files.courses import read_model
from knowtree.model import Model
from knowtree.tables.source import Source
from knowtree.transport.worker import Result, Worker

FORMATS = ("yaml", "json", "csv", "tsv", "xlsx", "parquet", "jsonl", "xml", "zip")


class Publishing:
    """Files are parsed off the worker, so that a large one does not hold up answers."""

    def __init__(self, catalog: Catalog, store: Store, worker: Worker, reader: Worker) -> None:
        """The catalog is used on `worker`, and the store on `reader`."""
        self._catalog, self._store, self._worker, self._reader = catalog, store, worker, reader

    async def publish_course(
        self, id_: str, file: bytes, format_: str, replaces: int
    ) -> Publication:
        caller().require_course(id_, "author")
        if format_ not in FORMATS:
            raise KnowtreeError(
                f"the format must be one of {', '.join(FORMATS)}, not {quoted(format_)}"
            )
        source = Source(Path(f"course.{format_}"), content=file)
        model, _, notes = await asyncio.to_thread(read_model, source)
        course = _named(model.course, id_)
        published, revision = await self._run(lambda: self._course(course, replaces, notes))
        if revision.corrected:
            published["notes"] += await self._regrading(revision)
        return published

    async def publish_model(self, id_: str, file: bytes, replaces: int) -> Publication:
        caller().require("author")
        model = await asyncio.to_thread(stored.parse_model, file, "the model")
        course = _named(model.course, id_ or model.course.id)
        caller().require_course(course.id, "author")
        return await self._run(lambda: self._model(Model(course, model.parameters), replaces))

    async def reset_mastery(self, course: str, replaces: int) -> Publication:
        caller().require_course(course, "author")

        def reset() -> Publication:
            parameters = self._catalog.model(course).with_mastery_reset().parameters
            self._catalog.change_parameters(course, parameters, replaces)
            return self._publication(course, [])

        return await self._run(reset)

    async def pin(self, course: str, pinned: bool) -> Publication:
        caller().require_course(course, "author")
        await self._run(lambda: self._catalog.pin(course, pinned))
        return await self._worker.run(self._publication, course, [])

    async def courses(self) -> Courses:
        """Those that the caller has any scope in."""
        caller().require(*ANY_SCOPE)
        ids = [pointer.course for pointer in await self._run(self._catalog.pointers)]
        return {
            "courses": [self._publication(c, []) for c in ids if caller().reaches(c, *ANY_SCOPE)]
        }

    async def model_file(self, course: str, parameters: bool = True) -> bytes:
        caller().require_course(course, "teach", "author")
        model = await self._run(lambda: self._catalog.model(course))
        return await asyncio.to_thread(
            stored.dump_model, model if parameters else Model(model.course)
        )

    async def set_aside(self, course: str, item: str) -> SetAsideAnswers:
        caller().require_group(course, None, "teach")
        tree = (await self._run(lambda: self._catalog.model(course))).course
        tree.find_item(item)
        return {"answers": await self._reader.run(self._set_aside, tree, [item])}

    async def _run(self, call: Callable[[], Result]) -> Result:
        """Another replica may have changed the catalog."""
        await self._worker.run(self._catalog.refresh)
        return await self._worker.run(call)

    def _course(
        self, course: Course, replaces: int, notes: list[str]
    ) -> tuple[Publication, Revision]:
        if course.id not in self._catalog:
            self._catalog.create(course, None, replaces)
            return self._publication(course.id, notes), Revision(course, {}, [])
        old = self._catalog.model(course.id)
        course, renamed, _ = revision = revise(old.course, course)
        self._catalog.change_course(course, replaces)
        notes += old.ignored_changes(course)
        notes += [f"{quoted(path)} keeps the id {quoted(id_)}" for id_, path in renamed.items()]
        return self._publication(course.id, notes), revision

    async def _regrading(self, revision: Revision) -> list[str]:
        """The change is already made, so a store that is away costs only the count."""
        try:
            answers = await self._reader.run(self._set_aside, revision.course, revision.corrected)
            aside = Counter(answer["item"] for answer in answers)
        except UnavailableError:
            aside = None
        return [
            f"the key of item {quoted(item)} changed, and its responses are regraded; answers with "
            "no response, set aside until they are sent again: "
            + ("not counted yet" if aside is None else f"{aside[item]:,}")
            for item in revision.corrected
        ]

    def _model(self, model: Model, replaces: int) -> Publication:
        id_, notes = model.course.id, []
        if id_ not in self._catalog:
            self._catalog.create(model.course, model.parameters, replaces)
            return self._publication(id_, [])
        course, old = (now := self._catalog.model(id_)).course, now.parameters
        new = Model(course, model.parameters_for(course))
        parameters = new.with_priors(old.priors, new.parameters.priors).parameters
        self._catalog.change_parameters(id_, parameters, replaces)
        if revise(course, model.course).course != course:
            notes.append(
                "the model was fitted to another version of the course, and only its parameters "
                "were taken; publish the course to change the tree, keys or thresholds"
            )
        return self._publication(id_, notes)

    def _set_aside(self, course: Course, items: list[str]) -> list[SetAsideAnswer]:
        answers: list[SetAsideAnswer] = []
        for own in self._store.answers_to(course.id, items):
            ledger, student = Ledger(course), own[0].event.student
            for version in own:
                ledger.add(version)
            aside = sorted(ledger.set_aside.items())
            answers += [{"student": student, "id": id_, "item": item} for id_, item in aside]
        return sorted(answers, key=lambda answer: answer["student"])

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
    limits.check_id(id_, "course")
    root = course.nodes[0]
    root = root._replace(name=id_) if root.name == course.id else root
    return replace(course, id=id_, nodes=(root, *course.nodes[1:]), late_keys={})
