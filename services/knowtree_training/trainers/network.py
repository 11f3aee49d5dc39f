"""The jobs that make a course's parameters."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from knowtree.calibration.equating import on_scale_of
from knowtree.calibration.factors import fit_factors
from knowtree.calibration.guarding import (
    Review,
    moves_between,
    recalibrate,
    review,
    verdict_changes,
)
from knowtree.calibration.measures import log_loss, measure
from knowtree.contracts.versions import Candidate
from knowtree.errors import KnowtreeError, quoted
from knowtree.evidence.cohort import Cohort, without_field_tests
from knowtree.formats.files.stored import RULES_BEFORE_4, dump_parameters
from knowtree.formats.tables.source import notes
from knowtree.network import inference, loading
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array
from knowtree.reporting.cohorts import with_first_cohort
from knowtree_training.trainers import objections
from knowtree_training.trainers.cohorts import Evidence, part_of, read_evidence
from knowtree_training.trainers.task import IdleError, Task, compared, held_out

_MOST_NAMED = 50


def calibration(task: Task) -> Candidate:
    """The log is reviewed first, and a table is taken as it is.

    Factors rest on the other parameters, so a course that has some gets new ones.
    """
    live, settings = task.model_of(task.order.pointers[0]), task.settings
    for item in settings.accept:
        live.course.find_item(item)
    accepted = {*settings.accept, *task.order.lineage.accepted}
    evidence = read_evidence(task, live.course.all_live)
    cohort, held_items, measures = evidence.cohort, [], {}
    if not settings.table:
        task.progress("Reviewing the answers")
        found = review(live, cohort.histories, evidence.seconds, evidence.is_new, accepted)
        cohort, held_items = (
            cohort._replace(histories=found.trusted),
            [each.item for each in found.held],
        )
        measures = {"sittings_left_out": found.left_out, "items_held": len(held_items)}
        _note(found)
        task.has_found(drifted=[each._asdict() for each in found.held])
    train, held = _split(cohort)
    levels = settings.levels or live.parameters.levels
    model = recalibrate(live, train, levels, _pilot(task, accepted), held_items, task.progress)
    counted = without_field_tests(live.course, train.histories)
    model = with_first_cohort(on_scale_of(model, live), counted)
    if live.parameters.factors:
        model = fit_factors(model, counted, task.progress)[0]
    # New rules, or other levels, are meant to change verdicts.
    objection = ""
    if live.parameters.needs_support and levels == live.parameters.levels:
        unchanged = without_field_tests(live.course, _with_no_new_answers(evidence))
        changes = verdict_changes(live, model, unchanged)
        measures["verdicts_changed"] = changes.moves.total()
        objection = objections.to_changes(changes, live)
    everyone = moves_between(
        live, model, without_field_tests(live.course, evidence.cohort.histories)
    )
    moves = [
        {"from": was, "to": now, "verdicts": n} for (was, now), n in everyone.moves.most_common()
    ]
    task.has_found(verdicts=everyone.verdicts, moves=moves)
    return _judged(task, model, _rival(live, model), held, measures, objection)


def _pilot(task: Task, accepted: Collection[str]) -> Model | None:
    """Without the items that are known to have changed since."""
    artifact = task.order.lineage.pilot
    if task.settings.table or not artifact:
        return None
    pilot = task.model_of(task.order.pointers[0]._replace(parameter_artifact=artifact))
    items = {item: each for item, each in pilot.parameters.items.items() if item not in accepted}
    return Model(pilot.course, pilot.parameters.model_copy(update={"items": items}))


def _note(found: Review) -> None:
    if found.left_out:
        counts = f"{found.left_out:,} of {found.sittings:,}"
        notes.warning("%s sittings look patterned, random or rushed, and were left out", counts)
    if found.held:
        worst = sorted(found.held, key=lambda each: -abs(each.observed - each.expected))
        named = ", ".join(
            f"{quoted(item)} ({observed:.0%} right, where {expected:.0%} was expected)"
            for item, expected, observed in worst[:_MOST_NAMED]
        )
        notes.warning("items that have drifted keep their parameters: %s", named)


def _with_no_new_answers(evidence: Evidence) -> Histories:
    histories = evidence.cohort.histories
    students = len(histories.first_answer) - 1
    news = np.bincount(loading.owners(histories.first_answer), evidence.is_new, students)
    return inference.select(histories, news == 0)


def _rival(live: Model, candidate: Model) -> Model:
    """The live model, under the candidate's rules if its own are from before format 4.

    Those can predict a little better, and that is no reason to keep their verdicts.
    """
    if live.parameters.needs_support:
        return live
    rules = {name: getattr(candidate.parameters, name) for name in (*RULES_BEFORE_4, "context")}
    return Model(live.course, live.parameters.model_copy(update=rules))


def collaborative(task: Task) -> Candidate:
    live = task.model_of(task.order.pointers[0])
    if not live.parameters.items:
        raise KnowtreeError("the course has no fitted parameters; run a calibration job first")
    train, held = _split(read_evidence(task, live.course).cohort)
    model, gain = fit_factors(live, train.histories, task.progress)
    if not (model.parameters.factors or live.parameters.factors):
        raise IdleError("similar students tell no more than the tree does, so nothing is changed")
    gains = {"competencies": gain.competencies, "untested_log_loss_gain": gain.log_loss}
    return _judged(task, model, live, held, gains)


def _split(cohort: Cohort) -> tuple[Cohort, Histories]:
    is_held = held_out(cohort.students)
    train = part_of(cohort, ~is_held)
    if not len(train.histories.answers):
        raise IdleError("every student who has answered is in the holdout, or was left out")
    return train, inference.select(cohort.histories, is_held)


class _Foretold(NamedTuple):
    """Each answer from the student's earlier ones, and each label from all of them."""

    answers: Array
    labels: Array


def _judged(
    task: Task,
    model: Model,
    live: Model,
    held: Histories,
    more: Mapping[str, float],
    doubt: str = "",
) -> Candidate:
    task.progress("Measuring on the holdout")
    scores, labels = held.answers["score"], held.hints["log_ratio"] > 0
    new, old = _foretold(model, held), _foretold(live, held)

    def loss(foretold: _Foretold) -> float:
        return log_loss(
            np.concatenate([scores, labels]), np.concatenate(foretold).clip(1e-6, 1 - 1e-6)
        )

    measures, objection = compared("log_loss", len(scores) + len(labels), loss, new, old)
    if len(scores):
        auc, _, error = measure(scores, new.answers)
        measures |= {"auc": auc, "calibration_error": error}
    if len(labels):
        measures["labels_held_out"] = len(labels)
        agrees, agreed = ((version.labels > 0.5) == labels for version in (new, old))
        measures |= {"label_agreement": agrees.mean(), "live_label_agreement": agreed.mean()}
        if live.parameters.items:
            doubt = doubt or objections.to_agreement(agrees, agreed)
    if doubt:
        measures["needs_review"] = 1
    objection = "; and ".join(filter(None, (objection, doubt)))
    return task.candidate(dump_parameters(model.parameters), {**measures, **more}, objection)


def _foretold(model: Model, held: Histories) -> _Foretold:
    judged = inference.select(held, np.diff(held.first_hint) > 0)
    owner, labels = loading.owners(judged.first_hint), [np.empty(0)]
    unjudged = inference.unhinted(judged)
    for first, beliefs, _ in inference.profiles(model.network, unjudged, model.scores.table):
        in_chunk = (owner >= first) & (owner < first + len(beliefs.mastery))
        labels.append(beliefs.mastery[owner[in_chunk] - first, judged.hints["node"][in_chunk]])
    return _Foretold(inference.predict(model.network, held, strictly=False), np.concatenate(labels))
