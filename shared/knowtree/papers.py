"""The library's calls for papers. A paper is a table, or a list of `PaperItem`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
from pydantic import ValidationError

from knowtree.api import network as api
from knowtree.api.network import ModelLike
from knowtree.contracts.events import When
from knowtree.contracts.papers import AssembledPaper, Blueprint, PaperItem, PaperTerms
from knowtree.errors import KnowtreeError, explained
from knowtree.exams.predicting import PaperModel
from knowtree.exams.scheme import Scheme
from knowtree.formats.files import blueprints
from knowtree.formats.files import papers as paper_files
from knowtree.formats.tables.reader import TableLike, read_table, source_of
from knowtree.formats.tables.source import Reading, Source

if TYPE_CHECKING:
    from knowtree.items.points import PointsModel

Place = str | PathLike[str]
PaperLike = TableLike | Sequence[PaperItem]


class Assembled(NamedTuple):
    items: pl.DataFrame
    """paper, item, points, competency, type, seconds, p_correct and source."""
    papers: pl.DataFrame
    """paper, items, points, minutes, marks, pass_marks and information."""


def load(
    model: ModelLike, paper: PaperLike, *, name: str | None = None, reading: Reading | None = None
) -> list[PaperItem]:
    """Read a paper. `name` chooses among several that one table has in its column `paper`."""
    if not isinstance(paper, str | PathLike | pl.DataFrame | Source):
        return list(paper)
    table = read_table(source_of(paper, reading), paper_files.FIELDS, reading)
    return paper_files.read_paper(table, api.load(model, reading=reading).course, name)


def load_blueprint(blueprint: Blueprint | Place, *, reading: Reading | None = None) -> Blueprint:
    if isinstance(blueprint, Blueprint):
        return blueprint
    return blueprints.read_blueprint(Source(Path(blueprint), reading or Reading()))


def predict(
    model: ModelLike,
    answers: TableLike,
    paper: PaperLike,
    *,
    cut: float | None = None,
    skipping: float = 0,
    labels: TableLike | None = None,
    at: When = None,
    reading: Reading | None = None,
) -> pl.DataFrame:
    """student, marks, low and high, which is an 80% interval; and with a `cut`, p_pass.

    `skipping` is the chance that a student leaves blank an item that they cannot do.
    """
    model = api.load(model, reading=reading)
    try:
        terms = PaperTerms(paper=load(model, paper, reading=reading), cut=cut, skipping=skipping)
    except ValidationError as error:
        raise KnowtreeError(explained(error)) from error
    predictor = PaperModel(model, terms)
    cohort = api.read_cohort(model.course, answers, labels, reading, at)
    rows = pl.DataFrame(
        {"student": cohort.students, **predictor.forecasts(cohort.histories)._asdict()}
    )
    return rows.drop("p_pass") if cut is None else rows


def mark(
    model: ModelLike,
    answers: TableLike,
    paper: PaperLike,
    *,
    attempt: str | None = None,
    reading: Reading | None = None,
) -> pl.DataFrame:
    """student, marks and omitted: what the last answer to each item earns."""
    model = api.load(model, reading=reading)
    scheme = Scheme.of(model.course, load(model, paper, reading=reading))
    students, rows, _ = api.read_evidence(model.course.all_live, answers, None, reading, attempt)
    students = students.sort()
    last = (
        rows.filter(
            pl.col("marks").is_not_null() | pl.col("blank"), pl.col("node").is_in(scheme.nodes)
        )
        .sort("time", *{"id"}.intersection(rows.columns), maintain_order=True)
        .unique(["student", "node"], keep="last")
        .filter(~pl.col("blank"))
        .select(
            pl.col("student").cast(pl.Enum(students)).to_physical().cast(pl.Int64),
            pl.col("node").replace_strict(scheme.nodes, np.arange(len(scheme.nodes))),
            "marks",
        )
    )
    student, place, score = (column.to_numpy() for column in last)
    gains = np.bincount(student, scheme.earned(place, score) - scheme.omitted[place], len(students))
    omitted = len(scheme.nodes) - np.bincount(student, minlength=len(students))
    marks = (scheme.omitted.sum() + gains).round(9)
    return pl.DataFrame({"student": students, "marks": marks, "omitted": omitted})


def assemble(
    model: ModelLike,
    blueprint: Blueprint | Place,
    *,
    points: PointsModel | None = None,
    reading: Reading | None = None,
) -> Assembled:
    """Build the blueprint's papers. An item with no points of its own takes those suggested.

    For predicted difficulty, give a model from `knowtree.load(..., difficulty=)`.
    """
    from knowtree.exams import assembling
    from knowtree.exams.bank import bank_of

    model, blueprint = api.load(model, reading=reading), load_blueprint(blueprint, reading=reading)
    return _as_tables(assembling.assemble(model, bank_of(model, points), blueprint))


def _as_tables(papers: list[AssembledPaper]) -> Assembled:
    numbered = list(enumerate(papers, 1))
    items = [{"paper": n, **item} for n, paper in numbered for item in paper["items"]]
    totals = [{"paper": n, **paper, "items": len(paper["items"])} for n, paper in numbered]
    return Assembled(
        pl.DataFrame(items, schema_overrides={"seconds": pl.Float64}).with_columns(
            pl.col("type").replace("", None)
        ),
        pl.DataFrame(totals, schema_overrides={"minutes": pl.Float64}),
    )
