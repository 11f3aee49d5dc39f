"""The library's calls for forecasting grades. Tables are paths or polars data frames."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from knowtree.contracts.grades import EVERY, Choices, Retakes, described
from knowtree.errors import KnowtreeError, listed, quoted
from knowtree.formats.files import stored_grades
from knowtree.formats.files.transcripts import FIELDS, GradeRows, read_grades, respelled
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table, TableLike, read_table, source_of
from knowtree.formats.tables.source import Reading, Source, notes
from knowtree.formats.tables.writer import replacing
from knowtree.grades.model import GradeModel
from knowtree.grades.preparing import Prepared, prepare
from knowtree.grades.scales import Scale
from knowtree.grades.transcripts import Transcripts, standing
from knowtree.numerics.arrays import Array

if TYPE_CHECKING:
    from knowtree.grades.fitting import Fitted

Place = str | PathLike[str]
_CELLS_A_PART = 2_000_000
_IF_A_CODE = "; if it stands for no grade, say so with --missing"
_ADVICE = f"; give its --scale, or --skip the column{_IF_A_CODE}"


def load(model: GradeModel | Place) -> GradeModel:
    if isinstance(model, GradeModel):
        return model
    return stored_grades.parse_grades(Source(Path(model)).data(), str(model))


def save(model: GradeModel, path: Place) -> None:
    _write(stored_grades.dump_grades(model), path)


def fit(
    table: TableLike,
    *,
    threshold: float | str | Mapping[str, float | str] | None = None,
    scale: str | Mapping[str, str] | None = None,
    order: Sequence[str] = (),
    skip: Sequence[str] = (),
    retakes: Retakes = "last",
    method: Literal["auto", "two-class", "gaussian"] = "auto",
    reading: Reading | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Fitted:
    """`threshold` and `scale` are for every course, or by course with "" for the rest."""
    fields = {"thresholds": _by_name(threshold), "scales": _by_name(scale), "order": order}
    choices = Choices.checked(fields | {"skip": skip, "retakes": retakes, "method": method})
    prepared = read_prepared(table, choices, reading)
    from knowtree.grades.fitting import fit_grades

    return fit_grades(prepared, choices, progress)


def predict(
    model: GradeModel | Place,
    table: TableLike,
    *,
    courses: Sequence[str] = (),
    explain: bool = False,
    reading: Reading | None = None,
) -> pl.DataFrame:
    """student, course and probability of reaching its threshold, for each grade that is lacking."""
    return pl.concat(
        predict_in_parts(model, table, courses=courses, explain=explain, reading=reading)
    )


def predict_in_parts(
    model: GradeModel | Place,
    table: TableLike,
    *,
    courses: Sequence[str] = (),
    explain: bool = False,
    reading: Reading | None = None,
) -> Iterator[pl.DataFrame]:
    """As `predict`, a few whole students at a time. The table is checked before this returns."""
    model, (source, read) = load(model), read_rows(table, reading)
    read = respelled(read, [*model.courses, *model.skipped])
    strangers = set(read.courses).difference(model.courses, model.skipped)
    model.numbers(
        s
        for s in sorted(strangers)
        if Scale.guessed(s, read.rows.filter(course=s)["grade"].drop_nulls())
    )
    transcripts = model.tabulate(read.students, read.rows)
    _refuse_unread(source, transcripts, _IF_A_CODE)
    blank = read.students.filter(np.isfinite(transcripts.values).sum(axis=1) == 0)
    if len(blank):
        notes.warning("students with no grade to go by: %s", listed(blank))
    usual = [course for course in (*read.courses, *model.courses) if course in model.courses]
    return _parts(model, transcripts, model.numbers(courses or usual), explain)


def export_bif(model: GradeModel | Place, path: Place) -> None:
    """The two-class network, which every model has."""
    from knowtree.formats.files.bif import dump_bif

    _write(dump_bif(load(model)), path)


def import_bif(path: Place, threshold: float | str = 80) -> GradeModel:
    from knowtree.formats.files.bif import parse_bif

    return parse_bif(Source(Path(path)).text(), str(path), str(threshold))


def draw(model: GradeModel | Place, path: Place) -> None:
    """Write the network as an SVG picture."""
    from knowtree.grades.drawing import drawn

    _write(drawn(load(model)).encode(), path)


def read_rows(table: TableLike, reading: Reading | None) -> tuple[Table, GradeRows]:
    source = read_table(source_of(table, reading), FIELDS, reading)
    read = read_grades(source)
    source.raise_problems()
    if read.students.is_empty():
        raise KnowtreeError(f"{source.source} has no rows")
    for line in (
        *source.described(),
        f"Grades: {len(read.rows):,} read, {source.skipped:,} skipped",
    ):
        notes.info("%s", line)
    return source, read


def read_prepared(table: TableLike, choices: Choices, reading: Reading | None) -> Prepared:
    source, read = read_rows(table, reading)
    read = respelled(read, choices.named())
    prepared = prepare(read.students, standing(read.rows), choices, read.courses, {})
    _refuse_unread(source, prepared.transcripts, _ADVICE)
    for note in prepared.notes:
        notes.warning("%s", note)
    return prepared


def _refuse_unread(source: Table, transcripts: Transcripts, advice: str) -> None:
    unread = transcripts.unread
    if len(unread):
        source.problems += [
            (line, f"{quoted(grade)} is not a grade of {quoted(course)}{advice}")
            for line, course, grade in unread.select(LINE, "course", "grade").rows()
        ]
        source.raise_problems()


def _parts(
    model: GradeModel, transcripts: Transcripts, asked: Array, explain: bool
) -> Iterator[pl.DataFrame]:
    names = pl.Series(list(model.courses)).gather(asked)
    step = 1 + _CELLS_A_PART // len(model.scales) // (50 if explain else 1)
    for at in range(0, len(transcripts.students), step):
        values = transcripts.values[at : at + step]
        chances = model.forecast(values, asked)
        student, place = np.nonzero(~np.isnan(chances))
        rows = {
            "student": transcripts.students.gather(student + at),
            "course": names.gather(place),
            "probability": pl.Series(chances[student, place]),
        }
        if explain:
            drivers = model.drivers(values, asked)
            said = [described(drivers[s][p]) for s, p in zip(student, place, strict=True)]
            rows["drivers"] = pl.Series(said, dtype=pl.String)
        yield pl.DataFrame(rows)


def _by_name(given: float | str | Mapping[str, float | str] | None) -> dict[str, str]:
    every = {} if given is None else given if isinstance(given, Mapping) else {EVERY: given}
    return {course: str(value) for course, value in every.items()}


def _write(content: bytes, path: Place) -> None:
    with replacing(Path(path)) as out:
        out.write(content)
