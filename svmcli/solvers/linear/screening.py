"""Large linear problems: find the terms near the margin, and solve exactly for those alone.

Newton steps on the guide, whose corner width h shrinks as they settle, locate the margin. Once
few terms are near it, the others are fixed at 0 or their cap, the interior-point method solves
for the rest, and all rows are checked; any that were fixed wrongly join the next round. Where
most rows lie on the margin itself and never become few, h shrinks until the guide's own answer
is good enough. Either way it stops when the duality gap over all rows is `tol`.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from svmcli.kernels.features import Array
from svmcli.runtime import Control
from svmcli.solvers.certificate import BALANCED, relative_gap
from svmcli.solvers.linear import interior_point, smoothed_hinge
from svmcli.solvers.linear.blocks import Blocks, added
from svmcli.solvers.linear.linear_problem import LinearProblem

SHRINK = 4.0
SETTLED = 0.3  # h may shrink once a step promises less than this share of what rounding costs
MOST_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Answer:
    """Alphas are those of the guide at (`at`, `width`), except for the terms in `solved`."""

    v: Array
    primal: float
    dual: float
    at: Array
    width: float
    solved: dict[int, tuple[Array, Array]] | None = None  # for each block, terms and their alphas

    def alpha(self, key: int, block: LinearProblem) -> Array:
        alpha = smoothed_hinge.alphas(block, self.at, self.width)[1]
        if self.solved:
            index, solved = self.solved[key]
            alpha[index] = solved
        return alpha


def few_terms(problem: LinearProblem) -> int:
    """So few that the interior-point method is faster than looking for fewer."""
    return max(4000, 6 * problem.penalised.size)


def solve(
    blocks: Blocks, sample: LinearProblem, room: int, tol: float, control: Control, steps: int
) -> Answer:
    """`sample` gives the problem's shape and scale; `room` terms may be held at once."""
    v, room = 0 * sample.penalised, min(room, few_terms(sample))
    width = 0.0 if sample.terms.softness.any() else 4 * sample.terms.scale
    best, promised, tried_at = Answer(v, np.inf, 0.0, v, width), np.inf, np.inf
    for _ in range(steps):
        survey = smoothed_hinge.Survey(*blocks.total(partial(smoothed_hinge.survey, v, width)))
        primal, dual, imbalance = sample.bounds(v, survey.loss, survey.gain, survey.implied)
        balanced = imbalance <= BALANCED * survey.alpha_sum
        done = balanced and relative_gap(primal, dual) <= tol
        if done or primal < best.primal:
            best = Answer(v, primal, max(dual, 0) if balanced else 0.0, v, width)
        control.report(min(relative_gap(primal, dual), 1.0))
        coarse = survey.rounding > 0.8 * tol * abs(primal)
        if done or control.expired or not (coarse or promised > 1e-16 * abs(primal)):
            break
        settled = promised < SETTLED * survey.rounding
        if settled and survey.near <= room and width < tried_at:
            if exact := _solve_near(blocks, v, width, 3 * room, tol, control):
                return exact
            tried_at = width
        shrink = SHRINK if settled and coarse else 1.0
        width /= shrink
        step, promised = _newton_step(sample, survey, v, width, shrink)
        del survey
        v = v + _best_length(blocks, sample, v, step, width) * step
    return best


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
    weights, lengths = sample.penalised * step, smoothed_hinge.STEP_LENGTHS
    slopes += (
        np.vdot(weights, v) + lengths * np.vdot(weights, step) - np.vdot(sample.bias_reward, step)
    )
    return float(np.interp(0, np.maximum.accumulate(slopes), lengths))


def _solve_near(
    blocks: Blocks, at: Array, width: float, most: int, tol: float, control: Control
) -> Answer | None:
    """The optimum, unless the guide is too far from it to tell which terms matter."""
    tried: list[Array] = []
    while len(tried) < MOST_ROUNDS and not control.expired:
        found, count = [], 0
        for block in blocks.each(partial(smoothed_hinge.gather, at, width, tried, most)):
            found.append(block)
            if (count := count + len(block[1])) >= most:
                return None
        if not count:
            break
        keys, indices, parts, guesses = ([block[i] for block in found] for i in range(4))
        folded, fixed_gain = added(block[4:] for block in found)
        near, start = LinearProblem.stack(parts), (at, np.concatenate(guesses), width)
        v, alpha = interior_point.solve(near, tol, control, folded, fixed_gain, start)
        (loss,) = blocks.total(partial(smoothed_hinge.true_loss, v))
        gain, implied = fixed_gain + near.terms.gain(alpha), folded + near.adjoint(alpha)
        primal, dual, imbalance = near.bounds(v, loss, gain, implied)
        if imbalance > BALANCED * (alpha.sum() + near.terms.cap.max()):
            break
        if relative_gap(primal, dual) <= tol:
            alphas = np.split(alpha, np.cumsum([len(index) for index in indices])[:-1])
            solved = dict(zip(keys, zip(indices, alphas, strict=True), strict=True))
            return Answer(v, primal, dual, at, width, solved)
        tried.append(v)
    return None
