"""A picture of the course network, as SVG."""

import unicodedata
from collections import defaultdict
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from knowtree.grades.model import GradeModel
from knowtree.numerics.arrays import Array

_LEAST_LINK, _MOST_LINKS = 0.1, 3
_HEIGHT, _GAP, _LANE, _STEP, _EDGE, _LONGEST = 46, 20, 12, 70, 24, 32
_CAPTIONS = {
    "two-class": "An arrow goes to a course from each course that it depends on.",
    "gaussian": "Each course's strongest links. Thicker is stronger, and dashed is inverse.",
}


def edges_of(model: GradeModel) -> list[tuple[int, int, float]]:
    """(from, to, strength). A Gaussian network links every pair, so these are its strongest."""
    order = model.two_class.order
    if model.method == "two-class" or model.gaussian is None:
        return [(p, c, 0.3) for c in order for p in model.two_class.families[c].parents]
    links, edges = model.gaussian.links(), []
    for place, course in enumerate(order):
        earlier = sorted(order[:place], key=lambda other: -abs(links[other, course]))
        for rank, other in enumerate(earlier[:_MOST_LINKS]):
            link = float(links[other, course])
            if abs(link) >= _LEAST_LINK / (1 if rank else 4):
                edges.append((other, course, link))
    return edges


def drawn(model: GradeModel) -> str:
    edges, names = edges_of(model), [_shown(scale.course) for scale in model.scales]
    letters = (sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in name) for name in names)
    width = 24 + 9 * max(12, *letters)
    places, routes = _places(model.two_class.order, edges)
    places = places * [width + _STEP, 1] + _EDGE
    right, bottom = places.max(axis=0) + np.array([width + _EDGE, _HEIGHT + 2 * _EDGE])
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", style="font: 14px sans-serif")
    _set(svg, width=max(right, 560), height=bottom)
    _set(SubElement(svg, "rect"), width="100%", height="100%", fill="white")
    tip = SubElement(svg, "marker", id="tip", orient="auto", markerUnits="userSpaceOnUse")
    _set(tip, markerWidth=10, markerHeight=10, refX=10, refY=5)
    SubElement(tip, "path", d="M0 0L10 5L0 10z", fill="#64748b")
    for (*_, strength), route in zip(edges, routes, strict=True):
        steps = [
            f"{x + width} {y}C{x + width + 40} {y} {u - 40} {v} {u} {v}"
            for (x, y), (u, v) in pairwise(places[route])
        ]
        style = f"stroke-width: {1 + 4 * abs(strength):.1f}; marker-end: url(#tip)"
        _set(
            SubElement(svg, "path", fill="none", stroke="#94a3b8"),
            d="M" + "L".join(steps),
            style=style + "; stroke-dasharray: 6 4" * (strength < 0),
        )
    for scale, name, (x, y) in zip(model.scales, names, places - [0, _HEIGHT / 2], strict=False):
        box = SubElement(svg, "rect", fill="#eff6ff", stroke="#1d4ed8")
        _set(box, x=x, y=y, width=width, height=_HEIGHT, rx=8)
        _write(svg, name, x + 12, y + 20, "font-weight: bold")
        _write(svg, _shown(f"{scale.text(scale.threshold)} or better"), x + 12, y + 37)
    _write(svg, _CAPTIONS[model.method], _EDGE, bottom - 14)
    return tostring(svg, "unicode") + "\n"


def _places(
    order: tuple[int, ...], edges: list[tuple[int, int, float]]
) -> tuple[Array, list[list[int]]]:
    """The layer and height of each course, and then of each lane; and the places on each edge.

    A course's layer is after its parents'. An edge takes a lane in each layer that it crosses, so
    that it passes behind no box, and one course's edges share their lanes.
    """
    parents, layer = defaultdict(set), [0] * len(order)
    for course in order:
        layer[course] = max((layer[p] + 1 for p, end, _ in edges if end == course), default=0)
    lanes: dict[tuple[int, int], int] = {}
    routes = []
    for start, end, _ in edges:
        crossed = range(layer[start] + 1, layer[end])
        routes.append(
            [start, *(lanes.setdefault((start, n), len(order) + len(lanes)) for n in crossed), end]
        )
        for before, after in pairwise(routes[-1]):
            parents[after].add(before)
    layers, heights = np.array(layer + [n for _, n in lanes]), np.zeros(len(order) + len(lanes))
    for n in range(layers.max() + 1):
        in_layer = np.flatnonzero(layers == n).tolist()
        in_layer.sort(key=lambda at: heights[list(parents[at])].sum() / (len(parents[at]) or 1))
        sizes = np.where(np.less(in_layer, len(order)), _HEIGHT + _GAP, _LANE)
        heights[in_layer] = sizes.cumsum() - sizes / 2 - sizes.sum() / 2
    return np.column_stack([layers, heights - heights.min() + _HEIGHT / 2]), routes


def _shown(text: str) -> str:
    """XML has no way to write a control character."""
    plain = "".join(c if c.isprintable() else " " for c in text)
    return plain if len(plain) <= _LONGEST else plain[: _LONGEST - 1] + "…"


def _write(svg: Element, text: str, x: float, y: float, style: str = "font-size: 12px") -> None:
    label = SubElement(svg, "text", fill="#0f172a", style=style)
    _set(label, x=x, y=y)
    label.text = text


def _set(element: Element, **attributes: object) -> None:
    element.attrib |= {name: str(value) for name, value in attributes.items()}
