"""Linear models of a table that stays in its store: screening, in passes over the chunks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.model.machine import Machine, Support
from svmcli.runtime import Control, bands
from svmcli.solvers.linear import screening
from svmcli.solvers.linear.blocks import BLOCK_TERMS, Pass, added
from svmcli.solvers.linear.linear_problem import LinearProblem
from svmcli.table.chunks import NotStreamableError
from svmcli.training import subproblems
from svmcli.training.examples import Examples, Totals
from svmcli.training.formulations import target_origin, terms_of
from svmcli.training.recipe import Recipe
from svmcli.training.stores import Store
from svmcli.training.subproblems import SubproblemFit

MOST_STEPS = 2000
SUPPORT_LISTED = 100_000
# Matrices of weights x weights: the least that a fit holds, and the most for each further thread,
# whose results wait their turn to be added.
FEWEST_SQUARES, THREAD_SQUARES = 8, 12
TERM_BYTES = 1000  # for each term that is solved exactly, beside four copies of its row

Chunk = list[Examples]  # in blocks


def fit(
    recipe: Recipe, store: Store, sample: Examples, totals: Totals, control: Control
) -> Machine:
    settings = recipe.settings
    rule = recipe.rule
    count = subproblems.count(recipe.rule)
    unknowns = (sample.features.width + 1) * rule.n_functions // count
    if not control.has_memory(FEWEST_SQUARES * 8 * unknowns**2):
        raise NotStreamableError(f"its {unknowns:,} weights are too many")
    store.allow_for(THREAD_SQUARES * 8 * unknowns**2)
    # Measured from their middle, unscaled columns such as timestamps lose no digits.
    origin = np.zeros(sample.features.dense.shape[1])
    target = 0.0
    if settings.bias:
        origin = np.median(sample.features.dense, axis=0)
        target = totals.mean
    store.map(partial(_in_blocks, origin, BLOCK_TERMS // max(rule.n_classes - 1, 1) + 1))
    store.keep()
    functions = [_StoredSubproblem(recipe, position, target) for position in range(count)]
    answers = []
    for done, subproblem in enumerate(functions):
        stage = control.for_stage(done / count, 1 / count)
        answers.append(_solve(_StoredBlocks(store, subproblem), totals, stage))
    support = _support(store, list(zip(functions, answers, strict=True)), sample.features)
    fits = [_fit_of(answer, recipe, sample.features.width, origin, target) for answer in answers]
    return subproblems.assemble(fits, settings, rule, recipe.class_weights, support, None)


def _in_blocks(origin: Array, height: int, chunk: Examples) -> Chunk:
    """Blocks with about as many hinge terms as stay in cache."""
    chunk = replace(chunk, features=chunk.features.shifted(origin))
    return [chunk.take(band) for band in bands(len(chunk), height)]


@dataclass(frozen=True, eq=False)
class _StoredSubproblem:
    """A way to turn any block of rows into the hinge terms of one subproblem."""

    recipe: Recipe
    position: int
    target: float  # from which all blocks measure their regression targets

    def problem(self, block: Examples) -> tuple[LinearProblem, Array]:
        recipe, settings = self.recipe, self.recipe.settings
        (own,) = subproblems.split(block, recipe.rule, recipe.class_weights, only=self.position)
        terms = terms_of(own, settings, settings.C or 1.0)
        if settings.task == "regress":
            shift = target_origin(own, settings) - self.target
            terms = replace(terms, margin=terms.margin + terms.sign * shift)
        return LinearProblem(own.loaded().source, terms), own.index

    def each(self, work: Pass, chunk: Chunk) -> list[Any]:
        return list(self._results(work, chunk))

    def total(self, work: Pass, chunk: Chunk) -> Any:
        return added(self._results(work, chunk))

    def _results(self, work: Pass, chunk: Chunk) -> Iterable[Any]:
        problems = ((_key(block), self.problem(block)[0]) for block in chunk)
        return (work(key, problem) for key, problem in problems if len(problem.terms))


def _key(block: Examples) -> int:
    return int(block.rows[0])


@dataclass(frozen=True, eq=False)
class _StoredBlocks:
    store: Store
    subproblem: _StoredSubproblem

    def each(self, work: Pass) -> Iterable[Any]:
        by_chunk = self.store.each(partial(self.subproblem.each, work))
        return (result for results in by_chunk for result in results)

    def total(self, work: Pass) -> Any:
        return self.store.total(partial(self.subproblem.total, work))


def _solve(blocks: _StoredBlocks, totals: Totals, control: Control) -> screening.Answer:
    settings = blocks.subproblem.recipe.settings
    typical, *_ = blocks.each(_first_term)
    if settings.task == "regress":  # one row's target says nothing of their scale
        margin = np.array([totals.deviation])
        typical = replace(typical, terms=replace(typical.terms, margin=margin))
    room = control.bytes_allowed // (32 * typical.features.cells + TERM_BYTES)
    return screening.solve(blocks, typical, room, settings.tol, control, MOST_STEPS)


def _first_term(key: int, block: LinearProblem) -> LinearProblem:
    return block.take(np.arange(1))


def _fit_of(
    answer: screening.Answer, recipe: Recipe, width: int, origin: Array, target: float
) -> SubproblemFit:
    weights = answer.v[:, :width]
    bias = answer.v[:, width:].sum(axis=1)
    return SubproblemFit(
        support=np.empty(0, np.intp),
        alpha=None,
        coefficients=None,
        weights=weights,
        bias=bias + target - weights[:, : len(origin)] @ origin,
        products=weights @ weights.T,
        cost=recipe.settings.C or 1.0,
        primal=answer.primal,
        dual=answer.dual,
        finished=False,  # the gap alone decides
        solver=screening.NAME,
        iterations=answer.steps,
    )


Solved = list[tuple[_StoredSubproblem, screening.Answer]]


def _support(store: Store, solved: Solved, like: Features) -> Support:
    """All support vectors are counted, but only the first are listed."""

    def of_each_block(work: Callable[[Examples, Array], Any]) -> list[Any]:
        by_chunk = store.each(partial(_with_alphas, work, solved))
        return [result for results in by_chunk for result in results]

    keys, counts = np.array(of_each_block(_counted)).T
    before = dict(zip(keys.tolist(), (counts.cumsum() - counts).tolist(), strict=True))
    listed = zip(*of_each_block(partial(_listed, before)), strict=True)
    rows, labels, alpha = map(np.concatenate, listed)
    return Support(int(counts.sum()), rows, labels, alpha, like.take(np.arange(0)))


def _with_alphas(work: Callable[[Examples, Array], Any], solved: Solved, chunk: Chunk) -> list[Any]:
    results = []
    for block in chunk:
        alpha = np.zeros(len(block))
        for subproblem, answer in solved:
            problem, index = subproblem.problem(block)
            if len(index):
                by_term = answer.alpha(_key(block), problem)
                alpha[index] += np.abs(problem.terms.coefficients(by_term, len(index))).max(axis=1)
        results.append(work(block, alpha))
    return results


def _counted(block: Examples, alpha: Array) -> tuple[int, int]:
    return _key(block), int(np.count_nonzero(alpha))


def _listed(before: dict[int, int], block: Examples, alpha: Array) -> tuple[Array, Array, Array]:
    assert block.labels is not None
    index = np.flatnonzero(alpha)[: max(0, SUPPORT_LISTED - before[_key(block)])]
    return block.rows[index], block.labels[index], alpha[index]
