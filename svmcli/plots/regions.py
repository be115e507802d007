"""Where on two axes each class is predicted, traced from the scores of a grid."""

import math
from typing import Any

import numpy as np
from contourpy import contour_generator

from svmcli.kernels.features import Array
from svmcli.model.model import Model
from svmcli.plots.picture import Area, Axis, Note, strokes
from svmcli.plots.scene import Scene

FINEST_GRID = 200
COARSEST_GRID = 50


class Regions:
    def __init__(self, scene: Scene, columns: tuple[int, ...], x: Axis, y: Axis) -> None:
        self.groups, self.rule = scene.groups, scene.model.machine.rule
        side = _grid_side(scene.model)
        self.xs, self.ys = np.meshgrid(x.steps(side), y.steps(side))
        self.scores = scene.scores_at(columns, np.column_stack([self.xs.ravel(), self.ys.ravel()]))
        self.labels = [np.full(self.xs.size, label) for label in range(len(self.groups))]
        predicted = self.rule.predict(self.scores)
        # The sign is the prediction's, because tied one-vs-one votes have no positive margin.
        self.leads = [
            np.abs(self.rule.margins(self.scores, labels)) * np.where(predicted == labels, 1, -1)
            for labels in self.labels
        ]

    def boundaries(self) -> Array:
        """Class 0 borders only on the others, so their outlines are enough."""
        return self._zeros(self.leads[1:])

    def margins(self) -> Array:
        """Where each class's loss reaches 0."""
        each = [] if self.rule.scheme == "one-class" else self.labels
        return self._zeros([self.rule.shortfalls(self.scores, own).max(axis=1) for own in each])

    def areas(self) -> tuple[Area, ...]:
        return tuple(
            Area(group.colour, _outlines(*self._contours(lead).filled(0, np.inf)))
            for group, lead in zip(self.groups, self.leads, strict=True)
        )

    def names(self) -> tuple[Note, ...]:
        """Each class's name where its lead is clear, and away from the frame."""
        hill = np.hanning(len(self.xs))
        inner = np.outer(hill, np.maximum(hill - 0.1, 0)).ravel() ** 0.5
        return tuple(
            Note(self.xs.flat[cell], self.ys.flat[cell], f"[{group.name}]")
            for group, lead in zip(self.groups, self.leads, strict=True)
            if lead[cell := (lead * inner).argmax()] * inner[cell] > 0
        )

    def _zeros(self, fields: list[Array]) -> Array:
        return strokes([line for field in fields for line in self._contours(field).lines(0)])

    def _contours(self, field: Array) -> Any:
        values = field.reshape(self.xs.shape)
        return contour_generator(self.xs, self.ys, values, line_type="Separate")


def _grid_side(model: Model) -> int:
    """As fine as about a second of scoring and 100 MB allow."""
    machine = model.machine
    vectors = 0 if machine.weights is not None else len(machine.support.rows)
    cells = min(3e8 / (vectors + 1), 4e6 / max(len(machine.bias), machine.support.vectors.width))
    return int(np.clip(math.sqrt(cells), COARSEST_GRID, FINEST_GRID))


def _outlines(polygons: list[Array], offsets: list[Array]) -> list[Array]:
    pairs = zip(polygons, offsets, strict=True)
    return [outline for points, starts in pairs for outline in np.split(points, starts[1:-1])]
