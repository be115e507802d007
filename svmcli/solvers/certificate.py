"""What a solver returns, and the duality gap that proves how good it is."""

from dataclasses import dataclass

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array
from svmcli.solvers.problem import Terms

BALANCED = 1e-9  # of the alphas' sum: the most by which the dual's equalities may be off
EXACT = 1e-9  # the gap to which small problems are solved, whatever was asked
OVERSHOOT = 1e-6  # of the objective: the most by which rounding may lift the bound above it
NEARLY = 0.999  # of its margin: a term that reaches this much may have missed by rounding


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
    solver: str = ""  # the one that found this answer
    iterations: int = 0  # that solver's Newton steps, sweeps or blocks

    @property
    def gap(self) -> float:
        return np.inf if self.dual is None else relative_gap(self.primal, self.dual)


def relative_gap(primal: float, dual: float) -> float:
    """Infinite where the bound proves nothing, so that a solver does not stop there."""
    difference = float(primal) - float(dual)
    if not np.isfinite(difference) or _broken(primal, dual):
        return np.inf
    return max(difference, 0.0) / max(abs(float(primal)), 1e-300)


def digits_done(gap: float, tol: float) -> float:
    """How far a gap has come from 1 to `tol`, on a scale of digits from 0 to 1."""
    return 1.0 if gap <= tol else float(np.log(min(gap, 1)) / np.log(min(tol, 0.1)))


def final_gap(primal: float, dual: float) -> float:
    """The gap of a result that will be shown and saved."""
    if _broken(primal, dual):
        raise SvmError(
            f"This fit cannot be trusted: its objective, {primal:.9g}, is below the bound that "
            f"should prove it, {dual:.9g}. If some columns are huge, use --scale standard. "
            "Otherwise this is a bug: please report it."
        )
    return relative_gap(primal, dual)


def _broken(primal: float, dual: float) -> bool:
    return dual - primal > OVERSHOOT * abs(primal)


def dual_bound(gain: float, square: float, excess: Array, bias: Array) -> float:
    """The dual objective of alphas with this gain and |W|^2: a bound, if they are balanced.

    `excess` is by how much they miss each bias's equality. What that could be worth is taken off.
    """
    return float(gain - square / 2 - np.abs(excess * bias).sum())


def is_balanced(excess: Array, alpha_sum: float) -> bool:
    return bool(np.abs(excess).max(initial=0) <= BALANCED * alpha_sum)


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
        square = products.trace()
        dual_square = np.vdot(alpha_weights, alpha_weights)
    dual = _best_bound(terms, alpha, bias, dual_square)
    values = terms.values(scores, bias)

    def objective(stretch: float) -> float:
        loss = terms.loss(terms.margin - stretch * values)
        return stretch**2 * square / 2 - stretch * (terms.bias_reward @ bias) + loss

    # At a large C, rows that miss the margin by rounding cost more than a step back from them.
    stretch, primal = 1.0, objective(1.0)
    close = (alpha < terms.cap) & (values < terms.margin) & (values > NEARLY * terms.margin)
    if may_stretch and close.any():
        candidate = (terms.margin[close] / values[close]).max() + 1e-14
        if (lower := objective(candidate)) < primal - EXACT * abs(primal):
            stretch, primal = candidate, lower
    stretched = None if weights is None else stretch * weights
    bias, products = stretch * bias, stretch**2 * products
    shortfall = (terms.margin - stretch * values).max()
    return Solution(alpha, bias, stretched, products, primal, dual, stretch, shortfall=shortfall)


def _best_bound(terms: Terms, alpha: Array, bias: Array, square: float) -> float:
    excess = terms.signed_sums(alpha) + terms.bias_reward
    may_shrink = not terms.bias_reward.any()  # then any fraction of the alphas is feasible too
    gain = terms.gain(alpha)
    if not is_balanced(excess, alpha.sum()):
        return 0.0 if may_shrink else -np.inf
    if may_shrink and gain <= 0:
        return 0.0
    # Far from the optimum, a fraction of the alphas gives a better bound than all of them.
    share = gain / square if may_shrink and gain < square else 1.0
    return dual_bound(share * gain, share**2 * square, share * excess, bias)
