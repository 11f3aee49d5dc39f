"""Reads a question that a teacher has pasted, and finds its options."""

import re
from string import ascii_lowercase

_LETTERED = re.compile(r"[(（]?([A-Za-z])[.)）．、]\s*(.*)")


def stem_and_options(text: str) -> tuple[str, tuple[str, ...]]:
    """The options are the last run of two or more lines lettered A, B, C and so on.

    Other lines before them, such as statements numbered "I." and "II.", are part of the stem. A
    line between two options, or after the last, continues the option above it.
    """
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    for start in reversed(range(1, len(lines))):
        options = _options_from(lines[start:])
        if len(options) > 1:
            return "\n".join(lines[:start]), options
    return "\n".join(lines), ()


def _options_from(lines: list[str]) -> tuple[str, ...]:
    """None, unless the first line is lettered A."""
    options: list[str] = []
    for line in lines:
        lettered = _LETTERED.fullmatch(line)
        if lettered and ascii_lowercase.index(lettered[1].lower()) == len(options):
            options.append(lettered[2])
        elif options:
            options[-1] = f"{options[-1]} {line}".strip()
        else:
            break
    return tuple(options)
