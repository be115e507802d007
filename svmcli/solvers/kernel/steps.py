"""The inner steps of SMO, on one block of variables.

Both kinds maximise slope'd - 1/2 d'Qd over the change d of `beta`, within its bounds, and return
how many steps they took.
"""

from typing import Any, NamedTuple

from svmcli.kernels.features import Array
from svmcli.kernels.jit import compiled, inlined
from svmcli.kernels.simd import (
    TAG_LIMIT,
    filled,
    if_equal,
    lanes_in,
    larger,
    largest,
    load,
    store,
    tag_of,
    tagged,
)
from svmcli.kernels.sums import aligned, padded
from svmcli.kernels.tiles import Formula, arguments, kernel_of

FAR = 1e30  # taken off a slope to rule its variable out
FLAT = 1e-12  # the least curvature that is divided by
# Stepping past the best point, as in successive over-relaxation, saves later steps. Measured:
# a fifth of the pair steps, and over half of the single ones.
PAIR_OVERSHOOT, SINGLE_OVERSHOOT = 1.4, 1.7
RISE, FALL = 0, 1


class Square(NamedTuple):
    """The kernel values among a block's variables.

    Most variables never move, so a row of values is made on first use: copied if the whole row of
    the kernel matrix is kept, and otherwise computed from the panel.
    """

    members: Array  # each variable's row of the kernel matrix
    values: Array
    slots: Array  # each variable's row of `values`, or -1
    used: Array  # one number: how many rows of `values` are taken
    kept: Array
    kept_slots: Array  # for each row of the kernel matrix, its row of `kept`, or -1
    rows: Array  # all the packed rows
    panel: Array  # the members' packed rows
    formula: Formula


class Vectors(NamedTuple):
    """What the steps scan: in the kernel's float width, and padded to whole lanes."""

    slope: Array
    diagonal: Array  # of Q
    softness: Array
    own: Array  # each variable's group, or its class
    rival: Array  # NaN, which equals nothing, with one decision function
    closed: Array  # groups x (RISE, FALL) x variables: 0 where that move is open, else FAR


class Box(NamedTuple):
    beta: Array
    lower: Array
    upper: Array


def blank_vectors(size: int, groups: int, dtype: Any) -> Vectors:
    assert size <= TAG_LIMIT, "a variable's position must fit in the last bits of its slope"
    rows = aligned((5, padded(size, dtype)), dtype)
    rows.fill(0)
    return Vectors(*rows, aligned((groups, 2, padded(size, dtype)), dtype))  # type: ignore[call-arg]


@inlined
def kernel_row(square: Square, i: int, size: int) -> int:
    """Where variable i's row starts in the flattened values. `size` variables are in use."""
    values = square.values
    slots = square.slots
    lanes = lanes_in(square.values)
    if slots[i] < 0:
        slot = slots[i] = square.used[0]
        square.used[0] += 1
        member = square.members[i]
        kept_slot = square.kept_slots[member]
        if kept_slot >= 0:
            for t in range(size):
                values[slot, t] = square.kept[kept_slot, square.members[t]]
            for t in range(size, size + -size % lanes):
                values[slot, t] = 0
        else:
            zeros = filled(values, 0.0), filled(values, 0.0)
            for t in range(0, size, lanes):
                # The compiler drops the second row, which is unused.
                part, _ = arguments(
                    square.rows, member, member, square.panel, t // lanes, zeros, square.formula
                )
                store(values, slot * values.shape[1] + t, kernel_of(part, square.formula))
    return slots[i] * values.shape[1]


@inlined
def _move(t: int, change: float, box: Box, closed: Array, group: int) -> None:
    beta, lower, upper = box.beta, box.lower[t], box.upper[t]
    if change >= upper - beta[t]:
        beta[t] = upper
    elif change <= lower - beta[t]:
        beta[t] = lower
    else:
        beta[t] += change
    closed[group, RISE, t] = 0.0 if beta[t] < upper else FAR
    closed[group, FALL, t] = 0.0 if beta[t] > lower else FAR


@inlined
def _mark_open_moves(vectors: Vectors, box: Box) -> None:
    closed, size = vectors.closed, len(box.beta)
    for side in range(2 * len(closed)):
        for t in range(0, size, lanes_in(closed)):
            store(closed, side * closed.shape[2] + t, filled(closed, FAR))
    for t in range(size):
        _move(t, 0.0, box, closed, int(vectors.own[t]) if len(closed) > 1 else 0)


@compiled
def pair_steps(square: Square, vectors: Vectors, box: Box, tolerance: float, steps: int) -> int:
    """Second-order SMO (Fan, Chen and Lin, 2005): each group of variables keeps its sum."""
    g, diagonal, softness, _, _, closed = vectors
    beta, lower, upper = box
    values = square.values
    size = len(beta)
    groups = len(closed)
    _mark_open_moves(vectors, box)
    settled = group = row_i = row_j = 0
    step = 0.0
    for taken in range(steps):
        group = group + 1 if group + 1 < groups else 0
        rising, falling = (2 * group + RISE) * len(g), (2 * group + FALL) * len(g)
        # One pass applies the last step to the slopes, and finds the steepest that may rise.
        best = filled(g, -FAR)
        for t in range(0, size, lanes_in(g)):
            slope = load(g, t)
            if step:
                slope = slope - (load(values, row_i + t) - load(values, row_j + t)) * step
                store(g, t, slope)
            best = larger(best, tagged(slope - load(closed, rising + t), t))
        i, step = tag_of(largest(best)), 0.0
        # Another finds the partner whose fall would gain the most.
        violation = best = filled(g, 0.0)
        if closed[group, RISE, i] == 0:
            row_i = kernel_row(square, i, size)
            top, own = g[i], diagonal[i]
            for t in range(0, size, lanes_in(g)):
                lead = larger(top - load(g, t) - load(closed, falling + t), 0.0)
                curvature = load(diagonal, t) + own - load(values, row_i + t) * 2.0
                violation = larger(violation, lead)
                best = larger(best, tagged(lead * lead / larger(curvature, FLAT), t))
        j = tag_of(largest(best))
        if largest(violation) <= tolerance or closed[group, FALL, j] != 0:
            settled += 1
            if settled == groups:
                return taken
            continue
        settled = 0
        row_j = kernel_row(square, j, size)
        between = float(values[square.slots[i], j])
        newton = (g[i] - g[j]) / max(diagonal[i] - between + diagonal[j] - between, FLAT)
        step = min(PAIR_OVERSHOOT * newton, min(upper[i] - beta[i], beta[j] - lower[j]))
        _move(i, step, box, closed, group)
        _move(j, -step, box, closed, group)
        g[i] -= softness[i] * step
        g[j] += softness[j] * step
    return steps


@compiled
def single_steps(
    square: Square, vectors: Vectors, box: Box, tolerance: float, steps: int, constant: float
) -> int:
    """Greedy coordinate ascent, with Q = (K + constant) * (e_own - e_rival)'(e_own - e_rival)."""
    g, diagonal, softness, own, rival, closed = vectors
    values, beta, size = square.values, box.beta, len(box.beta)
    _mark_open_moves(vectors, box)
    row = i = 0
    step = 0.0
    for taken in range(steps):
        violation = best = filled(g, 0.0)
        for t in range(0, size, lanes_in(g)):
            slope = load(g, t)
            if step:
                effect = (load(values, row + t) + constant) * step
                owns, rivals = load(own, t), load(rival, t)
                slope = if_equal(owns, own[i], slope - effect, slope)
                slope = if_equal(rivals, rival[i], slope - effect, slope)
                slope = if_equal(owns, rival[i], slope + effect, slope)
                slope = if_equal(rivals, own[i], slope + effect, slope)
                store(g, t, slope)
            rise = slope - load(closed, t)
            fall = 0.0 - slope - load(closed, len(g) + t)
            lead = larger(larger(rise, fall), 0.0)
            violation = larger(violation, lead)
            best = larger(best, tagged(lead * lead / larger(load(diagonal, t), FLAT), t))
        i = tag_of(largest(best))
        if largest(violation) <= tolerance or i >= size:
            return taken
        row, before = kernel_row(square, i, size), beta[i]
        _move(i, SINGLE_OVERSHOOT * g[i] / max(diagonal[i], FLAT), box, closed, 0)
        step = beta[i] - before
        g[i] -= softness[i] * step
    return steps
