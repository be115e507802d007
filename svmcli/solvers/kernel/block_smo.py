"""Block SMO: ascent on the dual of the problem in `terms`, in a kernel's space.

Choose a block of the worst violators, solve its square, and only then compute long kernel rows,
for the variables that moved. When most variables rest at a bound, recurse on the others. When the
work so far would have paid for a Newton solve on the free variables, do one: at a large C, steps
of one or two variables crawl.

With one function and a bias, steps move a pair of variables and keep each bias's flow. Otherwise
they move one, and `constant` is added to the kernel. Stops when no step's slope exceeds the
allowed violation, which is LIBSVM's rule.
"""

from dataclasses import dataclass

import numpy as np

from svmcli.kernels.features import Array
from svmcli.kernels.sums import aligned, padded
from svmcli.runtime import Control
from svmcli.solvers.kernel import block_newton
from svmcli.solvers.kernel import steps as smo
from svmcli.solvers.kernel.cache import KernelMatrix
from svmcli.solvers.kernel.variables import Variables

BLOCK = {True: 1792, False: 512}  # variables, for narrow and for wide rows
WHOLE = {True: 2560, False: 768}  # so few that they are all one block
KEEP = 0.3  # a variable rests if it is this share of the violation away from moving
INNER = 0.1  # the share of the violation that a recursion leaves: the resting may be wrong
STEPS = 12  # for each variable of a block, before the choice of block is looked at again


@dataclass(frozen=True, eq=False)
class Ascent:
    matrix: KernelMatrix
    groups: int  # of variables that keep their sum; 0 for single steps
    constant: float
    finest: float  # a last block goes on to this violation: its steps cost next to nothing
    control: Control

    def run(self, state: Variables, allowed: float, outermost: bool = True) -> bool:
        """Whether the violation fell to `allowed` before time or precision ran out."""
        count, narrow = len(state.beta), self.matrix.narrow
        chosen, work = np.empty(0, np.intp), 0.0
        while True:
            rise, fall, centre, violation = self._leads(state)
            if violation <= allowed:
                return True
            noise = self.matrix.rounding * np.sqrt(state.beta @ state.beta)
            if self.control.expired or not noise < 10 * allowed or not violation < 1e25:
                return False
            if outermost and work and self.control.on_progress:
                self.control.report(self._estimated_gap(state, rise, fall))
            lead = np.maximum(rise, fall)
            active = lead > -KEEP * violation
            if work and count > 128 and 2 * np.count_nonzero(active) < count:
                if not self._run_part(state, active, max(allowed, INNER * violation)):
                    return False
                continue
            if (
                work
                and self.matrix.kernel.definite
                and len(near := block_newton.choose(state, lead, work))
            ):
                block, work = state.take(near), 1.0
                beta = block_newton.solve(
                    block, self.matrix, self.groups, self.constant, self.control
                )
                self._accept(state, near, block, beta)
                continue
            if count <= WHOLE[narrow]:
                block, chosen = state, np.arange(count)
                goal = min(0.9 * allowed, max(self.finest, noise))
            else:
                chosen = self._choose(state, rise, fall, chosen)
                block, goal = state.take(chosen), max(0.9 * allowed, 0.1 * violation)
            beta, steps = self._solve_block(block, centre[chosen], goal)
            if not (moved := self._accept(state, chosen, block, beta)):
                return False
            work += steps * len(chosen) + (moved + 100) * count + 10**6

    def _accept(self, state: Variables, index: Array, block: Variables, beta: Array) -> int:
        change = beta - block.beta
        self._apply(block, change, state)
        state.g[index] -= block.terms.softness * change
        state.beta[index] = beta
        return int(np.count_nonzero(change))

    def _leads(self, state: Variables) -> tuple[Array, Array, Array, float]:
        """How much each variable wants to rise and to fall, from what centre; the worst case."""
        lower, upper = state.bounds
        rise = np.where(state.beta < upper, state.g, -smo.FAR)
        fall = np.where(state.beta > lower, -state.g, -smo.FAR)
        if not self.groups:
            return rise, fall, 0 * rise, max(rise.max(), fall.max())
        centre, violation = np.empty(len(rise)), -np.inf
        for group in range(self.groups):
            members = slice(None) if self.groups == 1 else state.terms.own == group
            top, bottom = (side[members].max(initial=-smo.FAR) for side in (rise, fall))
            centre[members] = (top - bottom) / 2 if min(top, bottom) > -smo.FAR else 0
            violation = max(violation, top + bottom)
        return rise - centre, fall + centre, centre, violation

    def _run_part(self, state: Variables, active: Array, allowed: float) -> bool:
        inside, outside = np.flatnonzero(active), np.flatnonzero(~active)
        part, rest = state.take(inside), state.take(outside)
        reached = self.run(part, allowed, outermost=False)
        self._apply(part, part.beta - state.beta[inside], rest)
        state.beta[inside], state.g[inside], state.g[outside] = part.beta, part.g, rest.g
        return reached

    def _choose(self, state: Variables, rise: Array, fall: Array, previous: Array) -> Array:
        """The worst violators, and the free variables that will have to make way for them."""
        size, free = BLOCK[self.matrix.narrow], state.free
        kept = np.flatnonzero(free)
        if len(kept) > size:
            kept = previous[free[previous]]
            kept = kept[np.argsort(-np.maximum(rise, fall)[kept])[: size // 2]]
        rise[kept] = fall[kept] = -smo.FAR
        sides = [rise, fall] if self.groups else [np.maximum(rise, fall)]
        if self.groups > 1:
            sides = [
                np.where(state.terms.own == g, side, -smo.FAR) for g in (0, 1) for side in sides
            ]
        each = max(size - len(kept), size // 2) // len(sides)
        chosen = np.zeros(len(free), bool)
        for index in (kept, *(np.argpartition(side, -each)[-each:] for side in sides)):
            chosen[index] = True
        return np.flatnonzero(chosen)

    def _solve_block(self, block: Variables, centre: Array, goal: float) -> tuple[Array, int]:
        terms, size, dtype = block.terms, len(block.beta), self.matrix.dtype
        members = block.rows[terms.row]
        vectors = aligned((5, padded(size)), dtype)
        vectors[:, size:] = 0
        vectors[0, :size], vectors[2, :size] = block.g - centre, terms.softness
        own_square = (self.matrix.diagonal[members] + self.constant) * (
            1 + (terms.rival is not None)
        )
        vectors[1, :size] = own_square + terms.softness
        closed = aligned((max(self.groups, 1), 2, padded(size)), dtype)
        closed.fill(smo.FAR)
        movable = np.array([block.beta < block.bounds[1], block.beta > block.bounds[0]])
        for group, sides in enumerate(closed):
            sides[:, :size][movable & (terms.own == group) if self.groups > 1 else movable] = 0
        beta, steps = block.beta.copy(), STEPS * size + 2000
        problem = (
            self.matrix.block(members),
            vectors,
            beta,
            block.bounds,
            closed,
            float(goal),
            steps,
        )
        if self.groups:
            return beta, smo.pair_steps(*problem)
        vectors[3, :size] = terms.own
        vectors[4, :size] = np.nan if terms.rival is None else terms.rival
        return beta, smo.single_steps(*problem, self.constant)

    def _apply(self, moved: Variables, change: Array, others: Variables) -> None:
        """Bring the others' slopes up to date with a change in beta."""
        alpha = moved.terms.sign * change
        coefficients = moved.terms.coefficients(alpha, len(moved.rows))
        sources = np.flatnonzero(coefficients.any(axis=1))
        scores = self.matrix.sums(others.rows, moved.rows[sources], coefficients[sources])
        bias = self.constant * moved.terms.signed_sums(alpha) if self.constant else None
        others.g[:] -= others.terms.sign * others.terms.values(scores, bias)

    def _estimated_gap(self, state: Variables, rise: Array, fall: Array) -> float:
        """For the progress display: each term's share of the gap, over the dual's linear part."""
        (lower, upper), terms = state.bounds, state.terms
        gap = np.maximum(rise, 0) @ (upper - state.beta) + np.maximum(fall, 0) @ (
            state.beta - lower
        )
        return float(gap / (gap + abs(terms.gain(terms.sign * state.beta)) + 1e-300))
