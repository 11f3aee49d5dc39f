"""Answer elements: the parts of an item that are marked right or wrong."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from knowtree.errors import KnowtreeError, listed, quoted

Value = str | float | Sequence[str | float] | None
Response = Mapping[str, Value] | Value

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


class Element(BaseModel):
    """`key` holds each accepted option or text, the right set, or the right number."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str = Field("answer", min_length=1)
    type: Literal["choice", "choices", "number", "text"]
    key: tuple[str, ...] = Field(min_length=1)
    options: tuple[str, ...] = ()
    tolerance: Decimal = Field(Decimal(0), ge=0, le=Decimal("1e300"))

    @model_validator(mode="after")
    def _key_fits_type(self) -> Self:
        if self.type == "number" and len(self.key) > 1:
            raise ValueError(f"a {self.type} has one key, not {listed(self.key)}")
        if self.type == "number" and as_number(self.key[0]) is None:
            raise ValueError(f"the key {quoted(self.key[0])} is not a number")
        if self.type == "number" and _THOUSANDS.fullmatch(self.key[0]):
            raise ValueError(f"the key {quoted(self.key[0])} is ambiguous; write it with no comma")
        if self.tolerance and self.type != "number":
            raise ValueError("only a number has a tolerance")
        if self.options and self.type in ("number", "text"):
            raise ValueError(f"a {self.type} has no options")
        if self.options and (strangers := set(self.key) - set(self.options)):
            raise ValueError(f"the key {listed(sorted(strangers))} is not among the options")
        return self

    @property
    def chance(self) -> float | None:
        """The probability that a blind guess is right, or None where the options are not given."""
        if self.type in ("number", "text"):
            return 0.0
        if not self.options:
            return None
        is_single = self.type == "choice"
        return len(set(self.key)) / len(self.options) if is_single else 0.5 ** len(self.options)

    def is_right(self, value: Value) -> bool:
        """A blank is wrong. Raises on a value that a student could not have given."""
        given = self._given(value)
        if self.options and (strangers := set(given) - set(self.options)):
            raise KnowtreeError(
                f"{listed(sorted(strangers))} is not one of the options {listed(self.options)}"
            )
        if self.type in ("choice", "choices"):
            spelled = str if self.options else folded
            chosen, right = set(map(spelled, given)), set(map(spelled, self.key))
            if self.type == "choices":
                return chosen == right
            return len(chosen) == 1 and chosen <= right
        if len(given) != 1:
            return False
        if self.type == "text":
            return folded(given[0]) in map(folded, self.key)
        # 1,250 is one and a quarter in some countries and over a thousand in others.
        texts = [*given, given[0].replace(",", "")] if _THOUSANDS.fullmatch(given[0]) else given
        key = as_number(self.key[0]) or Decimal(0)
        return any(n is not None and abs(n - key) <= self.tolerance for n in map(as_number, texts))

    def spelled(self, value: Value) -> str:
        """Alike for responses that say the same thing, and empty for a blank."""
        given = self._given(value)
        if self.type == "number" and len(given) == 1 and (n := as_number(given[0])) is not None:
            return given[0] if _THOUSANDS.fullmatch(given[0]) else f"{float(n):.15g}"
        return ", ".join(sorted(set(given if self.options else map(folded, given))))

    def _given(self, value: Value) -> list[str]:
        if self.type == "choices" and isinstance(value, str) and value not in self.options:
            return split_options(value)
        return _texts(value)


def mark(elements: Sequence[Element], response: Response) -> int:
    """Return a mask whose bit e says that element e is right. A missing element is wrong."""
    if not isinstance(response, Mapping):
        if len(elements) > 1:
            raise KnowtreeError(
                f"the response must name elements: {listed(e.id for e in elements)}"
            )
        response = {elements[0].id: response}
    strangers = response.keys() - {element.id for element in elements}
    if strangers:
        raise KnowtreeError(
            f"unknown element {listed(sorted(strangers))}; "
            f"the item has {listed(e.id for e in elements)}"
        )
    return sum(e.is_right(response.get(e.id)) << bit for bit, e in enumerate(elements))


def score_of(elements: Sequence[Element], pattern: int) -> float:
    """The share of the elements that a mask from `mark` has right."""
    return pattern.bit_count() / len(elements)


def key_digest(elements: Sequence[Element]) -> str:
    """Changes exactly when the marking of some response would. Empty for an item with no key."""
    if not elements:
        return ""
    keys = sorted((e.id, _marking_rule(e)) for e in elements)
    return hashlib.blake2b(json.dumps(keys).encode(), digest_size=8).hexdigest()


def split_options(text: str) -> list[str]:
    return [part for piece in re.split(r"[,;|]", text) if (part := piece.strip())]


def accepted_options(text: str, options: Sequence[str]) -> list[str]:
    """Those that a choice's key names. `B or C` is two, if both are options or single letters."""
    parts = re.split(r"\s+or\s+", text, flags=re.IGNORECASE)
    are_options = all(part in options if options else len(part) == 1 for part in parts)
    return parts if are_options and text not in options else [text]


def _marking_rule(element: Element) -> list[str]:
    if element.type == "number":
        numbers = (as_number(element.key[0]) or Decimal(0), element.tolerance)
        return ["number", *(str(number.normalize()) for number in numbers)]
    if element.type == "text":
        return ["text", *sorted(set(map(folded, element.key)))]
    is_either = element.type == "choice" and len(set(element.key)) > 1
    return ["either" if is_either else "choice", *sorted(set(element.key))]


def _texts(value: Value) -> list[str]:
    if value is None:
        return []
    if isinstance(value, int | float):
        return [repr(value).removesuffix(".0")]
    if isinstance(value, str):
        return [value.strip()] if value.strip() else []
    return [text for part in value for text in _texts(part)]


def folded(text: str) -> str:
    """The text without differences of case and spacing."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def as_number(text: str) -> Decimal | None:
    """Decimal, not float, so that a value at the very edge of a tolerance is inside it."""
    plain = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    return Decimal(plain.replace(",", ".")) if _NUMBER.fullmatch(plain) else None
