"""Each row's slack, drawn as a segment to the nearest place where it would have no loss."""

from dataclasses import replace

import numpy as np

from svmcli.errors import UsageError
from svmcli.kernels.features import Array
from svmcli.plots.picture import Axis, Line, Picture, strokes
from svmcli.plots.regions import Regions
from svmcli.plots.scene import Scene

COLOUR = "#b2182b"
ON_THE_MARGIN = 1e-6  # a row that falls short by less has no slack


def with_slack(picture: Picture, scene: Scene) -> Picture:
    """The picture's dots must be the scene's rows."""
    assert picture.placing is not None
    rule, columns = scene.model.machine.rule, picture.placing.columns
    if 0 < len(columns) < len(scene.model.schema.columns):
        raise UsageError("A slice cannot show --slack, which needs all columns. Omit --columns.")
    if rule.scheme == "ovr" and not columns:
        raise UsageError("--slack needs margin lines, and this view of one-vs-rest has none.")
    slacks = rule.shortfalls(scene.rows.scores, scene.rows.labels).max(axis=1)
    short = slacks > ON_THE_MARGIN
    starts = picture.dots.xy[short]
    slacks = slacks[short]
    labels = scene.rows.labels[short]
    ends = starts.copy()
    about = "A segment's length is its row's slack."
    if rule.scheme == "regress":
        ends[:, 1] -= slacks * np.sign(labels - scene.rows.scores[short, 0])
    elif columns:
        ends = _on_own_margin(picture, scene, columns, starts, labels)
        about = "A segment joins each row that has a loss to the nearest place without one."
    elif rule.scheme == "binary":
        ends[:, 0] += np.where(labels == 1, slacks, -slacks)
    else:
        ends[:, 0] += slacks
    if not short.any():
        return replace(picture, caption=f"{picture.caption} No row has any slack.")
    segments = Line("slack", "thin", strokes(list(np.stack([starts, ends], axis=1))), COLOUR)
    return replace(picture, lines=(segments, *picture.lines), caption=f"{picture.caption} {about}")


def _on_own_margin(
    picture: Picture, scene: Scene, columns: tuple[int, ...], starts: Array, labels: Array
) -> Array:
    """Nearest in the scaled columns, where a linear model's segments are in proportion to loss."""
    regions = Regions(scene, columns, _doubled(picture.x), _doubled(picture.y))
    units = scene.model.encoder.spread[list(columns)]
    ends = starts.copy()
    for label in np.unique(labels):
        margin = regions.margin_of(label) / units
        if len(margin):
            for row in np.flatnonzero(labels == label):
                ends[row] = _nearest(margin, starts[row] / units) * units
    return ends


def _doubled(axis: Axis) -> Axis:
    """The nearest place on a margin may lie outside the frame."""
    half = (axis.high - axis.low) / 2
    return Axis(axis.label, axis.low - half, axis.high + half)


def _nearest(line: Array, point: Array) -> Array:
    """The place on a line of straight pieces that is nearest to the point."""
    corners, pieces = line[:-1], np.diff(line, axis=0)
    with np.errstate(invalid="ignore"):  # a piece of no length becomes NaN, as a break already is
        shares = ((point - corners) * pieces).sum(axis=1) / (pieces**2).sum(axis=1)
    places = corners + shares.clip(0, 1)[:, None] * pieces
    return places[np.nanargmin(((places - point) ** 2).sum(axis=1))]
