"""Kernel values of one row with LANES others at a time: products, formula and sum in one loop.

A packed row is [offset, numbers..., category codes..., their bonuses...]. A panel holds packed
rows without the bonuses, transposed, LANES to a block. Where a matrix product has already dealt
with wide rows, its results are the tile's starting values.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from svmcli.kernels.features import Array
from svmcli.kernels.jit import compiled, inlined
from svmcli.kernels.simd import (
    LANES,
    exp2,
    filled,
    if_equal,
    load,
    magnitude,
    smaller,
    store,
    total,
)

RBF, LAPLACE, POWER, TANH = range(4)
L1_CELLS = 6144  # of a panel, to stay in the first-level cache while all rows pass
MOST_BLOCKS = 8  # added up in the kernel's float width, before the sum goes into a float64
LONGEST_SUM = MOST_BLOCKS + int(math.log2(LANES))  # additions that a value passes through there


class Formula(NamedTuple):
    kind: int
    numbers: int
    categories: int
    degree: int


@inlined
def kernel_lanes(
    rows: Array, row: int, panel: Array, block: int, products: Any, formula: Formula
) -> Any:
    kind, numbers, categories, degree = formula
    start = block * panel.shape[1] * LANES
    value = products + load(panel, start) + rows[row, 0]
    for k in range(1 + numbers, 1 + numbers + categories):
        bonus = rows[row, k + categories]
        value = if_equal(load(panel, start + k * LANES), rows[row, k], value + bonus, value)
    if kind == RBF:
        for k in range(1, 1 + numbers):
            difference = load(panel, start + k * LANES) - rows[row, k]
            value = value - difference * difference
        return exp2(smaller(value, 0.0))
    if kind == LAPLACE:
        for k in range(1, 1 + numbers):
            value = value - magnitude(load(panel, start + k * LANES) - rows[row, k])
        return exp2(smaller(value, 0.0))
    for k in range(1, 1 + numbers):
        value = value + load(panel, start + k * LANES) * rows[row, k]
    if kind == TANH:
        return 1.0 - 2.0 / (exp2(smaller(80.0, value * (2 / math.log(2)))) + 1.0)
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
    batch = min(1 + L1_CELLS // (panel.shape[1] * LANES), MOST_BLOCKS)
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
def transpose(rows: Array, members: Array, panel: Array) -> None:
    """Lay some rows out as a panel. The last is repeated to fill its block."""
    for i in range(len(members) + -len(members) % LANES):
        source = members[min(i, len(members) - 1)]
        for k in range(panel.shape[1]):
            panel[i // LANES, k, i % LANES] = rows[source, k]


@compiled
def add_rows(matrix: Array, rows: Array, functions: Array, weights: Array, sums: Array) -> None:
    """sums[function] += weight * matrix[row], for each entry of a sparse matrix of weights."""
    for entry in range(len(rows)):
        row, out, weight = matrix[rows[entry]], sums[functions[entry]], weights[entry]
        for t in range(len(out)):
            out[t] += weight * row[t]


@compiled
def add_overlaps(ours: Any, theirs: Any, tile: Array) -> None:
    """Add min(|x|, |z|) for each column where sparse rows have the same sign.

    Our cells are (row starts, columns, values), and theirs (columns, rows, values) by column.
    """
    starts, our_columns, our_values = ours
    their_columns, their_rows, their_values = theirs
    for i in range(len(tile)):
        for cell in range(starts[i], starts[i + 1]):
            column, value = our_columns[cell], our_values[cell]
            size, sign = abs(value), math.copysign(1.0, value)
            other = np.searchsorted(their_columns, column)
            while other < len(their_columns) and their_columns[other] == column:
                tile[i, their_rows[other]] += min(size, max(sign * their_values[other], 0.0))
                other += 1
