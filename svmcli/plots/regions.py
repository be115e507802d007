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
KERNEL_VALUES = 3e8  # about a second of scoring
NUMBERS_HELD = 4e6  # about 100 MB, with their copies


class Regions:
    def __init__(self, scene: Scene, columns: tuple[int, ...], x: Axis, y: Axis) -> None:
        self.groups, self.rule = scene.groups, scene.model.machine.rule
        side = _grid_side(scene.model)
        self.xs, self.ys = np.meshgrid(x.steps(side), y.steps(side))
        self.scores = scene.scores_at(columns, np.column_stack([self.xs.ravel(), self.ys.ravel()]))
        self.labels = [np.full(self.xs.size, label) for label in range(len(self.groups))]
        predicted = scene.model.decide(self.scores)
        # The sign is the prediction's, because tied one-vs-one votes have no positive margin.
        self.leads = [
            np.abs(_lead(scene.model, self.scores, labels)) * np.where(predicted == labels, 1, -1)
            for labels in self.labels
        ]

    def boundaries(self) -> Array:
        """Class 0 borders only on the others, so their outlines are enough."""
        return self._zeros(self.leads[1:])

    def margins(self) -> Array:
        """Where each class's loss reaches 0. With one class, that is the boundary."""
        if self.rule.scheme == "one-class":
            return strokes([])
        return strokes([self.margin_of(label) for label in range(len(self.groups))])

    def margin_of(self, label: int) -> Array:
        return self._zeros([self.rule.shortfalls(self.scores, self.labels[label]).max(axis=1)])

    def areas(self) -> tuple[Area, ...]:
        return tuple(
            Area(group.colour, _outlines(*self._contours(lead).filled(0, np.inf)))
            for group, lead in zip(self.groups, self.leads, strict=True)
        )

    def names(self) -> tuple[Note, ...]:
        """Each class's name where its lead is clear, and away from the frame."""
        hill = np.hanning(len(self.xs))
        # A name is wide, so it keeps further from the sides than from the top and the bottom.
        centrality = np.sqrt(np.outer(hill, np.maximum(hill - 0.1, 0))).ravel()
        notes = []
        for group, lead in zip(self.groups, self.leads, strict=True):
            clarity = lead * centrality
            if clarity.max() > 0:
                best = clarity.argmax()
                notes.append(Note(self.xs.flat[best], self.ys.flat[best], f"[{group.name}]"))
        return tuple(notes)

    def _zeros(self, fields: list[Array]) -> Array:
        return strokes([line for field in fields for line in self._contours(field).lines(0)])

    def _contours(self, field: Array) -> Any:
        values = field.reshape(self.xs.shape)
        return contour_generator(self.xs, self.ys, values, line_type="Separate")


def cut_score(model: Model) -> float | None:
    """With one decision function, the score from which the second class is predicted.

    None if the threshold is so extreme that the prediction never changes.
    """
    if not follows_probabilities(model):
        return 0.0
    low, high = -1e6, 1e6
    if model.decide(np.array([[low], [high]])).tolist() != [0, 1]:
        return None
    while high - low > 1e-9:  # by bisection: the probability rises with the score
        middle = (low + high) / 2
        if model.decide(np.array([[middle]]))[0]:
            high = middle
        else:
            low = middle
    return high


def follows_probabilities(model: Model) -> bool:
    """Whether a prediction may differ from the class with the best score."""
    return model.calibration is not None and not model.calibration.capped


def _lead(model: Model, scores: Array, labels: Array) -> Array:
    """A smooth measure of each row that is 0 where its label stops being predicted."""
    if not follows_probabilities(model):
        return model.machine.rule.margins(scores, labels)
    calibration = model.require_calibration()
    probabilities = model.probabilities(scores)
    if calibration.threshold is not None:
        return probabilities[:, 1] - calibration.threshold
    if calibration.miss_costs is not None:
        probabilities *= calibration.miss_costs
    rows = np.arange(len(scores))
    own = probabilities[rows, labels]
    probabilities[rows, labels] = 0
    return own - probabilities.max(axis=1)


def _grid_side(model: Model) -> int:
    """As fine as time and memory allow."""
    machine = model.machine
    points = NUMBERS_HELD / max(len(machine.bias), machine.support.vectors.width)
    if machine.weights is None:
        points = min(points, KERNEL_VALUES * machine.n_cells / max(len(machine.support.rows), 1))
    return int(np.clip(math.sqrt(points), COARSEST_GRID, FINEST_GRID))


def _outlines(polygons: list[Array], offsets: list[Array]) -> list[Array]:
    pairs = zip(polygons, offsets, strict=True)
    return [outline for points, starts in pairs for outline in np.split(points, starts[1:-1])]
