"""School terms, such as `Fall 2020`, as the dates that put them in order."""

import re

_SEASONS = {
    "winter": 1,
    "wi": 1,
    "spring": 3,
    "sp": 3,
    "summer": 6,
    "su": 6,
    "fall": 9,
    "fa": 9,
    "autumn": 9,
    "au": 9,
    "春": 3,
    "秋": 9,
}
_LONGEST = 40
_SEASON = re.compile(rf"(?<![a-z])({'|'.join(_SEASONS)})(?![a-z])")
_SCHOOL_YEAR = re.compile(r"(?<!\d)((?:19|20)\d\d) ?[/–-] ?((?:19|20)\d\d|\d\d(?![/.-]\d))(?!\d)")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_SHORT_YEAR = re.compile(r"(?<!\d)\d\d(?!\d)")
_MONTH = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_NUMBER = re.compile(r"(?:\W|_|[a-z]|学年|第|学期)*([1-4])?(?:\W|[a-z]|学期)*")


def start_of(term: str) -> str | None:
    """About when a term starts, as an ISO date. None for text that is no term.

    A numbered term is dated only by its place in its year.
    """
    text = term.casefold()
    if len(text) > _LONGEST:
        return None
    season = _SEASON.search(text)
    school_year = _SCHOOL_YEAR.search(text)
    if school_year and (int(school_year[1]) + 1) % 100 != int(school_year[2]) % 100:
        school_year = None
    found = school_year or _YEAR.search(text) or (_SHORT_YEAR.search(text) if season else None)
    if found is None:
        return None
    year = int(found[1] if school_year else found[0])
    if year < 100:
        year += 2000 if year < 70 else 1900
    rest = _NUMBER.fullmatch(
        text.replace(found[0], " ", 1).replace(season[0] if season else " ", " ")
    )
    if rest is None or (not season and _MONTH.search(text)):
        return None
    number = int(rest[1] or 1)
    if season:
        month = _SEASONS[season[1]]
        return f"{year + bool(school_year and month < 9)}-{month:02}-{number:02}"
    # Months count from the September in which a school year starts, or else from January.
    months = (8 if school_year else 0) + 3 * (number - 1)
    return f"{year + months // 12}-{months % 12 + 1:02}-01"
