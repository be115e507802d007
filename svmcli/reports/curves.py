"""What happens at every cut through a ranking: the ROC and precision-recall curves."""

from dataclasses import dataclass

import numpy as np

from svmcli.kernels.features import Array


@dataclass(frozen=True, eq=False)
class Curve:
    """One point for each distinct value, from the highest down.

    At each, the rows with that value or more are called positive.
    """

    cuts: Array
    true_positives: Array
    false_positives: Array

    @staticmethod
    def of(values: Array, is_positive: Array, weights: Array | None = None) -> Curve:
        """Both kinds of row must be there."""
        order = np.argsort(values)[::-1]
        values, is_positive = values[order], is_positive[order]
        weights = np.ones(len(values)) if weights is None else weights[order]
        last_of_equals = np.append(values[1:] != values[:-1], True)
        return Curve(
            values[last_of_equals],
            np.where(is_positive, weights, 0).cumsum()[last_of_equals],
            np.where(is_positive, 0, weights).cumsum()[last_of_equals],
        )

    @property
    def recall(self) -> Array:
        return self.true_positives / self.true_positives[-1]

    @property
    def precision(self) -> Array:
        return self.true_positives / (self.true_positives + self.false_positives)

    @property
    def false_positive_rate(self) -> Array:
        return self.false_positives / self.false_positives[-1]

    @property
    def auc(self) -> float:
        """The chance that a positive row outranks a negative one, ties counting half."""
        return float(
            np.trapezoid(np.append(0, self.recall), np.append(0, self.false_positive_rate))
        )

    @property
    def average_precision(self) -> float:
        """The mean, over the positive rows, of the precision at the cut that first finds each."""
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def cut_below(self, point: int) -> float:
        """Halfway to the next lower value, so that rounding moves no row across it."""
        return float(self.cuts[point : point + 2].mean())
