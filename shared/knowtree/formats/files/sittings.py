"""Finds whether a file's undated rows are a sitting that the server holds, sent again.

One student's rows cannot tell that: a resit may go just as the first try did. So the students of
each earlier sending vote on whether this file is that one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from knowtree.contracts.events import Event, Grade
from knowtree.formats.files import matrix, outgoing, resending
from knowtree.formats.files.resending import Placed, Row, content_of, placed, subject_of

_UNDATED_ID = re.compile(r"([0-9a-f]{16})-(?:[0-9a-f]{16}-)?\d{1,9}")
"""Of `outgoing.undated_id`, or of 0.4.0, which had no part for the subject."""
_TELLING_ROWS = 4
"""Fewer rows than this are often the same by chance."""


@dataclass
class _Match:
    """One student's rows beside one of their held sittings."""

    name: str
    held: list[Event]
    rows: Sequence[Row]

    @cached_property
    def pairs(self) -> dict[int, Event]:
        """The held event that each row stands for, by the row's number."""
        rows, held = defaultdict(list), defaultdict(list)
        for row in self.rows:
            rows[subject_of(row.event)].append(row)
        for event in self.held:
            held[subject_of(event)].append(event)
        return dict(pair for subject in rows for pair in _paired(rows[subject], held[subject]))

    @cached_property
    def changes(self) -> int:
        paired = ((row, self.pairs[row.number]) for row in self.rows if row.number in self.pairs)
        return sum(not _is_alike(row, event) for row, event in paired)

    @cached_property
    def sending(self) -> int:
        """The millisecond in which it was first sent."""
        return self.held[0].time // 1000

    @property
    def agrees(self) -> bool:
        """Whether the rows are the sitting's, perhaps with some added or a few taken out."""
        if self.name == _sitting_of(self.rows[0].event):
            return True
        is_whole = len(self.pairs) == len(self.held)
        is_part = len(self.pairs) == len(self.rows) and 2 * len(self.pairs) >= len(self.held)
        return not self.changes and (is_whole or is_part)

    @property
    def nearly_agrees(self) -> bool:
        is_most = 2 * len(self.pairs) > len(self.held)
        return self.agrees or (is_most and _TELLING_ROWS * self.changes <= len(self.pairs))


def reconciled(
    rows: Mapping[str, Sequence[Row]],
    held: Mapping[str, Sequence[Event]],
    saved: int,
    is_named: bool,
) -> list[Placed]:
    """`rows` and `held` are by student. A row that is new, and stays as it is, may be left out.

    If the sender has named the sitting, it is the held one of that name, and no other.
    """
    matches = {student: _matches(rows[student], held.get(student, ())) for student in rows}
    sendings = set() if is_named else _sendings_of_this_file(matches)
    found: list[Placed] = []
    resent: dict[str, _Match] = {}
    for student, candidates in matches.items():
        name = _sitting_of(rows[student][0].event)
        if is_named:
            fitting = [match for match in candidates if match.name == name]
        else:
            fitting = [
                m for m in candidates if m.sending in sendings and m.pairs and m.nearly_agrees
            ]
        if fitting:
            best = max(fitting, key=lambda match: len(match.pairs) - match.changes)
            resent[student] = best
            is_latest = all(match.sending <= best.sending for match in candidates)
            found += _as_resent(best, saved, keeps_time=is_named or not is_latest)
        else:
            sent = _first_sending(matches, name) if is_named else min(sendings, default=None)
            found += _as_new(rows[student], candidates, sent)
    if is_named:
        return found
    is_unchanged = len(resent) == len(rows) and all(each.fate == "same" for each in found)
    by_number = {each.number: each for each in found}
    for student, match in resent.items():
        for row in _replaced_grades(match, held[student], saved, restores=is_unchanged):
            if by_number[row.number].fate == "same":
                by_number[row.number] = row
    return list(by_number.values())


def _matches(rows: Sequence[Row], held: Sequence[Event]) -> list[_Match]:
    sittings = defaultdict(list)
    for event in sorted(held, key=lambda event: (event.time, event.id)):
        sittings[_sitting_of(event)].append(event)
    return [_Match(name, events, rows) for name, events in sittings.items() if name]


def _sitting_of(event: Event) -> str:
    found = _UNDATED_ID.fullmatch(event.id)
    return found[1] if found and (event.undated or event.revision or event.voided) else ""


def _is_alike(row: Row, held: Event) -> bool:
    return resending.is_set_by_hand(held) or content_of(row.event) == content_of(held)


def _paired(rows: list[Row], held: list[Event]) -> Iterator[tuple[int, Event]]:
    """Tries at one subject, in order. Where one side has more, unlike ones are passed over."""
    at_row = at_held = 0
    while at_row < len(rows) and at_held < len(held):
        spare_rows = (len(rows) - at_row) - (len(held) - at_held)
        is_pair = not spare_rows or _is_alike(rows[at_row], held[at_held])
        if is_pair:
            yield rows[at_row].number, held[at_held]
        at_row += is_pair or spare_rows > 0
        at_held += is_pair or spare_rows < 0


def _sendings_of_this_file(matches: Mapping[str, list[_Match]]) -> set[int]:
    """Those in which nine in ten students agree, or at least as many tell so as do not.

    Students with one pattern, such as all right, tell no more than one of them does.
    """
    voters = defaultdict(list)
    for match in (match for candidates in matches.values() for match in candidates if match.pairs):
        voters[match.sending].append(match)
    found = set()
    for sending, students in voters.items():
        agreeing = [match for match in students if match.agrees]
        others = len(students) - len(agreeing)
        if len(agreeing) >= 9 * others or _patterns(agreeing) >= others:
            found.add(sending)
    return found


def _patterns(matches: list[_Match]) -> int:
    telling = (match for match in matches if len(match.pairs) >= _TELLING_ROWS)
    return len({tuple(content_of(row.event) for row in match.rows) for match in telling})


def _first_sending(matches: Mapping[str, list[_Match]], name: str) -> int | None:
    return min(
        (m.sending for found in matches.values() for m in found if m.name == name), default=None
    )


def _as_resent(match: _Match, saved: int, *, keeps_time: bool) -> Iterator[Placed]:
    """A row that the sitting lacks goes beside its neighbours in time.

    Rows after its last may have been added since. Unless it `keeps_time`, they are dated now.
    """
    first, taken = match.held[0], {event.id for event in match.held}
    time, unseen = first.time - 1, len(match.pairs)
    for row in match.rows:
        held = match.pairs.get(row.number)
        if held is not None:
            yield resending.against(row, held, saved)
            time, unseen = held.time + 1, unseen - 1
            continue
        ids = (outgoing.undated_id(match.name, subject_of(row.event), n) for n in count())
        id_ = next(id_ for id_ in ids if id_ not in taken)
        taken.add(id_)
        found = placed(row, "new")._replace(id=id_)
        if resending.is_of_matrix(row.event) and resending.is_of_matrix(first):
            found = found._replace(attempt=placed(row, "new", first).attempt)
        yield found._replace(time=time) if unseen or keeps_time else found
        time += 1


def _replaced_grades(
    match: _Match, held: Sequence[Event], saved: int, *, restores: bool
) -> Iterator[Placed]:
    """The rows of an earlier file of grades whose place a later grade has taken.

    If the file `restores`, each is dated now, and so counts again. The later grade stands even so
    if it came from no undated file, or was sent after this one was `saved`.
    """
    grades = [event for event in held if isinstance(event, Grade) and not event.voided]
    grades.sort(key=lambda grade: (grade.time, grade.id))
    latest = {grade.course: grade for grade in grades}
    last_rows = {subject_of(row.event): row for row in match.rows} if latest else {}
    for course, row in last_rows.items():
        first, later = match.pairs.get(row.number), latest.get(course)
        if first is None or later is None or _sitting_of(later) == match.name:
            continue
        if content_of(later) == content_of(row.event):
            continue
        is_by_hand = resending.is_set_by_hand(first) or resending.is_set_by_hand(later)
        if restores and _sitting_of(later) and later.time <= saved and not is_by_hand:
            revision = max(saved, first.revision + 1)
            yield placed(row, "restored", first)._replace(revision=revision, time=row.event.time)
        else:
            yield placed(row, "outranked", first)


def _as_new(rows: Sequence[Row], held: list[_Match], sent: int | None) -> Iterator[Placed]:
    """If the file was first `sent` without this student, who has sat since, they join it then."""
    name = own_name = _sitting_of(rows[0].event)
    while any(match.name == name for match in held):
        name = outgoing.digest(name)
    sendings = [match.sending for match in held]
    is_missed = sent is not None and sent not in sendings and max(sendings, default=0) > sent
    shift = 1000 * (sent - rows[0].event.time // 1000) if sent and is_missed else 0
    for row in rows if shift or name != own_name else ():
        found = placed(row, "new")
        attempt = f"{matrix.ATTEMPT}-{name}" if resending.is_of_matrix(row.event) else found.attempt
        id_ = name + found.id.removeprefix(own_name)
        yield found._replace(id=id_, time=found.time + shift, attempt=attempt)
