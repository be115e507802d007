"""The score as a third dimension, projected onto the page so that any renderer can draw it."""

import math
from dataclasses import replace

import numpy as np

from svmcli.errors import UsageError
from svmcli.kernels.features import Array
from svmcli.plots.picture import GREY, Area, Axis, Line, Note, Picture, Placing, strokes
from svmcli.plots.regions import cut_score
from svmcli.plots.scene import Scene
from svmcli.plots.views import axis_columns, best_view

TURN = math.radians(32)
TILT = math.radians(13)  # low, so that what is above the plane looks so
WIRES = 11
POINTS_PER_WIRE = 51
MOST_STEMS = 100


def lifted(scene: Scene, names: tuple[str, ...] = ()) -> Picture:
    model = scene.model
    if not model.classes or model.machine.rule.n_functions > 1:
        raise UsageError("--lift draws one score, so it needs a two-class or one-class model.")
    if not len(scene.columns) == len(model.schema.columns) == 2:
        raise UsageError("--lift needs a model of exactly two numeric columns. Try --columns.")
    cut = cut_score(model)
    if cut is None:
        raise UsageError("At its threshold this model always says one class. Leave out --lift.")
    columns = axis_columns(scene, names)
    scene = scene.without_gaps(columns)
    flat = best_view(scene, names)
    x, y = flat.x, flat.y

    grid = np.stack(np.meshgrid(x.steps(POINTS_PER_WIRE), y.steps(POINTS_PER_WIRE)), axis=-1)
    heights = scene.scores_at(columns, grid.reshape(-1, 2)).reshape(*grid.shape[:2], 1)
    surface = np.dstack([grid, heights])
    z = Axis.around("score", heights, scene.rows.scores, [cut])
    matrix = _projection(x, y, z)
    placing = Placing(columns, np.insert(matrix, [3, 3], 0, axis=1))  # no margin and no label

    def seen(points: Array | list[tuple[float, float, float]]) -> Array:
        return np.asarray(points) @ matrix[:, :3].T + matrix[:, 3]

    def on_plane(xy: Array) -> Array:
        return seen(np.column_stack([xy, np.full(len(xy), cut)]))

    apart = (POINTS_PER_WIRE - 1) // (WIRES - 1)
    wires = [*seen(surface[::apart]), *seen(surface.swapaxes(0, 1)[::apart])]
    rim = on_plane(grid[[0, 0, -1, -1, 0], [0, -1, -1, 0, 0]])
    pole = seen([(x.low, y.high, z.low), (x.low, y.high, z.high)])
    dots = scene.dots(placing)
    stems = np.stack([dots.xy, on_plane(flat.dots.xy)], axis=1)
    boundary = [
        replace(line, xy=on_plane(line.xy)) for line in flat.lines if line.stroke == "solid"
    ]
    lines = (
        Line("score", "faint", strokes(wires)),
        Line("", "faint", strokes([pole, *stems] if len(stems) <= MOST_STEMS else [pole])),
        Line("separating plane", "dashed", rim),
        *boundary,
    )
    wide, deep = x.high - x.low, y.high - y.low
    texts = {
        ((x.low + x.high) / 2, y.low - 0.2 * deep, cut): x.label,
        (x.low - 0.2 * wide, (y.low + y.high) / 2, cut): y.label,
        (x.low, y.high, z.high + 0.08 * (z.high - z.low)): z.label,
    } | {(x.low - 0.07 * wide, y.high, place): text for place, text in z.ticks}
    places = seen(list(texts))
    notes = tuple(Note(u, v, text) for (u, v), text in zip(places, texts.values(), strict=True))
    across, up = np.vstack([*wires, rim, pole, places]).T
    caption = (
        "Each row is raised to its score, so the boundary becomes the cut of a flat plane. "
        f"Above that plane, the model says {scene.groups[1].name}."
    )
    return Picture(
        "The score as a third dimension",
        replace(Axis.around("", across), ticks=()),
        replace(Axis.around("", up), ticks=()),
        f"{caption} {scene.about_rows}".strip(),
        lines,
        scene.groups,
        dots,
        (Area(GREY, [rim]),),
        notes,
        scene.mark(placing),
        placing,
    )


def _projection(*axes: Axis) -> Array:
    """Takes (x, y, score, 1) to the page, after scaling the three axes to a unit cube."""
    camera = np.array(
        [
            [math.cos(TURN), -math.sin(TURN), 0],
            [math.sin(TURN) * math.sin(TILT), math.cos(TURN) * math.sin(TILT), math.cos(TILT)],
        ]
    )
    scaled = camera / [axis.high - axis.low for axis in axes]
    return np.column_stack([scaled, -scaled @ [axis.low for axis in axes]])
