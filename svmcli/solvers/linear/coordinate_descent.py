"""Dual coordinate descent (Hsieh et al., 2008) on a working set, with momentum between sweeps.

Solves the problem of `Terms`, keeping W = Z' alpha. A round sweeps in random order over the terms
that may still move, which with many classes are a few rivals of each row. Then it scores all rows,
certifies that answer and picks the next working set. Before each sweep everything carries on
along its last change, by a factor that grows until the dual objective falls.

The biases stay free as the multipliers of an augmented Lagrangian: each acts as the weight of a
constant feature, whose origin moves to where that weight points. Stops at a duality gap of `tol`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from svmcli.kernels.features import Array
from svmcli.runtime import Control
from svmcli.solvers.certificate import Solution
from svmcli.solvers.linear import sweeps
from svmcli.solvers.linear.linear_problem import LinearProblem

MULTIPLIER_STEP = 0.3  # of a row's mean squared norm
MULTIPLIER_SWEEPS = 5  # between moves of the biases' origin
STEADY = 0.1  # the most by which a steady excess changes from round to round
HALF_MOMENTUM = 10  # sweeps after which the factor is one half
FEWEST_SWEEPS = 3  # in a round
ROUND_GOAL = 0.1  # of its first worst violation, at which a round may end
ENTERING = 2  # terms for each row that may join the working set in one round, at least
REACH = 0.05  # of a typical margin: terms further than this from moving are left out
SWEEP_VISITS = 300  # what starting a sweep costs, in visits to a term
PATIENCE = 100  # rounds in a row in which neither bound improves make a stall


def solve(
    problem: LinearProblem,
    tol: float,
    control: Control,
    round_visits: float,
    allowed_visits: Callable[[float], float],
    start: Solution | None = None,
) -> Solution:
    """Work is counted in visits to a term: `round_visits` is what a round's scoring is worth.

    Gives up unfinished once it has spent more than is allowed for the gap that it has reached.
    """
    descent = _Descent(problem, start)
    best, best_index, waited, spent = None, None, 0, 0.0
    lowest, highest = np.inf, -np.inf
    while True:
        first_worst, visited = 0.0, 0
        for count, visits in enumerate(descent.sweep_working_set(), 1):
            first_worst = first_worst or descent.worst
            visited = visited + visits + SWEEP_VISITS
            # Most of the time goes to sweeps, unless this working set is already nearly solved.
            enough = visited > 3 * round_visits or descent.worst <= ROUND_GOAL * first_worst
            if (enough and count >= FEWEST_SWEEPS) or control.expired:
                break
        now, index = descent.check()
        spent += visited + round_visits
        assert now.dual is not None
        waited = 0 if now.primal < lowest or now.dual > highest else waited + 1
        lowest, highest = min(lowest, now.primal), max(highest, now.dual)
        if best is None or now.gap < best.gap or now.primal < best.primal:
            best, best_index = now, index
        control.report(min(best.gap, 1.0))
        fruitless = waited > PATIENCE or spent > allowed_visits(best.gap)
        if best.gap <= tol or fruitless or control.expired:
            break
    alpha = np.zeros(len(problem.terms))
    alpha[best_index] = best.alpha
    return replace(best, alpha=alpha, solver="coordinate descent", iterations=descent.sweeps)


class _Descent:
    """`history` and `bias` have two rows: the present values, and those of one sweep ago.

    `origin` holds the multipliers. `age` counts the sweeps since momentum last started.
    """

    def __init__(self, problem: LinearProblem, start: Solution | None) -> None:
        self.features, self.terms = features, terms = problem.features, problem.terms
        self.rows = sweeps.unpacked(features)
        self.norms = features.squared_norms()
        # Under a small cap every step is small, and the bias needs a larger constant to move.
        stiffness = max(self.norms.mean(), 0.01 * terms.scale / terms.cap.mean())
        self.constant = float(MULTIPLIER_STEP * stiffness) if len(terms.bias_reward) else 0.0
        self.alpha = terms.first_alphas() if start is None else np.minimum(start.alpha, terms.cap)
        self.before = self.alpha.copy()
        self.random = np.random.default_rng(0)
        count = min(len(terms), ENTERING * len(features))
        sample = self.random.choice(len(terms), count, replace=False)
        self.working = np.union1d(np.flatnonzero(self.alpha), sample)
        first = LinearProblem(features, terms.take(self.working))
        weights, excess = first.split(first.adjoint(self.alpha[self.working]))
        # A sparse row touches few columns, so it pays to keep each column's weights together.
        by_row = 2 * features.dense.size > features.cells
        self.history = np.tile((weights if by_row else weights.T).ravel(), (2, 1))
        self.weights = self.history[0].reshape(weights.shape, order="C" if by_row else "F")
        self.origin = np.zeros(max(terms.functions, len(excess)))
        self.bias = np.zeros((2, len(self.origin)))
        self.origin[: len(excess)] = 0 if start is None else start.bias
        self.bias[:, : len(excess)] = self.constant * (excess + terms.bias_reward)
        self.bias += self.origin
        self.excess = np.zeros(len(self.origin))
        self.least_constant = self.constant
        self.sweeps, self.age, self.worst = 0, 0, np.inf

    def sweep_working_set(self) -> Iterator[int]:
        """Sweep for as long as the caller asks, yielding how many terms are still awake."""
        if self.constant:
            self._adapt_constant()
        runs, self.table = sweeps.packed(self.terms.take(self.working), self.norms + self.constant)
        self.table["alpha"] = self.alpha[self.working]
        self.table["before"] = self.before[self.working]
        active = np.arange(len(runs))
        bias = self.bias[0]
        self.worst = np.inf
        square = np.inf
        while True:
            if self.sweeps % MULTIPLIER_SWEEPS == 0:
                drift = bias - self.origin
                self.origin += drift
                self.bias += drift
                square = np.inf  # the objective is now another
            self.random.shuffle(active)
            momentum = self.age / (self.age + HALF_MOMENTUM)
            sweeps.carry_on(self.history, momentum)
            sweeps.carry_on(self.bias, momentum)
            state = runs, self.table, self.weights, bias
            staying, awake, self.worst, gained = sweeps.sweep(
                self.rows, state, self.constant, momentum, active, self.worst
            )
            active, self.sweeps = active[:staying], self.sweeps + 1
            previous = square
            square = self.history[0] @ self.history[0]
            if self.constant:
                square += bias @ bias / self.constant
            # The dual fell if its gain rose by less than |w|^2 / 2 did. Momentum then starts anew.
            self.age = self.age + 1 if gained >= (square - previous) / 2 else 0
            yield awake

    def _adapt_constant(self) -> None:
        """With no free term to stop it, a bias creeps at a steady rate. That rate then doubles."""
        before = self.excess
        self.excess = (self.bias[0] - self.origin) / self.constant
        steady = np.linalg.norm(self.excess - before) < STEADY * np.linalg.norm(before)
        constant = 2 * self.constant if steady else max(self.constant / 2, self.least_constant)
        self.bias[:] = self.origin + (self.bias - self.origin) * (constant / self.constant)
        self.constant = constant

    def check(self) -> tuple[Solution, Array]:
        """Certify, and renew the working set. The solution is for the terms at these positions."""
        self.alpha[self.working] = self.table["alpha"]
        self.before[self.working] = self.table["before"]
        terms = self.terms
        reach = min(self.worst, REACH * self.terms.scale)
        weights = self.weights.copy("K")
        bias = self.bias[0, : len(terms.bias_reward)].copy()
        scores = self.features.dot(weights)
        marked = np.ones(len(terms), bool)
        if terms.rival is not None:  # most rivals have neither loss nor alpha, and so add nothing
            marked = self.alpha > 0
            marked[self.working] = True
            lead = terms.margin[0] + reach
            sweeps.mark_close(scores, self.bias[0], terms.row, terms.own, terms.rival, lead, marked)
        index = np.flatnonzero(marked)
        terms = terms.take(index)
        alpha = self.alpha[index]
        before = self.before[index]
        shortfall = terms.margin - terms.values(scores, bias)
        used = (alpha > 0) | (before > 0)
        entering = np.flatnonzero((shortfall > -reach) & ~used)
        most = max(ENTERING * len(scores), int(np.count_nonzero(self.table["alpha"])))
        if len(entering) > most:  # solving for the worst tends to satisfy many of the others
            entering = entering[np.argpartition(shortfall[entering], -most)[-most:]]
        # A term that is held at its cap keeps its alpha without being visited.
        used &= (alpha < terms.cap) | (before < terms.cap) | (shortfall <= reach)
        used[entering] = True
        self.working = index[used] if used.any() else index[:1]
        problem = LinearProblem(self.features, terms)
        return problem.certify_scored(weights, bias, alpha, scores), index
