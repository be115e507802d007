"""The inner steps of the block solver, on at most TAG_LIMIT variables.

Both maximise g'd - 1/2 d'Qd over the change d of `beta`, within `bounds`, and return how many
steps they took. A block is
(matrix, slot, rows, panel, formula): kernel row i is `matrix[slot[i]]`, and where the
slot is -1 it is computed on first use, since most variables never move. Arrays in the kernel's
float width are padded to whole LANES; `closed[0]` and `closed[1]` are 0 where a variable may
still rise and fall, and FAR elsewhere.
"""

from typing import Any

from svmcli.kernels.features import Array
from svmcli.kernels.jit import compiled, inlined
from svmcli.kernels.simd import (
    LANES,
    filled,
    if_equal,
    larger,
    largest,
    load,
    store,
    tag_of,
    tagged,
)
from svmcli.kernels.tiles import kernel_lanes

FAR = 1e30


@inlined
def _kernel_row(block: Any, i: int, used: int) -> tuple[int, int]:
    """Where row i starts in the flattened matrix, and how many slots are then in use."""
    matrix, slot, rows, panel, formula = block
    if slot[i] < 0:
        slot[i], used, zero = used, used + 1, filled(panel, 0.0)
        for part in range(len(panel)):
            values = kernel_lanes(rows, i, panel, part, zero, formula)
            store(matrix, slot[i] * matrix.shape[1] + part * LANES, values)
    return slot[i] * matrix.shape[1], used


@inlined
def _move(t: int, change: float, beta: Array, bounds: Array, closed: Array, group: int) -> None:
    lower, upper = bounds[0, t], bounds[1, t]
    if change >= upper - beta[t]:
        beta[t] = upper
    elif change <= lower - beta[t]:
        beta[t] = lower
    else:
        beta[t] += change
    closed[group, 0, t] = 0.0 if beta[t] < upper else FAR
    closed[group, 1, t] = 0.0 if beta[t] > lower else FAR


@compiled
def pair_steps(
    block: Any,
    vectors: Array,
    beta: Array,
    bounds: Array,
    closed: Array,
    tolerance: float,
    steps: int,
) -> int:
    """Second-order SMO (Fan, Chen and Lin, 2005): each group of variables keeps its sum."""
    matrix, size, groups = block[0], vectors.shape[1], len(closed)
    g, diagonal, softness = vectors[0], vectors[1], vectors[2]
    used = settled = group = row_i = row_j = 0
    step = 0.0
    for taken in range(steps):
        group = group + 1 if group + 1 < groups else 0
        rising, falling = 2 * group * size, (2 * group + 1) * size
        best = filled(g, -FAR)
        for t in range(0, size, LANES):
            slope = load(g, t)
            if step:
                slope = slope - (load(matrix, row_i + t) - load(matrix, row_j + t)) * step
                store(g, t, slope)
            best = larger(best, tagged(slope - load(closed, rising + t), t))
        i, step = tag_of(largest(best)), 0.0
        violation = best = filled(g, 0.0)
        if closed[group, 0, i] == 0:
            row_i, used = _kernel_row(block, i, used)
            top, own = g[i], diagonal[i]
            for t in range(0, size, LANES):
                lead = larger(top - load(g, t) - load(closed, falling + t), 0.0)
                curvature = load(diagonal, t) + own - load(matrix, row_i + t) * 2.0
                violation = larger(violation, lead)
                best = larger(best, tagged(lead * lead / larger(curvature, 1e-12), t))
        j = tag_of(largest(best))
        if largest(violation) <= tolerance or closed[group, 1, j] != 0:
            settled += 1
            if settled == groups:
                return taken
            continue
        settled = 0
        row_j, used = _kernel_row(block, j, used)
        between = float(matrix[block[1][i], j])
        newton = (g[i] - g[j]) / max(diagonal[i] - between + diagonal[j] - between, 1e-12)
        step = min(newton, min(bounds[1, i] - beta[i], beta[j] - bounds[0, j]))
        _move(i, step, beta, bounds, closed, group)
        _move(j, -step, beta, bounds, closed, group)
        g[i] -= softness[i] * step
        g[j] += softness[j] * step
    return steps


@compiled
def single_steps(
    block: Any,
    vectors: Array,
    beta: Array,
    bounds: Array,
    closed: Array,
    tolerance: float,
    steps: int,
    constant: float,
) -> int:
    """Greedy coordinate ascent, with Q = (K + constant) * (e_own - e_rival)'(e_own - e_rival).

    With one decision function the rival is NaN, which equals nothing.
    """
    matrix, size = block[0], vectors.shape[1]
    g, diagonal, softness, own, rival = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    used = row = i = 0
    step = 0.0
    for taken in range(steps):
        violation = best = filled(g, 0.0)
        for t in range(0, size, LANES):
            slope = load(g, t)
            if step:
                effect = (load(matrix, row + t) + constant) * step
                owns, rivals = load(own, t), load(rival, t)
                slope = if_equal(owns, own[i], slope - effect, slope)
                slope = if_equal(rivals, rival[i], slope - effect, slope)
                slope = if_equal(owns, rival[i], slope + effect, slope)
                slope = if_equal(rivals, own[i], slope + effect, slope)
                store(g, t, slope)
            lead = larger(slope - load(closed, t), 0.0 - slope - load(closed, size + t))
            lead = larger(lead, 0.0)
            violation = larger(violation, lead)
            best = larger(best, tagged(lead * lead / larger(load(diagonal, t), 1e-12), t))
        i = tag_of(largest(best))
        if largest(violation) <= tolerance or i >= len(beta):
            return taken
        row, used = _kernel_row(block, i, used)
        before = beta[i]
        _move(i, g[i] / max(diagonal[i], 1e-12), beta, bounds, closed, 0)
        step = beta[i] - before
        g[i] -= softness[i] * step
    return steps


@compiled
def add_rows(matrix: Array, slots: Array, coefficients: Array, sums: Array) -> None:
    """sums += coefficients' matrix[slots], without copying those rows."""
    for i in range(len(slots)):
        row = matrix[slots[i]]
        for function in range(len(sums)):
            weight, out = coefficients[i, function], sums[function]
            if weight:
                for t in range(len(out)):
                    out[t] += weight * row[t]


@compiled
def join_square(kept: Array, slots: Array, members: Array, fresh: Array, square: Array) -> None:
    """The members' kernel matrix, from kept rows and from `fresh`: that of those without a slot."""
    places, count = slots.copy(), 0
    for i in range(len(slots)):
        places[i], count = count, count + (slots[i] < 0)
    for i in range(len(slots)):
        if slots[i] >= 0:
            for j in range(len(slots)):
                square[i, j] = kept[slots[i], members[j]]
    for i in range(len(slots)):
        if slots[i] < 0:
            for j in range(len(slots)):
                square[i, j] = fresh[places[i], places[j]] if slots[j] < 0 else square[j, i]
