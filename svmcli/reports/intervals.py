"""95% intervals: how far a figure could be from its value on all rows of this kind.

They come from formulas, not from resampling, so rows can stream by and a run repeats.
"""

import math
from typing import NamedTuple

import numpy as np

from svmcli.kernels.features import Array
from svmcli.reports.curves import Curve

Z = 1.959964  # 95% of a normal distribution lies within this many deviations


class Estimate(NamedTuple):
    """A figure and the ends of its interval. What is undefined is NaN."""

    value: float
    low: float = math.nan
    high: float = math.nan


def of_count(count: int, rows: int) -> Estimate:
    return of_shares(np.array([count / rows]), np.array([rows]))


def of_shares(shares: Array, counts: Array, shared: bool = False) -> Estimate:
    """The mean of these shares, each of so many rows. NaN ones are left out.

    Each has Wilson's interval, and their errors add in squares. If the shares rest on `shared`
    rows, each mistake counts against two of them.
    """
    known = np.isfinite(shares)
    if not known.any():
        return Estimate(math.nan)
    shares, counts = shares[known], counts[known]
    middle = (counts * shares + Z**2 / 2) / (counts + Z**2)
    reach = Z * np.sqrt(counts * shares * (1 - shares) + Z**2 / 4) / (counts + Z**2)
    scale = math.sqrt(2 if shared and len(shares) > 1 else 1) / len(shares)
    mean = float(shares.mean())
    below = scale * float(np.linalg.norm(shares - (middle - reach)))
    above = scale * float(np.linalg.norm(middle + reach - shares))
    return Estimate(mean, max(0.0, mean - below), min(1.0, mean + above))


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


def of_mean(count: float, total: float, squares: float) -> Estimate:
    """Of values that are never negative, such as losses, given their sum and that of their squares.

    The interval is even on a log scale, since a few large values skew the mean.
    """
    mean = total / count
    if not total or count < 2:
        return Estimate(mean)
    relative_variance = max(0, squares / total / mean - 1) / (count - 1)
    factor = np.exp(Z * math.sqrt(relative_variance))
    return Estimate(mean, mean / factor, mean * factor)
