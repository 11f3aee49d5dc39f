"""The command that lists what is known of a course's items."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from knowtree.errors import KnowtreeError
from knowtree_cli.options import (
    DATA,
    CourseId,
    Data,
    DifficultyFile,
    Out,
    PointsFile,
    ScoringUrl,
    Token,
    Url,
    check_output,
)
from knowtree_cli.reading import ANY_TABLE, reads

if TYPE_CHECKING:
    from knowtree.formats.tables.source import Reading


@reads(*ANY_TABLE)
def items(
    model: Annotated[
        Path | None, Argument(metavar="[MODEL]", help="A model or a course; else the server's.")
    ] = None,
    difficulty: DifficultyFile = None,
    points: PointsFile = None,
    out: Out = None,
    course: CourseId = None,
    data: Data = DATA,
    url: Url = None,
    scoring_url: ScoringUrl = None,
    token: Token = None,
    *,
    reading: Reading,
) -> None:
    """List each item's difficulty, what that rests on, and its suggested points."""
    from knowtree.api import network as api
    from knowtree.items import standing
    from knowtree_cli import results
    from knowtree_cli.connection import connect

    check_output(out, model, difficulty, points)
    if model is not None:
        from knowtree import points as scoring

        loaded = api.load(model, difficulty=difficulty, reading=reading)
        estimates = standing.estimates(loaded, scoring.load(points) if points else None)
    elif difficulty or points:
        raise KnowtreeError("the server uses its own models; name a MODEL file to use these")
    else:
        if course is None:
            with connect(data, url, token) as server:
                course = server.only_course()
        with connect(data, scoring_url or url, token) as server:
            estimates = server.items(course)["items"]
    results.put_estimates(estimates, out)
