"""What people read on a terminal. Users' text is never taken as markup or as escape codes."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from knowtree.calibration.fitting import Fit
    from knowtree.contracts.classes import Lopsided
    from knowtree.contracts.replies import NodeBelief
    from knowtree.network.parameters import Parameters

_SHOWN_TAGS = 100
_STYLES = {"mastered": "green", "not_mastered": "red", "uncertain": "yellow", "untested": "dim"}
_console = Console(markup=False, highlight=False, emoji=False)


def text(value: object, style: str = "") -> Text:
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)), style)


def say(message: str) -> None:
    _console.print(text(message), soft_wrap=True)


def note(message: str) -> None:
    print(f"note: {message}", file=sys.stderr)


def tell(lines: Iterable[str]) -> None:
    """What is about to be done. It is kept apart from the result, which scripts read."""
    for line in lines:
        print(text(line), file=sys.stderr)


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that says what is being done now."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with Console(stderr=True).status(first) as status:
        yield lambda message: status.update(text(message))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], texts: int = 1) -> None:
    """The first `texts` columns are text, and the rest numbers."""
    table = Table(box=box.SIMPLE_HEAD)
    for position, name in enumerate(header):
        table.add_column(
            text(name), justify="left" if position < texts else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_cell, row))
    _console.print(table)


def _cell(value: object) -> Text:
    if value is None:
        return Text()
    if isinstance(value, float):
        return Text("n/a" if math.isnan(value) else f"{value:.3f}")
    return value if isinstance(value, Text) else text(value)


def show_passage(heading: str, sentences: Iterable[str]) -> None:
    _console.print(text(heading, "bold"))
    for sentence in sentences:
        _console.print(Padding(text(sentence), (0, 0, 0, 2)))


def show_tree(student: str, nodes: Iterable[NodeBelief]) -> None:
    depths: dict[str | None, int] = {}
    rows = []
    for node in nodes:
        depth = depths.get(node["parent"], -1) + 1
        if node["kind"] != "item":
            depths[node["node"]] = depth
        name = text("  " * depth + node["name"], "bold" if node["kind"] == "topic" else "")
        verdict = text(node["verdict"].replace("_", " "), _STYLES[node["verdict"]])
        score = (
            f"{node['score']:.0%} ({node['low']:.0%} to {node['high']:.0%})"
            if node["score"]
            else ""
        )
        rows.append((name, verdict, node["probability"], node["answers"], score))
    show_table([f"Student {student}", "Verdict", "Mastery", "Answers", "Score"], rows, texts=2)


def show_fit(fit: Fit, out: Path) -> None:
    course, held = fit.model.course, fit.held_out
    say(f"Fitted {len(course.items):,} items of course {course.id}.")
    _show_rates(fit.model.parameters)
    if held is None:
        say("With fewer than five students, none could be held out to measure accuracy.")
    else:
        say(f"On {held.students:,} held-out students ({held.answers:,} answers):")
        rows = [("knowtree", *held.network), ("item mean", *held.item_mean)]
        show_table(["", "AUC", "log loss", "calibration error"], rows)
    _show_tags(fit)
    if fit.lopsided:
        _show_pass_marks(fit.lopsided)
    say(f"Wrote the model, fitted to all students, to {out}")


def _show_tags(fit: Fit) -> None:
    course, (unsupported, alike) = fit.model.course, fit.tags

    def path(competency: str) -> str:
        return course.paths[course.branches[competency]]

    if unsupported:
        say("The answers do not support these tags. Each hardly matters to its item:")
        rows = [(tag.item, path(tag.competency), f"{tag.importance:.0%}") for tag in unsupported]
        show_table(["item", "competency", "importance"], rows[:_SHOWN_TAGS], texts=2)
        if len(rows) > _SHOWN_TAGS:
            say(f"There are {len(rows) - _SHOWN_TAGS:,} more; the library's `Fit.tags` has all.")
    for group in alike:
        say(
            f"The bank cannot tell apart {' and '.join(map(path, group))}: nearly every item that "
            "tests one tests the rest. Add items that test them separately."
        )


def _show_rates(parameters: Parameters) -> None:
    from knowtree.network.parameters import Parameters

    learn = parameters.ageing > Parameters().ageing
    answers = math.log(2) / (parameters.ageing + parameters.fade[0])
    say(
        f"{'Students learn or forget as they go.' if learn else 'The answers show no learning.'} "
        f"An answer's weight halves with every {answers:.0f} later ones in its competency that go "
        f"the other way, and with every {parameters.half_life:.0f} days between sittings. "
        f"An attempt at an item weighs {parameters.repeats[0]:.0%} of the next."
    )


def _show_pass_marks(found: Lopsided) -> None:
    above, students = found["above"], found["students"]
    side, count = ("above", above) if 2 * above > students else ("below", students - above)
    say(
        f"The pass mark of {found['pass_mark']:.0%} puts {count:,} of {students:,} students {side} "
        "it on the whole course. If that is not what you mean, set pass_mark in a YAML course, or "
        "in the console. Others would give:"
    )
    verdicts: tuple[Literal["mastered", "uncertain", "not_mastered"], ...]
    verdicts = ("mastered", "uncertain", "not_mastered")
    rows = [
        (f"{mark['pass_mark']:.0%}", *(f"{mark[verdict]:,}" for verdict in verdicts))
        for mark in found["pass_marks"]
    ]
    show_table(["pass mark", "mastered", "uncertain", "not mastered"], rows)
