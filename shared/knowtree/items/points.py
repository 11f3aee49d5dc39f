"""A trained points model: from an item's attributes to what it should be worth."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from knowtree.contracts.items import Attributes, Suggestion
from knowtree.course.elements import as_number
from knowtree.errors import KnowtreeError, LimitError, listed, quoted
from knowtree.items.graph import Graph
from knowtree.items.paper import share_out, to_half
from knowtree.items.text import label
from knowtree.numerics.arrays import Array

ATTRIBUTES = [name for name in Attributes.model_fields if name != "item"]
_MOST_WORDS, _BEYOND = 100, 0.1


class Scale(BaseModel):
    """One attribute: a number in a range, or else one of some words."""

    name: str
    words: list[str] = []
    low: float = 0
    high: float = 0

    @classmethod
    def of(cls, name: str, values: set[str | float]) -> Self:
        numbers = [number for value in values if (number := _number(value)) is not None]
        if name != "type" and len(numbers) == len(values):
            return cls(name=name, low=min(numbers), high=max(numbers))
        if name != "type" and numbers:
            words = sorted(str(value) for value in values if _number(value) is None)
            raise KnowtreeError(f"{name} has numbers, and also {listed(words)}; use one kind")
        if len(values) > _MOST_WORDS:
            raise LimitError(f"{name} has {len(values):,} values; the limit is {_MOST_WORDS}")
        return cls(name=name, words=sorted(map(str, values)))

    def read(self, value: str | float | None) -> tuple[list[float], str]:
        """Its columns, from 0 to 1 in training and NaN where unknown, and a flag."""
        unknown = [np.nan] * (len(self.words) or 1)
        if value is None:
            return unknown, f"no {self.name}, so a typical one is assumed"
        if self.words and value in self.words:
            return [float(word == value) for word in self.words], ""
        if self.words or (number := _number(value)) is None:
            return unknown, f"no training item had the {self.name} {quoted(value)}"
        share = (number - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        flag = f"{self.name} is outside the training range, {self.low:g} to {self.high:g}"
        return [min(max(share, -_BEYOND), 1 + _BEYOND)], flag * (
            not self.low <= number <= self.high
        )


class Scales(BaseModel):
    scales: list[Scale]
    typical: dict[str, list[float]]
    """The mean of each column for each type, and under "" for all."""

    @classmethod
    def of(cls, items: Sequence[Attributes]) -> Self:
        seen = {
            name: {v for i in items if (v := _value(i, name)) is not None} for name in ATTRIBUTES
        }
        scales = [Scale.of(name, values) for name, values in seen.items() if values]
        if not scales:
            raise KnowtreeError(f"the table has none of the attributes {', '.join(ATTRIBUTES)}")
        columns, rows = _read(scales, items)[0], defaultdict(list)
        for n, item in enumerate(items):
            rows[type_of(item)].append(n)
        usual = np.nanmean(columns, axis=0)
        typical = {
            type_: np.ma.masked_invalid(columns[of_type]).mean(axis=0).filled(usual).tolist()
            for type_, of_type in rows.items()
        }
        return cls(scales=scales, typical=typical | {"": usual.tolist()})

    def read(self, items: Sequence[Attributes]) -> tuple[Array, list[list[str]]]:
        columns, flags = _read(self.scales, items)
        typical = [self.typical.get(type_of(item), self.typical[""]) for item in items]
        return np.where(np.isnan(columns), typical, columns), flags


@dataclass(frozen=True, eq=False)
class PointsModel:
    name: str
    scales: Scales
    graph: Graph

    def suggest(self, items: Sequence[Attributes], total: float | None = None) -> list[Suggestion]:
        """With a `total`, the items are one paper, and their points sum to it."""
        worths, flags = np.empty(0), list[list[str]]()
        if items:
            columns, flags = self.scales.read(items)
            worths = self.graph({"attributes": columns}).round(6)
        points = suggested(worths) if total is None else share_out(worths, total)
        return [
            Suggestion(item=item.item, points=estimate, unrounded=worth, flags=said)
            for item, estimate, worth, said in zip(
                items, points.tolist(), worths.tolist(), flags, strict=True
            )
        ]


def suggested(worths: Array) -> Array:
    result: Array = np.maximum(to_half(worths), 0.5)
    return result


def type_of(item: Attributes) -> str:
    return str(_value(item, "type") or "")


def _read(scales: list[Scale], items: Sequence[Attributes]) -> tuple[Array, list[list[str]]]:
    read = [[scale.read(_value(item, scale.name)) for scale in scales] for item in items]
    columns = np.array([[column for values, _ in row for column in values] for row in read])
    return columns, [[flag for _, flag in row if flag] for row in read]


def _value(item: Attributes, name: str) -> str | float | None:
    value: str | float | None = getattr(item, name)
    if isinstance(value, str):
        return label(value) or None
    return value


def _number(value: str | float) -> float | None:
    number = as_number(value) if isinstance(value, str) else value
    return None if number is None or not np.isfinite(float(number)) else float(number)
