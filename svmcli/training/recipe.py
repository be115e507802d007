"""A fit with every choice made, to be applied to all the rows or to those of one cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat

import numpy as np

from svmcli.errors import NotSeparableError, SvmError, Witness
from svmcli.kernels.definitions import Kernel, KernelFunction
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.machine import Machine
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.choose import is_small_job
from svmcli.training import subproblems
from svmcli.training.backends import native, pairs, sgd
from svmcli.training.backends.hard_margin import Overlap
from svmcli.training.classes import class_weights
from svmcli.training.defaults import resolve
from svmcli.training.examples import Examples, Totals
from svmcli.training.formulations import fit_of_weights
from svmcli.training.kernel_checks import checked
from svmcli.training.subproblems import Subproblem, SubproblemFit


@dataclass(frozen=True, eq=False)
class Recipe:
    settings: Settings  # resolved
    kernel: Kernel
    rule: DecisionRule
    class_weights: Array
    cell_size: int  # 0 if the rows are fitted whole
    keep_coefficients: bool = False  # in a linear model too
    small_rows: int = 0  # a kernel fit with no more work is solved to rounding, without Numba

    @staticmethod
    def of(
        settings: Settings, sample: Examples, totals: Totals, function: KernelFunction | None
    ) -> Recipe:
        """For a table with these totals. Of a table in memory, the sample is all the rows."""
        settings = resolve(settings, sample, totals)
        kernel = Kernel.of(settings, function, sample.relevance)
        cell_size = settings.cell_size or 0
        if totals.rows <= cell_size:
            cell_size = 0
        if cell_size and kernel.name == "linear":
            # A cell is saved as its alphas, so it is they, not weights, that must be certified.
            kernel = Kernel("poly", gamma=1.0, degree=1, coef0=0.0)
        kernel = checked(kernel, sample.features)
        if settings.hard_margin and not kernel.definite:
            raise SvmError("An indefinite kernel has no hard margin. Give a finite -C.")
        weights = class_weights(settings, sample.classes, totals.classes)
        if settings.task == "classify" and not (weights * totals.classes).all():
            raise SvmError("Every class needs rows with a weight above 0.")
        rule = DecisionRule.of(settings, len(sample.classes) or 2)
        return Recipe(settings, kernel, rule, weights, cell_size)

    def fit(self, examples: Examples, control: Control) -> Machine:
        todo = self._split(examples, control)
        sizes = np.array([len(each.index) * each.rule.n_functions for each in todo])
        small = is_small_job(sizes, self.small_rows)
        # Large subproblems first, so that the threads finish together.
        order = np.argsort(-sizes, kind="stable")
        todo = [todo[i].loaded() if control.cluster else todo[i] for i in order]
        try:
            fits = control.jobs(partial(self._fit_subproblem, small), todo)
        except Overlap as overlap:
            raise _not_separable(overlap, examples, self.settings) from None
        return self._machine(examples, [fits[i] for i in np.argsort(order)])

    def path(
        self, examples: Examples, costs: Sequence[float], control: Control
    ) -> Iterator[Machine]:
        todo = self._split(examples, control)
        each = replace(control, memory=control.bytes_allowed // len(todo) or 1, on_progress=None)
        paths = [self._subproblem_path(subproblem, costs, each) for subproblem in todo]
        previous: list[SubproblemFit] = []
        for cost in costs:
            fits = [next(path) for path in paths]
            if fits != previous:
                at_cost = replace(self, settings=replace(self.settings, C=cost))
                machine = at_cost._machine(examples, fits)
            previous = fits
            yield machine

    def _split(self, examples: Examples, control: Control) -> list[Subproblem]:
        hinges = len(examples) * max(2, self.rule.n_classes - 1)
        control.require_memory(
            16 * examples.features.cells + 100 * hinges,
            "This fit",
            "Raise --memory, or train on part of the rows.",
        )
        if not self._pairs_go_together(examples, control):
            return subproblems.split(examples, self.rule, self.class_weights)
        assert examples.labels is not None
        weights = examples.row_weights * self.class_weights[examples.labels]
        everyone = np.arange(len(examples))
        return [Subproblem(examples.features, everyone, examples.labels, weights, self.rule)]

    def _pairs_go_together(self, examples: Examples, control: Control) -> bool:
        if self.rule.scheme != "ovo" or examples.labels is None or control.cluster:
            return False
        mean_pair = 2 * len(examples) / self.rule.n_classes
        small = is_small_job(np.full(self.rule.n_functions, mean_pair), self.small_rows)
        return not small and pairs.suits(self.settings, self.kernel, examples.labels)

    def _fit_subproblem(
        self, small: bool, subproblem: Subproblem, control: Control
    ) -> SubproblemFit:
        settings, kernel = self.settings, self.kernel
        if subproblem.rule.scheme == "ovo":
            return pairs.fit(subproblem, settings, kernel, control)
        # A cell that the time limit leaves unfitted should still give its most common answer.
        if self.cell_size and control.expired and settings.bias and not settings.hard_margin:
            return subproblems.constant_fit(subproblem, settings)
        if trivial := subproblems.one_sided_fit(subproblem, settings):
            return trivial
        subproblem = subproblem.loaded()
        if settings.backend == "sgd":
            return _fit_by_sgd(subproblem, settings, control)
        if settings.backend == "native":
            fitted = native.fit(subproblem, settings, kernel, control, small)
        else:
            from svmcli.training.backends import scikit

            if settings.backend == "liblinear":
                return scikit.fit_liblinear(subproblem, settings)
            fitted = scikit.fit_libsvm(subproblem, settings, kernel, control)
        return fitted if kernel.definite else replace(fitted, dual=None)

    def _subproblem_path(
        self, subproblem: Subproblem, costs: Sequence[float], control: Control
    ) -> Iterator[SubproblemFit]:
        if subproblem.rule.scheme == "ovo":
            return pairs.path(subproblem, self.settings, self.kernel, control, costs)
        if trivial := subproblems.one_sided_fit(subproblem, self.settings):
            return repeat(trivial)
        return native.path(subproblem, self.settings, self.kernel, control, costs)

    def _machine(self, examples: Examples, fits: list[SubproblemFit]) -> Machine:
        linear = self.kernel.name == "linear"
        support, places = subproblems.gather_support(examples, fits, linear)
        if self.kernel.name == "precomputed":  # a support vector is known by its column alone
            no_values = support.vectors.dense[:, :0]
            support = replace(support, vectors=replace(support.vectors, dense=no_values))
        needed = self.keep_coefficients or not linear
        coefficients = subproblems.gather_coefficients(fits, places) if needed else None
        machine = subproblems.assemble(
            fits, self.settings, self.rule, self.class_weights, support, coefficients
        )
        return replace(
            machine, relevance=self.kernel.relevance, kernel_function=self.kernel.function
        )


def _fit_by_sgd(subproblem: Subproblem, settings: Settings, control: Control) -> SubproblemFit:
    costs: Array = subproblem.weights * (settings.C or 1.0)
    with control.blas_threads(1):
        weights, bias, history, finished = sgd.solve(
            subproblem.source, subproblem.labels, costs, subproblem.rule, settings, control
        )
    fitted = fit_of_weights(subproblem, settings, weights, bias)
    return replace(fitted, history=tuple(history), finished=finished, solver="sgd")


def _not_separable(overlap: Overlap, examples: Examples, settings: Settings) -> NotSeparableError:
    lift = ", or try --kernel rbf" if settings.kernel != "rbf" else ""
    if overlap.index is None or overlap.weights is None or examples.labels is None:
        return NotSeparableError(
            f"Any hard margin here is narrower than rounding. Use a soft margin such as -C 1{lift}."
        )
    labels, rows = examples.labels[overlap.index], examples.rows[overlap.index]
    weights = overlap.weights / np.bincount(labels, overlap.weights)[labels]
    witness = zip(
        rows.tolist(), np.array(examples.classes)[labels].tolist(), weights.tolist(), strict=True
    )
    twins = overlap.equal
    reason = "are equal but of different classes" if twins else "cannot all be on their own side"
    return NotSeparableError(
        f"No hard margin exists: these {len(rows)} rows {reason}. "
        f"Use a soft margin such as -C 1{'' if twins else lift}.",
        tuple(Witness(*entry) for entry in witness),
    )
