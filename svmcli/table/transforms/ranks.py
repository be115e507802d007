"""The map of `--scale rank`: the mean of a value's standard score z and its standardised rank.

The rank is interpolated between knots at the column's quantiles, and is level beyond the outer
ones. The standard score keeps the map strictly rising, so it has an inverse.
"""

import numpy as np

from svmcli.kernels.features import Array

KNOTS = 33  # for each column; one with fewer different values repeats its last


def learn_ranks(scores: Array, weights: Array) -> tuple[Array, Array]:
    """Columns x KNOTS of standard scores, and of the standardised ranks at those."""
    knots, ranks = np.empty((2, scores.shape[1], KNOTS))
    shares = np.linspace(0, 1, KNOTS) * (1 - 1e-12)
    for position, column in enumerate(scores.T):
        values, places = np.unique(column, return_inverse=True)
        share_at = np.bincount(places, weights) / weights.sum()
        reached = share_at.cumsum()
        centred = reached - share_at / 2 - 0.5  # tied values share their middle rank
        deviation = np.sqrt(share_at @ centred**2) if len(values) > 1 else 1.0
        chosen = np.unique(reached[:-1].searchsorted(shares))
        chosen = chosen.take(np.arange(KNOTS), mode="clip")
        knots[position], ranks[position] = values[chosen], centred[chosen] / deviation
    return knots, ranks


def even_out(scores: Array, knots: Array, ranks: Array) -> Array:
    return (scores + _interpolated(scores, knots, ranks)) / 2


def restore(evened: Array, knots: Array, ranks: Array) -> Array:
    """The standard scores that `even_out` takes to these values."""
    return 2 * evened - _interpolated(evened, (knots + ranks) / 2, ranks)


def _interpolated(values: Array, knots: Array, heights: Array) -> Array:
    result = np.empty(values.shape)
    for position, column in enumerate(values.T):
        result[:, position] = np.interp(column, knots[position], heights[position])
    return result
