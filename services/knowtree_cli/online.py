"""The commands that talk to a server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from knowtree.errors import KnowtreeError
from knowtree_cli.options import (
    DATA,
    At,
    BeliefUrl,
    CourseId,
    Data,
    Items,
    Out,
    Token,
    Url,
    check_output,
)
from knowtree_cli.reading import ANSWERS, ANY_TABLE, SITTING, reads

if TYPE_CHECKING:
    from knowtree.formats.tables.source import Reading

DryRun = Annotated[bool, Option("--dry-run", help="Only show what would be done.")]


@reads(*ANY_TABLE)
def publish(
    file: Annotated[Path, Argument(metavar="FILE", help="A model, or a course.")],
    course: CourseId = None,
    replaces: Annotated[
        int | None, Option(help="The version that this replaces; by default, the current one.")
    ] = None,
    yes: Annotated[
        bool, Option("--yes", help="Even if answers stop counting, or a key goes back.")
    ] = False,
    dry_run: DryRun = False,
    data: Data = DATA,
    url: Url = None,
    token: Token = None,
    *,
    reading: Reading,
) -> None:
    """Publish a new course, a change to one, or a model's parameters."""
    from knowtree.formats.files.courses import read_model
    from knowtree.formats.tables.source import Source
    from knowtree_cli import display, publishing
    from knowtree_cli.connection import connect

    imported = read_model(Source(file, reading))
    display.tell(imported.table.described() if imported.table else [])
    for note in imported.notes:
        display.note(note)
    with connect(data, url, token) as server:
        id_ = course or imported.model.course.id
        published = publishing.publish(
            server, id_, file, imported, replaces, yes=yes, dry_run=dry_run
        )
    if published is None:
        display.say("Nothing was published.")
        return
    display.say(
        f"Course {id_} is at version {published['course_version']}, "
        f"with parameter version {published['parameter_version']}."
    )


@reads(*ANSWERS, SITTING)
def send(
    file: Annotated[Path, Argument(metavar="FILE", help="Answers, as a table or a matrix.")],
    course: CourseId = None,
    labels: Annotated[bool, Option("--labels", help="The file holds teacher labels.")] = False,
    grades: Annotated[bool, Option("--grades", help="The file holds courses' grades.")] = False,
    roster: Annotated[bool, Option("--roster", help="The file puts students in groups.")] = False,
    out: Annotated[Path | None, Option(help="Write each row's result here, as CSV.")] = None,
    corrected: Annotated[
        bool,
        Option(
            "--corrected", help="With a token that cannot read: dated rows replace stored ones."
        ),
    ] = False,
    dry_run: DryRun = False,
    data: Data = DATA,
    url: Url = None,
    token: Token = None,
    *,
    reading: Reading,
) -> None:
    """Stream a file to the server. Sending it twice changes nothing."""
    from knowtree.client import sending
    from knowtree.formats.tables.reader import read_table
    from knowtree.formats.tables.source import Source
    from knowtree_cli import display, results
    from knowtree_cli.connection import connect

    check_output(out, file)
    if grades and (labels or course):
        raise KnowtreeError("a file of grades names its own courses, and holds no labels")
    if roster and (grades or labels):
        raise KnowtreeError("a roster holds no grades or labels")
    kind = "grade" if grades else "label" if labels else "enrolment" if roster else "answer"
    with connect(data, url, token) as server:
        with display.progress("Reading"):
            table = read_table(Source(file, reading), sending.FIELDS[kind])
            plan = sending.planned(server, table, course, kind)
        display.tell(plan.described())
        if dry_run:
            table.raise_problems()
            display.say("Nothing was sent.")
            return
        if corrected:
            plan.replace_stored()
        with display.progress("Sending") as say:
            receipts = plan.send(say)
    rejected = receipts.filter(status="rejected")
    for line, _, reason in rejected.head(10).rows():
        display.note(f"{file}, line {line}: {reason}")
    statuses = ("accepted", "duplicate", "conflict", "rejected")
    display.say(", ".join(f"{len(receipts.filter(status=s)):,} {s}" for s in statuses))
    if out:
        results.put_table(receipts, out, "results")
    if len(rejected):
        raise Exit(1)


def profile(
    student: Annotated[str, Argument(metavar="STUDENT")],
    course: CourseId = None,
    node: Annotated[str | None, Option(help="Only this topic's slice.")] = None,
    items: Items = False,
    at: At = None,
    out: Out = None,
    data: Data = DATA,
    url: Url = None,
    belief_url: BeliefUrl = None,
    token: Token = None,
) -> None:
    """Show a student's tree, with verdicts, from the server."""
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    check_output(out)
    with connect(data, url, token, belief_url) as server:
        course = course or server.only_course()
        reply = server.profile(course, student, node=node, items=items, at=at)
    if reply["set_aside"]:
        display.note(f"answers set aside by a corrected key: {len(reply['set_aside']):,}")
    if out is None:
        display.show_tree(student, reply["nodes"])
        return
    import polars as pl

    from knowtree_cli import results

    rows = pl.DataFrame(reply["nodes"], infer_schema_length=None).drop("name", "parent")
    results.put_table(rows.select(pl.lit(student).alias("student"), pl.all()), out, "verdicts")
