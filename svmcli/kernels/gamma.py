"""How far apart rows are, and from that the values of `--gamma scale` and `--gamma auto`."""

import numpy as np

from svmcli.kernels.features import Array, Features, Sparse
from svmcli.settings import Settings

SORTED_CELLS = 2**22  # a larger table's mean distance is that of a sample


def usual_gamma(settings: Settings, features: Features, weights: Array) -> float:
    if settings.gamma == "auto":
        return 1 / features.width
    if settings.kernel == "laplace":
        spread = mean_distances(features, weights).sum()
    else:
        spread = _summed_variance(features, weights / weights.sum())
    return float(1 / spread) if spread > 1e-200 else 1.0


def _summed_variance(features: Features, shares: Array) -> float:
    """The number of features times the variance of all their values together."""
    mean = float(features.combine(shares[:, None]).mean())
    if abs(mean) > 100 and features.width == features.dense.shape[1]:  # or the squares cancel
        features, mean = features.shifted(np.array(mean)), 0.0
    return shares @ features.squared_norms() - features.width * mean**2


def mean_distances(features: Features, weights: Array) -> Array:
    """For each feature, the mean of |x - z| over all pairs of rows.

    In sorted order, each value is added once for every value below it and subtracted once for
    every value above, so no pair need be formed.
    """
    rows = slice(0, None, 1 + features.cells // SORTED_CELLS)
    features = features.take(rows)
    shares = weights[rows] / weights[rows].sum()
    columns = np.ascontiguousarray((features.dense - features.dense[0]).T)
    order = columns.argsort(axis=1)
    ordered = shares[order]
    balance = 2 * ordered.cumsum(axis=1) - ordered - 1
    numbers = 2 * (np.take_along_axis(columns, order, 1) * ordered * balance).sum(axis=1)
    level_shares = Features(features.dense[:, :0], features.codes, features.levels)
    ones = level_shares.combine(shares[:, None])[0]
    sparse = () if features.sparse is None else _sparse_distances(features.sparse, shares)
    return np.concatenate([numbers, 2 * ones * (1 - ones), sparse])


def _sparse_distances(matrix: Sparse, shares: Array) -> Array:
    """As for dense columns. The zeros add nothing, but lie below every positive value."""
    cells = matrix.tocoo()
    order = np.lexsort((cells.data, cells.col))
    width = matrix.shape[1]
    columns = cells.col[order]
    values = cells.data[order]
    ordered = shares[cells.row[order]]
    stored = np.bincount(columns, ordered, width)
    reached = ordered.cumsum() - (stored.cumsum() - stored)[columns]
    reached += np.where(values > 0, 1 - stored[columns], 0)
    return 2 * np.bincount(columns, values * ordered * (2 * reached - ordered - 1), width)
