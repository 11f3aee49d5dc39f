"""The commands for the registry of models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from knowtree_cli.options import DATA, Data, Out, Token, TrainingUrl, Url, check_output

if TYPE_CHECKING:
    from knowtree.contracts.versions import ModelVersion

models = Typer(help="List each model's versions, and choose the live one.", no_args_is_help=True)

Kinds = Literal["network", "difficulty", "points", "forecast"]
Kind = Annotated[Kinds, Argument(metavar="network|difficulty|points|forecast")]
Name = Annotated[
    str, Option("--course", "--name", help="A network's course, or a forecast's name.")
]
Version = Annotated[str, Argument(metavar="VERSION", help="From `models list`.")]


@models.command("list")
def list_versions(
    kind: Annotated[Kinds | None, Argument(metavar="[KIND]")] = None,
    name: Name = "",
    out: Out = None,
    data: Data = DATA,
    url: Url = None,
    training_url: TrainingUrl = None,
    token: Token = None,
) -> None:
    """Show every version, with what it was trained on and how it did on the holdout."""
    import polars as pl

    from knowtree_cli import results
    from knowtree_cli.connection import connect

    check_output(out)
    with connect(data, training_url or url, token) as server:
        found = server.versions(kind or "", name)
    shown = ("kind", "name", "version", "standing", "live_as", "made_at", "measures")
    schema = dict.fromkeys((*shown, "job", "data", "settings", "checksum"), pl.String)
    table = pl.DataFrame(list(map(_row, found)), schema)
    results.put_table(
        table.select(shown) if results.is_for_reading(out) else table, out, "versions"
    )


@models.command()
def add(
    kind: Annotated[
        Literal["difficulty", "points", "forecast"], Argument(metavar="difficulty|points|forecast")
    ],
    file: Annotated[Path, Argument(metavar="MODEL")],
    name: Annotated[str, Option(help="A forecast's, where there are several.")] = "",
    activate: Annotated[bool, Option(help="Make it live.")] = True,
    data: Data = DATA,
    url: Url = None,
    training_url: TrainingUrl = None,
    token: Token = None,
) -> None:
    """Add a model that was trained from files."""
    from knowtree.formats.tables.source import Source
    from knowtree_cli.connection import connect

    with connect(data, training_url or url, token) as server:
        _show(server.add_version(kind, Source(file).data(), name=name, activate=activate))


@models.command()
def get(
    kind: Kind,
    version: Version,
    out: Annotated[Path, Option(help="Write the model here.")],
    name: Name = "",
    data: Data = DATA,
    url: Url = None,
    training_url: TrainingUrl = None,
    token: Token = None,
) -> None:
    """Write a version as a model file."""
    from knowtree.formats.tables.writer import replacing
    from knowtree_cli.connection import connect

    check_output(out, kind=".json")
    name = _named(kind, name, data, url, token)
    with connect(data, training_url or url, token) as server, replacing(out) as file:
        file.write(server.version_file(kind, version, name=name))


@models.command()
def activate(
    kind: Kind,
    version: Version,
    name: Name = "",
    data: Data = DATA,
    url: Url = None,
    training_url: TrainingUrl = None,
    token: Token = None,
) -> None:
    """Make a version live, whatever its measures say."""
    from knowtree_cli.connection import connect

    name = _named(kind, name, data, url, token)
    with connect(data, training_url or url, token) as server:
        _show(server.activate(kind, version, name=name))


@models.command()
def rollback(
    kind: Kind,
    name: Name = "",
    data: Data = DATA,
    url: Url = None,
    training_url: TrainingUrl = None,
    token: Token = None,
) -> None:
    """Go back to the version that was live before. A course's tree and keys stay as they are."""
    from knowtree_cli.connection import connect

    name = _named(kind, name, data, url, token)
    with connect(data, training_url or url, token) as server:
        _show(server.roll_back(kind, name=name))


def _named(kind: str, name: str, data: Path, url: str | None, token: str | None) -> str:
    from knowtree_cli.connection import connect

    if name or kind != "network":
        return name
    with connect(data, url, token) as server:
        return server.only_course()


def _row(version: ModelVersion) -> dict[str, str | None]:
    from pydantic_core import to_json

    past = "previous" if version.previous else "retired" if version.numbers else "kept"
    row: dict[str, str | None] = version.model_dump(include={"kind", "name", "version", "checksum"})
    row["standing"] = "live" if version.live else past
    row["live_as"] = " | ".join(map(str, version.numbers))
    record = version.record
    if record:
        row["made_at"], row["job"] = record.made_at.isoformat(timespec="seconds"), record.job
        row["measures"] = " | ".join(
            f"{name} {value:.4g}" for name, value in record.measures.items()
        )
        row["data"], row["settings"] = (
            to_json(part).decode() for part in (record.data, record.settings)
        )
    return {name: value or None for name, value in row.items()}


def _show(version: ModelVersion) -> None:
    from knowtree_cli import display

    state = "is live" if version.live else "is kept, and not live"
    if version.live and version.kind == "network":
        state += f", as parameter version {version.numbers[-1]}"
    display.say(f"Version {version.version} {state}.")
