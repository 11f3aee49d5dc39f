"""The handler for courses and models."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

from knowtree.calibration.equating import on_scale_of
from knowtree.contracts.replies import Courses, CourseState, Preview, Publication, SetAsideAnswers
from knowtree.contracts.requests import ItemChange
from knowtree.contracts.results import CohortChange
from knowtree.course import changes
from knowtree.course.revision import revise
from knowtree.course.tree import Course
from knowtree.errors import ConsentError
from knowtree.formats.files import stored
from knowtree.formats.tables.source import Source
from knowtree.network.model import Model
from knowtree.network.scale import with_cohort
from knowtree.runtime.access import ANY_SCOPE, caller
from knowtree.runtime.worker import Worker
from knowtree.storage.catalog import Catalog
from knowtree.storage.interfaces import Store
from knowtree_ingest import losses
from knowtree_ingest.drafts import draft, named, source_of
from knowtree_ingest.item_changes import with_item

_REMEMBERED = 200
"""How many of a course's earlier versions a preview compares a key with."""


class _Current(NamedTuple):
    model: Model
    version: int

    @property
    def course(self) -> Course:
        return self.model.course


class Publishing:
    """Files are parsed off the worker, so that a large one does not hold up answers."""

    def __init__(self, catalog: Catalog, store: Store, worker: Worker, reader: Worker) -> None:
        """The catalog is used on `worker`, and the store on `reader`."""
        self._catalog, self._store, self._worker, self._reader = catalog, store, worker, reader

    async def publish_course(
        self, id_: str, file: bytes, format_: str, replaces: int, confirm: bool = False
    ) -> Publication:
        """A table or a bank is merged into the course. Without `confirm`, a change that stops
        answers counting is refused."""
        source = source_of(id_, file, format_)
        if await self._run(lambda: id_ in self._catalog and not self._catalog.is_readable(id_)):
            notes = await self._repair(id_, source, replaces, confirm)
        else:
            old, new, notes = await self._drafted(id_, source)
            if old is None:
                await self._run(lambda: self._create(new, replaces))
            else:
                notes += await self._change(old, new, replaces, confirm)
        return await self._worker.run(self._publication, id_, notes)

    async def put_item(self, change: ItemChange) -> Publication:
        """What the change leaves out stays as it is."""
        caller().require_course(change.course, "author")
        old = await self._run(lambda: self._current(change.course))
        new = await asyncio.to_thread(with_item, old.course, change)
        notes = await asyncio.to_thread(changes.described, old.course, new)
        replaces = old.version if change.replaces is None else change.replaces
        notes += await self._change(old, new, replaces, change.confirm)
        return await self._worker.run(self._publication, change.course, notes)

    async def preview_course(self, id_: str, file: bytes, format_: str) -> Preview:
        old, new, notes = await self._drafted(id_, source_of(id_, file, format_))
        if old is None:
            return {"course_version": 0, "notes": notes, "losses": [], "undone": []}
        earlier = islice(await self._worker.run(self._catalog.earlier_courses, id_), _REMEMBERED)
        return {
            "course_version": old.version,
            "notes": notes,
            "losses": await losses.losses(self._store, self._reader, old.course, new),
            "undone": await asyncio.to_thread(changes.undone_keys, old.course, new, earlier),
        }

    async def publish_model(self, id_: str, file: bytes, replaces: int) -> Publication:
        caller().require("author")
        model = await asyncio.to_thread(stored.parse_model, file, "the model")
        course = named(model.course, id_ or model.course.id)
        caller().require_course(course.id, "author")
        return await self._run(lambda: self._model(Model(course, model.parameters), replaces))

    async def reset_mastery(self, course: str, replaces: int) -> Publication:
        caller().require_course(course, "author")

        def reset() -> Publication:
            parameters = self._catalog.model(course).with_mastery_reset().parameters
            self._catalog.change_parameters(course, parameters, replaces)
            return self._publication(course, [])

        return await self._run(reset)

    async def put_cohort(self, change: CohortChange) -> Publication:
        caller().require_course(change.course, "author")

        def put() -> Publication:
            model = with_cohort(self._catalog.model(change.course), change.name, change.topics)
            origin = self._catalog.origins(change.course)[-1]
            self._catalog.change_parameters(
                change.course, model.parameters, change.replaces, origin
            )
            return self._publication(change.course, [])

        return await self._run(put)

    async def resend_mastery(self, course: str) -> Publication:
        """Returns once it is asked for. Belief then sends the events beside its usual work."""
        caller().require_course(course, "admin")
        await self._run(lambda: self._catalog.resend(course))
        return await self._worker.run(self._publication, course, [])

    async def pin(self, course: str, pinned: bool) -> Publication:
        caller().require_course(course, "author")
        await self._run(lambda: self._catalog.pin(course, pinned))
        return await self._worker.run(self._publication, course, [])

    async def set_state(self, course: str, state: CourseState) -> Publication:
        caller().require_course(course, "author")
        await self._run(lambda: self._catalog.set_state(course, state))
        return await self._worker.run(self._publication, course, [])

    async def courses(self, archived: bool = False) -> Courses:
        """Those that the caller has any scope in."""
        caller().require(*ANY_SCOPE)
        every = await self._run(
            lambda: [self._publication(each.course, []) for each in self._catalog.pointers()]
        )
        reached = [each for each in every if caller().reaches(each["course"], *ANY_SCOPE)]
        return {"courses": [each for each in reached if archived or each["state"] != "archived"]}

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
        return {"answers": await losses.set_aside(self._store, self._reader, tree, item)}

    async def _run[Result](self, call: Callable[[], Result]) -> Result:
        """Another replica may have changed the catalog."""
        await self._worker.run(self._catalog.refresh)
        return await self._worker.run(call)

    async def _change(self, old: _Current, new: Course, replaces: int, confirm: bool) -> list[str]:
        """Return the losses that were confirmed. A pin lets through what moves no verdict."""
        if new == old.course:
            await self._worker.run(self._catalog.repair, new)
            return []
        despite_pin = changes.only_retires(old.course, new)
        # The merge and the count hold only for the version that they were made on.
        for version in (replaces, old.version):
            await self._worker.run(self._catalog.check_change, new.id, version, despite_pin)
        count = partial(losses.losses, self._store, self._reader, old.course, new)
        lost = [] if confirm else await count()
        if lost:
            raise ConsentError(f"{'; '.join(lost)}. To publish all the same, set confirm")
        await self._run(lambda: self._catalog.change_course(new, replaces, despite_pin))
        # A confirmed change does not wait for the count, which reads every student.
        return await count() if confirm else []

    async def _repair(self, id_: str, source: Source, replaces: int, confirm: bool) -> list[str]:
        """The file is read as it was when it was published, onto the version before."""
        earlier = await self._worker.run(self._catalog.earlier_courses, id_)
        before = await asyncio.to_thread(next, earlier, None)
        new, _ = await asyncio.to_thread(draft, source, id_, Model(before) if before else None)
        await self._worker.run(self._catalog.repair, new)
        if await self._worker.run(self._catalog.is_readable, id_):
            return ["the course's stored file was damaged, and is repaired"]
        if not confirm:
            raise ConsentError(
                "the course's stored file is damaged, and this one does not give the same. To "
                "publish it as a new version all the same, set confirm"
            )
        await self._run(lambda: self._catalog.replace_damaged(new, replaces))
        return ["this version takes the place of one that was damaged"]

    async def _drafted(self, id_: str, source: Source) -> tuple[_Current | None, Course, list[str]]:
        """The course as it is, the version that the file makes of it, and notes on both."""
        old = await self._run(lambda: self._current(id_) if id_ in self._catalog else None)
        return old, *await asyncio.to_thread(draft, source, id_, old.model if old else None)

    def _current(self, id_: str) -> _Current:
        return _Current(self._catalog.model(id_), self._catalog.pointer(id_).course_version)

    def _create(self, course: Course, replaces: int) -> None:
        """A retry may find that the first try has just made it."""
        if course.id in self._catalog:
            self._catalog.change_course(course, 0)
        else:
            self._catalog.create(course, None, replaces)

    def _model(self, model: Model, replaces: int) -> Publication:
        id_, notes = model.course.id, []
        if id_ not in self._catalog:
            self._catalog.create(model.course, model.parameters, replaces)
            return self._publication(id_, [])
        self._catalog.repair(model.course, model.parameters)
        course, old = (now := self._catalog.model(id_)).course, now.parameters
        new = on_scale_of(Model(course, model.parameters_for(course)), now)
        if new.parameters.scale != model.parameters.scale:
            notes.append(
                "the model's scaled scores were linked to the course's scale, and the course "
                "keeps its own reference cohorts"
            )
        parameters = new.with_priors(old.priors, new.parameters.priors).parameters
        self._catalog.change_parameters(id_, parameters, replaces)
        if revise(course, model.course) != course:
            notes.append(
                "the model was fitted to another version of the course, and only its parameters "
                "were taken; publish the course to change the tree, keys or thresholds"
            )
        return self._publication(id_, notes)

    def _publication(self, course: str, notes: list[str]) -> Publication:
        pointer = self._catalog.pointer(course)
        return {
            "course": course,
            "course_version": pointer.course_version,
            "parameter_version": pointer.parameter_version,
            "pinned": pointer.pinned,
            "state": self._catalog.states.of(course),
            "notes": notes,
        }
