"""Newton's method for the terms near their margin, where a large C makes SMO crawl.

The proximal point method (Li, Sun and Toh's SSNAL, 2018): each round maximises the dual less
|alpha - centre|^2 / (2 sigma), then moves the centre there and raises sigma. A round's primal is

    minimise over (w, b)  1/2 w'Qw - reward . b + sum over t of smooth_t(shortfall_t),

in which each hinge is rounded off: its slope is the alpha that the shortfall asks for. That is
piecewise quadratic, so Newton steps end at its exact minimum, and their linear systems hold only
the terms whose alphas are inside their box.
"""

from dataclasses import dataclass

import numpy as np

from svmcli.kernels.features import Array
from svmcli.runtime import Control
from svmcli.solvers.kernel.cache import KernelMatrix
from svmcli.solvers.kernel.variables import estimated_gap
from svmcli.solvers.linear.cholesky import factorise
from svmcli.solvers.problem import Terms

FIRST_SIGMA = 3  # caps for each unit of margin; with less, nearly all terms start out free
GROWTH = 5  # of sigma, from one round to the next
MOST_ROUNDS = 20
MOST_STEPS = 500  # in one round
HALVINGS = 30  # of the interval that holds the best step length
NOISE = 50  # times the typical rounding error of a score: no violation below it can be trusted
AT_ZERO, FREE, AT_CAP = range(3)


@dataclass(eq=False)
class Newton:
    """`w` is in the alphas' space, and `shortfall` is each term's at (w, bias)."""

    terms: Terms  # whose bias rewards include the alphas of any terms that were left out
    matrix: KernelMatrix
    rows: Array  # of the matrix, which the terms' rows stand for
    w: Array
    bias: Array
    shortfall: Array
    control: Control

    def run(self, allowed: float) -> tuple[Array, Array]:
        """Alphas and biases with this violation, or those of the last round that was finished."""
        alpha, bias = self.w, self.bias
        sigma = FIRST_SIGMA * self.terms.cap / self.terms.scale
        for _ in range(MOST_ROUNDS):
            if not self._round(alpha, sigma):
                break
            violation = np.abs((self.w - alpha) / sigma).max()
            alpha, bias = np.clip(self.w, 0, self.terms.cap), self.bias
            slopes = self.shortfall - self.terms.softness * alpha
            self.control.report(estimated_gap(self.terms, alpha, slopes))
            if violation <= max(allowed, NOISE * self.matrix.rounding * np.linalg.norm(alpha)):
                break
            sigma = GROWTH * sigma
        return alpha, bias

    def _round(self, centre: Array, sigma: Array) -> bool:
        terms, give = self.terms, self.terms.softness + 1 / sigma

        def asked(shortfall: Array) -> Array:
            return (shortfall + centre / sigma) / give

        def pieces(alpha: Array) -> Array:
            return np.select([alpha <= 0, alpha < terms.cap], [AT_ZERO, FREE], AT_CAP)

        # The centre's free terms are the best guess at this round's, so its step is taken whole.
        piece = pieces(centre)
        for taken in range(MOST_STEPS):
            index = np.flatnonzero(piece == FREE)
            if self.control.expired or not self.control.has_memory(24 * len(index) ** 2):
                return False
            alpha = np.where(piece == AT_CAP, terms.cap, 0)
            alpha[index] = asked(self.shortfall)[index]
            goal, shift = self._direction(alpha, index, give)
            step = goal - self.w
            curved = self._times_q(step)
            gained = curved + terms.values(np.zeros((len(self.rows), terms.functions)), shift)
            # If no term leaves its piece of the quadratic, the whole step is exact.
            exact = np.array_equal(pieces(asked(self.shortfall - gained)), piece)
            low, high = 0.0, 1.0
            for _ in range(HALVINGS if taken and not exact else 0):
                length = (low + high) / 2
                alpha = np.clip(asked(self.shortfall - length * gained), 0, terms.cap)
                slope = (self.w + length * step - alpha) @ curved - self._excess(alpha) @ shift
                low, high = (length, high) if slope < 0 else (low, length)
            self.w = goal - (1 - high) * step
            self.bias = self.bias + high * shift
            self.shortfall = self.shortfall - high * gained
            if exact or high <= 0.5**HALVINGS:  # the latter when rounding leaves no way down
                return exact
            piece = pieces(asked(self.shortfall))
        return False

    def _direction(self, alpha: Array, index: Array, give: Array) -> tuple[Array, Array]:
        """Where w goes, and how far the biases move, if the free terms stay the same."""
        free = self.terms.take(index)
        biases = np.eye(len(self.bias))
        matrix = self.matrix.among(self.rows[free.row])
        classes = np.eye(free.functions)
        uses = free.sign[:, None] if free.rival is None else classes[free.own] - classes[free.rival]
        matrix *= uses @ uses.T
        np.einsum("ii->i", matrix)[:] += give[index]
        solve = factorise(matrix)
        change = solve(-self._times_q(alpha - self.w)[index])
        shift = np.zeros(len(biases))
        if len(biases):
            # The biases' equalities are met through their Schur complement.
            border = uses * biases[free.own] if free.rival is None else uses
            solved = np.array([solve(column) for column in border.T])
            schur = solved @ border
            schur += 1e-12 * (schur.trace() or 1.0) * biases  # for a bias that no free term holds
            shift = np.linalg.solve(schur, self._excess(alpha) + change @ border)
            change -= shift @ solved
        goal = alpha.copy()
        goal[index] += change
        return goal, shift

    def _times_q(self, alpha: Array) -> Array:
        coefficients = self.terms.coefficients(alpha, len(self.rows))
        return self.terms.values(self.matrix.sums(self.rows, self.rows, coefficients))

    def _excess(self, alpha: Array) -> Array:
        return self.terms.signed_sums(alpha) + self.terms.bias_reward
