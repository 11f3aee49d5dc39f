"""The commands that start and watch training jobs."""

import time
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

from knowtree.errors import KnowtreeError, explained
from knowtree_cli.grades import Order, Scales, Skip, Thresholds, by_course, in_order
from knowtree_cli.options import (
    DATA,
    CourseId,
    Data,
    Out,
    Token,
    TrainingUrl,
    Url,
    check_output,
    needs,
)
from knowtree_cli.reading import MARKS, RECORDS, reads

if TYPE_CHECKING:
    from knowtree.contracts.jobs import Job
    from knowtree.formats.tables.source import Reading

jobs = Typer(help="Train a model in the background, or as a one-shot job.", no_args_is_help=True)

Kind = Literal["calibration", "collaborative", "difficulty", "points", "forecast"]
_TRAINING = "As for the command that trains from files"
File = Annotated[str | None, Option(metavar="FILE", rich_help_panel=_TRAINING)]


@jobs.command()
@reads(*RECORDS, *MARKS, of="anything")
def start(
    kind: Annotated[Kind, Argument(metavar="calibration|collaborative|difficulty|points|forecast")],
    course: CourseId = None,
    every_course: Annotated[
        bool, Option("--all", help="One for each course that is not pinned, without waiting.")
    ] = False,
    name: Annotated[str, Option(help="A forecast's, where there are several.")] = "default",
    id_: Annotated[str | None, Option("--id", help="The same id again starts nothing.")] = None,
    wait: Annotated[bool, Option(help="Show its progress until it is over.")] = True,
    here: Annotated[
        bool, Option("--here", help="Run it in this process, on Kafka, as a Kubernetes Job does.")
    ] = False,
    table: Annotated[
        str | None, Option(metavar="FILE", help="In place of the log.", rich_help_panel=_TRAINING)
    ] = None,
    labels: File = None,
    textbook: File = None,
    model: Annotated[str | None, Option(rich_help_panel=_TRAINING)] = None,
    encoder: Annotated[str | None, Option(rich_help_panel=_TRAINING)] = None,
    levels: Annotated[int | None, Option(rich_help_panel=_TRAINING)] = None,
    accept: Annotated[
        list[str] | None,
        Option(metavar="ITEM", help="Refit an item that has drifted.", rich_help_panel=_TRAINING),
    ] = None,
    max_events: Annotated[
        int | None, Option(help="Past this, students are sampled.", rich_help_panel=_TRAINING)
    ] = None,
    threshold: Thresholds = None,
    scale: Scales = None,
    order: Order = None,
    skip: Skip = None,
    courses: Annotated[list[str] | None, Option(metavar="A,B,C", help="Only these.")] = None,
    retakes: Annotated[Literal["last", "first", "best"] | None, Option()] = None,
    data: Data = DATA,
    url: Url = None,
    training_url: TrainingUrl = None,
    token: Token = None,
    *,
    reading: Reading,
) -> None:
    """Train a model, which goes live if it is no worse than the live one."""
    from pydantic import ValidationError

    from knowtree.contracts.jobs import READING, JobRequest
    from knowtree_cli import display
    from knowtree_cli.connection import connect

    given: dict[str, Any] = {
        **{"table": table, "labels": labels, "textbook": textbook, "model": model},
        **{"encoder": encoder, "levels": levels, "max_events": max_events, "retakes": retakes},
        **{"thresholds": by_course(threshold), "scales": by_course(scale), "skip": skip},
        **{"order": in_order(order), "courses": in_order(courses), "accept": accept},
        **{name: getattr(reading, name) for name in READING},
    }
    is_for_course, ids = kind in ("calibration", "collaborative"), [course]
    if every_course and (course or here or id_ or not is_for_course):
        raise KnowtreeError(
            "--all is for calibration and collaborative, with no --course, --id or --here"
        )
    if course is None and is_for_course and not here:
        with connect(data, url, token) as server:
            if every_course:
                ids = [
                    id_
                    for id_, publication in server.courses().items()
                    if not publication["pinned"]
                ]
            else:
                ids = [server.only_course()]
    try:
        settings = {setting: value for setting, value in given.items() if value is not None}
        requests = [
            JobRequest(id=id_, kind=kind, course=c, name=name, settings=settings) for c in ids
        ]
    except ValidationError as error:
        raise KnowtreeError(explained(error).replace("settings.", "")) from error
    if every_course:
        with connect(data, training_url or url, token) as server:
            for request in requests:
                _show(server.start_job(request))
        return
    [request] = requests
    with display.progress("Waiting for a worker") as say:
        if here:
            with needs("distributed"):
                from knowtree_training.one_shot import run_here
            job = run_here(request, say)
        else:
            with connect(data, training_url or url, token) as server:
                job = server.start_job(request)
                while wait and not job.is_over:
                    time.sleep(0.25)
                    job = server.job(job.id)
                    say(job.progress or "Waiting for a worker")
    _show(job)
    if job.state in ("failed", "cancelled"):
        raise Exit(1)


@jobs.command("list")
def list_jobs(
    limit: Annotated[int, Option(min=1)] = 20,
    out: Out = None,
    data: Data = DATA,
    url: Url = None,
    training_url: TrainingUrl = None,
    token: Token = None,
) -> None:
    """Show the latest jobs, with each one's progress or outcome."""
    import polars as pl

    from knowtree_cli import results
    from knowtree_cli.connection import connect

    check_output(out)
    with connect(data, training_url or url, token) as server:
        rows = [
            (
                job.id,
                *((job.request.kind, job.request.shelf.name) if job.request else (None, None)),
                job.requested_at.isoformat(timespec="seconds"),
                job.state,
                job.progress or job.outcome or None,
            )
            for job in server.jobs(limit)
        ]
    schema = dict.fromkeys(("job", "kind", "name", "requested_at", "state", "detail"), pl.String)
    results.put_table(pl.DataFrame(rows, schema, orient="row"), out, "jobs")


@jobs.command()
def cancel(
    id_: Annotated[str, Argument(metavar="JOB")],
    data: Data = DATA,
    url: Url = None,
    training_url: TrainingUrl = None,
    token: Token = None,
) -> None:
    """Stop a job, which then publishes nothing."""
    from knowtree_cli.connection import connect

    with connect(data, training_url or url, token) as server:
        _show(server.cancel_job(id_))


def _show(job: Job) -> None:
    from knowtree_cli import display

    state = "has failed" if job.state == "failed" else f"is {job.state}"
    for line in f"Job {job.id} {state}{': ' * bool(job.outcome)}{job.outcome}.".splitlines():
        display.say(line)
