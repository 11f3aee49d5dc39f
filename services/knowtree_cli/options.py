"""The options that several commands take."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from knowtree.errors import KnowtreeError, quoted

if TYPE_CHECKING:
    from knowtree.tables.source import Reading


DayOrMonth = Literal["dmy", "mdy"]


_FILES, _SERVER = "Reading files", "Reaching the server"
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
Explain = Annotated[bool, Option("--explain", help="Add columns for what each result rests on.")]
DifficultyFile = Annotated[
    Path | None, Option(help="A difficulty model, which gives items that have text their priors.")
]
PointsFile = Annotated[Path | None, Option(help="A points model.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="FIELD=NAME",
        help="Your name for a column, as in student='Student ID'. Repeat path= for each level.",
        rich_help_panel=_FILES,
    ),
]
Encoding = Annotated[str | None, Option(help="Such as cp1251 or gbk.", rich_help_panel=_FILES)]
DateOrder = Annotated[
    DayOrMonth | None, Option(help="For dates like 03/04/2026.", rich_help_panel=_FILES)
]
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


def reading_of(
    columns: list[str] | None,
    encoding: str | None,
    order: DayOrMonth | None = None,
    of: Literal["answers", "questions", "attributes", "grades"] = "answers",
) -> "Reading":
    from knowtree.files import answer_rows, course_table, labels, rosters
    from knowtree.tables.source import Reading

    own = [
        *answer_rows.FIELDS,
        *course_table.FIELDS,
        *labels.FIELDS,
        *rosters.FIELDS,
        *course_table.DETAIL_FIELDS,
    ]
    if of == "grades":
        from knowtree.files import transcripts

        own = list(transcripts.FIELDS)
    elif of != "answers":
        from knowtree.files.item_tables import POINTS_FIELDS, QUESTION_FIELDS

        own = [*QUESTION_FIELDS, *own] if of == "questions" else POINTS_FIELDS
    fields = dict.fromkeys(own)
    mapped: dict[str, list[str]] = {}
    for column in columns or []:
        field, _, name = column.partition("=")
        if field.strip() not in fields or not name:
            shown = ", ".join(f for f in fields if not f.startswith("option_") or f < "option_c")
            raise KnowtreeError(
                f"--column {quoted(column)} is not FIELD=NAME; the fields are {shown}"
            )
        mapped.setdefault(field.strip(), []).append(name)
    return Reading(mapped, encoding, order)


def check_output(out: Path | None, *inputs: Path | None, kind: str = ".csv") -> None:
    if out is None:
        return
    if out.is_dir():
        raise KnowtreeError(f"{out} is a folder; name a file to write")
    if out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".jsonl"):
        raise KnowtreeError(f"knowtree does not write {out.suffix} files; name a {kind} file")
    if any(path and path.resolve() == out.resolve() for path in inputs):
        raise KnowtreeError(f"{out} is already used by this command; write to another file")
