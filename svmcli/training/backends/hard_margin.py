"""The hard margin: a soft one whose cost no alpha reaches, or the rows that rule it out."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.factor import gram_factor
from svmcli.kernels.features import Array, Features
from svmcli.kernels.fingerprints import fingerprints
from svmcli.model.decision_rule import DecisionRule
from svmcli.settings import Settings
from svmcli.solvers.certificate import Solution
from svmcli.solvers.choose import Solver
from svmcli.solvers.linear.linear_problem import LinearProblem
from svmcli.solvers.problem import Terms
from svmcli.training.formulations import terms_of
from svmcli.training.subproblems import Subproblem

COSTS = 10.0 ** np.arange(2, 15, 3)  # in units of one over the rows' spread
BINARY = DecisionRule("binary")
SUSPECTS = 1000  # rows searched for a witness at each cost, beyond the number of features


class Overlap(Exception):
    """Rows, by position among the examples, and their weights. None if only rounding objects."""

    def __init__(
        self, index: Array | None = None, weights: Array | None = None, equal: bool = False
    ) -> None:
        super().__init__(index, weights, equal)
        self.index, self.weights, self.equal = index, weights, equal


def solve(subproblem: Subproblem, settings: Settings, solver: Solver) -> tuple[Terms, Solution]:
    _refuse_twins(subproblem)
    sample = subproblem.source.take(slice(0, None, 1 + len(subproblem.index) // 200))
    if settings.kernel == "linear" and settings.bias:
        sample = sample.shifted(sample.dense.mean(axis=0))
    spread = float(solver.kernel.diagonal(sample).mean()) or 1.0
    unweighted = replace(subproblem, weights=np.ones(len(subproblem.index)))
    costs = COSTS * subproblem.rule.delta / spread
    for cost in costs:
        terms = terms_of(unweighted, settings, cost)
        solution = solver.solve(terms, settings.tol / 2)
        if (reached := 1 - solution.shortfall / subproblem.rule.delta) > 0:
            feasible = _stretched(solution, max(1.0, 1 / reached))
            settled = feasible.gap <= settings.tol and (solution.alpha < terms.cap).all()
            last = cost == costs[-1] and feasible.gap < 0.5
            if settled or last or solver.control.expired:
                return terms, replace(feasible, finished=feasible.gap <= settings.tol)
        elif solver.control.expired:
            raise SvmError("The time limit came before any separating hyperplane was found.")
        elif not solver.kernel.is_radial:  # those separate any distinct rows
            _refuse_overlap(subproblem, settings, solver, terms.row[solution.alpha > 0])
    raise Overlap


def _stretched(solution: Solution, factor: float) -> Solution:
    products = factor**2 * solution.products
    return replace(
        solution,
        weights=None if solution.weights is None else factor * solution.weights,
        bias=factor * solution.bias,
        stretch=factor * solution.stretch,
        products=products,
        primal=products.trace() / 2,
    )


def _refuse_twins(subproblem: Subproblem) -> None:
    """Equal rows of different classes. They are neighbours when sorted by a hash of their cells."""
    keys = fingerprints(subproblem.source)
    order = np.argsort(keys, kind="stable")
    suspects = (np.diff(keys[order]) == 0) & (np.diff(subproblem.labels[order]) != 0)
    for first in np.flatnonzero(suspects):
        pair = order[first : first + 2]
        one, other = subproblem.source.take(pair).to_dense()
        if np.array_equal(one, other):
            raise Overlap(subproblem.index[pair], np.ones(2), equal=True)


def _refuse_overlap(
    subproblem: Subproblem, settings: Settings, solver: Solver, rows: Array
) -> None:
    """A witness among some rows holds for all, and the soft margin's support is where to look."""
    linear = solver.kernel.name == "linear"
    rule = subproblem.rule
    most = SUSPECTS * rule.n_classes + 2 * subproblem.source.width if linear else 2 * SUSPECTS
    rows = np.sort(np.random.default_rng(0).permutation(np.unique(rows))[:most])
    features = subproblem.source.take(rows)
    labels = subproblem.labels[rows]
    if not linear:
        features = Features.of(gram_factor(solver.kernel, features, len(rows)))
    # Two classes that overlap are easier to understand than a conflict among several.
    trials = []
    for pair in combinations(np.unique(labels), 2):
        trials.append((np.flatnonzero(np.isin(labels, pair)), labels == pair[1], BINARY))
    if rule.scheme != "binary":
        trials.append((np.arange(len(rows)), labels, rule))
    for group, sides, rule in trials:
        weights = _witness(features.take(group), sides[group], rule, settings)
        group, weights = group[weights > 0], weights[weights > 0]
        # Beside a huge column, distinct rows pass for equal. On their own they do not.
        if linear and len(group):
            weights = _witness(features.take(group), sides[group], rule, settings)
        if weights.any():
            raise Overlap(subproblem.index[rows[group[weights > 0]]], weights[weights > 0])


def _witness(rows: Features, labels: Array, rule: DecisionRule, settings: Settings) -> Array:
    """Each row's weight in a proof that no hard margin exists; all 0 if there is none."""
    from svmcli.solvers.linear.linear_programs import overlap

    count = len(rows)
    if settings.bias and settings.kernel == "linear":
        rows = rows.shifted(rows.dense.mean(axis=0))
    terms = terms_of(Subproblem(rows, np.arange(count), labels, np.ones(count), rule), settings, 1)
    alpha = overlap(LinearProblem(rows, terms))
    return np.zeros(count) if alpha is None else np.bincount(terms.row, alpha, count)
