"""Inference for many students at once."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from knowtree import limits
from knowtree.contracts.events import When, microseconds
from knowtree.network.kernels import batches, following, passes, queries, review
from knowtree.network.kernels import totals as summing
from knowtree.network.kernels.layout import (
    HINT,
    LATEST,
    TERMS,
    Histories,
    Network,
    State,
    new_state,
)
from knowtree.network.kernels.review import Stops, View
from knowtree.network.loading import NO_OUTPUT, in_order, in_turn, load, stop_by_stop, tie_order
from knowtree.numerics.arrays import Array

_CELLS_A_CHUNK = 1_000_000
_ANSWERS_A_THREAD = 100_000
NO_HINTS = np.empty(0, HINT)
_THREADS = min(os.cpu_count() or 1, 8)


class Beliefs(NamedTuple):
    """Arrays over nodes, or over students and nodes."""

    mastery: Array
    answers: Array
    support: Array
    """The bits of `kernels.support`."""

    @classmethod
    def empty(cls, *shape: int) -> Beliefs:
        return cls(np.empty(shape), np.empty(shape, np.int32), np.empty(shape, np.uint8))


class Reached(NamedTuple):
    """The nodes that evidence reaches, for one student after another. The rest are untested."""

    first: Array
    node: Array
    mastery: Array
    support: Array
    """The bits of `kernels.support`."""

    @classmethod
    def empty(cls, students: int, room: int) -> Reached:
        columns = (np.empty(room, np.int32), np.empty(room), np.empty(room, np.uint8))
        return cls(np.zeros(students + 1, np.int64), *columns)

    def trimmed(self) -> Reached:
        """Without the room that was not used."""
        return Reached(self.first, *(column[: self.first[-1]] for column in self[1:]))


def state_for(network: Network, histories: Histories, more: int = 0) -> State:
    """A state with room for any one of these students, and to read so many `more` nodes."""
    sizes = np.diff(histories.first_answer) + np.diff(histories.first_hint)
    facts = int(sizes.max(initial=0)) + more
    rows = min(len(network.transition), 1 + facts * limits.TREE_DEPTH)
    return new_state(network, rows, facts)


def alone(answers: Array, hints: Array = NO_HINTS, at: int = LATEST) -> Histories:
    return Histories(answers, np.array([0, len(answers)]), hints, np.array([0, len(hints)]), at)


def moment(at: When) -> int:
    """A query's time, as the kernels take it."""
    return LATEST if at is None else microseconds(at)


def loaded(
    network: Network, answers: Array, hints: Array, more: int = 1, at: int = LATEST
) -> State:
    """One student's state `at` a time, with room to read so many `more` nodes."""
    state = state_for(network, alone(answers, hints), more)
    load(network, state, answers, hints, at, more)
    return state


def read(network: Network, state: State) -> tuple[Beliefs, Array]:
    """One student's beliefs, and the posterior of each branch's level."""
    beliefs, levels = Beliefs.empty(len(network.parent)), np.empty(network.transition.shape[:2])
    queries.read_profile(network, state, levels, *beliefs)
    return beliefs, levels


def as_last_worked(network: Network, state: State) -> State:
    """A copy in which no time has passed for any competency since its own latest answer."""
    copy = State(*map(np.copy, state))
    now = float(state.student["decayed_now"][0])
    copy.rows["decayed"] = copy.tries["decayed"] = now
    passes.refresh_all(network, copy, now)
    return copy


def predict(network: Network, histories: Histories, *, strictly: bool = True) -> Array:
    """P(right) for each answer, from the student's earlier ones."""
    return _predicted(network, histories, strictly, 1)[:, 0]


def predict_with_context(network: Network, histories: Histories) -> tuple[Array, Array]:
    """Each answer's chance from all before it, and its context [answers, TERMS]."""
    out = _predicted(network, histories, False, 1 + TERMS)
    return out[:, 0], out[:, 1:]


def _predicted(network: Network, histories: Histories, strictly: bool, columns: int) -> Array:
    out = np.empty((len(histories.answers), columns))
    _follow(network, histories, strictly, out, NO_OUTPUT, _THREADS)
    return out


def trace(network: Network, histories: Histories, depth: int, threads: int = _THREADS) -> Array:
    """The mastery along each answer's path once it is in: [answers, depth], competency first."""
    out = np.full((len(histories.answers), depth), np.nan)
    _follow(network, histories, False, NO_OUTPUT, out, threads)
    return out


def _follow(
    network: Network,
    histories: Histories,
    strictly: bool,
    chances: Array,
    paths: Array,
    threads: int,
) -> None:
    """Run `follow_each`. Students are independent, so the number of threads changes no result."""
    order = tie_order(network, histories.answers, histories.first_answer)
    if order is not None:
        histories = histories._replace(answers=histories.answers[order])
    shards = min(threads, len(histories.answers) // _ANSWERS_A_THREAD + 1)
    cuts = np.linspace(0, len(histories.first_answer) - 1, shards + 1, dtype=int)

    def one(first: int, last: int) -> None:
        span = slice(first, last + 1)
        shard = histories._replace(
            first_answer=histories.first_answer[span], first_hint=histories.first_hint[span]
        )
        state, starts = state_for(network, shard), shard.first_answer
        following.follow_each(network, state, shard.answers, starts, strictly, chances, paths)

    with ThreadPoolExecutor(shards) as pool:
        list(pool.map(one, cuts[:-1], cuts[1:]))
    if order is not None:
        out = chances if len(chances) else paths
        out[order] = out.copy()


def read_totals(network: Network, state: State, totals: Array, levels: Array) -> Array:
    """[2, B]: the mean and the variance of each branch's total, from the `levels` of `read`."""
    moments = np.empty((2, len(levels)))
    summing.read_totals(network, state, totals, work_for(state, totals), levels, moments)
    return moments


def work_for(state: State, totals: Array) -> Array:
    """Scratch for the kernels of `totals`."""
    return np.empty((len(state.rows), *totals.shape[1:]))


def profiles(
    network: Network, histories: Histories, totals: Array
) -> Iterator[tuple[int, Beliefs, Array]]:
    """Yield (first student, beliefs, moments) a few students at a time, working one step ahead.

    The moments [students, 2, B] are the mean and the variance of each branch's total.
    """
    histories = in_order(network, histories)
    state, levels = state_for(network, histories), np.empty(network.transition.shape[:2])
    students, nodes = len(histories.first_answer) - 1, len(network.parent)
    step, work = max(1, _CELLS_A_CHUNK // nodes), work_for(state, totals)

    def chunk(first: int) -> tuple[Beliefs, Array]:
        chosen = range(first, max(first, min(first + step, students)))
        beliefs, moments = (
            Beliefs.empty(len(chosen), nodes),
            np.empty((len(chosen), 2, len(levels))),
        )
        for start, end in in_turn(network, state, histories, chosen):
            rows = slice(start - first, end - first)
            mastery, answers, support = (column[rows] for column in beliefs)
            outputs = (mastery, answers, support, totals, work, moments[rows])
            batches.profile_each(network, state, histories, start, levels, *outputs)
        return beliefs, moments

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(chunk, 0)
        for first in range(0, students, step):
            ready, coming = coming.result(), pool.submit(chunk, first + step)
            yield first, *ready


def reached(network: Network, histories: Histories, depth: int) -> Reached:
    """In time of the order of the evidence, however large the course."""
    students, facts = len(histories.first_answer) - 1, len(histories.answers) + len(histories.hints)
    room = min(students * len(network.parent), students + facts * (depth + 1) * network.most_tags)
    histories = in_order(network, histories)
    state, out = state_for(network, histories), Reached.empty(students, room)
    for start, end in in_turn(network, state, histories, range(students)):
        batches.reach_each(network, state, histories, start, end, *out)
    return out.trimmed()


def view(
    network: Network,
    histories: Histories,
    nodes: Sequence[int],
    totals: Array,
    *,
    stops: Stops | None = None,
    vector: int | None = None,
) -> View:
    """Read these nodes at each stop, or else once for each student. Other nodes cost nothing.

    `vector` says which of each branch's vectors to keep, such as POSTERIOR.
    """
    histories = in_order(network, histories)
    state, numbers = state_for(network, histories, len(nodes)), np.array(nodes, np.int64)
    if stops is None:
        stops = Stops(np.arange(len(histories.first_answer) - 1), histories.first_answer[1:])
    shape, levels = (len(stops.end), len(nodes)), 0 if vector is None else totals.shape[2]
    out = View(
        mastery=np.zeros(shape),
        support=np.zeros(shape, np.uint8),
        answers=np.zeros(shape, np.int32),
        marks=np.zeros(shape),
        mean=np.zeros(shape),
        variance=np.zeros(shape),
        vectors=np.zeros((*shape, levels), np.float32),
    )
    reading = (numbers, totals, work_for(state, totals), vector or 0, out)
    for start, end in stop_by_stop(network, state, histories, stops, len(nodes)):
        review.view_each(network, state, histories, stops, start, end, *reading)
    return out


def counting(network: Network, histories: Histories) -> Array:
    """Whether each answer is the student's latest counted try at its item."""
    state, counts = state_for(network, histories), np.zeros(len(histories.answers), np.bool_)
    review.count_each(network, state, histories, np.empty(len(state.entries), np.int64), counts)
    return counts


def select(histories: Histories, chosen: Array) -> Histories:
    """The students for whom `chosen` is true."""
    parts = []
    for records, first in (histories[:2], histories[2:4]):
        sizes = np.diff(first)
        parts += [records[np.repeat(chosen, sizes)], np.r_[0, np.cumsum(sizes[chosen])]]
    answers, first_answer, hints, first_hint = parts
    return Histories(answers, first_answer, hints, first_hint, histories.at)


def keeping(histories: Histories, is_kept: Array) -> Histories:
    """The same students, with only these of their answers."""
    kept_before = np.concatenate([[0], np.cumsum(is_kept)])
    return histories._replace(
        answers=histories.answers[is_kept], first_answer=kept_before[histories.first_answer]
    )


def between(histories: Histories, start: int, end: int) -> Histories:
    """Students start..end, with no copy of their evidence."""
    parts = []
    for records, first in (histories[:2], histories[2:4]):
        cuts = first[start : end + 1]
        parts += [records[cuts[0] : cuts[-1]], cuts - cuts[0]]
    answers, first_answer, hints, first_hint = parts
    return Histories(answers, first_answer, hints, first_hint, histories.at)


def unhinted(histories: Histories) -> Histories:
    """The answers alone, with no label or indirect evidence."""
    no_hints = np.zeros_like(histories.first_hint)
    return histories._replace(hints=histories.hints[:0], first_hint=no_hints)


def thinned(histories: Histories, answers: int) -> Histories:
    """Every nth student who has answered, with about so many answers at most."""
    step = -(-len(histories.answers) // answers)
    return select(histories, (np.cumsum(np.diff(histories.first_answer) > 0) - 1) % step == 0)
