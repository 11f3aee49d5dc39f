"""The rows of the class's grid and of a student's tree.

A report has hundreds of thousands of them, and a template takes several times as long over each.
Every text from a user goes through `escape`.
"""

from collections.abc import Callable, Collection, Sequence
from html import escape

from markupsafe import Markup

from knowtree.contracts.classes import Cell, Grid, Member
from knowtree.contracts.replies import NodeBelief
from knowtree_console.formatting import SIGNS, VERDICTS, outcome, percent

Url = Callable[..., str | None]
BADGES = {
    verdict: Markup(
        f'<span class="badge {verdict}"><b aria-hidden="true">{SIGNS[verdict]}</b> {words}</span>'
    )
    for verdict, words in VERDICTS.items()
}
_SIGNS = {
    verdict: f'<b role="img" aria-label="{words}">{SIGNS[verdict]}</b>'
    for verdict, words in VERDICTS.items()
}


def person(member: Member, namesakes: Collection[str]) -> Markup:
    """A student's name, with their id if they are among the `namesakes`."""
    name, student = member["name"], member["student"]
    if student in namesakes and student != name:
        return Markup(f"{escape(name)} <small>({escape(student)})</small>")
    return Markup(escape(name))


def heat_rows(view: Grid, url: Url, *, links_cells: bool) -> Markup:
    """A row for each student. With `links_cells`, a cell opens that student at its topic."""
    columns, namesakes = view["columns"], set(view["namesakes"])
    topics = [columns[0]["node"] if each["kind"] == "item" else each["node"] for each in columns]
    parts = []
    for row in view["rows"]:
        name = _linked(url("student", student=row["student"]), person(row, namesakes))
        parts.append(f'<tr><th scope="row">{name}</th>')
        for topic, cell in zip(topics, row["cells"], strict=True):
            verdict = cell["verdict"]
            content = f"{_SIGNS[verdict]} {_figure(cell)}"
            if links_cells:
                content = _linked(url("student", student=row["student"], node=topic), content)
            parts.append(f'<td class="{verdict}" title="{VERDICTS[verdict]}">{content}</td>')
        parts.append("</tr>\n")
    return Markup("".join(parts))


def score_of(cell: Cell) -> float | None:
    """The expected score in a topic, or the mean score on a question. An untested cell has none."""
    if cell["verdict"] == "untested":
        return None
    if cell["expected"] is None and cell["answers"]:
        return cell["score"] / cell["answers"]
    return cell["expected"]


def _figure(cell: Cell) -> str:
    """A topic's score as a percentage, and a question's in words."""
    score = score_of(cell)
    if score is not None and cell["expected"] is None:
        return outcome(round(score, 9))
    return percent(score)


def tree_rows(nodes: Sequence[NodeBelief], deepest: int, address: Url | None) -> Markup:
    """A row for each node down to this depth. With an `address`, topics and skills are links."""
    depths, parts = {nodes[0]["parent"]: -1}, []
    for node in nodes:
        depth, is_branch = depths[node["parent"]] + 1, node["kind"] != "item"
        if is_branch:
            depths[node["node"]] = depth
        if depth > deepest:
            continue
        name = escape(node["name"])
        if address and depth and is_branch:
            name = _linked(address(node=node["node"]), name)
        parts.append(
            f'<tr class="{node["kind"]}"><td style="--depth:{depth}">{name}</td>'
            f'<td>{BADGES[node["verdict"]]!s}</td><td class="number">{_score(node)}</td>'
            f'<td class="number">{node["answers"]}</td></tr>\n'
        )
    return Markup("".join(parts))


def _score(node: NodeBelief) -> str:
    """The expected score with its likely range. An untested node has none."""
    if node["verdict"] == "untested" or node["score"] is None:
        return ""
    likely = f"{percent(node['low']).removesuffix('%')}–{percent(node['high'])}"
    return f'{percent(node["score"])} <small class="range">{likely}</small>'


def _linked(address: str | None, html: str) -> str:
    return f'<a href="{escape(address)}">{html}</a>' if address else html
