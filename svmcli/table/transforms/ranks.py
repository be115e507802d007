"""The map of `--scale rank`: the mean of a value's standard score z and its standardised rank.

The rank is interpolated between knots at the column's quantiles, and is level beyond the outer
ones. The standard score keeps the map strictly rising, so it has an inverse.
"""

import numpy as np

from svmcli.kernels.features import Array

KNOTS = 33  # for each column; one with fewer different values repeats its last
PRIOR_ROWS = 5  # of the column's usual slope, added to each stretch between knots
NOISE = 0.5  # in the logarithm of a squared slope: less than this moves nothing
MOST_STRETCH = 2.5  # in that logarithm


def learn_ranks(scores: Array, weights: Array) -> tuple[Array, Array]:
    """Columns x KNOTS of standard scores, and of the standardised ranks at those."""
    knots, ranks = np.empty((2, scores.shape[1], KNOTS))
    shares = np.linspace(0, 1, KNOTS) * (1 - 1e-12)
    for position, column in enumerate(scores.T):
        values, places = np.unique(column, return_inverse=True)
        share_at = np.bincount(places, weights) / weights.sum()
        # A value that fills most rows, as 0 often does, would leave the others no room.
        room = np.minimum(share_at, max(1 - share_at.max(), 1e-9))
        reached = room.cumsum() / room.sum()
        centred = reached - room / room.sum() / 2  # tied values share their middle rank
        centred -= share_at @ centred
        deviation = np.sqrt(share_at @ centred**2) if len(values) > 1 else 1.0
        chosen = np.unique(reached[:-1].searchsorted(shares))
        chosen = chosen.take(np.arange(KNOTS), mode="clip")
        knots[position] = values[chosen]
        ranks[position] = centred[chosen] / deviation
    return knots, ranks


def even_out(scores: Array, knots: Array, ranks: Array) -> Array:
    return (scores + _interpolated(scores, knots, ranks)) / 2


def restore(evened: Array, knots: Array, ranks: Array) -> Array:
    """The standard scores that `even_out` takes to these values."""
    return 2 * evened - _interpolated(evened, (knots + ranks) / 2, ranks)


def stretched(heights: Array, values: Array, squared_slopes: Array) -> Array:
    """New heights for the knots: further apart where a function is steep, closer where flat.

    `values` and the function's `squared_slopes` there are rows x columns.
    """
    result = np.empty(heights.shape)
    for position, edges in enumerate(heights):
        squares = squared_slopes[:, position]
        steps = np.diff(edges)
        distinct = edges[: np.count_nonzero(steps) + 1]
        if len(distinct) > 2 and squares.any():
            ratios = np.log(_local_means(distinct, values[:, position], squares / squares.mean()))
            excess = np.clip(np.abs(ratios) - NOISE, 0, MOST_STRETCH)
            steps[: len(ratios)] *= np.exp(np.sign(ratios) * excess)
        result[position] = edges[0] + np.append(0, steps.cumsum())
    return result


def _local_means(edges: Array, values: Array, amounts: Array) -> Array:
    """The mean amount between each two edges, smoothed, and drawn towards 1 where rows are few."""
    count = len(edges) - 1
    # A value on an edge counts half on either side.
    sides = [edges.searchsorted(values, side) - 1 for side in ("left", "right")]
    bins = np.clip(np.concatenate(sides), 0, count - 1)
    totals, rows = (
        np.convolve(np.bincount(bins, weights, count), [0.25, 0.5, 0.25])[1:-1]
        for weights in (np.tile(amounts, 2), None)
    )
    return (totals + PRIOR_ROWS) / (rows + PRIOR_ROWS)


def moved(evened: Array, heights: Array, new_heights: Array) -> Array:
    """What `even_out` would have given, had its knots' heights been the new ones."""
    return evened + _interpolated(evened, heights, new_heights - heights)


def _interpolated(values: Array, knots: Array, heights: Array) -> Array:
    result = np.empty(values.shape)
    for position, column in enumerate(values.T):
        result[:, position] = np.interp(column, knots[position], heights[position])
    return result
