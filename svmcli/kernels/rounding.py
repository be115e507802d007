"""The most by which rounding can put off a sum of kernel values.

A row z with a coefficient of 1 adds to the error of any row x's sum at most

    fixed[z] + per_length[z] * |x| * K(x, z).

On wide RBF rows nearly all of the error is the matrix product's. Its worst case is a kernel value
of 1, though most are far smaller, so the second part bounds it more closely. That part is a kernel
sum itself, and is computed beside the scores as one more function.
"""

import math
from typing import NamedTuple

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.kernels.packing import Packed
from svmcli.kernels.simd import EXP2_ROUNDINGS
from svmcli.kernels.sums import KernelSums
from svmcli.kernels.tiles import LONGEST_SUM

# An error in the exponent of up to SLIGHT changes the value by a share of under SLOPE times that.
SLIGHT, SLOPE = 0.02, 0.75
OUT_OF_SIGHT = 20  # two rows whose lengths differ by more have a kernel value of 0 in float32


class Bound(NamedTuple):
    fixed: Array
    per_length: Array


def has_closer_bound(evaluator: KernelSums) -> bool:
    return evaluator.kernel.name == "rbf" and not evaluator.fused


def lengths(offsets: Array) -> Array:
    """|x| of packed RBF rows, over the columns that are not compared directly."""
    return np.sqrt(-2.0 * offsets)


def bound(evaluator: KernelSums, rows: Packed, closer: bool = False) -> Bound:
    """For these rows as z. Unless `closer`, all of it is fixed. Only radial kernels have one."""
    per_length = np.zeros(len(rows))
    if not evaluator.kernel.is_radial:
        return Bound(np.full(len(rows), np.inf), per_length)
    unit = float(np.finfo(evaluator.dtype).eps) / 2
    products = _most_products(rows.wide)
    if closer:
        length = lengths(rows.rows[:, 0])
        in_exponent = unit * products * length  # times |x|
        slight = in_exponent * (length + OUT_OF_SIGHT) < SLIGHT
        per_length = np.where(slight, SLOPE * in_exponent, 0)
        products = np.where(slight, 0, products)
    return Bound(unit * _roundings(evaluator, rows, products, unit), per_length)


def _roundings(evaluator: KernelSums, rows: Packed, products: Array | int, unit: float) -> Array:
    """The fixed part, in roundings.

    A radial kernel's value is 2^-d. Rounding moves d in proportion to the sizes of x and z, and x
    is within d of z. So the error is at most 2^-d (constant + growing d ln 2) roundings, whose
    largest value over d depends on z alone.
    """
    _, direct, categories, _ = evaluator.formula
    order = 1 if evaluator.kernel.name == "laplace" else 2
    # These terms cancel: the offsets, and the bonuses and products that win them back. The
    # cells of a product were rounded twice when they were packed.
    cancelling = categories + 4 + (0 if rows.wide is None else 2 + products)
    offset = -rows.rows[:, 0].astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        length = np.linalg.norm(rows.rows[:, 1 : 1 + direct].astype(float), order, axis=1)
        # Direct numbers are rounded in both rows. Cancelling terms are as large as both offsets,
        # and that of x is at most twice that of z plus 2 d.
        in_exponent = 2 * length + 8 * unit * length**2 + 3 * cancelling * offset
        # Then come the power, the product with a coefficient, and the sum.
        constant = math.log(2) * in_exponent + EXP2_ROUNDINGS + 2 + LONGEST_SUM
        growing = 2 * length + direct + 5 + 2 * cancelling
        return np.where(constant < growing, growing * np.exp(constant / growing - 1), constant)


def _most_products(wide: Features | None) -> Array | int:
    """The number of terms in each row's product with any other."""
    if wide is None:
        return 0
    return wide.dense.shape[1] + (0 if wide.sparse is None else np.diff(wide.sparse.indptr))
