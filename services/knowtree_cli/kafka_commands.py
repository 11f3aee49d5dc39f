"""The operator's commands for Kafka and Redis, which KNOWTREE_ variables name."""

from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from knowtree_cli.maintenance import Backup, Keep, NoLaterErasures, saving
from knowtree_cli.options import Out, check_output, needs

topics = Typer(help="Create, move, back up or restore the Kafka topics.", no_args_is_help=True)
rejected = Typer(
    help="List the events that were set aside, or try them again.", no_args_is_help=True
)

Partitions = Annotated[int, Option(min=1, max=4096, help="The most replicas that can share work.")]
Replicas = Annotated[
    int | None, Option(min=1, help="By default three, or fewer on a smaller cluster.")
]
KeepDays = Annotated[
    float, Option(min=0.00001, max=36500, help="How long answers, mastery and rejected are kept.")
]


@topics.command()
def create(partitions: Partitions = 12, replicas: Replicas = None, keep_days: KeepDays = 7) -> None:
    """Create the topics that are missing, and check them all. Running it again is safe."""
    with needs("distributed"):
        from knowtree_cli import kafka_operations
    kafka_operations.run(
        kafka_operations.create(kafka_operations.Plan(partitions, replicas, keep_days))
    )


@topics.command()
def copy(
    prefix: Annotated[str, Argument(metavar="NEW_PREFIX")],
    partitions: Partitions = 12,
    replicas: Replicas = None,
    keep_days: KeepDays = 7,
) -> None:
    """Copy the evidence and the catalog to new topics. Stop the services first."""
    with needs("distributed"):
        from knowtree_cli import kafka_operations
    kafka_operations.run(
        kafka_operations.copy(prefix, kafka_operations.Plan(partitions, replicas, keep_days))
    )


@topics.command()
def backup(file: Backup, keep: Keep = None) -> None:
    """Save the log, the catalog and the artifacts in one file, even while the services run."""
    with needs("distributed"):
        from knowtree_cli import kafka_operations
    with saving(file, keep) as target:
        kafka_operations.run(kafka_operations.backup(target))


@topics.command()
def restore(
    file: Backup,
    prefix: Annotated[str, Argument(metavar="NEW_PREFIX")],
    partitions: Partitions = 12,
    replicas: Replicas = None,
    keep_days: KeepDays = 7,
    no_later_erasures: NoLaterErasures = False,
) -> None:
    """Put a backup into new topics. Later erasures under KNOWTREE_PREFIX still hold."""
    with needs("distributed"):
        from knowtree_cli import kafka_operations
    plan = kafka_operations.Plan(partitions, replicas, keep_days)
    kafka_operations.run(kafka_operations.restore(file, prefix, plan, no_later_erasures))


def status(out: Out = None) -> None:
    """Show how far belief has come in each partition of the log."""
    with needs("distributed"):
        from knowtree_cli import kafka_operations
    check_output(out)
    kafka_operations.run(kafka_operations.status(out))


@rejected.command("list")
def list_rejected(out: Out = None) -> None:
    """Show each rejected event with its source, time, reason and bytes."""
    with needs("distributed"):
        from knowtree_cli import kafka_operations
    check_output(out)
    kafka_operations.run(kafka_operations.list_rejected(out))


@rejected.command()
def redrive(
    sources: Annotated[
        list[str] | None, Argument(metavar="[SOURCE]...", help="By default, all of them.")
    ] = None,
    read_as: Annotated[
        Literal["json", "protobuf"] | None,
        Option("--as", help="For records whose content-type header was missing or wrong."),
    ] = None,
) -> None:
    """Try rejected events again. Those that now pass count, and leave the list."""
    with needs("distributed"):
        from knowtree_cli import kafka_operations
    if kafka_operations.run(kafka_operations.redrive(sources, read_as)):
        raise Exit(1)
