"""Calibration from start to finish."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from knowtree import limits
from knowtree.calibration.ascent import Point, climb
from knowtree.calibration.context import fit_context
from knowtree.calibration.learning import fit_rates, in_stretches
from knowtree.calibration.measures import Measures, measure
from knowtree.calibration.posterior import evaluate
from knowtree.calibration.sample import Training
from knowtree.calibration.tag_review import TagReview, review_tags
from knowtree.calibration.unknowns import Unknowns
from knowtree.contracts.classes import Lopsided
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError
from knowtree.evidence.cohort import Cohort
from knowtree.network import text_priors
from knowtree.network.assembly import with_rates
from knowtree.network.inference import predict, select, unhinted
from knowtree.network.kernels.layout import Histories
from knowtree.network.model import Model
from knowtree.network.parameters import Measured, Parameters
from knowtree.numerics.arrays import Array

_GAIN_PER_ANSWER = 2e-5
_HELD_OUT_SHARE = 5


class HeldOut(NamedTuple):
    """Measures on a fifth of the students, from a fit to the rest."""

    students: int
    answers: int
    network: Measures
    item_mean: Measures


class Fit(NamedTuple):
    model: Model
    held_out: HeldOut | None
    """None with fewer than five students."""
    log_posteriors: list[list[float]]
    """The objective after each step, for each run of EM."""
    lopsided: Lopsided | None = None
    """Where the pass mark puts nearly all the students on one side, what others would give."""

    @property
    def tags(self) -> TagReview:
        """What the fit shows of the items that test several competencies."""
        return review_tags(self.model)


class _Calibration:
    def __init__(
        self,
        course: Course,
        levels: int,
        shifts: Array,
        threads: ThreadPoolExecutor,
        progress: Callable[[str], None],
    ) -> None:
        self.unknowns = Unknowns(course, Parameters(levels=levels), shifts)
        self.x = self.unknowns.prior.mode()
        self.runs: list[list[float]] = []
        self.students_change = True
        """Assumed until `fit_rates` finds otherwise."""
        self._threads, self._progress = threads, progress

    def fit(self, stage: str, histories: Histories, rough_runs: int) -> None:
        """After each rough run the priors' spreads are set from the data."""
        if self.students_change:
            histories = in_stretches(histories)
        training = Training(self.unknowns.network(self.x), histories, self._threads)
        tolerance = max(0.005, _GAIN_PER_ANSWER * training.size)
        for _ in range(rough_runs):
            point = self._run(stage, training, 20 * tolerance)
            self.unknowns.prior.adapt(point.x, point.gathered)
        self._run(stage, training, tolerance)

    def fit_rates(self, histories: Histories) -> Parameters:
        """The rules, with their rates and context.

        If students do not change after all, EM runs again on any histories that it had cut.
        """
        self._progress("Looking for learning")
        start = self.unknowns.start
        rates = fit_rates(self.unknowns.network(self.x), start, histories, self._threads)
        self.students_change = rates.ageing > start.ageing
        was_cut = len(in_stretches(histories).first_answer) > len(histories.first_answer)
        if was_cut and not self.students_change:
            self.fit("Fitting whole histories", histories, rough_runs=1)
        network = with_rates(self.unknowns.network(self.x), rates)
        return rates.model_copy(update={"context": fit_context(network, histories)})

    def _run(self, stage: str, training: Training, tolerance: float) -> Point:
        self.runs.append([])
        objective = partial(evaluate, self.unknowns, training)
        for point in climb(objective, self.unknowns.prior, self.x, tolerance):
            self.runs[-1].append(point.value)
            self._progress(f"{stage}: step {sum(map(len, self.runs))}")
        self.x = point.x
        return point


def calibrate(
    start: Model, cohort: Cohort, levels: int = 9, progress: Callable[[str], None] = lambda _: None
) -> Fit:
    """Of the starting model's parameters, only the priors from text are used."""
    course, priors = start.course, start.parameters.priors
    if not 2 <= levels <= limits.LEVELS:
        raise KnowtreeError(f"levels must be from 2 to {limits.LEVELS}, not {levels}")
    labelled = cohort.histories
    if not len(labelled.answers):
        raise KnowtreeError("there are no answers to fit")
    everyone = unhinted(labelled)
    held = _held_out(cohort)
    counts = np.bincount(everyone.answers["item"], minlength=len(course.nodes)).tolist()
    measured = {
        item: Measured(counts[n], cohort.seconds.get(n)) for item, n in course.items.items()
    }
    shifts = text_priors.shifts(
        course, priors, {item for item, counts in measured.items() if counts.answers}
    )
    with ThreadPoolExecutor(2) as threads:
        calibration = _Calibration(course, levels, shifts, threads, progress)
        unknowns, report = calibration.unknowns, None
        rest = select(everyone, ~held)
        calibration.fit("Fitting", rest, rough_runs=2)
        rates = calibration.fit_rates(rest)
        if held.any():
            network = with_rates(unknowns.network(calibration.x), rates)
            test = select(everyone, held)
            score = test.answers["score"]
            report = HeldOut(
                int(held.sum()),
                len(score),
                measure(score, predict(network, test, strictly=False)),
                measure(score, _item_means(rest.answers, len(course.nodes))[test.answers["item"]]),
            )
            del rest, test, score
            calibration.fit("Fitting all students", everyone, rough_runs=0)
        if len(labelled.hints):
            if (labelled.hints["node"] < len(course.branches)).any():
                unknowns.judgement.anchor(unknowns.network(calibration.x), start.is_counted)
            calibration.fit("Fitting the teacher's labels", labelled, rough_runs=2)
    fitted = {**unknowns.tables(calibration.x), "measured": measured, "priors": priors}
    if course.uncounted:
        fitted["basis"] = tuple(item for item in course.items if item not in course.uncounted)
    model = Model(course, Parameters(**dict(rates) | fitted))
    return Fit(model, report, calibration.runs)


def _held_out(cohort: Cohort) -> Array:
    """Chosen by a hash of the id, so that the order of the rows cannot matter."""
    answering = np.flatnonzero(np.diff(cohort.histories.first_answer))
    digests = [hashlib.sha256(id_.encode()).digest() for id_ in cohort.students.gather(answering)]
    order = sorted(range(len(digests)), key=digests.__getitem__)
    held = np.zeros(len(cohort.students), bool)
    held[answering[order[: len(order) // _HELD_OUT_SHARE]]] = True
    return held


def _item_means(answers: Array, nodes: int) -> Array:
    """Each item's mean score, with two answers' worth of the overall mean."""
    overall = (answers["score"].sum() + 1) / (len(answers) + 2)
    total = np.bincount(answers["item"], answers["score"], nodes)
    means: Array = (total + 2 * overall) / (np.bincount(answers["item"], minlength=nodes) + 2)
    return means
