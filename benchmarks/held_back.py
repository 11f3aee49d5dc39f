"""How real students do after each verdict. Part of `make accuracy`."""

import polars as pl

import knowtree

_VERDICTS = ("mastered", "uncertain", "not_mastered")
HEADER = ("data", *(verdict.replace("_", " ") for verdict in _VERDICTS), "one-sided", "opposed")


def shares_right(name: str, model: knowtree.Model, test: pl.DataFrame) -> tuple[str, ...]:
    """A row under HEADER. The last third of a student's answers in each competency is held back.

    Under each verdict from the rest are the share right and the number of those answers. Then come
    the competencies whose shown answers are all right or all wrong, and how many of those have the
    opposite verdict. A shared item is held back by its first competency, and counts in each.
    """
    nodes = model.course.nodes
    tested = {
        item: [nodes[competency].id for competency in nodes[n].competencies]
        for item, n in model.course.items.items()
    }
    rows = test.select(
        pl.col("student", "item").cast(pl.String), pl.col("correct").cast(pl.Float64)
    ).with_columns(node=pl.col("item").replace_strict(tested))
    first = pl.col("node").list.first()
    is_shown = (pl.int_range(pl.len()) < pl.len() - pl.len() // 3).over("student", first)
    verdicts = knowtree.diagnose(model, rows.filter(is_shown).drop("node"), items=False)
    shown = rows.filter(is_shown).explode("node")
    held = rows.filter(~is_shown).explode("node").join(verdicts, ["student", "node"])
    cells = []
    for verdict in _VERDICTS:
        right = held.filter(verdict=verdict)["correct"]
        cells.append(f"{right.mean():.0%} of {len(right):,}" if len(right) else "none")
    scores = shown.group_by("student", "node").agg(pl.col("correct").mean())
    one_sided = scores.filter(pl.col("correct").is_in([0.0, 1.0])).join(
        verdicts, ["student", "node"]
    )
    opposite = pl.col("correct").replace_strict({0.0: "mastered", 1.0: "not_mastered"})
    opposed = one_sided.filter(pl.col("verdict") == opposite)
    return name, *cells, f"{len(one_sided):,}", f"{len(opposed):,}"
