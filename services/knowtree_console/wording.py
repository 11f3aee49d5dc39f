"""A teacher's words for what the services say, which is worded for commands and programs."""

import re

_OF_COMMANDS = {
    r"Rename the column, or map it with --column .*": "Set “Answer id” to “not in this file”",
    r"Name yours with --column (\w+)=NAME": r"Give the file a column called \1",
    r"(name its encoding with|use) --encoding": "choose its encoding here",
    r"say which with --date-order .*": "choose the order of dates here",
    r"say which with --cells .*": "choose what “Cells hold” here",
    r"Say what marks are out of with --out-of.*": "Set “Marks are out of” or “Codes for a blank”",
    r"give --out-of": "fill in “Marks are out of”",
    r"--out-of must": "“Marks are out of” must",
    r"with --missing": "under “Codes for a blank”",
    r"with --ignore NAME": "under “Columns to pass over”",
    r"so --date is": "so the date here is",
    r"with --quiz NAME": "under “Quiz”",
    r"Match them with --by-position, or each with --match \S+ITEM": "Match them here",
    r"with --(by-position|within NAME)": "under “In the order of”",
    r"\. To publish all the same, set confirm": "",
}
_OF_CALLS = {
    r"is pinned; unpin it to change it": "is locked; unlock it under Course to change it",
    r"\bthe course is pinned\b": "the course is locked",
    r"\bheld-out labels\b": "held-out judgements",
    r"\bmade version (\w+), and it went live": r"made version \1, which went into use",
    r"\bit is kept, and not live\b": "it is kept, and not in use",
    r"\bthe live (one|version)\b": r"the \1 in use",
    r"\b(from|to) uncertain\b": r"\1 not sure yet",
    r"\bp_correct of at\b": "a mean score of at",
}
_NEEDS_SCOPE = re.compile(r"this needs the scope (\w+)(?: or \w+)*")
_ALLOWED_BY = {
    "read": "see results",
    "teach": "judge students or analyse questions",
    "submit": "add answers, class lists or grades",
    "author": "change courses or models",
    "admin": "manage the server",
}


def sentence(message: str) -> str:
    """A refusal or a note as a sentence, which names the page's controls and uses its words."""
    for pattern, plain in (_OF_COMMANDS | _OF_CALLS).items():
        message = re.sub(pattern, plain, message)
    needs = _NEEDS_SCOPE.match(message)
    if needs:
        where = re.sub(r"^ for (a |every )?group", r" for \1class", message[needs.end() :])
        message = f"your sign-in does not let you {_ALLOWED_BY[needs[1]]}{where}"
    if re.match(r"[a-z]+\s", message):
        message = message[0].upper() + message[1:]
    return message.removesuffix(".") + "."
