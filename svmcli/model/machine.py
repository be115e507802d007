"""A fitted SVM on features: its decision functions, support vectors and certificate."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from svmcli.kernels.definitions import Kernel, KernelFunction
from svmcli.kernels.features import Array, Features
from svmcli.kernels.scores import NUMPY_ENTRIES, KernelScores
from svmcli.model.cells import Cells, members
from svmcli.model.decision_rule import DecisionRule
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.certificate import final_gap


@dataclass(frozen=True, eq=False)
class Support:
    """The support vectors, in row order."""

    count: int  # exceeds len(rows) only after a fit that was too large for memory
    rows: Array  # counted from 1
    labels: Array  # class positions, or regression targets
    alpha: Array | None  # added over the row's hinge terms; None from a backend without alphas
    vectors: Features  # no rows in a linear model, except up to 1,000 in a file of format 1


@dataclass(frozen=True, eq=False)
class Coefficients:
    """A sparse matrix: decision function `function[i]` holds `value[i]` K(x, `vector[i]`)."""

    vector: Array  # positions in Support
    function: Array
    value: Array


@dataclass(frozen=True)
class Certificate:
    """How good the fit is. `gap` and `converged` are None where no bound exists."""

    objective: float
    gap: float | None = None
    converged: bool | None = None
    stopped_early: bool = False  # by the time limit or a stall, before --tol
    history: tuple[float, ...] = ()  # the objective after each epoch of sgd
    solver: str = ""  # which ran; several are joined by commas
    iterations: tuple[int, ...] = field(default=(), compare=False)  # by subproblem; not saved

    @staticmethod
    def of(
        objective: float,
        bound: float | None,
        tol: float,
        *,
        finished: bool,
        solvers: Iterable[str],
        iterations: Iterable[int],
    ) -> Certificate:
        """For a sum of subproblems, with a lower bound on its optimum if each has one."""
        solver = ", ".join(sorted(set(solvers) - {""}))
        steps = tuple(iterations)
        if bound is None:
            return Certificate(float(objective), None, None, not finished, (), solver, steps)
        gap = float(final_gap(objective, bound))
        stopped_early = gap > tol and not finished
        return Certificate(float(objective), gap, gap <= tol, stopped_early, (), solver, steps)


@dataclass(frozen=True, eq=False)
class Machine:
    """objective = penalty + offset + sum over rows of weight * class weight * cost * loss."""

    settings: Settings  # with C, gamma, epsilon, nu and multiclass as they were chosen
    n_classes: int  # 2 for one-class, 0 for regression
    weights: Array | None  # functions x features; None without a linear kernel
    bias: Array  # one for each function
    coefficients: Coefficients | None  # every kernel model has them; a linear one may
    support: Support
    margin_norms: Array  # |w| of each function; of w_i - w_j for each pair in a joint scheme
    costs: Array  # C of each function; 0 for a hard margin
    class_weights: Array  # one for each class; empty unless classifying
    penalty: float
    offset: float  # the nu forms' extra term
    certificate: Certificate
    relevance: Array | None = None  # what the kernel multiplies each feature by
    kernel_function: KernelFunction | None = None  # a custom kernel; never saved
    cells: Cells | None = None  # with them, `bias` is 0 and `weights` is None

    @cached_property
    def rule(self) -> DecisionRule:
        return DecisionRule.of(self.settings, self.n_classes)

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel.of(self.settings, self.kernel_function, self.relevance)

    @property
    def n_cells(self) -> int:
        return 1 if self.cells is None else len(self.cells)

    @property
    def learnt_nothing(self) -> bool:
        """Whether the fit was stopped while all its weights were still zero."""
        return self.certificate.stopped_early and not self.margin_norms.any()

    def scores(self, features: Features, control: Control | None = None) -> Array:
        """Rows x decision functions, in float64. Overflow leaves values that are not finite."""
        if self.cells is not None:
            return self._by_cell(Machine.scores, features, control or Control())
        if self.weights is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                return features.dot(self.weights) + self.bias
        return self._kernel_scores.exact(features, control or Control())

    def decisive_scores(self, features: Features, control: Control | None = None) -> Array:
        """Scores that are only as exact as it takes to give the predictions of `scores`."""
        if self.cells is not None:
            return self._by_cell(Machine.decisive_scores, features, control or Control())
        if self.weights is not None or self.rule.scheme == "regress":
            return self.scores(features, control)
        scores, error = self._kernel_scores.rough(features, control or Control())
        if np.any(error) and len(close := np.flatnonzero(~self.rule.decided(scores, error))):
            scores[close] = self.scores(features.take(close), control)
        return scores

    @cached_property
    def cell_machines(self) -> list[Machine]:
        """For each cell, a machine without cells that gives its scores."""
        cells, support, entries = self.cells, self.support, self.coefficients
        assert cells is not None and entries is not None
        machines = []
        for bias, own, (vector, function, value) in zip(
            cells.bias,
            members(cells.of_vector, len(cells)),
            _entries_by_group(entries, cells.of_vector, len(cells)),
            strict=True,
        ):
            vectors = support.vectors.take(own)
            held = Support(len(own), support.rows[own], support.labels[own], None, vectors)
            terms = Coefficients(own.searchsorted(vector), function, value)
            machines.append(replace(self, bias=bias, coefficients=terms, support=held, cells=None))
        return machines

    def _by_cell(self, score: Callable[..., Array], features: Features, control: Control) -> Array:
        assert self.cells is not None
        machines = self.cell_machines
        scores = np.empty((len(features), len(self.bias)))
        by_cell = members(self.cells.route(features), len(machines))
        if len(features) * self.support.count / len(machines) > NUMPY_ENTRIES:
            # Compiled code is used once it is loaded, and no single cell would be worth loading it.
            importlib.import_module("svmcli.kernels.sums")
        alone = replace(control, threads=1)

        def score_cell(cell: int) -> None:
            scores[by_cell[cell]] = score(machines[cell], features.take(by_cell[cell]), alone)

        with control.blas_threads(1):
            control.share(score_cell, [cell for cell, rows in enumerate(by_cell) if len(rows)])
        return scores

    @cached_property
    def _kernel_scores(self) -> KernelScores:
        """One-vs-one support vectors go by class, since each serves only its class's pairs."""
        entries, vectors = self.coefficients, self.support.vectors
        assert entries is not None
        groups, count = np.zeros(len(vectors), np.intp), 1
        if self.rule.scheme == "ovo":
            groups, count = self.support.labels, self.n_classes
        blocks = []
        for own, (vector, function, value) in zip(
            members(groups, count), _entries_by_group(entries, groups, count), strict=True
        ):
            if len(own):
                functions, columns = np.unique(function, return_inverse=True)
                matrix = np.zeros((len(own), len(functions)))
                matrix[own.searchsorted(vector), columns] = value
                blocks.append((own, functions, matrix))
        return KernelScores(self.kernel, vectors, blocks, self.bias)

    def cost(self, scores: Array, labels: Array, weights: Array | None = None) -> float:
        """What these rows add to the objective."""
        costs = self.rule.losses(scores, labels, self.costs)
        if len(self.class_weights):
            costs *= self.class_weights[labels]
        return float(costs.sum() if weights is None else costs @ weights)


def _entries_by_group(
    entries: Coefficients, groups: Array, count: int
) -> Iterable[tuple[Array, Array, Array]]:
    """Given each support vector's group: each group's vectors, functions and values."""
    for own in members(groups[entries.vector], count):
        yield entries.vector[own], entries.function[own], entries.value[own]
