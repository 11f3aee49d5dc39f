"""The commands that report scores and progress."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer
from typer import Argument, Option

from knowtree.errors import KnowtreeError
from knowtree_cli.options import (
    DATA,
    AnswersFile,
    At,
    Attempt,
    BeliefUrl,
    CourseId,
    Data,
    Labels,
    ModelFile,
    OneStudent,
    Out,
    Roster,
    Token,
    Url,
    check_output,
)
from knowtree_cli.reading import ANSWERS, reads

if TYPE_CHECKING:
    import polars as pl

    from knowtree.api.classroom import Classroom
    from knowtree.contracts.results import Periods, Standings
    from knowtree.formats.tables.source import Reading

scores = typer.Typer(help="Scaled scores, attempts, progress and groups.", no_args_is_help=True)

Cohort = Annotated[str | None, Option(help="The reference cohort for percentiles.")]
Node = Annotated[str | None, Option(help="This topic and those directly beneath it.")]
Group = Annotated[str | None, Option(help="Only this group; by default, everyone.")]
MaybeModel = Annotated[
    Path | None, Argument(metavar="[MODEL]", help="A model file; else the server's course.")
]
MaybeAnswers = Annotated[Path | None, Argument(metavar="[ANSWERS]", help="With a MODEL.")]


@scores.command()
@reads(*ANSWERS)
def students(
    model: ModelFile,
    answers: AnswersFile,
    out: Out = None,
    attempt: Attempt = None,
    cohort: Cohort = None,
    labels: Labels = None,
    student: OneStudent = None,
    at: At = None,
    *,
    reading: Reading,
) -> None:
    """Give each student's scores and percentiles, from all their answers or from one attempt."""
    from knowtree.api.results import results_in_parts
    from knowtree_cli import display, results

    check_output(out, model, answers, labels)
    with display.progress("Reading"):
        parts = results_in_parts(
            model,
            answers,
            attempt=attempt,
            cohort=cohort,
            labels=labels,
            student=student,
            at=at,
            reading=reading,
        )
    if results.is_for_reading(out):
        first = "student" if student is None else "node"
        of_whom = {"node": "(course)"} if student is None else {"student": student}
        parts = (_in_brief(part.filter(**of_whom), first) for part in parts)
    results.put_parts(parts, out, "results")


@scores.command()
@reads(*ANSWERS)
def progress(
    model: ModelFile,
    answers: AnswersFile,
    out: Out = None,
    node: Node = None,
    cohort: Cohort = None,
    student: OneStudent = None,
    at: At = None,
    *,
    reading: Reading,
) -> None:
    """Give each student's scores and verdicts after each sitting."""
    import polars as pl

    from knowtree.api import results as library
    from knowtree_cli import display, results

    check_output(out, model, answers)
    with display.progress("Reading"):
        rows = library.progress(
            model, answers, node=node, cohort=cohort, student=student, at=at, reading=reading
        )
    if results.is_for_reading(out):
        day = pl.col("finished").dt.strftime("%F")
        rows = rows.filter(pl.col("node") == pl.col("node").first())
        rows = _in_brief(rows, "student", day)
    else:
        rows = rows.with_columns(pl.col("finished").dt.strftime("%FT%T%.fZ"))
    results.put_table(rows, out, "results")


@scores.command()
@reads(*ANSWERS)
def group(
    model: MaybeModel = None,
    answers: MaybeAnswers = None,
    out: Out = None,
    group: Group = None,
    roster: Roster = None,
    node: Node = None,
    every: Annotated[
        Literal["day", "week", "month", "year"] | None, Option(help="Show its progress.")
    ] = None,
    attempt: Attempt = None,
    at: At = None,
    course: CourseId = None,
    data: Data = DATA,
    url: Url = None,
    belief_url: BeliefUrl = None,
    token: Token = None,
    *,
    reading: Reading,
) -> None:
    """Sum up a group of any size: its verdicts and mean scores, now or over time."""
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    check_output(out, model, answers, roster)
    _check_roster(model, roster)
    if every and attempt:
        raise KnowtreeError("progress is over all attempts; give --every or --attempt")
    found: Standings | Periods
    with display.progress("Summing up"):
        if model is not None:
            room = _room(model, answers, roster, group, attempt, at, reading)
            found = room.progress(node, every=every) if every else room.summary(node)
        else:
            with connect(data, url, token, belief_url) as server:
                course = course or server.only_course()
                if every:
                    found = server.group_progress(course, group, node=node, every=every, at=at)
                else:
                    found = server.summary(course, group, node=node, attempt=attempt, at=at)
    _put_standings(found, out)


@scores.command()
@reads(*ANSWERS)
def cohort(
    name: Annotated[str, Option(help="What to call it.")],
    model: MaybeModel = None,
    answers: MaybeAnswers = None,
    out: Annotated[Path | None, Option(help="Write the model here, with the cohort in it.")] = None,
    group: Group = None,
    roster: Roster = None,
    course: CourseId = None,
    data: Data = DATA,
    url: Url = None,
    belief_url: BeliefUrl = None,
    token: Token = None,
    *,
    reading: Reading,
) -> None:
    """Keep these students' scores as a reference cohort, for percentiles."""
    from knowtree.api import network as api
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    check_output(out, answers, roster, kind=".json")
    _check_roster(model, roster)
    if (model is None) != (out is None):
        raise KnowtreeError("give both a MODEL and --out, or neither to use the server")
    if model is not None and out is not None:
        with display.progress("Reading"):
            api.save(_room(model, answers, roster, group, None, None, reading).as_cohort(name), out)
        display.say(f"Wrote the model, with the cohort {name}, to {out}")
        return
    with connect(data, url, token, belief_url) as server, display.progress("Measuring"):
        kept = server.add_cohort(course or server.only_course(), name, group)
    display.say(f"The cohort {name} is in parameter version {kept['parameter_version']}.")


def _in_brief(rows: pl.DataFrame, *whose: str | pl.Expr) -> pl.DataFrame:
    """What fits on a terminal."""
    import polars as pl

    scaled, error = pl.col("scaled").round_sig_figs(3), pl.col("standard_error").round_sig_figs(2)
    shown = pl.format("{} ± {}", scaled, error).str.replace_all(r"\.0\b", "").alias("scaled")
    return rows.select(*whose, "verdict", shown, "percentile")


def _check_roster(model: Path | None, roster: Path | None) -> None:
    if roster and not model:
        raise KnowtreeError("--roster goes with a MODEL and ANSWERS; a server has its own groups")


def _room(
    model: Path,
    answers: Path | None,
    roster: Path | None,
    group: str | None,
    attempt: str | None,
    at: str | None,
    reading: Reading,
) -> Classroom:
    from knowtree.api.classroom import Classroom

    if answers is None:
        raise KnowtreeError("a MODEL needs its ANSWERS; give neither to use the server")
    room = Classroom(model, answers, roster=roster, attempt=attempt, at=at, reading=reading)
    return room if group is None else room.group(group)


def _put_standings(found: Standings | Periods, out: Path | None) -> None:
    import polars as pl

    from knowtree_cli import results

    counts = dict.fromkeys(("mastered", "uncertain", "not_mastered", "untested"), pl.Int64)
    means = dict.fromkeys(("score", "scaled", "spread"), pl.Float64)
    schema = {"node": pl.String, **counts, **means}
    if "periods" in found:
        periods = cast("Periods", found)["periods"]
        rows = [{**node, **period} for period in periods for node in period["nodes"]]
        table = pl.DataFrame(rows, {"start": pl.String, **schema, "active": pl.Int64})
    else:
        table = pl.DataFrame(found["nodes"], schema)
    if results.is_for_reading(out):
        table = table.drop("untested", "score", "spread", "active", strict=False)
    results.put_table(table, out, "rows")
