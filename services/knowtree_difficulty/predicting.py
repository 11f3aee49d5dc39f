"""The handler for questions."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from knowtree import limits
from knowtree.contracts.items import Difficulties, Difficulty, Question, Refusal, Summaries
from knowtree.errors import NotFoundError, UnavailableError
from knowtree.runtime.access import caller
from knowtree.runtime.live import Live
from knowtree.runtime.worker import Worker

if TYPE_CHECKING:
    from knowtree.items.difficulty import DifficultyModel


class _Part(NamedTuple):
    model: DifficultyModel
    questions: Sequence[Question]
    results: asyncio.Future[list[Difficulty | Refusal]]


class Predictor:
    """Requests that come while the model is busy share its next batch."""

    def __init__(self, models: Live[DifficultyModel]) -> None:
        self.models, self._worker = models, Worker()
        self._waiting: deque[_Part] = deque()
        self._load = 0
        self._running: asyncio.Task[None] | None = None

    async def model(self) -> DifficultyModel:
        loaded = await self.models.get()
        if loaded is None:
            raise NotFoundError(
                "this server has no difficulty model; train one with a job, add one with "
                "`knowtree models add`, or start it with --difficulty"
            )
        return loaded.model

    async def ask(self, questions: Sequence[Question]) -> Difficulties:
        """For a caller from outside."""
        caller().require("teach", "author")
        return await self.predict(questions)

    async def predict(
        self, questions: Sequence[Question], model: DifficultyModel | None = None
    ) -> Difficulties:
        """A large request takes its turn a batch at a time, so that it holds up no small one."""
        model, results = model or await self.model(), []
        if self._load + len(questions) > limits.WAITING_ITEMS:
            raise UnavailableError("too many questions are waiting; ask again shortly")
        self._load += len(questions)
        try:
            for at in range(0, len(questions), limits.BATCH_ITEMS):
                part = _Part(model, questions[at : at + limits.BATCH_ITEMS], asyncio.Future())
                self._waiting.append(part)
                if self._running is None or self._running.done():
                    self._running = asyncio.create_task(self._run())
                results += await part.results
        finally:
            self._load -= len(questions)
        return {"results": results}

    async def summaries(self, chapter: str) -> Summaries:
        caller().require("teach", "author")
        return {"summaries": (await self.model()).summaries(chapter)}

    async def _run(self) -> None:
        while self._waiting:
            parts: list[_Part] = []
            questions: list[Question] = []
            model = self._waiting[0].model
            while (
                self._waiting
                and len(questions) < limits.BATCH_ITEMS
                and self._waiting[0].model is model
            ):
                part = self._waiting.popleft()
                if not part.results.cancelled():
                    parts.append(part)
                    questions += part.questions
            try:
                found = await self._worker.run(model.predict, questions)
            except Exception as error:
                for part in (part for part in parts if not part.results.cancelled()):
                    part.results.set_exception(error)
                continue
            for part in parts:
                results, found = found[: len(part.questions)], found[len(part.questions) :]
                if not part.results.cancelled():
                    part.results.set_result(results)
