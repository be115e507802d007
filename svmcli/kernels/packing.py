"""Rows rescaled so that a kernel's argument is a plain sum over their columns.

Gamma and relevance go into the numbers here, once, for NumPy and the compiled loops alike. The
argument is the two rows' offsets, plus a term for each number, plus a bonus for each category that
they share. RBF and Laplace values are 2 to that power, which is minus a distance.

Some numbers are compared directly. The others are left to a matrix product, which gives a distance
as |x|^2 + |z|^2 - 2 x.z (for sparse Laplace rows, as |x| + |z| - 2 overlap). That is faster on
wide rows, but it loses the digits of a column with huge cells, so such a column is always direct.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from svmcli.kernels.features import Array, Features, Sparse
from svmcli.runtime import bands

if TYPE_CHECKING:
    from svmcli.kernels.definitions import Kernel

HUGE = 30.0  # a rescaled cell of this size costs a matrix product three digits
OUT_OF_REACH = 1e6  # so far from any cell that is not huge that the kernel value is 0
ORIGIN_SAMPLE = 64  # rows
CACHED_CELLS = 2**15  # of a band that NumPy passes over several times


@dataclass(frozen=True, eq=False)
class Packed:
    rows: Array  # each is [offset, direct numbers..., category codes..., their bonuses...]
    wide: Features | None  # the numbers that are left to a matrix product

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Array | slice) -> Packed:
        rows = self.rows[index] if isinstance(index, slice) else self.rows.take(index, 0)
        return Packed(rows, None if self.wide is None else self.wide.take(index))


class Packing:
    """Packs rows that will be compared with those of `reference`.

    Up to `most_direct` numeric columns are all direct.
    """

    def __init__(self, kernel: Kernel, reference: Features, most_direct: int = 0) -> None:
        self.kernel = kernel
        self.categories = reference.codes.shape[1]
        gain = 1.0 if kernel.name == "linear" else kernel.gamma
        if kernel.is_radial:
            gain /= math.log(2)
        self._power = 1 if kernel.name == "laplace" else 2
        unit = gain ** (1 / self._power)
        relevance = kernel.relevance
        # A view, since a sparse table may have millions of columns.
        scales = np.broadcast_to(unit, reference.width) if relevance is None else unit * relevance
        numbers = reference.dense.shape[1]
        # Code -1, for no level, finds the last entry.
        self._level_terms = (
            np.append(scales[numbers : numbers + reference.levels], 0) ** self._power
        )
        self._sparse_scales = scales[numbers + reference.levels :]
        self._filled = self._columns_to_fill(reference)
        self._stays_sparse = len(self._filled) < len(self._sparse_scales)
        self._scales = np.concatenate([scales[:numbers], self._sparse_scales[self._filled]])
        self._origin = np.zeros(len(self._scales))
        if kernel.is_radial and len(reference):
            # The median, which a sentinel cannot drag away from the ordinary cells.
            sample = reference.take(slice(0, None, 1 + len(reference) // ORIGIN_SAMPLE))
            self._origin = np.sort(self._numbers(sample), axis=0)[len(sample) // 2]
        used = self._scales > 0
        if kernel.name == "laplace" or np.count_nonzero(used) <= most_direct:
            direct = used
        else:
            direct = self._has_huge_cells(reference)
        self.direct = np.flatnonzero(direct)
        self.multiplied = np.flatnonzero(used & ~direct)

    @property
    def all_direct(self) -> bool:
        return not len(self.multiplied) and not self._stays_sparse

    def pack(self, features: Features, dtype: Any = np.float64) -> Packed:
        numbers = self._numbers(features)
        codes = features.codes
        radial = self.kernel.is_radial
        first_code = 1 + len(self.direct)
        first_bonus = first_code + self.categories
        rows = np.empty((len(features), first_bonus + self.categories), dtype)
        level_terms, wide = self._level_terms[codes], None
        with np.errstate(over="ignore", invalid="ignore"):
            self._rescale(numbers, self.direct, rows[:, 1:first_code])
            rows[:, first_code:first_bonus] = np.where(codes < 0, np.nan, codes)
            rows[:, first_bonus:] = 2 * level_terms if radial else level_terms
            if not self.all_direct:
                rest = np.empty((len(features), len(self.multiplied)), dtype)
                self._rescale(numbers, self.multiplied, rest)
                wide = Features(rest, codes[:, :0], 0, self._sparse(features, dtype))
            if radial:
                rows[:, 0] = -level_terms.sum(axis=1) - (
                    0 if wide is None else self._split_distance(wide)
                )
            else:
                rows[:, 0] = 0 if self.kernel.name == "linear" else self.kernel.coef0 / 2
        return Packed(rows, wide)

    def arguments(self, left: Packed, right: Packed) -> Array:
        """The kernel's argument for each left row with each right row, without compiled code.

        Here only a radial kernel has direct numbers.
        """
        if left.wide is None or right.wide is None:
            total = np.zeros((len(left), len(right)))
        elif self.kernel.name == "laplace":
            total = _overlaps(left.wide.sparse, right.wide.sparse)
        else:
            total = left.wide.inner(right.wide)
        theirs = np.ascontiguousarray(right.rows.T)
        first_code = 1 + len(self.direct)
        for rows in bands(len(left), 1 + CACHED_CELLS // (1 + len(right))):
            band, ours = total[rows], left.rows[rows].T[..., None]
            band += ours[0] + theirs[0]
            for k in range(first_code, first_code + self.categories):
                band += np.where(ours[k] == theirs[k], ours[k + self.categories], 0)
            term = np.empty_like(band)
            for k in range(1, first_code):
                np.subtract(ours[k], theirs[k], out=term)
                band -= np.abs(term, out=term) if self._power == 1 else np.square(term, out=term)
        return total

    def own_products(self, packed: Packed) -> Array:
        """The argument of each row with itself, for a kernel without direct numbers."""
        bonuses = packed.rows[:, 1 + len(self.direct) + self.categories :]
        total = 2 * packed.rows[:, 0] + bonuses.sum(axis=1)
        return total if packed.wide is None else total + packed.wide.squared_norms()

    def _columns_to_fill(self, reference: Features) -> Array:
        """The sparse columns that are better treated as dense ones."""
        sparse = reference.sparse
        if sparse is None or reference.mostly_filled:
            return np.arange(len(self._sparse_scales))
        if not self.kernel.is_radial:
            return np.arange(0)
        sizes = np.abs(sparse.data) * self._sparse_scales[sparse.indices]
        return np.unique(sparse.indices[sizes > HUGE])

    def _has_huge_cells(self, reference: Features) -> Array:
        if not self.kernel.is_radial or not len(reference):
            return np.zeros(len(self._scales), bool)
        numbers = self._numbers(reference)
        reach = np.maximum(numbers.max(axis=0) - self._origin, self._origin - numbers.min(axis=0))
        return reach * self._scales > HUGE

    def _numbers(self, features: Features) -> Array:
        if features.sparse is None or not len(self._filled):
            return features.dense
        filled = features.sparse[:, self._filled] if self._stays_sparse else features.sparse
        return np.hstack([features.dense, filled.toarray()])

    def _rescale(self, numbers: Array, columns: Array, out: Array) -> None:
        """In bands, so that a wide table is never copied in float64."""
        origin, scales = self._origin[columns], self._scales[columns]
        chosen = slice(None) if len(columns) == numbers.shape[1] else columns
        for band in bands(len(numbers), 1 + CACHED_CELLS // (1 + len(columns))):
            np.multiply(numbers[band, chosen] - origin, scales, out=out[band])

    def _sparse(self, features: Features, dtype: Any) -> Sparse | None:
        if features.sparse is None or not self._stays_sparse:
            return None
        sparse = features.sparse.copy()
        sparse.sum_duplicates()
        sparse.data *= self._sparse_scales[sparse.indices]
        sparse.data[np.isin(sparse.indices, self._filled)] = 0
        sparse.eliminate_zeros()
        return sparse.astype(dtype, copy=False)

    def _split_distance(self, wide: Features) -> Array:
        """Make the product of these rows the cross term of a distance; return their own terms."""
        cells = [wide.dense] if wide.sparse is None else [wide.dense, wide.sparse.data]
        for values in cells:
            np.clip(values, -OUT_OF_REACH, OUT_OF_REACH, out=values)
            values *= 2 ** (1 / self._power)
        if self._power == 1:
            assert wide.sparse is not None
            return abs(wide.sparse).astype(float).sum(axis=1) / 2
        squares = np.einsum("ij,ij->i", wide.dense, wide.dense, dtype=float)
        if wide.sparse is not None:
            squares += wide.sparse.astype(float).power(2).sum(axis=1)
        return squares / 2


def _overlaps(left: Sparse, right: Sparse) -> Array:
    """Sum over columns of min(|x|, |z|) where x and z have the same sign."""
    if left.shape[0] < right.shape[0]:
        return _overlaps(right, left).T
    by_column = left.tocsc()
    overlaps = np.empty((left.shape[0], right.shape[0]))
    for row in range(right.shape[0]):
        cells = slice(right.indptr[row], right.indptr[row + 1])
        ours = by_column[:, right.indices[cells]]
        theirs = np.repeat(right.data[cells], np.diff(ours.indptr))
        shared = np.clip(ours.data * np.sign(theirs), 0, np.abs(theirs))
        overlaps[:, row] = np.bincount(ours.indices, shared, len(overlaps))
    return overlaps
