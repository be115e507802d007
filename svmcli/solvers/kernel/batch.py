"""Many small problems with one bias each, solved by SMO in one compiled call.

They are given as one `Terms`, end to end, where `own` numbers the problems and every term has a
row to itself. So one certificate covers them all.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmcli.kernels.features import Array
from svmcli.kernels.jit import compiled, inlined
from svmcli.kernels.tiles import transpose
from svmcli.solvers.certificate import Solution, certify
from svmcli.solvers.kernel import steps
from svmcli.solvers.kernel.cache import KernelMatrix
from svmcli.solvers.kernel.driver import LIBSVM_VIOLATION, tightened, warm_start
from svmcli.solvers.kernel.steps import FAR, Box, Square, Vectors
from svmcli.solvers.problem import Terms

NAME = "batched SMO"
STEPS, SPARE_STEPS = 20, 20_000  # for each variable, and for each problem: then it counts as hard
LEAST_VIOLATION = 1e-11  # that float64 can be trusted to reach


class Problems(NamedTuple):
    starts: Array  # of each problem's terms, and the end of the last
    members: Array  # each term's row of the kernel matrix
    target: Array  # the score at which the term is on its margin
    diagonal: Array
    softness: Array
    box: Box
    scores: Array
    bias: Array
    solved: Array


def solve(
    matrix: KernelMatrix,
    members: Array,
    terms: Terms,
    tol: float | None,
    last: tuple[Terms, Array] | None,
    tried: Array,
) -> tuple[Solution, Array]:
    """A solution, and which of the `tried` problems it holds: hard ones are left out.

    Its `products` are each problem's |w|^2. It starts from the `last` terms' alphas, if any.
    """
    alpha = np.zeros(len(terms)) if last is None else warm_start(terms, *last)
    count = len(terms.bias_reward)
    reach = terms.sign * terms.cap
    sizes = np.bincount(terms.own, minlength=count)
    problems = Problems(
        starts=np.append(0, sizes.cumsum()),
        members=members,
        target=terms.sign * terms.margin,
        diagonal=matrix.diagonal[members] + terms.softness,
        softness=terms.softness.copy(),
        box=Box(terms.sign * alpha, np.minimum(reach, 0), np.maximum(reach, 0)),
        scores=np.zeros(len(terms)),
        bias=np.zeros(count),
        solved=tried.copy(),
    )
    square = matrix.square(np.zeros(sizes.max(), np.intp))
    vectors = steps.blank_vectors(int(sizes.max()), 1, matrix.dtype)
    allowed = min(LIBSVM_VIOLATION, tol / 4) if tol else LIBSVM_VIOLATION
    passes = 0
    while True:
        passes, expired = passes + 1, matrix.control.expired
        _solve_each(problems, square, vectors, np.inf if expired else allowed)
        alpha, scores = np.abs(problems.box.beta), problems.scores
        kept = np.flatnonzero(problems.solved[terms.own])
        if not len(kept):
            solution = Solution(alpha, problems.bias, None, np.empty(0), 0.0, 0.0)
            break
        solution = certify(
            terms.take(kept), alpha[kept], problems.bias, scores[:, None], may_stretch=False
        )
        if tol is None or solution.gap <= tol or expired:
            break
        allowed = tightened(allowed, solution.gap, tol)
        if allowed < LEAST_VIOLATION:
            problems.solved.fill(False)
    squares = np.bincount(terms.own, problems.box.beta * scores, count)
    solution = replace(solution, alpha=alpha, products=squares, finished=not expired)
    return replace(solution, iterations=passes), problems.solved


@compiled
def _solve_each(problems: Problems, room: Square, vectors: Vectors, allowed: float) -> None:
    for problem in range(len(problems.bias)):
        start = problems.starts[problem]
        stop = problems.starts[problem + 1]
        if start == stop or not problems.solved[problem]:
            continue
        members, scores = problems.members[start:stop], problems.scores[start:stop]
        beta, lower, upper = problems.box
        box = Box(beta[start:stop], lower[start:stop], upper[start:stop])
        square = Square(
            members, room.values, room.slots, room.used, room.kept, room.kept_slots,
            room.rows, room.panel, room.formula,
        )  # fmt: skip
        square.used[0] = 0
        for t in range(len(square.slots)):
            square.slots[t] = -1
        if not len(square.kept):
            transpose(square.rows, members, square.panel)
        budget = STEPS * len(members) + SPARE_STEPS
        while True:
            _score(square, box.beta, scores)
            violation = _load(problems, problem, vectors)
            if violation <= allowed or budget <= 0:
                break
            taken = steps.pair_steps(square, vectors, box, 0.9 * allowed, budget)
            budget -= max(taken, SPARE_STEPS // 10)  # rounding may stop the steps at once
        problems.solved[problem] = violation <= allowed


@inlined
def _score(square: Square, beta: Array, scores: Array) -> None:
    for t in range(len(scores)):
        scores[t] = 0
    for i in range(len(beta)):
        weight = beta[i]
        if weight != 0:
            steps.kernel_row(square, i, len(beta))
            row = square.values[square.slots[i]]
            for t in range(len(scores)):
                scores[t] += weight * row[t]


@inlined
def _load(problems: Problems, problem: int, vectors: Vectors) -> float:
    """Set a problem's bias and its vectors for the steps, and return its violation."""
    start = problems.starts[problem]
    stop = problems.starts[problem + 1]
    beta, lower, upper = problems.box
    floor, ceiling = -FAR, FAR  # of the bias: that no term should want to rise, or to fall
    for t in range(start, stop):
        slope = problems.target[t] - problems.scores[t] - problems.softness[t] * beta[t]
        if beta[t] < upper[t]:
            floor = max(floor, slope)
        if beta[t] > lower[t]:
            ceiling = min(ceiling, slope)
    # With a single class, only one of the two exists.
    bias = ceiling if floor == -FAR else floor if ceiling == FAR else (floor + ceiling) / 2
    problems.bias[problem] = bias
    for t in range(start, stop):
        slope = problems.target[t] - problems.scores[t] - problems.softness[t] * beta[t]
        vectors.slope[t - start] = slope - bias
        vectors.diagonal[t - start] = problems.diagonal[t]
        vectors.softness[t - start] = problems.softness[t]
    for t in range(stop - start, len(vectors.slope)):
        vectors.slope[t] = 0
    return floor - ceiling
