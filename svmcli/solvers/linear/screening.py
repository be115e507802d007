"""Large linear problems: find the terms near the margin, and solve exactly for those alone.

Newton steps on the smoothed hinge, whose corner width h shrinks as they settle, locate the margin.
Once few terms are near it, the others are fixed at 0 or their cap, the interior-point method solves
for the rest, and all rows are checked; any that were fixed wrongly join the next round. Where
most rows lie on the margin itself and never become few, h shrinks until the smoothed answer
is good enough. Either way it stops when the duality gap over all rows is `tol`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from svmcli.kernels.features import Array
from svmcli.runtime import Control
from svmcli.solvers.certificate import digits_done, is_balanced
from svmcli.solvers.linear import interior_point, smoothed_hinge
from svmcli.solvers.linear.blocks import Blocks, Pass, added
from svmcli.solvers.linear.linear_problem import LinearProblem

NAME = "screening"
SHRINK = 4.0
SETTLED = 0.3  # h may shrink once a step promises less than this share of what smoothing costs
MOST_ROUNDS = 5
CROWDED = 0.25  # the share of all terms in the corner from which their ties are worth breaking
THINNING = 20  # about how many times fewer stay there once they are broken


@dataclass(frozen=True, eq=False)
class Answer:
    """Alphas are those of the smoothed hinge at (`at`, `width`), except for those in `solved`."""

    v: Array
    primal: float
    dual: float
    at: Array
    width: float
    solved: dict[int, tuple[Array, Array]] | None = None  # for each block, terms and their alphas
    steps: int = 0
    crowded: bool = False
    jitter: float = 0.0  # the range within which the margins were moved to break ties

    def alpha(self, key: int, block: LinearProblem) -> Array:
        alpha = smoothed_hinge.alphas(_jittered(self.jitter, key, block), self.at, self.width)[1]
        if self.solved:
            index, solved = self.solved[key]
            alpha[index] = solved
        return alpha


def few_terms(problem: LinearProblem) -> int:
    """So few that the interior-point method is faster than looking for fewer."""
    return max(4000, 6 * problem.penalised.size)


def solve(
    blocks: Blocks,
    sample: LinearProblem,
    room: int,
    tol: float,
    control: Control,
    steps: int,
    break_ties: bool = True,
) -> Answer:
    """`sample` gives the problem's shape and scale; `room` terms may be held at once."""
    room = min(room, few_terms(sample))
    width = 0.0 if sample.terms.softness.any() else 4 * sample.terms.scale
    answer = _descend(blocks, sample, 0 * sample.penalised, width, room, tol, control, steps)
    if not (break_ties and answer.crowded) or control.expired:
        return answer
    # Rows that tie on the margin share out their alphas, so all become support vectors, though
    # few are needed. Moving each margin at random within the corner picks those few. Smoothing is
    # the average of such moves, so the new alphas fit the same weights.
    moved = _Jittered(blocks, answer.width)
    quiet = replace(control, on_progress=None)
    untied = _descend(
        moved, sample, answer.v, answer.width / SHRINK, room, tol / THINNING, quiet, steps
    )
    if not untied.dual:
        return answer
    return replace(
        answer, at=untied.at, width=untied.width, solved=untied.solved, jitter=answer.width
    )


def _descend(
    blocks: Blocks,
    sample: LinearProblem,
    v: Array,
    width: float,
    room: int,
    tol: float,
    control: Control,
    steps: int,
) -> Answer:
    """Newton steps from v, with a corner of this `width`, which is h.

    Once a step promises little beside what smoothing costs, the terms near the margin are solved
    for exactly, if they are few. Failing that, the corner narrows.
    """
    best = Answer(v, np.inf, 0.0, v, width)
    promised = np.inf  # the fall in the objective that the last step expected
    tried_at = np.inf  # the width of the last exact solve
    for taken in range(steps):
        survey = smoothed_hinge.Survey(*blocks.total(partial(smoothed_hinge.survey, v, width)))
        now = sample.bounds(v, survey.loss, survey.gain, survey.implied)
        balanced = is_balanced(now.excess, survey.alpha_sum)
        if balanced and now.gap <= tol:
            crowded = survey.near > CROWDED * survey.terms
            return Answer(v, now.primal, now.dual, v, width, steps=taken, crowded=crowded)
        if now.primal < best.primal:
            dual = max(now.dual, 0) if balanced else 0.0
            best = Answer(v, now.primal, dual, v, width, steps=taken)
        # The gap says little until the last steps, but what smoothing costs falls steadily.
        left = survey.smoothing / abs(now.primal or 1) if width else now.gap
        control.report(min(now.gap, 1.0), share=digits_done(left, tol))
        too_smooth = survey.smoothing > 0.8 * tol * abs(now.primal)
        if control.expired or not (too_smooth or promised > 1e-16 * abs(now.primal)):
            break
        settled = promised < SETTLED * survey.smoothing
        if settled and survey.near <= room and width < tried_at:
            if exact := _solve_near(blocks, v, width, 3 * room, tol, control):
                return replace(exact, steps=taken + exact.steps)
            tried_at = width
        shrink = SHRINK if settled and too_smooth else 1.0
        width /= shrink
        step, promised = _newton_step(sample, survey, v, width, shrink)
        del survey  # its curvature is the largest array here
        v = v + _best_length(blocks, sample, v, step, width) * step
    return best


@dataclass(frozen=True, eq=False)
class _Jittered:
    blocks: Blocks
    jitter: float

    def each(self, work: Pass) -> Iterable[Any]:
        return self.blocks.each(partial(_on_jittered, work, self.jitter))

    def total(self, work: Pass) -> Any:
        return self.blocks.total(partial(_on_jittered, work, self.jitter))


def _on_jittered(work: Pass, jitter: float, key: int, block: LinearProblem) -> Any:
    return work(key, _jittered(jitter, key, block))


def _jittered(jitter: float, key: int, block: LinearProblem) -> LinearProblem:
    if not jitter:
        return block
    moves = np.random.default_rng(key).uniform(-jitter / 2, jitter / 2, len(block.terms))
    return replace(block, terms=replace(block.terms, margin=block.terms.margin + moves))


def _newton_step(
    sample: LinearProblem, survey: smoothed_hinge.Survey, v: Array, width: float, shrink: float
) -> tuple[Array, float]:
    """The step and the fall that it promises.

    When h has just shrunk, the old corner's terms are kept: that follows the path of the optima.
    """
    curvature = survey.curvature
    curvature *= shrink
    # An empty corner leaves a bias without curvature; the line search then sizes its step.
    floor = 1e-6 * sample.terms.cap.mean() / (width or 1)
    np.einsum("ii->i", curvature)[:] += floor * (1 - sample.penalised.ravel())
    downhill = (
        survey.implied + (shrink - 1) * survey.tilt + sample.bias_reward - sample.penalised * v
    )
    step = sample.newton_solver(curvature)(downhill)
    return step, np.inf if shrink > 1 else np.vdot(downhill, step) / 2


def _best_length(
    blocks: Blocks, sample: LinearProblem, v: Array, step: Array, width: float
) -> float:
    (slopes,) = blocks.total(partial(smoothed_hinge.slopes, v, step, width))
    weights = sample.penalised * step
    lengths = smoothed_hinge.STEP_LENGTHS
    slopes += (
        np.vdot(weights, v) + lengths * np.vdot(weights, step) - np.vdot(sample.bias_reward, step)
    )
    return float(np.interp(0, np.maximum.accumulate(slopes), lengths))


def _solve_near(
    blocks: Blocks, at: Array, width: float, most: int, tol: float, control: Control
) -> Answer | None:
    """The optimum, unless `at` is too far from it to tell which terms matter."""
    tried: list[Array] = []
    while len(tried) < MOST_ROUNDS and not control.expired:
        found, count = [], 0
        for block in blocks.each(partial(smoothed_hinge.gather, at, width, tried, most)):
            found.append(block)
            if (count := count + len(block[1])) >= most:
                return None
        if not count:
            break
        keys, indices, parts, guesses, sums = zip(*found, strict=True)
        folded, fixed_gain = added(sums)
        near, start = LinearProblem.stack(list(parts)), (at, np.concatenate(guesses), width)
        v, alpha, steps = interior_point.solve(near, tol, control, folded, fixed_gain, start)
        (loss,) = blocks.total(partial(smoothed_hinge.true_loss, v))
        gain = fixed_gain + near.terms.gain(alpha)
        implied = folded + near.adjoint(alpha)
        now = near.bounds(v, loss, gain, implied)
        if not is_balanced(now.excess, alpha.sum() + near.terms.cap.max()):
            break
        if now.gap <= tol:
            alphas = np.split(alpha, np.cumsum([len(index) for index in indices])[:-1])
            solved = dict(zip(keys, zip(indices, alphas, strict=True), strict=True))
            return Answer(v, now.primal, now.dual, at, width, solved, steps)
        tried.append(v)
    return None
