"""The job that makes a grade forecast."""

from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from knowtree import forecast as library
from knowtree.contracts.events import TRANSCRIPT
from knowtree.contracts.grades import EVERY, Choices
from knowtree.contracts.versions import Candidate
from knowtree.errors import listed
from knowtree.formats.files.stored_grades import dump_grades
from knowtree.formats.tables.source import notes
from knowtree.grades.loading import load_pgmpy_without_torch
from knowtree.grades.measures import each_from_the_rest, scored
from knowtree.grades.model import GradeModel, reaching
from knowtree.grades.preparing import prepare
from knowtree.grades.scales import Scale
from knowtree.grades.transcripts import joined, standing, unread_note
from knowtree.storage import grade_rows
from knowtree_training.trainers.sampling import Sample, rank, time_range
from knowtree_training.trainers.task import IdleError, Task, compared, held_out

_MOST_CELLS, _MEASURED_STUDENTS = 20_000_000, 5000


def forecast(task: Task) -> Candidate:
    """A course keeps the live model's scale and threshold, unless the job gives it others."""
    live: GradeModel | None = task.live()
    choices, rows = _choices(task, live), _read(task)
    students = rows["student"].unique().sort()
    held = students.filter(held_out(students))
    is_held = rows["student"].is_in(held.implode())
    train, named = rows.filter(~is_held), {*choices.thresholds, *choices.scales}
    kept = {s.course: s for s in (live.scales if live else ()) if not named & {s.course, EVERY}}
    prepared = prepare(
        train["student"].unique(), train, choices, [*choices.order, *choices.skip], kept
    )
    for note in (*prepared.notes, *unread_note(prepared.transcripts.unread)):
        notes.warning("%s", note)
    task.progress("Loading pgmpy")
    load_pgmpy_without_torch()
    from knowtree.grades.fitting import fit_grades

    model = fit_grades(prepared, choices, task.progress).model
    task.progress("Measuring on the holdout")
    held = pl.Series(sorted(held, key=rank)[:_MEASURED_STUDENTS], dtype=pl.String)
    rows = rows.filter(pl.col("student").is_in(held.implode()))
    meanings = set(map(_meaning, model.scales))
    changed = [s.course for s in (live.scales if live else ()) if _meaning(s) not in meanings]
    rival = None if changed else live
    asked = (rival or model).courses
    new_values = model.tabulate(held, rows).values
    cases = np.isfinite(new_values[:, model.numbers(asked)]).sum()

    def brier(candidate: GradeModel) -> float:
        values = new_values if candidate is model else candidate.tabulate(held, rows).values
        columns = candidate.numbers(asked)
        found = each_from_the_rest(candidate, values)
        return scored(reaching(values, candidate.scales)[:, columns], found[:, columns]).brier

    measures, objection = compared("brier", int(cases), brier, model, rival)
    if changed:
        objection = (
            "it cannot be compared with the live one, since it lacks or has another threshold for "
            + listed(changed)
        )
    return task.candidate(dump_grades(model), measures, objection)


def _meaning(scale: Scale) -> object:
    return scale.course, scale.words, scale.sign, scale.threshold


def _choices(task: Task, live: GradeModel | None) -> Choices:
    given = task.settings.given()
    fields = {name: given[name] for name in given.keys() & Choices.model_fields}
    usual = {"retakes": live.retakes} if live else {}
    return Choices.checked(usual | fields | {"method": task.settings.model})


def _read(task: Task) -> pl.DataFrame:
    settings, about = task.settings, dict[str, Any]()
    if settings.table:
        task.progress("Reading the grades")
        erased, read = task.log.erasures(), library.read_rows(settings.table, task.reading)[1]
        gone = [student for student in read.students if student in erased]
        rows = standing(read.rows.filter(~pl.col("student").is_in(gone)))
    else:
        sample = Sample(settings.max_events, lambda _: False)
        sample.read(task.log, TRANSCRIPT, task.progress)
        students, about = sample.students(), sample.described()
        pages = iter(lambda: list(islice(students, 5000)), [])
        rows = joined(standing(grade_rows.of_entries(page)) for page in pages)
    if settings.courses:
        rows = rows.filter(pl.col("course").is_in(settings.courses))
    if rows.is_empty():
        raise IdleError("there are no grades to train on")
    names, courses = rows["student"].unique(), rows["course"].n_unique()
    most = min(_MOST_CELLS // courses, max(len(names) * settings.max_events // len(rows), 1))
    if len(names) > most:
        names = pl.Series(sorted(names, key=rank)[:most])
        rows = rows.filter(pl.col("student").is_in(names.implode()))
    if "time" in rows.columns and len(times := rows["time"].drop_nulls().to_numpy()):
        about |= time_range(int(times.min()), int(times.max()))
    content = rows.select("student", "course", "grade").hash_rows().sort().to_numpy().tobytes()
    task.has_read([content], students=len(names), courses=courses, grades=len(rows), **about)
    return rows
