"""The commands that train and use a points model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from knowtree_cli.options import Explain, Out, check_output, needs
from knowtree_cli.reading import ANY_TABLE, reads

if TYPE_CHECKING:
    from knowtree.formats.tables.source import Reading

points = typer.Typer(help="Suggest what an item should be worth.", no_args_is_help=True)

Attributes = Annotated[Path, Argument(metavar="TABLE", help="A table of items' attributes.")]


@points.command()
@reads(*ANY_TABLE, of="attributes")
def train(
    table: Attributes,
    out: Annotated[Path, Option(help="Write the model here.")],
    model: Annotated[
        Literal["auto", "network"], Option(help="auto keeps the baseline unless it is beaten.")
    ] = "auto",
    *,
    reading: Reading,
) -> None:
    """Learn from items whose points are known, and report the error on items held out."""
    from knowtree import points as library
    from knowtree_cli import display

    check_output(out, table)
    with needs("training"), display.progress("Reading") as say:
        trained = library.train(table, model=model, reading=reading, progress=say)
    library.save(trained.model, out)
    names = ", ".join(scale.name for scale in trained.model.scales.scales)
    display.say(f"From the {names} of {trained.items:,} items. Held out, in points:")
    rows = [(name, *errors) for name, errors in trained.comparison.items()]
    display.show_table(["Model", "mean error", "RMSE", "share exact"], rows)
    if not trained.model.name.startswith("network"):
        display.say("No network is clearly better than the baseline, so the baseline is kept.")
    display.say(f"Wrote the {trained.model.name}, fitted to all items, to {out}")


@points.command()
@reads(*ANY_TABLE, of="attributes")
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="From `points train`.")],
    table: Attributes,
    out: Out = None,
    total: Annotated[float | None, Option(help="Share out so many points among the items.")] = None,
    explain: Explain = False,
    *,
    reading: Reading,
) -> None:
    """Give each item's points, in half points."""
    from knowtree import points as library
    from knowtree_cli import results

    check_output(out, model, table)
    rows = library.predict(model, table, total=total, reading=reading)
    results.note_lists(rows, "flags")
    results.put_table(rows if explain else rows.select("item", "points"), out, "suggestions")
