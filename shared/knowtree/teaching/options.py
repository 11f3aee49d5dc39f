"""Which responses were given to each item, and whether they put its key in doubt."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from knowtree.contracts.classes import KeyDoubt, OptionShare
from knowtree.course.elements import Response
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError
from knowtree.numerics.arrays import Array
from knowtree.teaching import wrong_keys

_SHOWN = 12
_FLAGGED_ABOVE = 0.2
"""Checking a key costs a minute, and a wrong one costs students marks."""
_CASE = {"case": pl.Int64, "element": pl.String, "response": pl.String, "right": pl.Boolean}
_PART = ("item", "element")


def given(course: Course, answers: pl.DataFrame, responses: Sequence[Response]) -> pl.DataFrame:
    """A row for each element of each answer, which has item, score and standing.

    One with no response has a null one, and is right if its score is over a half.
    """
    cases: dict[tuple[int, str], int] = {}
    rows: list[tuple[int, str, str, bool]] = []
    numbers = np.full(len(responses), -1)
    for place, (item, response) in enumerate(
        zip(answers["item"].to_list(), responses, strict=True)
    ):
        if response is not None:
            case = (item, repr(response))
            if case not in cases:
                cases[case] = len(cases)
                rows += [(len(cases) - 1, *part) for part in _parts(course, item, response)]
            numbers[place] = cases[case]
    joined = answers.with_columns(case=numbers).join(
        pl.DataFrame(rows, _CASE, orient="row"), "case", "left"
    )
    return joined.with_columns(
        pl.col("element").fill_null(""), pl.col("right").fill_null(pl.col("score") > 0.5)
    )


def _parts(course: Course, item: int, response: Response) -> list[tuple[str, str, bool]]:
    """A manual mark may come with a response that the key cannot take."""
    elements = course.nodes[item].elements
    values = response if isinstance(response, Mapping) else {e.id: response for e in elements[:1]}
    try:
        return [(e.id, e.spelled(v := values.get(e.id)), e.is_right(v)) for e in elements]
    except KnowtreeError:
        return []


def shares(course: Course, rows: pl.DataFrame) -> dict[int, list[OptionShare]]:
    """The commonest responses. An option that nobody chose is among them, with no answers."""
    counted = (
        rows.drop_nulls("response")
        .group_by(*_PART, "response", "right")
        .agg(pl.col("standing").mean(), answers=pl.len())
        .with_columns(share=pl.col("answers") / pl.col("answers").sum().over(_PART))
        .sort(*_PART, "answers", "response", descending=[False, False, True, False])
        .filter((pl.int_range(pl.len()).over(_PART) < _SHOWN) | pl.col("right"))
    )
    found: dict[int, list[OptionShare]] = defaultdict(list)
    for row in counted.iter_rows(named=True):
        found[row.pop("item")].append(row)  # type: ignore[arg-type]
    for item, parts in found.items():
        known = {(option["element"], option["response"]) for option in parts}
        parts += [
            OptionShare(
                element=e.id, response=o, right=o in e.key, answers=0, share=0.0, standing=None
            )
            for e in course.nodes[item].elements
            if e.type == "choice" and len(e.options) <= _SHOWN
            for o in e.options
            if (e.id, o) not in known
        ]
        parts.sort(key=lambda option: option["element"])
    return found


def doubts(rows: pl.DataFrame) -> dict[int, KeyDoubt]:
    """A blank is nobody's idea of the key, so blanks are left out."""
    band = np.searchsorted(wrong_keys.EDGES, rows["standing"].to_numpy())
    rows = (
        rows.with_columns(band=band)
        .drop_nulls("standing")
        .filter(pl.col("response").ne_missing(""))
    )
    bands = [f"band{n}" for n in range(len(wrong_keys.EDGES) + 1)]
    counts = pl.col(bands)
    cases = (
        rows.group_by(*_PART, "response", "right")
        .agg(*((pl.col("band") == n).sum().cast(pl.Int64).alias(b) for n, b in enumerate(bands)))
        .with_columns(
            counts.sum().over(_PART).name.prefix("all_"),
            (counts * pl.col("right")).sum().over(_PART).name.prefix("key_"),
        )
        .filter(~pl.col("right"))
    )

    def table(prefix: str) -> Array:
        return cases.select(prefix + band for band in bands).to_numpy()

    chances = wrong_keys.chance_of_wrong_key(table("key_"), table(""), table("all_"))
    flagged = cases.with_columns(probability=chances).filter(pl.col("probability") > _FLAGGED_ABOVE)
    return {
        item: KeyDoubt(element=element, response=response, probability=probability)
        for item, element, response, probability in flagged.select(
            *_PART, "response", "probability"
        )
        .sort("probability", "response")
        .iter_rows()
    }
