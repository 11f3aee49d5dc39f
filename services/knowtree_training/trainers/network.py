"""The jobs that make a course's parameters."""

from typing import NamedTuple

import numpy as np

from knowtree.calibration.equating import on_scale_of
from knowtree.calibration.factors import fit_factors
from knowtree.calibration.fitting import calibrate
from knowtree.calibration.linking import keep_scale
from knowtree.calibration.measures import log_loss, measure
from knowtree.contracts.versions import Candidate
from knowtree.errors import KnowtreeError
from knowtree.evidence.cohort import Cohort
from knowtree.formats.files.stored import RULES_BEFORE_4, dump_parameters
from knowtree.network import inference, loading
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import Model
from knowtree.numerics.arrays import Array
from knowtree.reporting.cohorts import with_first_cohort
from knowtree_training.trainers.cohorts import part_of, read_cohort
from knowtree_training.trainers.task import IdleError, Task, compared, held_out


def calibration(task: Task) -> Candidate:
    """Factors rest on the other parameters, so a course that has some gets new ones."""
    live = task.model_of(task.order.pointers[0])
    train, held = _split(task, live)
    levels = task.settings.levels or live.parameters.levels
    model = keep_scale(calibrate(live, train, levels, task.progress).model, live)
    model = with_first_cohort(on_scale_of(model, live), train.histories)
    if live.parameters.factors:
        model = fit_factors(model, train.histories, task.progress)[0]
    return _judged(task, model, _rival(live, model), held, {})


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
    train, held = _split(task, live)
    model, gain = fit_factors(live, train.histories, task.progress)
    if not (model.parameters.factors or live.parameters.factors):
        raise IdleError("similar students tell no more than the tree does, so nothing is changed")
    gains = {"competencies": gain.competencies, "untested_log_loss_gain": gain.log_loss}
    return _judged(task, model, live, held, gains)


def _split(task: Task, live: Model) -> tuple[Cohort, Histories]:
    cohort = read_cohort(task, live.course)
    is_held = held_out(cohort.students)
    train = part_of(cohort, ~is_held)
    if not len(train.histories.answers):
        raise IdleError("every student who has answered is in the holdout")
    return train, inference.select(cohort.histories, is_held)


class _Foretold(NamedTuple):
    """Each answer from the student's earlier ones, and each label from all of them."""

    answers: Array
    labels: Array


def _judged(
    task: Task, model: Model, live: Model, held: Histories, more: dict[str, float]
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
        for name, version in (("label_agreement", new), ("live_label_agreement", old)):
            measures[name] = float(np.mean((version.labels > 0.5) == labels))
    return task.candidate(dump_parameters(model.parameters), measures | more, objection)


def _foretold(model: Model, held: Histories) -> _Foretold:
    judged = inference.select(held, np.diff(held.first_hint) > 0)
    owner, labels = loading.owners(judged.first_hint), [np.empty(0)]
    unjudged = inference.unhinted(judged)
    for first, beliefs, _ in inference.profiles(model.network, unjudged, model.scores.table):
        in_chunk = (owner >= first) & (owner < first + len(beliefs.mastery))
        labels.append(beliefs.mastery[owner[in_chunk] - first, judged.hints["node"][in_chunk]])
    return _Foretold(inference.predict(model.network, held, strictly=False), np.concatenate(labels))
