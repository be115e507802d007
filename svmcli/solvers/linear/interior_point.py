"""Mehrotra's predictor-corrector method on the normal equations.

Solves the problem of `Terms` over explicit features, less `folded . v`, which stands for the terms
that screening has fixed. For each term, a is its alpha, u = cap - a, s is its surplus over the
margin and xi its slack. The optimum has

    penalised * v = Z' a + bias_reward + folded,
    Z v + softness a + xi - s = margin,
    a s = u xi = 0.

Stops when the gap is rounding (with many weights, well under `tol`), or no longer falls. Then
each alpha goes to its bound or is declared free, and the free ones are solved for exactly.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmcli.kernels.features import Array
from svmcli.runtime import Control
from svmcli.solvers.certificate import EXACT
from svmcli.solvers.linear.linear_problem import Bounds, LinearProblem

MOST_ITERATIONS = 200
MOST_STALLS = 2
ROUNDING = 1e-11
DEAR_STEPS = 1500  # weights, from which the last few steps are worth saving


@dataclass(frozen=True, eq=False)
class Point:
    v: Array
    a: Array
    u: Array
    s: Array
    xi: Array

    def moved(self, step: Point, length: float) -> Point:
        pairs = zip(vars(self).values(), vars(step).values(), strict=True)
        return Point(*(ours + length * change for ours, change in pairs))

    def room(self, step: Point) -> float:
        """The longest step, up to 1, that keeps a, u, s and xi positive."""
        ratios = step.a / self.a, step.u / self.u, step.s / self.s, step.xi / self.xi
        return 1 / max(1.0, *(-ratio.min() for ratio in ratios))

    @property
    def slackness(self) -> float:
        return float(self.a @ self.s + self.u @ self.xi)


class Iterate(NamedTuple):
    v: Array
    alpha: Array
    steps: int


def solve(
    problem: LinearProblem,
    tol: float,
    control: Control,
    folded: Array | float = 0.0,
    fixed_gain: float = 0.0,
    start: tuple[Array, Array, float] | None = None,
) -> Iterate:
    """`start` is a guess at v and alpha, and by how much its values may be off."""
    terms, reward = problem.terms, problem.bias_reward + folded

    def bounds(v: Array, alpha: Array) -> Bounds:
        loss = terms.loss(terms.margin - problem.forward(v)) + fixed_gain - np.sum(folded * v)
        gain, implied = terms.gain(alpha) + fixed_gain, problem.adjoint(alpha) + folded
        return problem.bounds(v, loss, gain, implied)

    goal = max(ROUNDING, tol / 20) if problem.penalised.size > DEAR_STEPS else ROUNDING
    point = previous = _first_point(problem, start)
    best, best_gap, stalls, steps = (point, previous), np.inf, 0, 0
    with np.errstate(all="ignore"):
        while steps < MOST_ITERATIONS:
            now = bounds(point.v, point.a)
            if now.gap < best_gap or best_gap > 1:
                best, best_gap = (point, previous), now.gap
            control.report(min(now.gap, 1.0))
            slackness = point.slackness / max(abs(now.primal), 1e-300)
            if slackness < 1e-3 * min(now.gap, 1e-6):  # rounding holds the gap up
                stalls += 1
            if max(now.gap, slackness) < goal or stalls > MOST_STALLS or control.expired:
                break
            following = _step(problem, point, reward)
            if not np.isfinite(following.slackness):
                break
            previous, point, steps = point, following, steps + 1
        v, inside = best[0].v, np.minimum(best[0].a, terms.cap)
        if not steps:
            return Iterate(v, inside, steps)
        # No alpha of an interior point is 0, so every row would count as a support vector.
        held = replace(terms, bias_reward=problem.split(reward)[1])
        rounded = held.balanced(_rounded(problem, *best))
        polished_v, polished = _polished(problem, v, rounded, reward)
        for pair in (polished_v, polished), (v, rounded):
            if bounds(*pair).gap <= max(10 * best_gap, EXACT):
                return Iterate(*pair, steps)
        return Iterate(v, inside, steps)


def _first_point(problem: LinearProblem, start: tuple[Array, Array, float] | None) -> Point:
    terms = problem.terms
    v, a, spread = start or (0 * problem.penalised, terms.cap / 2, terms.scale)
    a = np.clip(a, 0.1 * terms.cap, 0.9 * terms.cap)
    if terms.softness.any():
        a = np.minimum(a, terms.scale / terms.softness)
    shortfall = terms.margin - problem.forward(v) - terms.softness * a
    s = np.maximum(-shortfall, 0) + spread
    xi = np.maximum(shortfall, 0) + spread
    return Point(v, a, terms.cap - a, s, xi)


def _step(problem: LinearProblem, point: Point, reward: Array) -> Point:
    terms, (v, a, u, s, xi) = problem.terms, vars(point).values()
    dual_residual = problem.penalised * v - problem.adjoint(a) - reward
    primal_residual = problem.forward(v) + terms.softness * a + xi - s - terms.margin
    weights = 1 / (s / a + xi / u + terms.softness)
    newton = problem.newton_solver(problem.curvature(weights))

    def direction(lower: Array, upper: Array) -> tuple[Point, float]:
        """The step that changes a s by `lower` and u xi by `upper`, and how much of it fits."""
        r = lower / a - upper / u - primal_residual
        dv = newton(problem.adjoint(weights * r) - dual_residual)
        da = weights * (r - problem.forward(dv))
        step = Point(dv, da, -da, (lower - s * da) / a, (upper + xi * da) / u)
        return step, point.room(step)

    step, length = direction(-a * s, -u * xi)
    centring = (point.moved(step, length).slackness / point.slackness) ** 3
    mu = centring * point.slackness / (2 * len(terms))
    step, length = direction(mu - a * s - step.a * step.s, mu - u * xi - step.u * step.xi)
    return point.moved(step, 0.995 * length)


def _rounded(problem: LinearProblem, point: Point, previous: Point) -> Array:
    """Of each complementary pair, the one that shrinks faster is the zero (Tapia's indicator)."""
    alpha = np.minimum(point.a, problem.terms.cap)
    at_cap = (point.u / previous.u < point.xi / previous.xi) & (point.u < 0.01 * point.a)
    at_zero = (point.a / previous.a < point.s / previous.s) & (point.a < 0.01 * point.u)
    return np.where(at_zero, 0, np.where(at_cap, problem.terms.cap, alpha))


def _polished(problem: LinearProblem, v: Array, alpha: Array, reward: Array) -> tuple[Array, Array]:
    """Put the free terms exactly on the margin, by the method of multipliers."""
    index = np.flatnonzero(problem.terms.is_free(alpha))
    free, alpha = problem.take(index), alpha.copy()
    terms = free.terms
    stiffness = 1e9 / max(free.features.squared_norms().max(initial=0), 1e-30)
    weights = 1 / (terms.softness + 1 / stiffness)
    newton = problem.newton_solver(free.curvature(weights))
    for _ in range(4):
        miss = terms.margin - free.forward(v) - terms.softness * alpha[index]
        unbalanced = problem.penalised * v - problem.adjoint(alpha) - reward
        dv = newton(free.adjoint(weights * miss) - unbalanced)
        v = v + dv
        alpha[index] += weights * (miss - free.forward(dv))
    return v, np.clip(alpha, 0, problem.terms.cap)
