"""A picture as text, drawn by plotext."""

import textwrap
from functools import cache
from typing import Any

import numpy as np
import plotext

from svmcli.kernels.features import Array
from svmcli.plots.picture import GREY, Axis, Line, Picture

# Plain, then as a support vector: a character cell has no room for a ring around its dot.
GLYPHS = {
    "circle": ("●", "○"),
    "triangle": ("▲", "△"),
    "square": ("■", "□"),
    "diamond": ("◆", "◇"),
    "wedge": ("▼", "▽"),
}
# The marker of plotext, a sample for the legend, and a colour.
STROKES = {
    "solid": ("hd", "▀▀", None),
    "dashed": ("braille", "⠒⠒", None),
    "thin": ("braille", "⠤⠤", None),
    "faint": ("braille", "⠄⠄", GREY),
}
POINT = "X"
NARROWEST, WIDEST, LOWEST, TALLEST = 30, 120, 11, 35
CROWD = 500  # more dots would bury the boundary, so it goes on top
FRAME_ROWS = 4  # two borders, the ticks and the label


def render(picture: Picture, columns: int, rows: int, *, colour: bool) -> str:
    """Fits a terminal of this size, unless it has more ticks than rows."""
    width = max(NARROWEST, min(columns, WIDEST))
    below = [*_legend(picture, width, colour), *textwrap.wrap(picture.caption, width)]
    above = [line.center(width).rstrip() for line in textwrap.wrap(picture.title, width)]
    free = rows - len(above) - len(below) - 1  # the prompt takes the last row
    height = max(LOWEST, min(free, TALLEST), len(picture.y.ticks) + FRAME_ROWS)
    figure = _empty_figure(picture, width, height)
    for line in picture.lines:
        _draw_line(figure, line)
    _draw_dots(figure, picture)
    for line in picture.lines:
        if line.stroke == "solid" and len(picture.dots.xy) > CROWD:
            _draw_line(figure, line)
    for note in picture.notes:
        text = plotext.colorize(note.text, _pixel())
        figure.draw(figure.text(note.x, note.y, text, alignment="center"))
    if picture.point:
        marker = plotext.marker(POINT, plotext.pixel(style="inverted"))
        figure.draw(figure.signal([picture.point.x], [picture.point.y], marker=marker))
    drawing = figure.build().string(colorless=not colour)
    return "\n".join([*above, *(line.rstrip() for line in drawing.splitlines()), *below])


def _empty_figure(picture: Picture, width: int, height: int) -> Any:
    figure = plotext.figure
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.axes(picture.framed)
    figure.theme("colorless")  # after the axes, which would paint themselves white
    figure.plot_size(width, height)
    _set_axis(figure, "x", picture.x)
    _set_axis(figure, "y", picture.y)
    if picture.framed:
        across = f"{picture.x.label} →"
        figure.label(f"↑ {picture.y.label}    {across}" if picture.y.label else across)
    return figure


def _set_axis(figure: Any, name: str, axis: Axis) -> None:
    ruler = figure.ruler(name)
    ruler.lim(axis.low, axis.high)
    ruler.alignment(lim="edge")
    ruler.ticks([place for place, _ in axis.ticks], [text for _, text in axis.ticks])


def _draw_line(figure: Any, line: Line) -> None:
    symbol, _, usual_colour = STROKES[line.stroke]
    colour = line.colour or usual_colour
    joined = line.stroke != "faint"  # at this resolution, a whole wire frame hides the rows
    for run in _runs(line.xy):
        points = run if joined else run[::3]
        signal = figure.signal(*points.T.tolist(), marker=_marker(symbol, colour))
        figure.draw(signal.lines(joined))


def _draw_dots(figure: Any, picture: Picture) -> None:
    dots = picture.dots
    chosen = []
    for number, ringed in zip(dots.group, dots.ringed, strict=True):
        group = picture.groups[number]
        solid, hollow = GLYPHS[group.shape]
        chosen.append(_marker(hollow if ringed else solid, group.colour))
    if chosen:
        figure.draw(figure.signal(*dots.xy.T.tolist(), marker=chosen))


def _runs(xy: Array) -> list[Array]:
    parts = np.split(xy, np.flatnonzero(np.isnan(xy[:, 0])))
    return [run for part in parts if len(run := part[~np.isnan(part[:, 0])])]


def _legend(picture: Picture, width: int, colour: bool) -> list[str]:
    entries: list[tuple[str, str | None, str]]
    entries = [(GLYPHS[group.shape][0], group.colour, group.name) for group in picture.groups]
    if picture.dots.ringed.any():
        hollow = dict.fromkeys(GLYPHS[group.shape][1] for group in picture.groups)
        entries.append(("".join(hollow), None, "support vector"))
    for line in picture.lines:
        _, sample, usual_colour = STROKES[line.stroke]
        if line.name:
            entries.append((sample, line.colour or usual_colour, line.name))
    if picture.point:
        entries.append((POINT, None, f"point: {picture.point.text}"))
    lines, used = [], width
    for symbol, tint, name in entries:
        size = len(f"{symbol} {name}  ")
        if used + size - 2 > width:
            lines.append("")
            used = 0
        painted = plotext.colorize(symbol, _pixel(tint)).string(colorless=not colour)
        lines[-1] += f"{painted} {name}  "
        used += size
    return [line.rstrip() for line in lines]


@cache
def _marker(symbol: str, colour: str | None) -> Any:
    return plotext.marker(symbol, _pixel(colour))


def _pixel(colour: str | None = None) -> Any:
    return plotext.pixel(tuple(bytes.fromhex(colour[1:])) if colour else "default")
