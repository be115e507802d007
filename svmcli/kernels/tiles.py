"""Kernel values of rows with a block of others: products, formula and sum in one loop.

A packed row is [offset, numbers..., category codes..., their bonuses...]. A panel holds packed
rows without the bonuses, transposed, one in each lane of a block. Where a matrix product has
already dealt with wide rows, its results are the tile's starting values.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from svmcli.kernels.features import Array
from svmcli.kernels.jit import compiled, inlined
from svmcli.kernels.simd import (
    VECTOR_BYTES,
    exp2,
    filled,
    if_equal,
    lanes_in,
    load,
    magnitude,
    smaller,
    store,
    total,
)

RBF, LAPLACE, POWER, TANH = range(4)
# The zero that the processor adds fastest: by a mask with AVX-512, and otherwise by an AND.
NOTHING = -0.0 if VECTOR_BYTES == 256 else 0.0
L1_BYTES = 24_576  # of a panel, to stay in the first-level cache while all rows pass
MOST_BLOCKS = 8  # added up in the kernel's float width, before the sum goes into a float64
LONGEST_SUM = MOST_BLOCKS + 6  # additions that a value passes through, with up to 2**6 lanes


class Formula(NamedTuple):
    kind: int
    numbers: int
    categories: int
    degree: int


@inlined
def arguments(
    rows: Array, i: int, j: int, panel: Array, block: int, starts: Any, formula: Formula
) -> tuple[Any, Any]:
    """The kernel's arguments for rows i and j. Two rows share each load, and hide its latency."""
    kind, numbers, categories, _ = formula
    lanes = lanes_in(panel)
    start = block * panel.shape[1] * lanes
    first = starts[0] + load(panel, start) + rows[i, 0]
    second = starts[1] + load(panel, start) + rows[j, 0]
    for k in range(1 + numbers, 1 + numbers + categories):
        codes = load(panel, start + k * lanes)
        first = first + if_equal(codes, rows[i, k], rows[i, k + categories], NOTHING)
        second = second + if_equal(codes, rows[j, k], rows[j, k + categories], NOTHING)
    if kind == RBF:
        for k in range(1, 1 + numbers):
            cells = load(panel, start + k * lanes)
            one, other = cells - rows[i, k], cells - rows[j, k]
            first, second = first - one * one, second - other * other
    elif kind == LAPLACE:
        for k in range(1, 1 + numbers):
            cells = load(panel, start + k * lanes)
            first = first - magnitude(cells - rows[i, k])
            second = second - magnitude(cells - rows[j, k])
    else:
        for k in range(1, 1 + numbers):
            cells = load(panel, start + k * lanes)
            first, second = first + cells * rows[i, k], second + cells * rows[j, k]
    return first, second


@inlined
def kernel_of(argument: Any, formula: Formula) -> Any:
    if formula.kind <= LAPLACE:
        # Rounding may lift it above 0. Cutting it off there would bias every row's own value.
        return exp2(smaller(argument, 1.0))
    if formula.kind == TANH:
        return 1.0 - 2.0 / (exp2(smaller(80.0, argument * (2 / math.log(2)))) + 1.0)
    power = argument
    for _ in range(1, formula.degree):
        power = power * argument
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
    blocks = len(panel)
    lanes = lanes_in(panel)
    zero = filled(panel, 0.0)
    batch = min(1 + L1_BYTES // (panel.shape[1] * VECTOR_BYTES), MOST_BLOCKS)
    for first_block in range(0, blocks, batch):
        for i in range(0, len(rows), 2):
            j = min(i + 1, len(rows) - 1)  # an odd last row is its own partner
            sum_i = sum_j = zero
            for block in range(first_block, min(first_block + batch, blocks)):
                cell_i, cell_j = (i * blocks + block) * lanes, (j * blocks + block) * lanes
                starts = (load(tile, cell_i), load(tile, cell_j)) if multiplied else (zero, zero)
                of_i, of_j = arguments(rows, i, j, panel, block, starts, formula)
                of_i, of_j = kernel_of(of_i, formula), kernel_of(of_j, formula)
                if len(sums):
                    weights = load(coefficients, block * lanes)
                    sum_i, sum_j = sum_i + of_i * weights, sum_j + of_j * weights
                else:
                    store(tile, cell_i, of_i)
                    store(tile, cell_j, of_j)
            if len(sums):
                sums[i], sums[j] = sums[i] + total(sum_i), sums[j] + total(sum_j)


@compiled
def transpose(rows: Array, members: Array, panel: Array) -> None:
    """Lay some rows out as a panel. The last is repeated to fill its block."""
    lanes = lanes_in(panel)
    for i in range(len(members) + -len(members) % lanes):
        source = members[min(i, len(members) - 1)]
        for k in range(panel.shape[1]):
            panel[i // lanes, k, i % lanes] = rows[source, k]


@compiled
def add_rows(matrix: Array, rows: Array, functions: Array, weights: Array, sums: Array) -> None:
    """sums[function] += weight * matrix[row], for each entry of a sparse matrix of weights."""
    for entry in range(len(rows)):
        row = matrix[rows[entry]]
        out = sums[functions[entry]]
        weight = weights[entry]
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
