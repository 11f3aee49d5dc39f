"""The options that several commands take."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from knowtree.errors import KnowtreeError

_SERVER = "Reaching the server"
DATA = Path("knowtree-data")

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file, or a bare course.")]
AnswersFile = Annotated[Path, Argument(metavar="ANSWERS", help="A table of answers, or a matrix.")]
Out = Annotated[Path | None, Option(help="Write CSV here.")]
Labels = Annotated[Path | None, Option(help="Teacher labels: a table student,node,mastered.")]
Items = Annotated[bool, Option(help="Include a row for each item.")]
At = Annotated[
    str | None,
    Option(
        metavar="TIME",
        help="Describe students as at this time, such as 2026-05-04T09:30:00Z, and not at their "
        "latest answer.",
    ),
]
Attempt = Annotated[str | None, Option(help="From this attempt's answers alone.")]
OneStudent = Annotated[str | None, Option(help="Only this student.")]
Roster = Annotated[Path | None, Option(help="A table student,group, and perhaps name.")]
Edited = Annotated[Path | None, Option(help="Use the model's parameters with this edited course.")]
Explain = Annotated[bool, Option("--explain", help="Add columns for what each result rests on.")]
DifficultyFile = Annotated[
    Path | None, Option(help="A difficulty model, which gives items that have text their priors.")
]
PointsFile = Annotated[Path | None, Option(help="A points model.")]
CourseId = Annotated[str | None, Option(help="The course's id on the server.")]
Data = Annotated[
    Path,
    Option(
        envvar="KNOWTREE_DATA",
        help="A local server's folder, which has its address and token.",
        rich_help_panel=_SERVER,
    ),
]
Url = Annotated[
    str | None, Option(envvar="KNOWTREE_URL", help="Or its HTTP address.", rich_help_panel=_SERVER)
]
BeliefUrl = Annotated[
    str | None,
    Option(
        envvar="KNOWTREE_BELIEF_URL", help="Belief's, if it has its own.", rich_help_panel=_SERVER
    ),
]
ScoringUrl = Annotated[
    str | None,
    Option(
        envvar="KNOWTREE_SCORING_URL", help="Scoring's, if it has its own.", rich_help_panel=_SERVER
    ),
]
ForecastUrl = Annotated[
    str | None,
    Option(
        envvar="KNOWTREE_FORECAST_URL",
        help="Forecast's, if it has its own.",
        rich_help_panel=_SERVER,
    ),
]
TrainingUrl = Annotated[
    str | None,
    Option(
        envvar="KNOWTREE_TRAINING_URL",
        help="Training's, if it has its own.",
        rich_help_panel=_SERVER,
    ),
]
DifficultyUrl = Annotated[
    str | None,
    Option(
        envvar="KNOWTREE_DIFFICULTY_URL", help="Difficulty's, if it runs.", rich_help_panel=_SERVER
    ),
]
ConsoleUrl = Annotated[
    str | None,
    Option(
        envvar="KNOWTREE_CONSOLE_URL",
        help="The console's, if it has its own.",
        rich_help_panel=_SERVER,
    ),
]
Token = Annotated[
    str | None, Option(envvar="KNOWTREE_TOKEN", help="And its token.", rich_help_panel=_SERVER)
]


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Around imports that only an extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"this command needs {error.name}: install knowtree with its extra, '.[{extra}]'"
        raise KnowtreeError(message) from error


def check_output(out: Path | None, *inputs: Path | None, kind: str = ".csv") -> None:
    if out is None:
        return
    if out.is_dir():
        raise KnowtreeError(f"{out} is a folder; name a file to write")
    if out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".jsonl"):
        raise KnowtreeError(f"knowtree does not write {out.suffix} files; name a {kind} file")
    if any(path and path.resolve() == out.resolve() for path in inputs):
        raise KnowtreeError(f"{out} is already used by this command; write to another file")
