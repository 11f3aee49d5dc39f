"""Classical statistics of each item and of the whole test, from the tries that count.

Where students had different items, a rest score is the mean of (score - facility) over their other
items. Where all had the same, that is the usual rest score but for its scale.
"""

from typing import Any

import numpy as np
import polars as pl

from knowtree.calibration.measures import wholly_right
from knowtree.calibration.tag_review import TagReview, review_tags
from knowtree.contracts.classes import Alike, CalibrationBin, Findings, ItemAnalysis, ItemTag
from knowtree.contracts.items import Predicted
from knowtree.network import inference, loading, text_priors
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import MASTERED, NOT_MASTERED, Model
from knowtree.network.scores import item_statistics
from knowtree.teaching import options
from knowtree.teaching.classwork import Classwork

_FLAT, _UNANSWERED = 1e-12, (0, *[None] * 5)


def analyse(model: Model, work: Classwork) -> Findings:
    course, histories = model.course, work.histories
    places = np.flatnonzero(inference.counting(model.network, histories))
    answers = _with_rest(
        pl.DataFrame(
            {
                "student": loading.owners(histories.first_answer)[places],
                "item": histories.answers["item"][places],
                "score": histories.answers["score"][places],
                "seconds": pl.Series(work.seconds[places], nan_to_null=True),
            }
        )
    )
    given = options.given(course, answers, [work.responses[n] for n in places.tolist()])
    shares, doubts, measured = (
        options.shares(course, given),
        options.doubts(given),
        _measured(answers),
    )
    priors = text_priors.current(course, model.parameters.priors)
    review = review_tags(model)
    items, tags = [], _tags(model, review)
    for (item, n), rate in zip(
        course.items.items(), item_statistics(model.network)[0].tolist(), strict=True
    ):
        size, facility, sd, discrimination, with_total, seconds = measured.get(n, _UNANSWERED)
        prior = priors.get(item)
        items.append(
            ItemAnalysis(
                item=item,
                name=course.nodes[n].name,
                competency=course.nodes[course.nodes[n].parent].name,
                competencies=[tags[n, c] for c in course.nodes[n].competencies],
                answers=size,
                facility=facility,
                sd=sd,
                discrimination=discrimination,
                with_total=with_total,
                seconds=seconds,
                expected=rate,
                predicted=Predicted(p_correct=prior.p_correct, low=prior.low, high=prior.high)
                if prior
                else None,
                options=shares.get(n, []),
                wrong_key=doubts.get(n),
            )
        )
    decided, accuracy = _verdicts(model, histories)
    return Findings(
        students=answers["student"].n_unique(),
        answers=len(answers),
        reliability=_alpha(answers),
        decided=decided,
        expected_accuracy=accuracy,
        calibration=_calibration(model, histories),
        items=items,
        alike=[
            Alike(competencies=[course.paths[course.branches[id_]] for id_ in group])
            for group in review.alike
        ],
    )


def _tags(model: Model, review: TagReview) -> dict[tuple[int, int], ItemTag]:
    """By the nodes of the item and the competency."""
    nodes, shape = model.course.nodes, model.shape
    unsupported = {(tag.item, tag.competency) for tag in review.unsupported}
    columns = (shape.branches + shape.item, shape.competency, shape.importance)
    return {
        (n, c): ItemTag(
            node=nodes[c].id,
            name=nodes[c].name,
            importance=importance,
            supported=(nodes[n].id, nodes[c].id) not in unsupported,
        )
        for n, c, importance in zip(*(column.tolist() for column in columns), strict=True)
    }


def _with_rest(answers: pl.DataFrame) -> pl.DataFrame:
    """`standing` is the rest score in standard deviations of all rest scores."""
    off, rest, others = pl.col("off"), pl.col("rest"), pl.len().over("student") - 1
    return (
        answers.with_columns(off=pl.col("score") - pl.col("score").mean().over("item"))
        .with_columns(rest=pl.when(others > 0).then((off.sum().over("student") - off) / others))
        .with_columns(standing=pl.when(rest.std() > _FLAT).then((rest - rest.mean()) / rest.std()))
    )


def _measured(answers: pl.DataFrame) -> dict[int, tuple[Any, ...]]:
    score = pl.col("score")

    def correlation(other: pl.Expr) -> pl.Expr:
        paired = score.filter(other.is_not_null())
        varies = (paired.std() > _FLAT) & (other.std() > _FLAT)
        return pl.when(varies).then(pl.corr(paired, other.drop_nulls()))

    rows = (
        answers.with_columns(total=score.mean().over("student"))
        .group_by("item")
        .agg(
            answers=pl.len(),
            facility=score.mean(),
            sd=score.std(),
            discrimination=correlation(pl.col("rest")),
            with_total=correlation(pl.col("total")),
            seconds=pl.col("seconds").median(),
        )
    )
    return {row[0]: row[1:] for row in rows.iter_rows()}


def _alpha(answers: pl.DataFrame) -> float | None:
    """Cronbach's, from the mean variance and covariance, for a test of the mean length."""
    off = pl.col("off")
    shared = answers.filter(pl.len().over("item") > 1)
    by_student = shared.group_by("student").agg(
        n=pl.len().cast(pl.Float64), total=off.sum(), squares=(off**2).sum()
    )
    sizes, totals, squares = (by_student[name].to_numpy() for name in ("n", "total", "squares"))
    pairs = (sizes * (sizes - 1)).sum()
    if not pairs:
        return None
    variance, covariance = squares.sum() / sizes.sum(), (totals**2 - squares).sum() / pairs
    spread = variance + (sizes.mean() - 1) * covariance
    return min(float(sizes.mean() * covariance / spread), 1.0) if spread > _FLAT else None


def _verdicts(model: Model, histories: Histories) -> tuple[float | None, float | None]:
    """Of the tested topics and competencies, the share decided, and how many of those the model
    expects to be right."""
    reached = inference.reached(model.network, histories, model.depth)
    is_tested = (reached.support > 0) & (reached.node < model.shape.branches)
    verdicts = model.verdicts(reached.mastery, reached.support)
    right = np.where(verdicts == MASTERED, reached.mastery, 1 - reached.mastery)
    right = right[is_tested & np.isin(verdicts, (MASTERED, NOT_MASTERED))]
    decided = len(right) / int(is_tested.sum()) if is_tested.any() else None
    return decided, float(right.mean()) if len(right) else None


def _calibration(model: Model, histories: Histories) -> list[CalibrationBin]:
    """Each answer, as predicted from that student's earlier ones."""
    chances, answers = (
        inference.predict(model.network, histories, strictly=False),
        histories.answers,
    )
    scores = wholly_right(answers)
    bins = np.minimum(chances * 10, 9).astype(int)
    totals = zip(
        np.bincount(bins).tolist(),
        *(np.bincount(bins, v).tolist() for v in (chances, scores)),
        strict=True,
    )
    return [CalibrationBin(predicted=p / n, observed=s / n, answers=n) for n, p, s in totals if n]
