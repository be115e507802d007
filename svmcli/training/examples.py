"""Rows ready for a fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.table.statistics import pooled


@dataclass(frozen=True, eq=False)
class Examples:
    features: Features
    labels: Array | None  # positions in `classes`, or regression targets
    weights: Array | None  # all above 0
    rows: Array  # counted from 1
    classes: tuple[str, ...]  # empty unless classifying
    relevance: Array | None = None  # of each feature, once it is learnt

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def nbytes(self) -> int:
        """Roughly: eight for each stored value, and for each row's number, label and weight."""
        return 8 * (self.features.cells + 3 * len(self))

    def take(self, index: Array | slice) -> Examples:
        return replace(
            self,
            features=self.features.take(index),
            labels=None if self.labels is None else self.labels[index],
            weights=None if self.weights is None else self.weights[index],
            rows=self.rows[index],
        )

    @staticmethod
    def stack(chunks: list[Examples]) -> Examples:
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(chunk, name) for chunk in chunks])
            for name in ("labels", "weights", "rows")
            if getattr(chunks[0], name) is not None
        }
        features = Features.stack([chunk.features for chunk in chunks])
        return replace(chunks[0], features=features, **columns)


@dataclass(frozen=True, eq=False)
class Totals:
    """What a fit must know exactly of all the rows. It adds up over chunks."""

    rows: int
    weight: float
    classes: Array  # the weight of each; empty unless classifying
    mean: float = 0.0  # of the regression targets
    squares: float = 0.0  # of their deviations from it

    @staticmethod
    def of(examples: Examples) -> Totals:
        labels, weights = examples.labels, examples.row_weights
        totals = Totals(len(examples), float(weights.sum()), np.zeros(len(examples.classes)))
        if labels is None or not len(labels):
            return totals
        if examples.classes:
            return replace(totals, classes=np.bincount(labels, weights, len(examples.classes)))
        mean = float(np.average(labels, weights=weights))
        return replace(totals, mean=mean, squares=float(weights @ (labels - mean) ** 2))

    def __add__(self, other: Totals) -> Totals:
        weight, mean, squares = map(float, pooled(self, other))
        return Totals(self.rows + other.rows, weight, self.classes + other.classes, mean, squares)

    @property
    def deviation(self) -> float:
        return (self.squares / self.weight) ** 0.5 or 1.0
