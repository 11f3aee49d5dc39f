"""The order in which people expect names with numbers in them."""

import re


def naturally(name: str) -> str:
    """A sort key under which "unit 9" comes before "unit 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
