"""The commands that fit and use a grade forecast."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from knowtree.errors import KnowtreeError, quoted
from knowtree_cli.options import (
    DATA,
    Data,
    Explain,
    ForecastUrl,
    Out,
    Token,
    Url,
    check_output,
)
from knowtree_cli.reading import (
    RECORDS,
    reads,
    show_how_tables_are_read,
)

if TYPE_CHECKING:
    from knowtree.formats.tables.source import Reading
    from knowtree.grades.fitting import Fitted

grades = typer.Typer(help="Forecast a course's grade from those of others.", no_args_is_help=True)

Grades = Annotated[
    Path, Argument(metavar="TABLE", help="student and a column a course, or student,course,grade.")
]
GradeModel = Annotated[Path, Argument(metavar="MODEL", help="From `grades fit`.")]
ModelOut = Annotated[Path, Option(help="Write the model here.")]
Thresholds = Annotated[
    list[str] | None,
    Option(
        metavar="[COURSE=]X",
        help="The grade to reach: a mark, a letter or median. By default 80 of 100, else median.",
    ),
]
Scales = Annotated[
    list[str] | None,
    Option(metavar="[COURSE=]SCALE", help="Worst to best, as in 6..1 or U,G,VG."),
]
Order = Annotated[
    list[str] | None, Option(metavar="A,B,C", help="Courses in the order that they are taught.")
]
Skip = Annotated[list[str] | None, Option(metavar="NAME", help="A column or course to leave out.")]


@grades.command()
@reads(*RECORDS, of="grades")
def fit(
    table: Grades,
    out: ModelOut,
    threshold: Thresholds = None,
    scale: Scales = None,
    order: Order = None,
    skip: Skip = None,
    retakes: Annotated[
        Literal["last", "first", "best"], Option(help="Which grade of a course counts.")
    ] = "last",
    method: Annotated[
        Literal["auto", "two-class", "gaussian"],
        Option("--model", help="auto takes the better one in cross-validation."),
    ] = "auto",
    *,
    reading: Reading,
) -> None:
    """Learn how grades go together, and report the error on students held out."""
    from knowtree import forecast as library
    from knowtree.grades.loading import load_pgmpy_without_torch
    from knowtree_cli import display

    check_output(out, table)
    show_how_tables_are_read()
    with display.progress("Loading pgmpy") as say:
        load_pgmpy_without_torch()
        fitted = library.fit(
            table,
            threshold=by_course(threshold),
            scale=by_course(scale),
            order=in_order(order),
            skip=skip or (),
            retakes=retakes,
            method=method,
            reading=reading,
            progress=say,
        )
    library.save(fitted.model, out)
    _show_fit(fitted, out)


@grades.command()
@reads(*RECORDS, of="grades")
def forecast(
    model: GradeModel,
    table: Grades,
    out: Out = None,
    course: Annotated[list[str] | None, Option(help="Only this course; may be repeated.")] = None,
    explain: Explain = False,
    *,
    reading: Reading,
) -> None:
    """Give the chance of reaching the threshold, for each grade that a student lacks."""
    from knowtree import forecast as library
    from knowtree_cli import display, results

    check_output(out, model, table)
    with display.progress("Reading"):
        parts = library.predict_in_parts(
            model, table, courses=course or (), explain=explain, reading=reading
        )
    results.put_parts(parts, out, "forecasts")


@grades.command()
def draw(model: GradeModel, out: Annotated[Path, Option(help="Write SVG here.")]) -> None:
    """Draw the network of courses."""
    from knowtree import forecast as library

    if out.suffix.lower() != ".svg":
        raise KnowtreeError(f"the picture is SVG; name a .svg file, not {out}")
    check_output(out, model)
    library.draw(model, out)


@grades.command()
def export(model: GradeModel, out: Annotated[Path, Option(help="Write BIF here.")]) -> None:
    """Write the model's two-class network as BIF."""
    from knowtree import forecast as library
    from knowtree_cli import display

    check_output(out, model, kind=".bif")
    loaded = library.load(model)
    library.export_bif(loaded, out)
    if loaded.method != "two-class":
        display.note("BIF holds the two-class network; this model forecasts with its Gaussian one")


@grades.command("import")
def import_(
    file: Annotated[Path, Argument(metavar="BIF", help="A network of two-state variables.")],
    out: ModelOut,
    threshold: Annotated[str, Option(help="The mark or letter where the better state starts.")],
) -> None:
    """Make a model from a network's given tables."""
    from knowtree import forecast as library

    check_output(out, file)
    library.save(library.import_bif(file, threshold), out)


@grades.command("at-risk")
def at_risk(
    course: Annotated[str, Argument(metavar="COURSE")],
    below: Annotated[float, Option(min=0, max=1, help="At risk is under this chance.")] = 0.5,
    limit: Annotated[int, Option(help="List so many at most.")] = 1000,
    name: Annotated[str, Option(help="The model's, where the server has several.")] = "default",
    out: Out = None,
    data: Data = DATA,
    url: Url = None,
    forecast_url: ForecastUrl = None,
    token: Token = None,
) -> None:
    """List the server's students who are likely to fall short in a coming course, and why."""
    import polars as pl

    from knowtree.contracts.grades import described
    from knowtree_cli import display, results
    from knowtree_cli.connection import connect

    check_output(out)
    with connect(data, forecast_url or url, token) as server:
        found = server.at_risk(course, below=below, limit=limit, name=name)
    for note in found["notes"]:
        display.note(note)
    display.note(
        f"{found['at_risk']:,} of {found['students']:,} students have a chance under {below:g} "
        f"of {found['threshold']} or better in {quoted(course)}"
    )
    rows = [(r["student"], r["probability"], described(r["drivers"])) for r in found["results"]]
    schema = {"student": pl.String, "probability": pl.Float64, "drivers": pl.String}
    results.put_table(pl.DataFrame(rows, schema, orient="row"), out, "students")


def by_course(given: list[str] | None) -> dict[str, str]:
    pairs = (text.rpartition("=") for text in given or ())
    return {course.strip(): value.strip() for course, _, value in pairs}


def in_order(given: list[str] | None) -> list[str]:
    """Given more than once, each is one name, which may then hold a comma."""
    names = given[0].split(",") if given and len(given) == 1 else given or []
    return [name.strip() for name in names if name.strip()]


def _show_fit(fitted: Fitted, out: Path) -> None:
    from knowtree_cli import display

    rows = [
        (scale.course, scale.text(scale.threshold), f"{students:,}", share)
        for scale, (students, share) in zip(fitted.model.scales, fitted.shares, strict=True)
    ]
    display.show_table(["Course", "threshold", "students", "share reaching it"], rows)
    display.say("Each grade of held-out students, forecast from their others (lower is better):")
    display.show_table(
        ["Model", "Brier score", "log loss"], [(n, *s) for n, s in fitted.comparison.items()]
    )
    display.say(
        f"Wrote the {fitted.model.method} model, fitted to {fitted.students:,} students, to {out}"
    )
