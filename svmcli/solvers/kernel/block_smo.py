"""Block SMO: ascent on the dual of the problem of `Terms`, in a kernel's space.

Choose a block of the worst violators, solve its square, and only then compute long kernel rows,
for the variables that moved. When most variables rest at a bound, recurse on the others.

With one function and a bias, steps move a pair of variables and keep their signed sum. Otherwise
they move one, and `constant` is added to the kernel. Stops when no step's slope exceeds the
allowed violation, which is LIBSVM's rule.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svmcli.kernels.features import Array
from svmcli.kernels.simd import TAG_LIMIT
from svmcli.runtime import Control
from svmcli.solvers.choose import worth_whole_matrix
from svmcli.solvers.kernel.cache import KernelMatrix
from svmcli.solvers.kernel.steps import FAR, Box, blank_vectors, pair_steps, single_steps
from svmcli.solvers.kernel.variables import Variables, estimated_gap

BLOCK = 1792  # variables, where the steps make the rows of the square as they need them
BLAS_BLOCK = 256  # where the whole square must be computed first
CHEAP_BLOCK = 3200  # whose square stays in cache, so that its steps cost next to nothing
ROOM = 1.8  # a block holds this many times the free variables
FEW = 128  # variables, among which recursion saves nothing
RESTING = 0.5  # a variable rests if it is this share of the violation away from moving
INNER = 0.1  # of the violation, where a block or recursion stops: the others may want to move then
STEPS = 12  # for each variable of a block, before the choice of block is looked at again
SPARE_STEPS = 2000  # for any block, since choosing one takes as long as these
DIVERGED = 1e25  # a violation that only an indefinite kernel reaches


@dataclass(eq=False)
class Ascent:
    matrix: KernelMatrix
    groups: int  # of variables that keep their sum; 0 for single steps
    constant: float
    finest: float  # a last block goes on to this violation, if it is cheap
    # The `work` to give up at, given the free variables and whether the optimum is far off.
    patience: Callable[[int, bool], float]
    control: Control
    work: float = 0.0  # variables scanned by all the steps so far
    blocks: int = 0
    crawling: bool = False  # whether it gave up

    def run(self, state: Variables, allowed: float, outermost: bool = True) -> bool:
        """Whether the violation fell to `allowed` before time, precision or patience ran out."""
        count, chosen = len(state.beta), np.empty(0, np.intp)
        while True:
            rise, fall, centre, violation = self._leads(state)
            if violation <= allowed:
                return True
            noise = self.matrix.rounding * math.sqrt(state.beta @ state.beta)
            if self.control.expired or not noise < 10 * allowed or not violation < DIVERGED:
                return False
            free = int(np.count_nonzero(state.free))
            started = len(chosen) > 0
            self.crawling = self.work > self.patience(free, violation > state.terms.scale)
            if self.crawling:
                return False
            if outermost and started and self.control.on_progress:
                slopes = state.terms.sign * (state.g - centre)
                self.control.report(estimated_gap(state.terms, np.abs(state.beta), slopes))
            active = np.maximum(rise, fall) > -RESTING * violation
            if started and count > FEW and 2 * np.count_nonzero(active) < count:
                if not self._run_active(state, active, max(allowed, INNER * violation)):
                    return False
                continue
            size = self._block_size(free)
            if count <= min(ROOM * size, self._largest_block()):  # so few are solved whole
                block, chosen = state, np.arange(count)
                goal = 0.9 * allowed
                if count <= CHEAP_BLOCK:
                    goal = min(goal, max(self.finest, noise))
            else:
                chosen = self._choose(state, rise, fall, chosen, size)
                block = state.take(chosen)
                goal = max(0.9 * allowed, INNER * violation)
            beta = self._solve_block(block, centre[chosen], goal)
            change = beta - block.beta
            if not change.any():
                return False
            if self.blocks == 1 and worth_whole_matrix(len(state.rows), np.mean(change != 0)):
                self.matrix.keep(self.matrix.everyone)
            self._apply(block, change, state)
            state.g[chosen] -= block.terms.softness * change
            state.beta[chosen] = beta

    def _block_size(self, free: int) -> int:
        """Free variables left outside a block would undo its work in the next one."""
        on_demand = self.matrix.narrow or self.matrix.used == len(self.matrix.everyone)
        return min(max(BLOCK if on_demand else BLAS_BLOCK, int(ROOM * free)), self._largest_block())

    def _largest_block(self) -> int:
        return min(max(math.isqrt(self.matrix.room), BLAS_BLOCK), TAG_LIMIT)

    def _leads(self, state: Variables) -> tuple[Array, Array, Array, float]:
        """How much each variable wants to rise and to fall, from what centre; the worst case."""
        lower, upper = state.bounds
        rise = np.where(state.beta < upper, state.g, -FAR)
        fall = np.where(state.beta > lower, -state.g, -FAR)
        if not self.groups:
            return rise, fall, np.zeros(len(rise)), max(rise.max(), fall.max())
        centre, violation = np.empty(len(rise)), -np.inf
        for group in range(self.groups):
            members = slice(None) if self.groups == 1 else state.terms.own == group
            top, bottom = (side[members].max(initial=-FAR) for side in (rise, fall))
            centre[members] = (top - bottom) / 2 if min(top, bottom) > -FAR else 0
            violation = max(violation, top + bottom)
        return rise - centre, fall + centre, centre, violation

    def _run_active(self, state: Variables, active: Array, allowed: float) -> bool:
        inside = np.flatnonzero(active)
        outside = np.flatnonzero(~active)
        moving, rest = state.take(inside), state.take(outside)
        reached = self.run(moving, allowed, outermost=False)
        self._apply(moving, moving.beta - state.beta[inside], rest)
        state.beta[inside] = moving.beta
        state.g[inside], state.g[outside] = moving.g, rest.g
        return reached

    def _choose(
        self, state: Variables, rise: Array, fall: Array, previous: Array, size: int
    ) -> Array:
        """The worst violators, and the free variables that will have to make way for them.

        If those are too many, only the last block's most urgent stay. The remaining places go
        equally to each direction of each group. Overwrites `rise` and `fall`.
        """
        free = state.free
        kept = np.flatnonzero(free)
        if ROOM * len(kept) > size + 1:
            kept = previous[free[previous]]
            kept = kept[np.argsort(-np.maximum(rise, fall)[kept])[: size // 2]]
        rise[kept] = fall[kept] = -FAR
        sides = [rise, fall] if self.groups else [np.maximum(rise, fall)]
        if self.groups > 1:
            owners = [state.terms.own == group for group in range(self.groups)]
            sides = [np.where(owned, side, -FAR) for owned in owners for side in sides]
        each = (size - len(kept)) // len(sides)
        chosen = np.zeros(len(free), bool)
        chosen[kept] = True
        for side in sides:
            chosen[_most_urgent(side, each)] = True
        return np.flatnonzero(chosen)

    def _solve_block(self, block: Variables, centre: Array, goal: float) -> Array:
        terms = block.terms
        size = len(block.beta)
        members = block.rows[block.terms.row]
        functions_moved = 1 if terms.rival is None else 2
        curvature = functions_moved * (self.matrix.diagonal[members] + self.constant)
        vectors = blank_vectors(size, max(self.groups, 1), self.matrix.dtype)
        vectors.slope[:size] = block.g - centre
        vectors.diagonal[:size] = curvature + terms.softness
        vectors.softness[:size] = terms.softness
        vectors.own[:size] = terms.own
        vectors.rival[:size] = np.nan if terms.rival is None else terms.rival
        square = self.matrix.square(members)
        box = Box(block.beta.copy(), *block.bounds)
        most = STEPS * size + SPARE_STEPS
        if self.groups:
            steps = pair_steps(square, vectors, box, float(goal), most)
        else:
            steps = single_steps(square, vectors, box, float(goal), most, self.constant)
        self.work += (steps + SPARE_STEPS) * size
        self.blocks += 1
        return box.beta

    def _apply(self, moved: Variables, change: Array, others: Variables) -> None:
        """Bring the others' slopes up to date with a change in beta."""
        alpha = moved.terms.sign * change
        coefficients = moved.terms.coefficients(alpha, len(moved.rows))
        scores = self.matrix.sums(others.rows, moved.rows, coefficients)
        bias = self.constant * moved.terms.signed_sums(alpha) if self.constant else None
        others.g[:] -= others.terms.sign * others.terms.values(scores, bias)


def _most_urgent(leads: Array, count: int) -> Array:
    """Variables that cannot move are left out first: their ties would slow NumPy tenfold."""
    movable = np.flatnonzero(leads > -FAR / 2)
    if len(movable) <= count:
        return movable
    return movable[np.argpartition(leads[movable], -count)[-count:]]
