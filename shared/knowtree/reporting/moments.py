"""Cuts students' histories at the ends of sittings, or of calendar periods."""

import numpy as np

from knowtree.contracts.results import Period
from knowtree.errors import KnowtreeError, listed, quoted
from knowtree.network import inference, loading
from knowtree.network.kernels.layout import LATEST, Histories
from knowtree.network.kernels.review import Stops
from knowtree.network.kernels.sittings import SITTING_GAP
from knowtree.numerics.arrays import Array

_UNITS = {"day": "D", "week": "D", "month": "M", "year": "Y"}
_FIRST_MONDAY = np.datetime64("1970-01-05")


def as_it_went(histories: Histories) -> Histories:
    """The answers up to the histories' time, with nothing else.

    Labels and indirect evidence count whenever they came, and so have no place in a history.
    """
    answers_alone = inference.unhinted(histories)._replace(at=LATEST)
    if histories.at == LATEST:
        return answers_alone
    return inference.keeping(answers_alone, histories.answers["time"] <= histories.at)


def sittings(histories: Histories) -> Stops:
    """A stop at the end of each sitting."""
    return _stops(histories, np.diff(histories.answers["time"]) >= SITTING_GAP)


def periods(histories: Histories, every: Period) -> tuple[Stops, Array]:
    """A stop at each student's last answer in each period, and that period's first day."""
    if every not in _UNITS:
        raise KnowtreeError(f"a period is one of {listed(_UNITS)}, not {quoted(every)}")
    times = histories.answers["time"].astype("datetime64[us]")
    days = times.astype(f"datetime64[{_UNITS[every]}]").astype("datetime64[D]")
    if every == "week":
        days -= (days - _FIRST_MONDAY) % np.timedelta64(7, "D")
    stops = _stops(histories, days[1:] != days[:-1])
    return stops, days[stops.end - 1]


def starts_of(stops: Stops) -> Array:
    """Where the answers since the stop before begin. Every student's last answer is at a stop."""
    starts: Array = np.concatenate([[0], stops.end])[:-1]
    return starts


def _stops(histories: Histories, is_break: Array) -> Stops:
    """`is_break` is between each answer and the next. A student with no answer has no stop."""
    student = loading.owners(histories.first_answer)
    is_last = np.append(is_break | (np.diff(student) > 0), True)[: len(student)]
    last = np.flatnonzero(is_last)
    return Stops(student[last], last + 1)
