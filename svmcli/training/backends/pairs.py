"""All the pairs of a one-vs-one kernel fit as one subproblem, so that small ones share the work.

A thousand classes make half a million pairs, which cannot each have their own Python objects.
Pairs of small classes are solved in batches. Large or hard pairs go to the usual solver.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.choose import SMALL_CLASS, SMALL_WIDE_CLASS, WHOLE_MATRIX, worth_batching
from svmcli.solvers.problem import Terms
from svmcli.training.backends import native
from svmcli.training.formulations import terms_of
from svmcli.training.subproblems import Subproblem, SubproblemFit, one_sided_fit

if TYPE_CHECKING:
    from svmcli.solvers.kernel.cache import KernelMatrix

BATCH_TERMS = 2**14
SINGLE_CAP = 100  # the largest cap at which float32 reaches LIBSVM's accuracy
SomePairs = tuple[Array, SubproblemFit]  # their numbers, and their fit


def suits(settings: Settings, kernel: Kernel, labels: Array) -> bool:
    plain = settings.backend == "native" and settings.bias and settings.nu is None
    if not plain or settings.hard_margin or kernel.name == "linear" or not kernel.definite:
        return False
    sizes = np.bincount(labels)
    return worth_batching(int(np.count_nonzero(sizes <= SMALL_CLASS)), len(sizes))


def fit(whole: Subproblem, settings: Settings, kernel: Kernel, control: Control) -> SubproblemFit:
    pairs = _Pairs(whole, settings, kernel, control, double=True)
    fits, others = pairs.solve_batches(settings.C or 1.0, settings.tol)

    def fit_alone(pair: int, control: Control) -> SomePairs:
        subproblem = pairs.alone(pair)
        trivial = one_sided_fit(subproblem, settings)
        return np.array([pair]), trivial or native.fit(subproblem, settings, kernel, control, False)

    return _joined(fits + control.jobs(fit_alone, others))


def path(
    whole: Subproblem, settings: Settings, kernel: Kernel, control: Control, costs: Sequence[float]
) -> Iterator[SubproblemFit]:
    """A rough fit for each rising cost, each starting from the last."""
    double = not kernel.is_radial or max(costs) * whole.weights.max() > SINGLE_CAP
    pairs = _Pairs(whole, settings, kernel, control, double)
    fitted = None
    paths: dict[int, Iterator[SubproblemFit]] = {}
    for done, cost in enumerate(costs):
        if fitted is None or not (fitted.saturated and fitted.finished):
            fits, others = pairs.solve_batches(cost, None)
            each = replace(control, memory=1 + control.bytes_allowed // (1 + len(others)))
            for pair in set(others) - paths.keys():
                subproblem = pairs.alone(pair)
                paths[pair] = native.path(subproblem, settings, kernel, each, costs[done:])
                if trivial := one_sided_fit(subproblem, settings):
                    paths[pair] = repeat(trivial)
            fitted = _joined(fits + [(np.array([pair]), next(paths[pair])) for pair in others])
        yield fitted


class _Batch(NamedTuple):
    pairs: Array
    last: tuple[Terms, Array] | None = None  # on a path, the terms and alphas of the last cost


class _Pairs:
    def __init__(
        self, whole: Subproblem, settings: Settings, kernel: Kernel, control: Control, double: bool
    ) -> None:
        self.whole, self.settings, self.kernel, self.double = whole, settings, kernel, double
        self.control = replace(control, memory=control.bytes_allowed)
        self.class_sizes = np.bincount(whole.labels, minlength=whole.rule.n_classes)
        self.by_class = np.argsort(whole.labels, kind="stable")
        self.classes = np.column_stack(np.triu_indices(whole.rule.n_classes, 1))  # of each pair
        self.sizes = self.class_sizes[self.classes].sum(axis=1)
        self.hard = np.zeros(len(self.sizes), bool)
        self.tiles = list(self._tiles())
        self.matrix: KernelMatrix | None = None

    def rows_of(self, pairs: Array) -> Subproblem:
        """The binary problems of these pairs, end to end."""
        classes = self.classes[pairs].ravel()
        counts = self.class_sizes[classes]
        # Each class is a run in `by_class`. This is its start there, less its start in the result.
        skipped = self.class_sizes.cumsum()[classes] - counts.cumsum()
        index = self.by_class[np.arange(counts.sum()) + skipped.repeat(counts)]
        labels = np.tile([0, 1], len(pairs)).repeat(counts)
        whole = self.whole
        rule = DecisionRule("binary", squared=whole.rule.squared)
        return Subproblem(whole.source, index, labels, whole.weights[index], rule)

    def alone(self, pair: int) -> Subproblem:
        rows = self.rows_of(np.array([pair]))
        return replace(rows, source=rows.source.take(rows.index))

    def solve_batches(self, cost: float, tol: float | None) -> tuple[list[SomePairs], list[int]]:
        """The batches' fits, and the pairs that they leave, largest first."""
        from svmcli.solvers.kernel.cache import KernelMatrix

        fits: list[SomePairs] = []
        control = self.control
        source = self.whole.source
        left = np.ones(len(self.sizes), bool)

        def solve(places: Array, batches: list[_Batch], position: int) -> None:
            batches[position], found = self._solve(batches[position], places, cost, tol)
            fits.append(found)
            left[found[0]] = False
            control.report(done=len(left) - int(np.count_nonzero(left)), total=len(left))

        with control.blas_threads(1):
            for rows, batches in self.tiles:
                if self.matrix is None or len(self.tiles) > 1:
                    features = source if len(rows) == len(source) else source.take(rows)
                    self.matrix = KernelMatrix.of(self.kernel, features, self.double, control)
                    self.matrix.keep(self.matrix.everyone)
                places = np.zeros(len(source), np.intp)  # of the rows, in this tile's matrix
                places[rows] = np.arange(len(rows))
                control.share(partial(solve, places, batches), range(len(batches)))
        others = np.flatnonzero(left)
        return fits, others[np.argsort(-self.sizes[others])].tolist()

    def _tiles(self) -> Iterator[tuple[Array, list[_Batch]]]:
        """Rows that share a kernel matrix, with their pairs: a tile for each two class groups."""
        groups = self._class_groups()
        low, high = groups[self.classes].T
        for two in combinations_with_replacement(np.unique(groups[groups >= 0]), 2):
            pairs = np.flatnonzero((low == two[0]) & (high == two[1]) & (self.sizes > 0))
            if len(pairs):
                batch_of_pair = self.sizes[pairs].cumsum() // BATCH_TERMS
                batches = np.split(pairs, 1 + np.flatnonzero(np.diff(batch_of_pair)))
                rows = np.flatnonzero(np.isin(groups[self.whole.labels], two))
                yield rows, [_Batch(batch) for batch in batches]

    def _class_groups(self) -> Array:
        """Each class's group, or -1 if it is too large. Only many wide rows need several."""
        from svmcli.kernels.sums import KernelSums

        sizes = self.class_sizes
        most_rows = min(WHOLE_MATRIX, int(np.sqrt(self.control.bytes_allowed / 40)))
        small = sizes <= SMALL_CLASS
        fit_together = sizes[small].sum() <= most_rows
        if fit_together or KernelSums(self.kernel, self.whole.source, float).narrow:
            return np.where(small, 0, -1)
        group_rows = most_rows // 4
        small = sizes <= min(SMALL_WIDE_CLASS, group_rows)
        return np.where(small, (sizes * small).cumsum() // (1 + group_rows), -1)

    def _solve(
        self, batch: _Batch, places: Array, cost: float, tol: float | None
    ) -> tuple[_Batch, SomePairs]:
        from svmcli.solvers.kernel.batch import NAME, solve

        assert self.matrix is not None
        pairs, stacked = batch.pairs, self.rows_of(batch.pairs)
        own = np.arange(len(pairs)).repeat(self.sizes[pairs])
        terms = replace(
            terms_of(stacked, self.settings, cost), own=own, bias_reward=np.zeros(len(pairs))
        )
        members = places[stacked.index]
        solution, solved = solve(self.matrix, members, terms, tol, batch.last, ~self.hard[pairs])
        self.hard[pairs] = ~solved
        support = np.flatnonzero((solution.alpha > 0) & solved[own])
        alpha = solution.alpha[support]
        fitted = SubproblemFit(
            support=self.whole.index[stacked.index[support]],
            alpha=alpha,
            coefficients=(terms.sign[support] * alpha)[:, None],
            weights=None,
            bias=solution.bias[solved],
            products=solution.products[solved],
            cost=cost,
            primal=solution.primal,
            dual=solution.dual,
            finished=solution.finished,
            saturated=not stacked.rule.squared and bool((alpha < terms.cap[support]).all()),
            solver=NAME if solved.any() else "",
            iterations=solution.iterations,
            function=pairs[own[support]],
        )
        last = (terms, solution.alpha) if tol is None else None
        return _Batch(pairs, last), (pairs[solved], fitted)


def _joined(parts: list[SomePairs]) -> SubproblemFit:
    # Threads finish in any order, which must not show in the model.
    parts = sorted(parts, key=lambda part: part[0][:1].tolist())
    order = np.argsort(np.concatenate([pairs for pairs, _ in parts]))
    fits = [f for _, f in parts]
    functions = [
        pairs.repeat(len(fit.support)) if fit.function is None else fit.function
        for pairs, fit in parts
    ]
    return SubproblemFit(
        support=np.concatenate([fit.support for fit in fits]),
        alpha=np.concatenate([fit.alpha for fit in fits if fit.alpha is not None]),
        coefficients=np.concatenate([f.coefficients for f in fits if f.coefficients is not None]),
        weights=None,
        bias=np.concatenate([fit.bias for fit in fits])[order],
        products=np.concatenate([fit.products.ravel() for fit in fits])[order],
        cost=max(fit.cost for fit in fits),
        primal=sum(fit.primal for fit in fits),
        dual=sum(fit.dual or 0.0 for fit in fits),
        finished=all(fit.finished for fit in fits),
        saturated=all(fit.saturated for fit in fits),
        solver=", ".join(sorted({fit.solver for fit in fits} - {""})),
        iterations=np.concatenate([np.full(len(pairs), f.iterations) for pairs, f in parts])[order],
        function=np.concatenate(functions),
    )
