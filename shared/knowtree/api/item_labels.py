"""Difficulty labels from a log of answers, in which students need not have had the same items."""

from collections.abc import Iterator

import polars as pl

from knowtree.api import network as api
from knowtree.api.network import ModelLike
from knowtree.calibration.fitting import calibrate
from knowtree.contracts.items import Question
from knowtree.errors import KnowtreeError
from knowtree.evidence.cohort import gather
from knowtree.formats.files import answer_rows
from knowtree.formats.files.item_tables import Label
from knowtree.formats.files.matrix import holds_scores
from knowtree.formats.tables.reader import Table, TableLike, read_table, source_of
from knowtree.formats.tables.source import Reading
from knowtree.items import standing
from knowtree.network.model import Model


def calibrated(
    questions: list[Question],
    answers: TableLike | None,
    course: ModelLike | None,
    reading: Reading | None,
) -> Iterator[Label | None]:
    """The score rate over all of the model's students, whichever items each was given."""
    log = None
    if answers is not None:
        log = read_table(source_of(answers, reading), answer_rows.FIELDS, reading)
    if course is None:
        assert log is not None
        course = _one_competency(questions, log)
    fitted = api.load(course, reading=reading)
    if log is not None:
        cohort = gather(*api.answers_in(log, fitted.course.all_live), None, questions=False)
        # With no priors from text, or the labels would echo an earlier model.
        fitted = calibrate(Model(fitted.course), cohort).model
    elif not fitted.parameters.items:
        raise KnowtreeError("the course is not fitted, so the labels need its answers too")
    known = {estimate["item"]: estimate for estimate in standing.estimates(fitted)}
    for question in questions:
        found = known.get(question.item)
        is_known = found and (found["answers"] or found["source"] == "answers")
        yield Label(found["p_correct"], found["answers"] or None) if found and is_known else None


def _one_competency(questions: list[Question], log: Table) -> Model:
    """The log may hold other items too, which help to place its students. Its own marks stand,
    and only a log with none is marked against the keys."""
    columns, keys = set(log.rows.columns), {}
    if "item" in columns:
        others = log.rows["item"].drop_nulls().unique().to_list()
    else:
        others = [name for at, name in log.others.items() if holds_scores(log.rows[at])]
    if not columns & {"correct", "score"}:
        keys = {question.item: question.key for question in questions if len(question.key) == 1}
    items = sorted({*others, *(question.item for question in questions)})
    rows = {
        "item": items,
        "path": "all",
        "type": "choice",
        "key": [keys.get(item) for item in items],
    }
    return api.load(pl.DataFrame(rows, schema_overrides={"key": pl.String}))
