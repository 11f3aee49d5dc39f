"""The commands that predict, mark and assemble papers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from knowtree.errors import KnowtreeError, quoted
from knowtree_cli.options import (
    AnswersFile,
    At,
    Attempt,
    DifficultyFile,
    Edited,
    Labels,
    ModelFile,
    Out,
    PointsFile,
    check_output,
)
from knowtree_cli.reading import ANSWERS, ANY_TABLE, reads

if TYPE_CHECKING:
    from knowtree.formats.tables.source import Reading

paper = typer.Typer(help="Predict, mark and assemble papers.", no_args_is_help=True)

PaperFile = Annotated[
    Path, Argument(metavar="PAPER", help="A table of items, and perhaps points, wrong and omitted.")
]
PaperName = Annotated[str | None, Option("--paper", help="Which of the table's papers.")]


@paper.command()
@reads(*ANSWERS, of="papers")
def predict(
    model: ModelFile,
    answers: AnswersFile,
    table: PaperFile,
    out: Out = None,
    cut: Annotated[
        str | None, Option(metavar="MARKS", help="The least marks that pass, as 24 or 60%.")
    ] = None,
    skipping: Annotated[
        float, Option(help="The chance that a student leaves blank an item that they cannot do.")
    ] = 0,
    name: PaperName = None,
    labels: Labels = None,
    at: At = None,
    course: Edited = None,
    difficulty: DifficultyFile = None,
    *,
    reading: Reading,
) -> None:
    """Give each student's expected marks on a paper, with an 80% interval."""
    from knowtree import papers
    from knowtree.api import network as api
    from knowtree_cli import display, results

    check_output(out, model, answers, table, labels, course, difficulty)
    with display.progress("Predicting"):
        loaded = api.load(model, course=course, difficulty=difficulty, reading=reading)
        items = papers.load(loaded, table, name=name, reading=reading)
        least = None if cut is None else _marks_of(cut, sum(item.points for item in items))
        rows = papers.predict(
            loaded,
            answers,
            items,
            cut=least,
            skipping=skipping,
            labels=labels,
            at=at,
            reading=reading,
        )
    results.put_table(rows, out, "predictions")


@paper.command()
@reads(*ANSWERS, of="papers")
def mark(
    model: ModelFile,
    answers: AnswersFile,
    table: PaperFile,
    out: Out = None,
    attempt: Attempt = None,
    name: PaperName = None,
    course: Edited = None,
    *,
    reading: Reading,
) -> None:
    """Give the marks that each student's answers earn on a paper."""
    from knowtree import papers
    from knowtree.api import network as api
    from knowtree_cli import display, results

    check_output(out, model, answers, table, course)
    with display.progress("Marking"):
        loaded = api.load(model, course=course, reading=reading)
        items = papers.load(loaded, table, name=name, reading=reading)
        rows = papers.mark(loaded, answers, items, attempt=attempt, reading=reading)
    results.put_table(rows, out, "marks")


@paper.command()
@reads(*ANY_TABLE)
def assemble(
    model: ModelFile,
    blueprint: Annotated[Path, Argument(metavar="BLUEPRINT", help="What a paper holds, in YAML.")],
    out: Out = None,
    course: Edited = None,
    difficulty: DifficultyFile = None,
    points: PointsFile = None,
    *,
    reading: Reading,
) -> None:
    """Build one or several parallel papers that meet a blueprint."""
    from knowtree import papers
    from knowtree import points as scoring
    from knowtree.api import network as api
    from knowtree_cli import display, results

    check_output(out, model, blueprint, course, difficulty, points)
    with display.progress("Assembling"):
        wanted = papers.load_blueprint(blueprint, reading=reading)
        loaded = api.load(model, course=course, difficulty=difficulty, reading=reading)
        built = papers.assemble(loaded, wanted, points=scoring.load(points) if points else None)
    display.tell(map(_described, built.papers.iter_rows(named=True)))
    results.put_table(built.items, out, "items")


def _described(totals: dict[str, float]) -> str:
    time = "" if totals["minutes"] is None else f", {totals['minutes']:.0f} minutes"
    return (
        f"Paper {totals['paper']}: {totals['items']} items, {totals['points']:g} points{time}. "
        f"The usual student can expect {totals['marks']:.1f}, and one at the pass mark "
        f"{totals['pass_marks']:.1f}."
    )


def _marks_of(cut: str, out_of: float) -> float:
    from knowtree.course.elements import as_number

    number = as_number(cut.strip().removesuffix("%").strip())
    if number is None:
        raise KnowtreeError(f"--cut {quoted(cut)} is not marks such as 24, or a share such as 60%")
    return float(number) * out_of / 100 if "%" in cut else float(number)
