"""A question as the models read it, which the order of its options does not change."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from knowtree import limits
from knowtree.contracts.items import Question
from knowtree.errors import KnowtreeError, LimitError, quoted
from knowtree.items import text


@dataclass(frozen=True)
class Wording:
    stem: str
    key: str
    distractors: tuple[str, ...]
    subject: str
    grade: str
    chapter: str
    places: tuple[str, ...] = ()
    """Each topic and competency that it is beneath, by its path."""
    about: tuple[tuple[str, str], ...] = ()
    """The name and value of each further thing that its bank knows."""

    @cached_property
    def words(self) -> list[list[str]]:
        """Those of the stem, the key and each distractor."""
        return [text.words(part) for part in self.parts]

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.stem, self.key, *self.distractors)


def wording_of(question: Question) -> Wording:
    """Raises on a question that cannot be read."""
    if len(question.options) > limits.ITEM_OPTIONS:
        raise LimitError(f"an item has at most {limits.ITEM_OPTIONS} options")
    if sum(map(len, (question.stem, question.key, *question.options))) > limits.ITEM_TEXT:
        raise LimitError(f"an item's text has at most {limits.ITEM_TEXT:,} characters")
    stem = text.plain(question.stem)
    if not stem:
        raise KnowtreeError("the stem is empty")
    options = {
        letter: text.plain(option)
        for letter, option in zip(ascii_uppercase, question.options, strict=False)
        if option.strip()
    }
    right = _letters(question.key.strip(), options) if options else set()
    key = "; ".join(sorted(options[letter] for letter in right)) or text.plain(question.key)
    distractors = sorted(option for letter, option in options.items() if letter not in right)
    subject, grade = text.label(question.subject), text.label(question.grade)
    about = {_column_name(name): text.label(value) for name, value in question.about.items()}
    known = tuple(sorted((name, value) for name, value in about.items() if value))
    chapter, places = question.chapter.strip(), _places(question.path)
    return Wording(stem, key, tuple(distractors), subject, grade, chapter, places, known)


def _column_name(name: str) -> str:
    """A course calls a bank's `type` its `question_type`."""
    spelled = re.sub(r"[\s_-]+", "_", name.strip().casefold())
    return "question_type" if spelled == "type" else spelled


def _places(paths: str) -> tuple[str, ...]:
    found: set[str] = set()
    for path in filter(str.strip, paths.split("~~")):
        names = [text.label(name) for name in path.split(">")[: limits.TREE_DEPTH]]
        found.update(" > ".join(names[:depth]) for depth in range(1, len(names) + 1))
    return tuple(sorted(found))


def _letters(key: str, options: dict[str, str]) -> set[str]:
    """A key is letters, or an option's text, or its number from 1."""
    if not key:
        raise KnowtreeError("the key is missing: an item with options needs the right one's letter")
    spelled = unicodedata.normalize("NFKC", key).upper().removeprefix("OPTION_")
    letters = set(re.sub(r"[\s,;|().、]", "", spelled))
    named = {
        letter
        for letter, option in options.items()
        if option.casefold() == text.plain(key).casefold()
    }
    if (
        letters
        and letters <= options.keys()
        and ((len(letters) == 1 and len(key) <= 3) or not named)
    ):
        return letters
    numbered = {each for each in options if spelled == str(ascii_uppercase.index(each) + 1)}
    if named and numbered and not numbered <= named:
        raise KnowtreeError(
            f"the key {quoted(key)} is one option's text and another's number; give its letter"
        )
    if not (named or numbered):
        raise KnowtreeError(f"the key {quoted(key)} is none of the options {', '.join(options)}")
    return {min(named or numbered)}
