"""What a course's grades mean. A grade's value is a number, and a higher one is always better."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from knowtree.errors import KnowtreeError, quoted
from knowtree.numerics.arrays import Array

_LADDERS = (
    "f fx e d- d d+ c- c c+ b- b b+ a- a a+ a*",
    "fail pass merit distinction",
    "failed passed",
    "f p",
    "np p",
    "u s",
    "nc cr",
    "不及格 及格 中等 良好 优秀",
    "不及格 及格 中 良 优",
    "不合格 合格",
)
_BLANKS = "- -- – — na n/a #n/a nan null none"
_WITHDRAWAL = re.compile(r"w[a-z0-9*/-]{0,2}|[a-z]w|withdr.*|drop(ped)?|dr|退课")
"""Registrars coin their own, such as WA, W1 and UW."""
_UNGRADED = "i inc incomplete ip au audit ng nr abs absent ex exempt tr 缺考 缓考 免修"
_NO_GRADE = frozenset(f"{_BLANKS} {_UNGRADED}".split())
_UNRANKED = frozenset(("p", "pass", "s", "cr"))
"""Among marks or letters, these say that the course was passed and not how well."""
UNREADABLE = -math.inf


class Scale(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    course: str
    words: tuple[str, ...] = ()
    """Worst first. With none, the grades are marks."""
    sign: Literal[1, -1] = 1
    """-1 where a lower mark is better."""
    marks: tuple[float, float] | None = None
    """A mark outside these is taken for a mistake."""
    is_stated: bool = False
    threshold: float = 0

    @classmethod
    def stated(cls, course: str, text: str) -> Self:
        """From `0..20`, `6..1` or `U,G,VG`, each worst first."""
        ends = [_number(end) for end in text.split("..")]
        if len(ends) == 2 and ends[0] is not None and ends[1] is not None and ends[0] != ends[1]:
            worst, best = ends[0], ends[1]
            marks = (min(worst, best), max(worst, best))
            return cls(course=course, sign=1 if best > worst else -1, marks=marks, is_stated=True)
        words = tuple(_word(word) for word in text.split(","))
        if len(words) < 2 or len(set(words)) < len(words) or not all(words):
            raise KnowtreeError(
                f"a scale is worst..best, as in 0..20, or its grades from worst to best, as in "
                f"U,G,VG; not {quoted(text)}"
            )
        return cls(course=course, words=words, is_stated=True)

    @classmethod
    def guessed(cls, course: str, grades: pl.Series) -> Self | None:
        """The scale that reads most of these grades, or None if none reads any."""
        marks = _marks(grades)
        counts: Counter[str] = Counter()
        for text, count in grades.filter(~np.isfinite(marks)).value_counts(name="#").rows():
            number = _number(text)
            if number is None:
                counts[_word(text)] += count
            else:
                marks = np.r_[marks, np.full(count, number)]
        marks = marks[np.isfinite(marks)]
        given = {word for word in counts if not _is_no_grade(word)}

        def fit(words: list[str]) -> tuple[bool, bool, int]:
            left = given.difference(words)
            return not left, left <= _UNRANKED, sum(counts[word] for word in words)

        words = max(map(str.split, _LADDERS), key=fit)
        ranked = set(words) - _UNRANKED if len(marks) else words
        if sum(counts[word] for word in ranked) > len(marks):
            return cls(course=course, words=tuple(words))
        if not len(marks):
            return None
        sizes = np.unique(np.abs(marks))
        # A mistyped mark, or a row of totals, must not stretch the scale to itself.
        top = float(sizes[-1 - len(sizes) // 10])
        reach = max(2 * top + 1, 100 * (top > 20))
        return cls(course=course, marks=(-reach if marks.min() < 0 else 0, reach))

    @classmethod
    def holding(cls, course: str, threshold: str) -> Self:
        """The usual scale that has this grade, with it as the threshold."""
        scale = cls.guessed(course, pl.Series([threshold]))
        if scale is None:
            raise KnowtreeError(f"the threshold {quoted(threshold)} is not a mark or a letter")
        return scale.with_threshold(threshold, np.empty(0))

    def value(self, text: str) -> float:
        """NaN for what is no grade, such as a withdrawal, and UNREADABLE for an unknown one."""
        word, mark = _word(text), _number(text)
        if word in self.words:
            return self.words.index(word)
        if _is_no_grade(word) or word in _UNRANKED:
            return math.nan
        low, high = self.marks or (-math.inf, math.inf)
        if self.words or mark is None or not low <= mark <= high:
            return UNREADABLE
        return self.sign * mark

    def text(self, value: float) -> str:
        return self.words[math.ceil(value)].upper() if self.words else f"{self.sign * value + 0:g}"

    def takes(self, threshold: str) -> bool:
        return _word(threshold) in ("median", *self.words) or not (
            self.words or _number(threshold) is None
        )

    def with_threshold(self, threshold: str | None, values: Array) -> Self:
        """By default 80 on a 100-point scale, and else the median, if anyone is below that."""
        median = float(np.median(values)) if len(values) else 0.0
        if threshold is None:
            above = values[values > median]
            value = median if (values < median).any() or not len(above) else above.min()
            value = 80 if self.is_percent(values) else value
        elif not self.takes(threshold):
            raise KnowtreeError(f"{quoted(threshold)} is not a grade of {quoted(self.course)}")
        elif _word(threshold) == "median":
            value = median
        else:
            value = self.value(threshold) if self.words else self.sign * (_number(threshold) or 0)
        return self.model_copy(update={"threshold": float(value)})

    def is_percent(self, values: Array) -> bool:
        if self.words or self.is_stated:
            return self.marks == (0, 100) and self.sign > 0
        return bool(values.max() > 60 and np.quantile(values, 0.95) <= 100)


def values_of(scales: Sequence[Scale], column: Array, grades: pl.Series) -> Array:
    """`Scale.value` of each grade, on the scale that `column` numbers."""
    # No mark is between the bounds of a scale of words.
    bounds = [(1, 0) if s.words else s.marks or (-math.inf, math.inf) for s in scales]
    low, high, sign = np.array(
        [(*bound, s.sign) for bound, s in zip(bounds, scales, strict=True)]
    ).T
    marks = _marks(grades)
    values = marks * sign[column]
    rest = np.flatnonzero(~(np.isfinite(marks) & (marks >= low[column]) & (marks <= high[column])))
    if len(rest):
        cells = pl.DataFrame({"column": column[rest], "grade": grades.gather(rest)})
        kinds = cells.unique()
        found = pl.Series("value", [scales[n].value(text) for n, text in kinds.rows()], pl.Float64)
        values[rest] = cells.join(kinds.with_columns(found), cells.columns, maintain_order="left")[
            "value"
        ]
    return np.asarray(values)


def _marks(grades: pl.Series) -> Array:
    """The plainly written numbers. The other cells are read one spelling at a time."""
    return grades.cast(pl.Float64, strict=False).to_numpy()


def _is_no_grade(word: str) -> bool:
    return word in _NO_GRADE or _WITHDRAWAL.fullmatch(word) is not None


def _word(text: str) -> str:
    plain = re.sub(r"\s+", "", unicodedata.normalize("NFKC", text)).casefold()
    plain = re.sub(r"(?<=\w)[−–]$", "-", plain)
    number = _number(plain)
    return plain if number is None else f"{number:g}"


def _number(text: str) -> float | None:
    plain = unicodedata.normalize("NFKC", text).strip().removesuffix("%").replace(",", ".")
    try:
        number = float(plain)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in plain else None
