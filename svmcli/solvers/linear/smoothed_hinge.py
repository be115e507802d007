"""What screening follows: the problem with each hinge's corner rounded over a width h.

Its alphas follow from v alone, alpha = cap * clip(shortfall / h + 1/2, 0, 1), so a block of rows
carries no state from pass to pass. Only terms in the corner have curvature, which makes Newton
steps cheap. A squared hinge is round already, and has h = 0.

Each pass is a pure function of one block with a small result; the blocks' results add up.
"""

from typing import Any, NamedTuple

import numpy as np

from svmcli.kernels.features import Array
from svmcli.solvers.linear.linear_problem import LinearProblem

NEAR = 1.5  # widths from the margin, so one on either side of the corner
LENGTHS_PER_OCTAVE = 8
STEP_LENGTHS = np.append(0, 2.0 ** np.arange(-40, 3, 1 / LENGTHS_PER_OCTAVE))


class Survey(NamedTuple):
    loss: float  # of the true hinges
    gain: float
    smoothing: float  # the part of the duality gap that is due to h
    alpha_sum: float
    terms: int
    near: int
    implied: Array  # Z' alpha
    tilt: Array  # the part of that which grows as 1 / h
    curvature: Array


def alphas(block: LinearProblem, v: Array, width: float) -> tuple[Array, Array, Array]:
    """Each term's shortfall, its alpha, and that alpha's slope while in the corner."""
    terms = block.terms
    shortfall = terms.margin - block.forward(v)
    slope = terms.cap / width if width else 1 / terms.softness
    return shortfall, np.minimum(np.maximum((shortfall + width / 2) * slope, 0), terms.cap), slope


def survey(v: Array, width: float, _: int, block: LinearProblem) -> Survey:
    terms = block.terms
    shortfall, alpha, slope = alphas(block, v, width)
    inside = terms.is_free(alpha)
    index = np.flatnonzero(inside)
    if 2 * len(index) > len(terms):  # not worth a copy of the rows
        corner = block
        weights = np.where(inside, slope, 0)
        misses = shortfall
    else:
        corner = block.take(index)
        weights = slope[index]
        misses = shortfall[index]
    loss = terms.loss(shortfall)
    return Survey(
        loss,
        terms.gain(alpha),
        loss - alpha @ shortfall if width else 0.0,
        alpha.sum(),
        len(terms),
        int(np.count_nonzero(np.abs(shortfall) < NEAR * width)),
        block.adjoint(alpha),
        corner.adjoint(weights * misses),
        corner.curvature(weights),
    )


def slopes(v: Array, step: Array, width: float, _: int, block: LinearProblem) -> tuple[Array]:
    """The loss's derivative along a step, at each of STEP_LENGTHS.

    It bends wherever a term enters or leaves the corner, so a histogram of those bends gives it.
    """
    shortfall, alpha, slope = alphas(block, v, width)
    rate, depth = block.forward(step), shortfall + width / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = depth / rate, (depth - block.terms.cap / slope) / rate
    enters, leaves = np.minimum(*ends), np.maximum(*ends)
    index = np.flatnonzero((leaves > 0) & (enters < STEP_LENGTHS[-1]) & (rate != 0))
    # The second derivative rises by `bend` where a term enters, and falls by it where it leaves.
    bend = slope[index] * rate[index] ** 2
    bends, count = np.append(bend, -bend), len(STEP_LENGTHS)
    at = np.clip(np.append(enters[index], leaves[index]), 0, 2 * STEP_LENGTHS[-1])
    # Each bend counts from the first of the lengths beyond it. A logarithm finds that quickest.
    octaves = np.log2(np.maximum(at / STEP_LENGTHS[1], 2 ** (-0.5 / LENGTHS_PER_OCTAVE)))
    bins = np.where(at > 0, (octaves * LENGTHS_PER_OCTAVE + 2).astype(np.intp), 0)
    bent = np.bincount(bins, bends, count)[:count].cumsum()
    offset = np.bincount(bins, bends * at, count)[:count].cumsum()
    return (STEP_LENGTHS * bent - offset - alpha @ rate,)


def gather(
    v: Array, width: float, tried: list[Array], most: int, key: int, block: LinearProblem
) -> tuple[Any, ...]:
    """The terms near the corner, or that an earlier answer moved there; the others' sums."""
    shortfall, alpha, _ = alphas(block, v, width)
    near = np.abs(shortfall) < NEAR * width
    for attempt, answer in enumerate(tried, 1):
        moved = (block.terms.margin - block.forward(answer)) * np.sign(shortfall) < width / 2
        # A bad answer moves very many terms, so the nearer ones join first.
        near |= moved & (np.abs(shortfall) < 8**attempt * width)
    index = np.flatnonzero(near)[:most]
    guess = alpha[index]
    alpha[index] = 0
    return key, index, block.take(index), guess, (block.adjoint(alpha), block.terms.gain(alpha))


def true_loss(v: Array, _: int, block: LinearProblem) -> tuple[float]:
    return (block.terms.loss(block.terms.margin - block.forward(v)),)
