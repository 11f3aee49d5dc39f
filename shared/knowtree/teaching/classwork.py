"""A group's evidence, in the form that every view of it takes."""

from collections.abc import Sequence
from typing import NamedTuple

from knowtree.course.elements import Response
from knowtree.network.kernels.layout import Histories
from knowtree.numerics.arrays import Array


class Person(NamedTuple):
    student: str
    name: str = ""
    groups: tuple[str, ...] = ()


class Classwork(NamedTuple):
    """`seconds`, `responses` and `labels` run beside the answers, the answers and the hints."""

    people: Sequence[Person]
    histories: Histories
    seconds: Array
    """NaN where none was given."""
    responses: Sequence[Response]
    labels: Array
    """Whether the teacher's word is "mastered", for a hint that is labelled."""
