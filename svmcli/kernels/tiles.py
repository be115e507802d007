"""Kernel values of one row with LANES others at a time: products, formula and sum in one loop.

A packed row is [offset, numbers..., category codes...]. A panel holds packed rows transposed,
LANES to a block. The formula is (kind, how many numbers, degree, what a shared category adds).
Where BLAS has already multiplied wide rows, its products are the tile's starting values.
"""

import math
from typing import Any

from svmcli.kernels.features import Array
from svmcli.kernels.jit import compiled, inlined
from svmcli.kernels.simd import LANES, exp2, filled, if_equal, larger, load, store, total

RBF, POWER, TANH = range(3)
Formula = tuple[int, int, int, float]
L1_CELLS = 6144  # of a panel, to stay in the first-level cache while all rows pass


@inlined
def kernel_lanes(
    rows: Array, row: int, panel: Array, block: int, products: Any, formula: Formula
) -> Any:
    kind, numbers, degree, shared = formula
    width = rows.shape[1]
    start = block * width * LANES
    value = products + load(panel, start) + rows[row, 0]
    if kind == RBF:
        for k in range(1, 1 + numbers):
            difference = load(panel, start + k * LANES) - rows[row, k]
            value = value - difference * difference
    else:
        for k in range(1, 1 + numbers):
            value = value + load(panel, start + k * LANES) * rows[row, k]
    for k in range(1 + numbers, width):
        value = if_equal(load(panel, start + k * LANES), rows[row, k], value + shared, value)
    if kind == RBF:
        return exp2(0.0 - larger(0.0 - value, 0.0))
    if kind == TANH:
        return 1.0 - 2.0 / (exp2(0.0 - larger(value * (-2 / math.log(2)), -80.0)) + 1.0)
    power = value
    for _ in range(1, degree):
        power = power * value
    return power


@compiled
def evaluate(
    rows: Array,
    panel: Array,
    formula: Formula,
    tile: Array,
    multiplied: bool,
    coefficients: Array,
    sums: Array,
) -> None:
    """Add K @ coefficients to `sums` or, if there are no sums, write K into `tile`."""
    blocks, zero = len(panel), filled(panel, 0.0)
    batch = max(1, L1_CELLS // (rows.shape[1] * LANES))
    for first in range(0, blocks, batch):
        for i in range(len(rows)):
            weighted = zero
            for block in range(first, min(first + batch, blocks)):
                cell = (i * blocks + block) * LANES
                products = load(tile, cell) if multiplied else zero
                values = kernel_lanes(rows, i, panel, block, products, formula)
                if len(sums):
                    weighted = weighted + values * load(coefficients, block * LANES)
                else:
                    store(tile, cell, values)
            if len(sums):
                sums[i] += total(weighted)


@compiled
def transpose(rows: Array, panel: Array) -> None:
    for i in range(len(panel) * LANES):
        source = min(i, len(rows) - 1)
        for k in range(rows.shape[1]):
            panel[i // LANES, k, i % LANES] = rows[source, k]
