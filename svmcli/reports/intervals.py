"""95% intervals: how far a figure could be from its value on all rows of this kind.

They come from formulas, not from resampling, so rows can stream by and a run repeats.
"""

import math

import numpy as np

from svmcli.kernels.features import Array
from svmcli.reports.curves import Curve

Interval = tuple[float, float]

Z = 1.959964  # 95% of a normal distribution lies within this many deviations


def of_shares(shares: Array, counts: Array, shared: bool = False) -> Interval:
    """Of the mean of these shares, each of so many rows. NaN ones are left out.

    Each has Wilson's interval, and their errors add in squares. If the shares rest on `shared`
    rows, each mistake counts against two of them.
    """
    known = np.isfinite(shares)
    shares, counts = shares[known], counts[known]
    middle = (counts * shares + Z**2 / 2) / (counts + Z**2)
    reach = Z * np.sqrt(counts * shares * (1 - shares) + Z**2 / 4) / (counts + Z**2)
    scale = math.sqrt(2 if shared and len(shares) > 1 else 1) / len(shares)
    below = scale * np.linalg.norm(shares - (middle - reach))
    above = scale * np.linalg.norm(middle + reach - shares)
    return max(0.0, float(shares.mean() - below)), min(1.0, float(shares.mean() + above))


def rows_behind_auc(curve: Curve) -> float:
    """The rows that would make a plain share as uncertain as this AUC, by DeLong's variance."""
    auc, variance = curve.auc, 0.0
    positives, negatives = curve.true_positives, curve.false_positives
    for own, others, mean in ((positives, negatives, 1 - auc), (negatives, positives, auc)):
        outranked_by = (others - np.diff(others, prepend=0) / 2) / others[-1]
        variance += np.diff(own, prepend=0) @ (outranked_by - mean) ** 2 / own[-1] ** 2
    # The estimate collapses when a few rows all rank well, so credit at most what chance would.
    most = 3 * float(min(positives[-1], negatives[-1]))
    return min(most, auc * (1 - auc) / variance) if 0 < auc < 1 and variance else most


class Mean:
    """The mean of values that are never negative, such as losses."""

    def __init__(self) -> None:
        self.count, self.total, self.squares = 0, 0.0, 0.0

    def add(self, values: Array) -> None:
        self.count += len(values)
        self.total += float(values.sum())
        self.squares += float(values @ values)

    @property
    def value(self) -> float:
        return self.total / self.count

    @property
    def interval(self) -> Interval:
        """Even on a log scale, since a few large values skew the mean."""
        if not self.total or self.count < 2:
            return math.nan, math.nan
        relative = max(0, self.squares / self.total / self.value - 1) / (self.count - 1)
        factor = math.exp(Z * math.sqrt(relative))
        return self.value / factor, self.value * factor


class R2:
    """The delta method on log(mean squared error / variance), which move together."""

    def __init__(self) -> None:
        self.origin: float | None = None  # targets are measured from the first, to keep digits
        self.products = np.zeros((4, 4))

    def add(self, targets: Array, errors: Array) -> None:
        if self.origin is None:
            self.origin = float(targets[0])
        shifted = targets - self.origin
        powers = np.array([np.ones(len(errors)), errors**2, shifted, shifted**2])
        self.products += powers @ powers.T

    @property
    def interval(self) -> Interval:
        count = self.products[0, 0]
        _, error, mean, square = self.products[0] / count
        with np.errstate(all="ignore"):
            variance = square - mean**2
            # A row's influence is e^2 / error - (y - mean)^2 / variance, here by powers.
            influence = np.array([-(mean**2), variance / error, 2 * mean, -1]) / variance
            factor = np.exp(Z * np.sqrt(abs(influence @ self.products @ influence)) / count)
            return float(1 - error / variance * factor), float(1 - error / variance / factor)
