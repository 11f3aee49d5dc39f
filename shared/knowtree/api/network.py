"""The library's front door. Tables are paths or polars data frames."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from knowtree.calibration.equating import on_scale_of
from knowtree.calibration.fitting import Fit, calibrate
from knowtree.contracts.events import When
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, NotFoundError, listed, quoted
from knowtree.evidence import diagnosis
from knowtree.evidence.cohort import Cohort, gather, without_field_tests
from knowtree.formats.files import answer_rows
from knowtree.formats.files import answers as answer_files
from knowtree.formats.files import labels as label_files
from knowtree.formats.files.courses import Import, read_model
from knowtree.formats.files.stored import dump_model
from knowtree.formats.files.versions import settle
from knowtree.formats.tables.reader import Table, TableLike, read_table, source_of
from knowtree.formats.tables.source import Reading, notes
from knowtree.formats.tables.writer import replacing
from knowtree.network import simulation
from knowtree.network.model import Model
from knowtree.network.parameters import Parameters
from knowtree.reporting.cohorts import with_first_cohort
from knowtree.teaching import pass_marks

if TYPE_CHECKING:
    from knowtree.items.difficulty import DifficultyModel

ModelLike = Model | TableLike


def load(
    model: ModelLike,
    *,
    course: ModelLike | None = None,
    difficulty: DifficultyModel | str | PathLike[str] | None = None,
    reading: Reading | None = None,
) -> Model:
    """Read a model, or a bare course, which runs on priors. `course` is an edited one to use.

    With a `difficulty` model, each item that has text gets its prior from that.
    """
    if difficulty is not None:
        from knowtree.api.text_priors import with_priors

        return with_priors(difficulty, load(model, course=course, reading=reading))
    if course is not None:
        old = load(model, reading=reading)
        edited = _imported(course, reading).onto(old.course)
        for note in old.ignored_changes(edited):
            notes.warning("%s", note)
        return old.with_course(edited)
    return _imported(model, reading).model


def _imported(model: ModelLike, reading: Reading | None) -> Import:
    if isinstance(model, Model):
        return Import(model, True, [])
    imported = read_model(source_of(model, reading), reading)
    for note in imported.notes:
        notes.warning("%s", note)
    return imported


def save(model: Model, path: str | PathLike[str]) -> None:
    with replacing(Path(path)) as out:
        out.write(dump_model(model))


def fit(
    course: ModelLike,
    answers: TableLike,
    *,
    labels: TableLike | None = None,
    levels: int = 9,
    collaborative: bool = False,
    reading: Reading | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Fit:
    """Calibrate a course. The same rows give the same model, in whatever order students come.

    A fitted model, given as the course, passes on its scale of scores and its reference cohorts.
    """
    start = load(course, reading=reading)
    cohort = read_cohort(start.course.all_live, answers, labels, reading)
    fitted = calibrate(start, cohort, levels, progress)
    counted = without_field_tests(start.course, cohort.histories)
    model = with_first_cohort(on_scale_of(fitted.model, start), counted)
    fitted = fitted._replace(model=model, lopsided=pass_marks.of_course(model, counted))
    if not collaborative:
        return fitted
    from knowtree.calibration.factors import fit_factors

    model, gain = fit_factors(fitted.model, counted, progress)
    if not gain.competencies:
        notes.warning("similar students tell no more than the tree does, so they are not used")
    return fitted._replace(model=model)


def diagnose(
    model: ModelLike,
    answers: TableLike,
    *,
    labels: TableLike | None = None,
    items: bool = True,
    at: When = None,
    reading: Reading | None = None,
) -> pl.DataFrame:
    """student, node, kind, probability, verdict, answers, score, low and high, for every node.

    Each student is described at their own latest answer, or else `at` a time with a zone.
    """
    return pl.concat(
        diagnose_in_parts(model, answers, labels=labels, items=items, at=at, reading=reading)
    )


def diagnose_in_parts(
    model: ModelLike,
    answers: TableLike,
    *,
    labels: TableLike | None = None,
    items: bool = True,
    at: When = None,
    student: str | None = None,
    reading: Reading | None = None,
) -> Iterator[pl.DataFrame]:
    """As `diagnose`, a few whole students at a time, for results too large to hold."""
    model = load(model, reading=reading)
    cohort = read_cohort(model.course, answers, labels, reading, at)
    return diagnosis.diagnoses(model, cohort, items=items, student=student)


def predict(
    model: ModelLike, answers: TableLike, *, reading: Reading | None = None
) -> pl.DataFrame:
    """student, item and probability: a row per input row, from that student's earlier answers."""
    model = load(model, reading=reading)
    students, rows = _answers(model.course, answers, reading)
    chances = diagnosis.predictions(model, gather(students, rows))
    return rows.select("student", "item", probability=chances)


def trace(model: ModelLike, answers: TableLike, *, reading: Reading | None = None) -> pl.DataFrame:
    """student, item and mastery: after each answer, that of its competency and each topic above."""
    model = load(model, reading=reading)
    students, rows = _answers(model.course, answers, reading)
    mastery = pl.Series(diagnosis.paths(model, gather(students, rows)))
    return rows.select("student", "item", mastery=mastery)


def simulate(
    model: ModelLike,
    students: int,
    *,
    answers: int | None = None,
    learning: float = 0.0,
    seed: int = 0,
    responses: bool = False,
    reading: Reading | None = None,
) -> simulation.Simulation:
    """Draw a class from a model. A bare course gets made-up parameters, the same for every seed."""
    model = load(model, reading=reading)
    if model.parameters == Parameters():
        model = simulation.invent(model.course)
    drawn = simulation.draw(model, students, answers, learning, seed)
    if responses:
        return drawn._replace(answers=simulation.with_responses(model.course, drawn.answers, seed))
    return drawn


def _answers(course: Course, answers: TableLike, reading: Reading | None) -> answer_files.Answers:
    return answers_in(read_table(source_of(answers, reading), answer_rows.FIELDS, reading), course)


def answers_in(table: Table, course: Course) -> answer_files.Answers:
    """The students and the answers of a log. It raises for bad rows, and notes how it was read.

    The column `blank` says whether a row is a standing answer that was omitted.
    """
    students, rows = answer_files.read_answers(table, course)
    table.raise_problems()
    if students.is_empty():
        raise KnowtreeError(f"{table.source} has no rows")
    rows = settle(rows, course)
    rows = rows.with_columns(blank=answer_files.is_blank(rows) & pl.col("marks").is_not_null())
    if course.scoring.omitted == "not_attempted":
        rows = rows.with_columns(pl.when(~pl.col("blank")).then("marks"))
    if course.uncounted:
        rows = rows.with_columns(
            pl.when(~pl.col("item").is_in(list(course.uncounted))).then("marks")
        )
    counting = rows["marks"].count()
    skipped = table.skipped + len(rows) - counting
    for line in (*table.described(), f"Answers: {counting:,} count, {skipped:,} skipped"):
        notes.info("%s", line)
    return answer_files.Answers(students, rows)


def read_cohort(
    course: Course,
    answers: TableLike,
    labels: TableLike | None = None,
    reading: Reading | None = None,
    at: When = None,
    attempt: str | None = None,
) -> Cohort:
    evidence = read_evidence(course, answers, labels, reading, attempt)
    return gather(*evidence, questions=False, at=at)


def read_evidence(
    course: Course,
    answers: TableLike,
    labels: TableLike | None,
    reading: Reading | None,
    attempt: str | None = None,
) -> tuple[pl.Series, pl.DataFrame, pl.DataFrame | None]:
    """The students, their answers and their labels; or one attempt's students and answers alone."""
    judged = None
    if labels is not None:
        table = read_table(source_of(labels, reading), label_files.FIELDS, reading)
        judged = label_files.read_labels(table, course)
        table.raise_problems()
    students, rows = _answers(course, answers, reading)
    if judged is not None and (absent := set(judged["student"]).difference(students)):
        notes.warning("students with labels and no answers: %s", listed(sorted(absent)))
    uncounted = rows["marks"].null_count()
    if uncounted:
        kinds = "field tests, " * bool(course.uncounted) + "blank, void, duplicate or replaced"
        notes.warning("rows that are %s: %s", kinds, f"{uncounted:,}")
    if attempt is None:
        return students, rows, judged
    in_attempt = rows.filter(pl.col("attempt") == attempt)
    if in_attempt.is_empty():
        named = listed(rows["attempt"].drop_nulls().unique(maintain_order=True)) or "none"
        raise NotFoundError(f"there is no attempt {quoted(attempt)}; the answers name {named}")
    return in_attempt["student"].unique(), in_attempt, None
