"""A course's answers and labels, from the log or from files."""

from array import array
from math import nan
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from knowtree.api import network as api
from knowtree.course.tree import Course
from knowtree.evidence.cohort import Cohort, median_seconds
from knowtree.evidence.entries import Entry
from knowtree.evidence.history import History
from knowtree.evidence.marking import Marks
from knowtree.network.inference import select
from knowtree.network.kernels.layout import ANSWER, HINT, Histories
from knowtree.numerics.arrays import Array
from knowtree.storage.kafka.framing import partition_of
from knowtree_training.trainers.sampling import Sample, rank, time_range
from knowtree_training.trainers.task import IdleError, Task


class Evidence(NamedTuple):
    cohort: Cohort
    seconds: Array
    """Each answer's duration, or NaN."""
    is_new: Array
    """Whether each answer has come since the live parameters were calibrated on the log."""


def read_evidence(task: Task, course: Course) -> Evidence:
    evidence, about = (_from_files if task.settings.table else _from_log)(task, course)
    cohort = evidence.cohort
    answers = cohort.histories.answers
    if not len(answers):
        raise IdleError("there are no answers to train on")
    if answers["time"].max() > len(answers) + 10**9:
        about |= time_range(int(answers["time"].min()), int(answers["time"].max()))
    pointer, hints = task.order.pointers[0], cohort.histories.hints
    columns = [part[name].tobytes() for part in (answers, hints) for name in part.dtype.names or ()]
    task.has_read(
        [pointer.course_artifact.encode(), *columns],
        course_version=pointer.course_version,
        students=len(cohort.students),
        answers=len(answers),
        labels=len(hints),
        **about,
    )
    return evidence


def part_of(cohort: Cohort, chosen: Array) -> Cohort:
    students, histories = cohort.students.filter(chosen), select(cohort.histories, chosen)
    return cohort._replace(students=students, histories=histories)


def _from_files(task: Task, course: Course) -> tuple[Evidence, dict[str, Any]]:
    task.progress("Reading the answers")
    settings, erased = task.settings, task.log.erasures()
    cohort = api.read_cohort(course, settings.table or "", settings.labels, task.reading)
    share = min(settings.max_events / max(len(cohort.histories.answers), 1), 1)
    is_labelled = np.diff(cohort.histories.first_hint) > 0
    chosen = [
        student not in erased and (labelled or rank(student) < share)
        for student, labelled in zip(cohort.students, is_labelled, strict=True)
    ]
    cohort = part_of(cohort, np.array(chosen, bool))
    size = len(cohort.histories.answers)
    evidence = Evidence(cohort, np.full(size, np.nan), np.ones(size, bool))
    return evidence, {"share_of_students": round(share, 6)}


def _from_log(task: Task, course: Course) -> tuple[Evidence, dict[str, Any]]:
    """Indirect evidence is left out: calibration would take it for a teacher's word."""
    marks = Marks(course)

    def is_label(entry: Entry) -> bool:
        return marks[entry.outcome].kind == "label"

    sample = Sample(task.settings.max_events, is_label)
    sample.read(task.log, course.id, task.progress)
    students: list[str] = []
    answers, hints, sizes = bytearray(), bytearray(), [(0, 0)]
    seconds, is_new, read_to = array("d"), bytearray(), task.order.lineage.read_to or [0]
    for student, entries in sample.students():
        task.progress(f"Marking: {len(students):,} students")
        kept = [entry for entry in entries if marks[entry.outcome].kind in ("answer", "label")]
        if not kept:
            continue
        history = History(marks)
        history.restart(kept, marks)
        history.settle()
        answers += history.answers
        counted = [entry for entry, _ in history.counted()]
        seconds.extend([nan if entry.duration is None else entry.duration for entry in counted])
        known = read_to[partition_of(course.id, student, len(read_to))]
        is_new.extend([entry.position > known for entry in counted])
        judged = history.hint_array()
        hints += judged[judged["labelled"]].tobytes()
        students.append(student)
        sizes.append((len(answers) // ANSWER.itemsize, len(hints) // HINT.itemsize))
    first_answer, first_hint = np.array(sizes).T.copy()
    histories = Histories(
        np.frombuffer(answers, ANSWER), first_answer, np.frombuffer(hints, HINT), first_hint
    )
    durations = np.frombuffer(seconds)
    timed = pl.DataFrame({"node": histories.answers["item"], "duration": durations}).drop_nans()
    cohort = Cohort(
        pl.Series(students, dtype=pl.String), histories, np.empty(0, int), median_seconds(timed)
    )
    return Evidence(cohort, durations, np.frombuffer(is_new, bool)), sample.described()
