"""Works out what sending a table would do, and then sends it in batches."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import polars as pl
from pydantic_core import to_json

from knowtree import limits
from knowtree.client import Client
from knowtree.client.comparing import compare
from knowtree.client.ingest import batched
from knowtree.errors import (
    ConflictError,
    ForbiddenError,
    KnowtreeError,
    LimitError,
    NotFoundError,
    quoted,
)
from knowtree.formats.files import answer_rows, labels, outgoing, rosters, transcripts
from knowtree.formats.files.exports import questions, reports
from knowtree.formats.files.outgoing import Outgoing
from knowtree.formats.files.stored import dump_model
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes
from knowtree.network.model import Model

FIELDS = {
    "answer": answer_rows.FIELDS,
    "label": labels.FIELDS,
    "grade": transcripts.FIELDS,
    "enrolment": rosters.FIELDS,
}
_DRAFTS = {"answer": outgoing.answers, "label": outgoing.labels, "enrolment": outgoing.enrolments}
_RESULTS = pl.Schema({LINE: pl.Int64(), "status": pl.String(), "reason": pl.String()})
_FATES = {
    "new": "new",
    "unchecked": "new or already there",
    "corrected": "corrected",
    "restored": "put back in place of later ones",
    "same": "already there",
    "outranked": "older than what is there, which stands",
}


@dataclass
class Plan:
    """A table as events, each beside what the server holds. Nothing is kept until `send`."""

    server: Client
    table: Table
    kind: str
    drafts: list[Outgoing] = field(default_factory=list)
    remember: Callable[[], None] = lambda: None
    """Has the course remember which items a report's questions are."""

    @property
    def fates(self) -> Counter[str]:
        """How many events have each of the fates in `_FATES`."""
        counts = (dict(draft.rows["fate"].value_counts().rows()) for draft in self.drafts)
        return sum(map(Counter, counts), Counter())

    @property
    def students(self) -> int:
        return len({student for draft in self.drafts for student in draft.rows["student"].unique()})

    def described(self) -> list[str]:
        """How the table was read, and what becomes of its rows."""
        fates, table = self.fates, self.table
        shown = [
            fate
            for fate in _FATES
            if fates[fate] or (fate in ("new", "same") and not fates["unchecked"])
        ]
        counts = [f"{fates[fate]:,} {_FATES[fate]}" for fate in shown]
        counts += [f"{table.skipped:,} skipped", f"{len(table.problems):,} with problems"]
        return [*table.described(), f"{self.kind.capitalize()}s: {', '.join(counts)}"]

    def replace_stored(self) -> None:
        """Make each dated row that could not be compared a correction of whatever has its id."""
        is_chosen = (pl.col("fate") == "unchecked") & ~pl.col("undated") & (pl.col("revision") == 0)
        revision = pl.when(is_chosen).then(outgoing.saved_time(self.table)).otherwise("revision")
        for draft in self.drafts:
            draft.rows = draft.rows.with_columns(revision=revision)

    def send(self, progress: Callable[[str], None] = lambda _: None) -> pl.DataFrame:
        """line, status and reason. A bad row is rejected, and its neighbours are sent."""
        self.remember()
        results = [pl.DataFrame(schema=_RESULTS)]
        for draft in self.drafts:
            is_spared = (pl.col("fate") == "same") & ~pl.col("is_renewed")
            spared = draft.rows.filter(is_spared)
            results.append(
                spared.select(LINE, status=pl.lit("duplicate"), reason=None).cast(_RESULTS)
            )
            events = replace(draft, rows=draft.rows.filter(~is_spared)).events()
            for result in _results(self.server, self.kind, _batches(events, self.table)):
                results.append(result)
                progress(f"Sent {sum(map(len, results)):,} {self.kind}s")
        refused = [(line, "rejected", reason) for line, reason in self.table.problems]
        results.append(pl.DataFrame(refused, _RESULTS, orient="row"))
        return pl.concat(results).sort(LINE, maintain_order=True)


def planned(server: Client, table: Table, course: str | None, kind: str) -> Plan:
    """With no `course`, each row goes to the one that it names, or to the server's only one."""
    if table.rows.is_empty() and not table.problems:
        raise KnowtreeError(f"{table.source} has no rows")
    plan = Plan(server, table, kind)
    if kind == "grade":
        draft = outgoing.grades(table)
        plan.drafts.append(draft)
        compare(server, table, None, draft)
    for id_, part in _by_course(server, table, course) if kind != "grade" else ():
        try:
            tree = server.course(id_)
        except NotFoundError as error:
            if part is table:
                raise
            part.reject(pl.col(LINE) > 0, str(error))
            continue
        if kind == "answer" and (quiz := reports.quiz_of(part)):
            plan.remember = partial(
                _remember, server, id_, quiz, questions.matched(part, quiz, tree)
            )
        draft = _DRAFTS[kind](part, tree)
        plan.drafts.append(draft)
        compare(server, part, id_, draft)
        if part is not table:
            table.layout, table.outcomes, table.columns = part.layout, part.outcomes, part.columns
            table.skipped += part.skipped
    return plan


def _remember(server: Client, id_: str, quiz: questions.Quiz, matching: questions.Matching) -> None:
    """A guess that cannot be remembered is refused, or every quiz's report would get it."""
    version, course = server.courses()[id_]["course_version"], server.course(id_)
    remembering = questions.remembering(course, quiz, matching)
    if remembering == course:
        return
    try:
        server.publish_course(id_, dump_model(Model(remembering)), replaces=version)
    except (ForbiddenError, ConflictError) as error:
        if not matching.is_stated:
            raise KnowtreeError(
                f"only their numbers say that the questions of {quoted(quiz.name)} are these "
                f"items, and the course cannot remember that ({error}). If they are, say so "
                "with --by-position"
            ) from error
        notes.warning("the course will not remember this matching: %s", error)


def _by_course(server: Client, table: Table, course: str | None) -> list[tuple[str, Table]]:
    if course or "course" not in table.rows.columns or table.rows["course"].is_null().all():
        return [(course or server.only_course(), table)]
    table.reject(pl.col("course").is_null(), "the course is blank")
    parts = table.rows.partition_by("course")
    return [
        (rows["course"][0], replace(table, rows=rows, skipped=0, others=dict(table.others)))
        for rows in parts
    ]


def _batches(
    events: Iterable[tuple[int, object]], table: Table
) -> Iterator[tuple[list[int], list[bytes]]]:
    lines: list[int] = []

    def bodies() -> Iterator[bytes]:
        for line, event in events:
            try:
                body = to_json(event)
                limits.check_event(body)
            except LimitError as error:
                table.problems.append((line, str(error)))
                continue
            lines.append(line)
            yield body

    for batch in batched(bodies()):
        yield lines, batch
        lines = []


def _results(
    server: Client, kind: str, batches: Iterator[tuple[list[int], list[bytes]]]
) -> Iterator[pl.DataFrame]:
    """One batch is in flight while the next is made, so a file's rows are logged in order."""

    def post(lines: list[int], bodies: list[bytes]) -> pl.DataFrame:
        receipts = server.submit_json(kind, bodies)
        columns = [lines, [r["status"] for r in receipts], [r.get("reason") for r in receipts]]
        return pl.DataFrame(columns, _RESULTS, orient="col")

    with ThreadPoolExecutor(1) as sender:
        sent = None
        for batch in chain(batches, [None]):
            done = sent.result() if sent else None
            sent = sender.submit(post, *batch) if batch else None
            if done is not None:
                yield done
