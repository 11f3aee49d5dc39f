"""The library's calls for suggesting points. Only training needs the `training` extra."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from knowtree.contracts.items import Attributes
from knowtree.formats.files import bundles, item_tables
from knowtree.formats.tables.reader import TableLike, read_table, source_of
from knowtree.formats.tables.source import Reading, Source, notes
from knowtree.formats.tables.writer import replacing
from knowtree.items.points import PointsModel

if TYPE_CHECKING:
    from knowtree.training.points import Trained


def load(model: PointsModel | str | PathLike[str]) -> PointsModel:
    if isinstance(model, PointsModel):
        return model
    return bundles.parse_points(Source(Path(model)).data(), str(model))


def save(model: PointsModel, path: str | PathLike[str]) -> None:
    with replacing(Path(path)) as out:
        out.write(bundles.dump_points(model))


def train(
    table: TableLike,
    *,
    model: str = "auto",
    reading: Reading | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Trained:
    """On whichever of the attributes the table has."""
    from knowtree.training.points import fit_points

    return fit_points(*read_examples(table, reading), model, progress)


def read_examples(
    table: TableLike, reading: Reading | None = None, *, named: bool = False
) -> tuple[list[Attributes], list[float]]:
    """Unless they must be `named`, items with no id are known by their line."""
    read = read_table(source_of(table, reading), item_tables.POINTS_FIELDS, reading)
    if named:
        read.require("item")
    items, points = item_tables.read_attributes(read, labelled=True)
    blank = points.count(None)
    if blank:
        notes.warning("rows with no points are left out: %s", f"{blank:,}")
    labelled = [item for item, value in zip(items, points, strict=True) if value is not None]
    return labelled, [value for value in points if value is not None]


def predict(
    model: PointsModel | str | PathLike[str],
    table: TableLike,
    *,
    total: float | None = None,
    reading: Reading | None = None,
) -> pl.DataFrame:
    """item, points, unrounded and flags: a row for each input row. Points sum to any `total`."""
    model = load(model)
    read = read_table(source_of(table, reading), item_tables.POINTS_FIELDS, reading)
    names = [scale.name for scale in model.scales.scales]
    given = [name for name in names if name in read.rows.columns]
    if not given:
        read.require(*names)
    read.reject(
        pl.all_horizontal(pl.col([*given, *read.others]).is_null()), "the row has no attributes"
    )
    suggestions = model.suggest(item_tables.read_attributes(read, labelled=False)[0], total)
    return pl.DataFrame(suggestions, schema_overrides={"flags": pl.List(pl.String)})
