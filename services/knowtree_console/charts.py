"""Charts, drawn on the server. Each goes in an <img>, where nothing in it can run."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

import pygal
from pygal.style import Style

_MOST_POINTS = 1000
_STYLE = Style(
    background="white",
    plot_background="white",
    foreground="#475569",
    foreground_strong="#1e293b",
    foreground_subtle="#cbd5e1",
    guide_stroke_color="#e2e8f0",
    major_guide_stroke_color="#e2e8f0",
    colors=("#94a3b8", "#1d5fa8", "#c2410c"),
    font_family="system-ui, sans-serif",
    opacity=".75",
    **dict.fromkeys(
        ("label_font_size", "major_label_font_size", "legend_font_size", "title_font_size"), 13
    ),
)


def image(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + b64encode(svg).decode()


def against(series: Mapping[str, Sequence[tuple[float, float]]], x_title: str, y_title: str) -> str:
    """Shares against shares, with the line on which they would agree."""
    marks = [{"value": n / 5, "label": f"{n / 5:.0%}"} for n in range(6)]
    chart = pygal.XY(
        style=_STYLE,
        width=520,
        height=420,
        js=[],
        range=(0, 1),
        xrange=(0, 1),
        x_title=x_title,
        y_title=y_title,
        x_labels=marks,
        y_labels=marks,
        show_legend=sum(map(bool, series.values())) > 1,
        legend_at_bottom=True,
        legend_at_bottom_columns=3,
        truncate_legend=-1,
    )
    chart.add("Exact match", [(0, 0), (1, 1)], show_dots=False, stroke_style={"dasharray": "5 4"})
    for place, (name, points) in enumerate(series.items()):
        if points:
            step = -(-len(points) // _MOST_POINTS)
            chart.add(name, list(points[::step]), stroke=False, dots_size=4.5 + 3 * place)
    return image(chart.render())
