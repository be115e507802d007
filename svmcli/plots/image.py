"""A picture as PNG, SVG or PDF, drawn by matplotlib."""

import io
import textwrap
import warnings
from typing import Any

import numpy as np

from svmcli.errors import missing_extra, notices
from svmcli.plots.picture import Dots, Line, Picture

try:
    import matplotlib.style
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.markers import MarkerStyle
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path
except ImportError as error:
    raise missing_extra("A PNG, SVG or PDF picture", "matplotlib") from error

INK = "#222222"
MARKERS = {"circle": "o", "triangle": "^", "square": "s", "diamond": "D", "wedge": "v"}
STROKES: dict[str, dict[str, Any]] = {
    "solid": {"color": INK, "linewidth": 1.6, "zorder": 3},
    "dashed": {"color": INK, "linewidth": 0.9, "linestyle": (0, (5, 3)), "zorder": 3},
    "thin": {"color": INK, "linewidth": 0.9, "zorder": 1.5},
    "faint": {"color": "#b0b0b0", "linewidth": 0.6, "zorder": 1},
}
POINT: dict[str, Any] = {"marker": "X", "markersize": 12, "color": INK, "markeredgecolor": "white"}
STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "svg.fonttype": "none",
    "svg.hashsalt": "svm",  # the same picture gives the same bytes
    "pdf.fonttype": 42,  # TrueType, which journals ask for
    "font.size": 9,
}
BEHIND_TEXT = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
MARK_AREA = 110  # of a dot that is not a row, but marks a place on a curve
LEGEND_ROWS = 22
TITLE_WIDTH, CAPTION_WIDTH, LEGEND_WIDTH = 64, 100, 30  # characters


def render(picture: Picture, kind: str) -> bytes:
    """`kind` is png, svg or pdf."""
    file = io.BytesIO()
    undated = {"CreationDate": None} if kind == "pdf" else {"Date": None}
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        _figure(picture).savefig(file, format=kind, dpi=110, bbox_inches="tight", metadata=undated)
    if kind != "svg" and any("Glyph" in str(warning.message) for warning in said):
        notices.warning("The font lacks some characters of your names. An .svg or .html has them.")
    return file.getvalue()


def _figure(picture: Picture) -> Figure:
    x, y = picture.x, picture.y
    figure = Figure(figsize=(6.4, max(4.8, 0.25 * len(y.ticks))))
    axes = figure.add_subplot(xlim=(x.low, x.high), ylim=(y.low, y.high), frame_on=picture.framed)
    for drawn, axis in ((axes.xaxis, x), (axes.yaxis, y)):
        drawn.set_ticks([place for place, _ in axis.ticks], [text for _, text in axis.ticks])
        drawn.set_label_text(axis.label)
    axes.set_title(textwrap.fill(picture.title, TITLE_WIDTH))
    for area in picture.areas:
        shape = Path.make_compound_path(*(Path(outline, closed=True) for outline in area.outlines))
        axes.add_artist(PathPatch(shape, facecolor=area.colour, alpha=0.12, linewidth=0, zorder=0))
    for line in picture.lines:
        axes.plot(*line.xy.T, **_style(line))
    _draw_dots(axes, picture)
    for note in picture.notes:
        axes.text(note.x, note.y, note.text, ha="center", va="center", bbox=BEHIND_TEXT)
    if picture.point:
        axes.plot(picture.point.x, picture.point.y, zorder=4, **POINT)
    handles, names = zip(*_legend(picture), strict=True)
    axes.legend(
        handles,
        names,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        ncols=1 + len(names) // LEGEND_ROWS,
    )
    below = (0, -36 if picture.framed else 0)
    caption = textwrap.fill(picture.caption, CAPTION_WIDTH)
    axes.annotate(caption, (0, 0), below, "axes fraction", "offset points", va="top", size=8)
    return figure


def _style(line: Line) -> dict[str, Any]:
    style = STROKES[line.stroke]
    return style | {"color": line.colour} if line.colour else style


def _draw_dots(axes: Any, picture: Picture) -> None:
    dots, groups = picture.dots, picture.groups
    area = _dot_area(dots) if picture.placing else MARK_AREA
    colours = [groups[group].colour for group in dots.group]
    drawn = axes.scatter(*dots.xy.T, s=area, c=colours, linewidths=0, zorder=2)
    # One collection with a shape for each dot keeps the shuffled order.
    styles = [MarkerStyle(MARKERS[group.shape]) for group in groups]
    shapes = [style.get_path().transformed(style.get_transform()) for style in styles]
    drawn.set_paths([shapes[group] for group in dots.group])
    rings = dots.xy[dots.ringed].T
    axes.scatter(*rings, s=area * 4, c="none", edgecolors=INK, linewidths=area / 40, zorder=2)


def _dot_area(dots: Dots) -> float:
    """Dots shrink as they get crowded."""
    return float(np.clip(400 / np.sqrt(len(dots.xy) + 1), 5, 32))


def _legend(picture: Picture) -> list[tuple[Line2D, str]]:
    def dot(**style: Any) -> Line2D:
        return Line2D([], [], linestyle="", **style)

    entries = [
        (dot(marker=MARKERS[group.shape], color=group.colour), group.name)
        for group in picture.groups
    ]
    if picture.dots.ringed.any():
        entries.append((dot(marker="o", ms=10, mfc="none", color=INK, mew=0.8), "support vector"))
    entries += [(Line2D([], [], **_style(line)), line.name) for line in picture.lines]
    if picture.point:
        entries.append((dot(**POINT), textwrap.fill(f"point: {picture.point.text}", LEGEND_WIDTH)))
    return [(handle, name) for handle, name in entries if name]
