"""The hard margin: a soft one whose cost no alpha reaches, or the rows that rule it out."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.factor import gram_factor
from svmcli.kernels.features import Array, Features
from svmcli.model.decision_rule import DecisionRule
from svmcli.settings import Settings
from svmcli.solvers.certificate import Solution
from svmcli.solvers.choose import Solver
from svmcli.solvers.linear.linear_problem import LinearProblem
from svmcli.solvers.problem import Terms
from svmcli.training.formulations import terms_of
from svmcli.training.subproblems import Part

COSTS = 10.0 ** np.arange(2, 15, 3)  # in units of one over the rows' spread
SUSPECTS = 1000  # rows searched for a witness at each cost, beyond the number of features


class Overlap(Exception):
    """Rows, by position among the examples, and their weights. None if only rounding objects."""

    def __init__(self, index: Array | None = None, weights: Array | None = None) -> None:
        super().__init__(index, weights)
        self.index, self.weights = index, weights


def solve(part: Part, settings: Settings, solver: Solver) -> tuple[Terms, Solution]:
    _refuse_twins(part)
    sample = part.source.take(slice(0, None, 1 + len(part.index) // 200))
    if settings.kernel == "linear" and settings.bias:
        sample = sample.shifted(sample.dense.mean(axis=0))
    spread = float(solver.kernel.diagonal(sample).mean()) or 1.0
    unweighted = replace(part, weights=np.ones(len(part.index)))
    costs = COSTS * part.rule.delta / spread
    for cost in costs:
        terms = terms_of(unweighted, settings, cost)
        solution = solver.solve(terms, settings.tol / 2)
        if (reached := 1 - solution.shortfall / part.rule.delta) > 0:
            feasible = _stretched(solution, max(1.0, 1 / reached))
            settled = feasible.gap <= settings.tol and (solution.alpha < terms.cap).all()
            last = cost == costs[-1] and feasible.gap < 0.5
            if settled or last or solver.control.expired:
                return terms, replace(feasible, finished=feasible.gap <= settings.tol)
        elif solver.control.expired:
            raise SvmError("The time limit came before any separating hyperplane was found.")
        elif settings.kernel != "rbf":  # which separates any distinct rows
            _refuse_overlap(part, settings, solver, terms.row[solution.alpha > 0])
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


def _refuse_twins(part: Part) -> None:
    """Equal rows of different classes, found as neighbours along two random directions."""
    directions = np.random.default_rng(0).normal(size=(2, part.source.width))
    keys = part.source.shifted(part.source.dense[0]).dot(directions)
    order = np.argsort(keys[:, 0], kind="stable")
    equal = (np.abs(np.diff(keys[order], axis=0)) <= 1e-14 * np.abs(keys[order[1:]])).all(axis=1)
    for first in np.flatnonzero(equal & (np.diff(part.labels[order]) != 0))[:1]:
        raise Overlap(np.sort(part.index[order[first : first + 2]]), np.ones(2))


def _refuse_overlap(part: Part, settings: Settings, solver: Solver, rows: Array) -> None:
    """A witness among some rows holds for all, and the soft margin's support is where to look."""
    from svmcli.solvers.linear.linear_programs import overlap

    linear = settings.kernel == "linear"
    most = SUSPECTS * part.rule.n_classes + 2 * part.source.width if linear else 2 * SUSPECTS
    rows = np.sort(np.random.default_rng(0).permutation(np.unique(rows))[:most])
    features, labels = part.source.take(rows), part.labels[rows]
    if not linear:
        features = Features.of(gram_factor(solver.kernel, features, len(rows)))
    elif settings.bias:
        features = features.shifted(features.dense.mean(axis=0))
    # Two classes that overlap are easier to understand than a conflict among several.
    groups = [np.flatnonzero(np.isin(labels, pair)) for pair in combinations(np.unique(labels), 2)]
    trials = [
        (group, labels[group] == labels[group].max(), DecisionRule("binary")) for group in groups
    ]
    if part.rule.scheme != "binary":
        trials.append((np.arange(len(rows)), labels, part.rule))
    for group, sides, rule in trials:
        trial = Part(features, group, sides, np.ones(len(group)), rule).loaded()
        terms = terms_of(trial, settings, 1.0)
        if (alpha := overlap(LinearProblem(trial.source, terms))) is not None:
            weights = np.bincount(terms.row, alpha, len(group))
            raise Overlap(part.index[rows[group[weights > 0]]], weights[weights > 0])
