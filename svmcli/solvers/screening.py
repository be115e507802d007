"""Large linear problems: find the terms near the margin, and solve exactly for those alone.

Rows are only ever read block by block, by pure functions with small results, so the blocks may
be in memory, on disk or on other machines.

The guide is the problem with each hinge's corner rounded over a width h. Its alphas follow from
v alone, alpha = cap * clip(shortfall / h, 0, 1), and only terms in the corner have curvature, so
Newton steps on it are cheap. h shrinks until few terms are near the corner. The others are then
fixed at 0 or their cap, the interior-point method solves for the rest, and all rows are checked;
any that were fixed wrongly join the next round. Where most rows lie on the margin itself and
never become few, h shrinks until the guide's own gap is small enough.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from svmcli.control import Control
from svmcli.features import Floats, Ints
from svmcli.solvers import interior_point
from svmcli.solvers.linear_problem import LinearProblem
from svmcli.solvers.solution import relative_gap

Result = TypeVar("Result")
SHRINK = 4.0
BAND = 1.0  # widths on either side of the corner that count as near
SETTLED = 0.3  # h may shrink once a step gains less than this share of what rounding costs
BALANCED = 1e-9  # of the alphas' sum: the most by which the dual's equalities may be off
LENGTHS_PER_OCTAVE = 8
STEP_LENGTHS = np.append(0, 2.0 ** np.arange(-40, 3, 1 / LENGTHS_PER_OCTAVE))
MOST_STEPS = 500
MOST_ROUNDS = 4


class Blocks(Protocol):
    def __call__(self, work: Callable[[int, LinearProblem], Result], /) -> Iterable[Result]:
        """Apply `work` to each block's number and block, in order."""


@dataclass(frozen=True, eq=False)
class Answer:
    """Alphas are those of the guide at (`guide`, `width`), except for the terms in `solved`."""

    v: Floats
    primal: float
    dual: float
    guide: Floats
    width: float
    solved: list[tuple[Ints, Floats]] | None = None  # for each block, terms and their alphas

    def alpha(self, number: int, block: LinearProblem) -> Floats:
        alpha = _corner(block, self.guide, self.width)[1]
        if self.solved:
            index, solved = self.solved[number]
            alpha[index] = solved
        return alpha


def solve(blocks: Blocks, sample: LinearProblem, room: int, tol: float, control: Control) -> Answer:
    """`sample` gives the problem's shape and scale; `room` terms may be solved for at once."""
    v = 0 * sample.penalised
    width = 0.0 if sample.terms.softness.any() else sample.terms.scale  # already round
    best, progress, widest_tried = Answer(v, np.inf, -np.inf, v, width), np.inf, np.inf
    for _ in range(MOST_STEPS):
        sums = _added(blocks(partial(_survey, v, width)))
        loss, gain, rounding, alpha_sum, near, capped, corner, curvature = sums
        primal, dual, imbalance = sample.bounds(v, loss, gain, capped + corner)
        gap = relative_gap(primal, dual)
        control.report(min(gap, 1.0))
        balanced = imbalance <= BALANCED * alpha_sum
        if primal < best.primal or (balanced and gap <= tol):
            best = Answer(v, primal, dual if balanced else -np.inf, v, width)
        if control.expired or (balanced and gap <= tol) or progress < 1e-16 * abs(primal):
            break
        settled, shrink = progress < SETTLED * rounding, 1.0
        if settled and near <= room and width < widest_tried:
            if exact := _solve_near(blocks, v, width, room, tol, control):
                return exact
            widest_tried = width
        if settled and rounding > 0.8 * tol * abs(primal):
            # Keeping today's corner terms for one step follows the path of optima as h shrinks.
            shrink = SHRINK
            curvature *= shrink
        width /= shrink
        # An empty corner leaves a bias without curvature; the line search sizes its step.
        floor = 1e-6 * sample.terms.cap.mean() / (width or 1) * (1 - sample.penalised.ravel())
        np.einsum("ii->i", curvature)[:] += floor
        downhill = capped + shrink * corner + sample.pull - sample.penalised * v
        step = sample.newton_solver(curvature)(downhill)
        del sums, curvature
        length, progress = _line_search(blocks, sample, v, step, width)
        progress = np.inf if shrink > 1 else progress
        v = v + length * step
    return best


def _added(results: Iterable[tuple[Any, ...]]) -> list[Any]:
    parts = iter(results)
    totals = list(next(parts))
    for part in parts:
        for position, value in enumerate(part):
            totals[position] += value
    return totals


def _corner(block: LinearProblem, v: Floats, width: float) -> tuple[Floats, Floats, Floats]:
    """Each term's shortfall, its alpha in the guide, and that alpha's slope in the corner."""
    terms = block.terms
    shortfall = terms.margin - block.forward(v)
    slope = terms.cap / width if width else 1 / terms.softness
    return shortfall, np.minimum(np.maximum(shortfall * slope, 0), terms.cap), slope


def _is_near(shortfall: Floats, width: float, band: float) -> Floats:
    return np.abs(shortfall - width / 2) < (0.5 + band) * width


def _survey(v: Floats, width: float, _: int, block: LinearProblem) -> tuple[Any, ...]:
    terms = block.terms
    shortfall, alpha, slope = _corner(block, v, width)
    loss, gain = terms.loss(shortfall), terms.gain(alpha)
    rounding = loss - alpha @ shortfall if width else 0.0
    near = np.count_nonzero(_is_near(shortfall, width, BAND))
    inside = (alpha > 0) & (alpha < terms.cap)
    index = np.flatnonzero(inside)
    if 2 * len(index) > len(terms) and terms.rival is None:  # not worth a copy of the rows
        corner, curvature = block.adjoint(alpha * inside), block.curvature(slope * inside)
    else:
        part = block.take(index)
        corner, curvature = part.adjoint(alpha[index]), part.curvature(slope[index])
    return loss, gain, rounding, alpha.sum(), near, block.adjoint(alpha) - corner, corner, curvature


def _line_search(
    blocks: Blocks, sample: LinearProblem, v: Floats, step: Floats, width: float
) -> tuple[float, float]:
    """The best length for a step, and about how much the guide's objective falls by it."""
    (slopes,) = _added(blocks(partial(_slopes, v, step, width)))
    weights = sample.penalised * step
    slopes += (
        np.vdot(weights, v) + STEP_LENGTHS * np.vdot(weights, step) - np.vdot(sample.pull, step)
    )
    length = float(np.interp(0, np.maximum.accumulate(slopes), STEP_LENGTHS))
    return length, max(-slopes[0] * length / 2, 0.0)


def _slopes(v: Floats, step: Floats, width: float, _: int, block: LinearProblem) -> tuple[Floats]:
    """The loss's derivative at each of STEP_LENGTHS. It bends where a term meets the corner."""
    shortfall, alpha, slope = _corner(block, v, width)
    rate = block.forward(step)
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = shortfall / rate, (shortfall - block.terms.cap / slope) / rate
    enters, leaves = np.minimum(*ends), np.maximum(*ends)
    index = np.flatnonzero((leaves > 0) & (enters < STEP_LENGTHS[-1]) & (rate != 0))
    bend = slope[index] * rate[index] ** 2
    at = np.clip(np.concatenate([enters[index], leaves[index]]), 0, 2 * STEP_LENGTHS[-1])
    bends = np.concatenate([bend, -bend])
    first = np.log2(np.maximum(at / STEP_LENGTHS[1], 2 ** (-1 / LENGTHS_PER_OCTAVE)))
    bins = np.where(at > 0, np.maximum(first * LENGTHS_PER_OCTAVE + 2, 1), 0).astype(np.intp)
    count = len(STEP_LENGTHS)
    bent, offset = (np.bincount(bins, w, count)[:count].cumsum() for w in (bends, bends * at))
    return (STEP_LENGTHS * bent - offset - alpha @ rate,)


def _solve_near(
    blocks: Blocks, guide: Floats, width: float, room: int, tol: float, control: Control
) -> Answer | None:
    """The optimum, unless the guide is too far from it to tell which terms matter."""
    tried: list[Floats] = []
    while len(tried) < MOST_ROUNDS and not control.expired:
        found = list(blocks(partial(_gather, guide, width, tried, 2 * room)))
        indices, parts, guesses = ([block[i] for block in found] for i in range(3))
        folded, fixed_gain = _added(block[3:] for block in found)
        if not 0 < sum(map(len, indices)) < 2 * room:
            break
        near, start = LinearProblem.stack(parts), (guide, np.concatenate(guesses), width)
        v, alpha = interior_point.solve(near, control, folded, fixed_gain, start)
        (loss,) = _added(blocks(partial(_loss, v)))
        gain, implied = fixed_gain + near.terms.gain(alpha), folded + near.adjoint(alpha)
        primal, dual, imbalance = near.bounds(v, loss, gain, implied)
        if imbalance > BALANCED * (alpha.sum() + near.terms.cap.max()):
            break
        if relative_gap(primal, dual) <= tol:
            alphas = np.split(alpha, np.cumsum([len(index) for index in indices])[:-1])
            return Answer(v, primal, dual, guide, width, list(zip(indices, alphas, strict=True)))
        tried.append(v)
    return None


def _gather(
    guide: Floats, width: float, tried: list[Floats], most: int, _: int, block: LinearProblem
) -> tuple[Any, ...]:
    """The terms near the corner or on the wrong side of an earlier answer; the others' sums."""
    shortfall, alpha = _corner(block, guide, width)[:2]
    near = _is_near(shortfall, width, BAND)
    for attempt, v in enumerate(tried, 1):
        moved = block.terms.margin - block.forward(v)
        suspect = np.where(alpha > 0, moved < width * BAND / 2, moved > -width * BAND / 2)
        near |= suspect & _is_near(shortfall, width, BAND * 8**attempt)
    index = np.flatnonzero(near)[:most]
    guess = alpha[index]
    alpha[index] = 0
    return index, block.take(index), guess, block.adjoint(alpha), block.terms.gain(alpha)


def _loss(v: Floats, _: int, block: LinearProblem) -> tuple[float]:
    return (block.terms.loss(block.terms.margin - block.forward(v)),)
