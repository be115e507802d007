"""What a solver returns, and the duality gap that proves how good it is."""

from dataclasses import dataclass

import numpy as np

from svmcli.kernels.features import Array
from svmcli.solvers.problem import Terms

BALANCED = 1e-9  # of the alphas' sum: the most by which the dual's equalities may be off
EXACT = 1e-9  # the gap to which small problems are solved, whatever was asked


@dataclass(frozen=True, eq=False)
class Solution:
    alpha: Array  # one for each term
    bias: Array
    weights: Array | None  # functions x features; None in a kernel's space
    products: Array  # W W', functions x functions
    primal: float
    dual: float | None  # a lower bound on the optimum, where there is one
    stretch: float = 1.0  # in a kernel's space, W is this multiple of what the alphas give
    finished: bool = True  # the solver met its own stopping rule
    shortfall: float = np.inf  # the most by which a term misses its margin

    @property
    def gap(self) -> float:
        return np.inf if self.dual is None else relative_gap(self.primal, self.dual)


def relative_gap(primal: float, dual: float) -> float:
    difference = float(primal) - float(dual)
    return (
        max(difference, 0.0) / max(abs(float(primal)), 1e-300)
        if np.isfinite(difference)
        else np.inf
    )


def certify(
    terms: Terms,
    alpha: Array,
    bias: Array,
    scores: Array,
    weights: Array | None = None,
    alpha_weights: Array | None = None,
    may_stretch: bool = True,
) -> Solution:
    """Score a primal point, given its rows' scores, and balanced alphas.

    A linear solver gives its `weights` and those that its alphas imply. In a kernel's space they
    are the same, and their norm follows from the scores.
    """
    if weights is None or alpha_weights is None:
        products = terms.coefficients(alpha, len(scores)).T @ scores
        dual_square = square = products.trace()
    else:
        products = weights @ weights.T
        square, dual_square = products.trace(), np.vdot(alpha_weights, alpha_weights)
    excess = terms.signed_sums(alpha) + terms.bias_reward
    feasible = np.abs(excess).max(initial=0) <= BALANCED * alpha.sum()
    gain = terms.gain(alpha) - abs(excess @ bias) if feasible else -np.inf
    # Far from the optimum, a fraction of the alphas gives a better bound than all of them.
    share = (
        1.0
        if terms.bias_reward.any() or gain >= dual_square
        else max(gain, 0) / max(dual_square, 1e-300)
    )
    dual = share * gain - share**2 * dual_square / 2 if share else 0.0
    values = terms.values(scores, bias)

    def objective(stretch: float) -> float:
        loss = terms.loss(terms.margin - stretch * values)
        return stretch**2 * square / 2 - stretch * (terms.bias_reward @ bias) + loss

    # At a large C, rows that miss the margin by rounding cost more than a step back from them.
    stretch, primal = 1.0, objective(1.0)
    close = (alpha < terms.cap) & (values < terms.margin) & (values > 0.999 * terms.margin)
    if may_stretch and close.any():
        candidate = (terms.margin[close] / values[close]).max() + 1e-14
        if (lower := objective(candidate)) < primal - EXACT * abs(primal):
            stretch, primal = candidate, lower
    stretched = None if weights is None else stretch * weights
    bias, products = stretch * bias, stretch**2 * products
    shortfall = (terms.margin - stretch * values).max()
    return Solution(alpha, bias, stretched, products, primal, dual, stretch, shortfall=shortfall)
