"""One pass of dual coordinate descent over sparse rows."""

from typing import Any

from svmcli.kernels.features import Array
from svmcli.kernels.jit import compiled


@compiled
def sweep(
    matrix: Any,
    places: Array,
    numbers: Array,
    alpha: Array,
    weights: Array,
    bias: Array,
    constant: float,
    active: Array,
    resting: float,
) -> tuple[int, float]:
    """Step through the `active` terms; those that stay active end up at the front.

    A term's places are its row, own and rival function (-1 for none) and bias; its numbers are
    sign, margin, cap, softness and curvature. It drops out if it is at a bound by more than
    `resting`. Returns how many stay, and the worst violation.
    """
    starts, columns, cells = matrix
    staying, worst = 0, 0.0
    for t in active:
        row, own, rival, group = places[t, 0], places[t, 1], places[t, 2], places[t, 3]
        sign, margin, cap, softness = numbers[t, 0], numbers[t, 1], numbers[t, 2], numbers[t, 3]
        indices, values = (
            columns[starts[row] : starts[row + 1]],
            cells[starts[row] : starts[row + 1]],
        )
        mine, theirs, value = weights[own], weights[max(rival, 0)], bias[group]
        for k in range(len(indices)):
            value += mine[indices[k]] * values[k]
        if rival >= 0:
            value -= bias[rival]
            for k in range(len(indices)):
                value -= theirs[indices[k]] * values[k]
        slope = margin - sign * value - softness * alpha[t]
        blocked = (alpha[t] == 0 and slope < 0) or (alpha[t] == cap and slope > 0)
        if blocked and abs(slope) > resting:
            continue
        active[staying], staying = t, staying + 1
        if blocked:
            continue
        worst = max(worst, abs(slope))
        moved = min(max(alpha[t] + slope / numbers[t, 4], 0.0), cap)
        step, alpha[t] = sign * (moved - alpha[t]), moved
        bias[group] += constant * step
        for k in range(len(indices)):
            mine[indices[k]] += step * values[k]
        if rival >= 0:
            bias[rival] -= constant * step
            for k in range(len(indices)):
                theirs[indices[k]] -= step * values[k]
    return staying, worst
