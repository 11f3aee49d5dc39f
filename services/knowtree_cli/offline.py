"""The commands that work on files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from knowtree_cli.options import (
    AnswersFile,
    At,
    DifficultyFile,
    Edited,
    Items,
    Labels,
    ModelFile,
    OneStudent,
    Out,
    Roster,
    check_output,
)
from knowtree_cli.reading import (
    ANSWERS,
    ANY_TABLE,
    reads,
    show_how_tables_are_read,
)

if TYPE_CHECKING:
    from knowtree.formats.tables.source import Reading


@reads(*ANSWERS)
def fit(
    course: Annotated[Path, Argument(metavar="COURSE", help="YAML, or a table item,path.")],
    answers: AnswersFile,
    out: Annotated[Path, Option(help="Write the model here.")],
    labels: Labels = None,
    levels: Annotated[int, Option(help="Levels of each topic; 2 is the Boolean network.")] = 9,
    collaborative: Annotated[
        bool,
        Option("--collaborative", help="Estimate untested competencies from similar students."),
    ] = False,
    difficulty: DifficultyFile = None,
    *,
    reading: Reading,
) -> None:
    """Calibrate a course on answers, and report its accuracy on students held out."""
    from knowtree.api import network as api
    from knowtree_cli import display

    check_output(out, course, answers, labels, difficulty)
    show_how_tables_are_read()
    with display.progress("Reading") as say:
        start = api.load(course, difficulty=difficulty, reading=reading)
        fitted = api.fit(
            start,
            answers,
            labels=labels,
            levels=levels,
            collaborative=collaborative,
            reading=reading,
            progress=say,
        )
    api.save(fitted.model, out)
    display.show_fit(fitted, out)


@reads(*ANSWERS)
def diagnose(
    model: ModelFile,
    answers: AnswersFile,
    out: Out = None,
    labels: Labels = None,
    student: OneStudent = None,
    items: Items = True,
    at: At = None,
    course: Edited = None,
    *,
    reading: Reading,
) -> None:
    """Give each student a verdict on every topic, competency and item, and expected scores."""
    from knowtree.api import network as api
    from knowtree_cli import display, results

    check_output(out, model, answers, labels, course)
    with display.progress("Reading"):
        loaded = api.load(model, course=course, reading=reading)
        items = items and not results.is_for_reading(out)
        parts = api.diagnose_in_parts(
            loaded, answers, labels=labels, items=items, at=at, student=student, reading=reading
        )
    results.put_diagnosis(loaded.course, parts, out)


@reads(*ANSWERS)
def predict(
    model: ModelFile,
    answers: AnswersFile,
    out: Out = None,
    course: Edited = None,
    *,
    reading: Reading,
) -> None:
    """Predict each answer from that student's earlier answers only."""
    from knowtree.api import network as api
    from knowtree_cli import display, results

    check_output(out, model, answers, course)
    with display.progress("Predicting"):
        rows = api.predict(
            api.load(model, course=course, reading=reading), answers, reading=reading
        )
    results.put_table(rows, out, "predictions")


@reads(*ANSWERS)
def report(
    model: ModelFile,
    answers: AnswersFile,
    out: Annotated[Path, Option(help="Write the HTML file here.")],
    labels: Labels = None,
    roster: Roster = None,
    group: Annotated[str | None, Option(help="Only this group of the roster.")] = None,
    at: At = None,
    course: Edited = None,
    *,
    reading: Reading,
) -> None:
    """Write the class and each student as one HTML file, which opens offline."""
    from knowtree.api import network as api
    from knowtree.api.classroom import Classroom
    from knowtree.formats.tables.writer import replacing
    from knowtree_cli import display
    from knowtree_console.report import report as parts_of

    check_output(out, model, answers, labels, roster, course, kind=".html")
    with display.progress("Reading") as say:
        loaded = api.load(model, course=course, reading=reading)
        room = Classroom(loaded, answers, labels=labels, roster=roster, at=at, reading=reading)
        room = room if group is None else room.group(group)
        parts = parts_of(room, group, say)
        with replacing(out) as file:
            file.writelines(map(str.encode, parts))
    display.say(f"Wrote the views of {len(room):,} students to {out}")


@reads(*ANSWERS)
def bias(
    model: ModelFile,
    answers: AnswersFile,
    roster: Annotated[Path, Option(help="A table student,group.")],
    group: Annotated[str, Option(help="The group whose fair treatment is in question.")],
    reference: Annotated[str, Option(help="The group to compare it with.")],
    out: Out = None,
    *,
    reading: Reading,
) -> None:
    """Find the items that are harder for one group than for another, at equal scores."""
    import polars as pl

    from knowtree.api.classroom import Classroom
    from knowtree_cli import display, results

    check_output(out, model, answers, roster)
    with display.progress("Reading"):
        found = Classroom(model, answers, roster=roster, reading=reading).bias(group, reference)
    figures = dict.fromkeys(("chi_square", "p_value", "odds_ratio", "delta"), pl.Float64)
    texts = dict.fromkeys(("item", "ets_class", "favours"), pl.String)
    rows = pl.DataFrame(found["items"], {**texts, "answers": pl.Int64, **figures})
    rows = rows.with_columns(pl.col("favours").replace({"group": group, "reference": reference}))
    if results.is_for_reading(out):
        rows = rows.sort("p_value").drop("chi_square", "odds_ratio")
    results.put_table(rows, out, "items")


@reads(*ANY_TABLE)
def simulate(
    model: ModelFile,
    out: Out = None,
    students: Annotated[int, Option(help="How many students.")] = 100,
    answers: Annotated[int | None, Option(help="Answers each; by default, every item.")] = None,
    learning: Annotated[float, Option(help="The chance of rising a level after an answer.")] = 0,
    labels: Annotated[Path | None, Option(help="Write a simulated teacher's labels here.")] = None,
    seed: Annotated[int, Option(help="Another seed gives another class.")] = 0,
    responses: Annotated[
        bool, Option("--responses", help="Also make up what was answered.")
    ] = False,
    *,
    reading: Reading,
) -> None:
    """Make up a class and its answers."""
    from knowtree.api import network as api
    from knowtree_cli import display, results

    check_output(out, model)
    check_output(labels, model, out)
    with display.progress("Simulating"):
        drawn = api.simulate(
            model,
            students,
            answers=answers,
            learning=learning,
            seed=seed,
            responses=responses,
            reading=reading,
        )
    results.put_table(drawn.answers, out, "simulated answers")
    if labels:
        results.put_table(drawn.labels, labels, "simulated labels")
