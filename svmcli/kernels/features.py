"""A matrix of features whose categories stay codes.

The mathematics is that of one-hot columns, at a fraction of the work and memory.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmcli.runtime import bands

Array = NDArray[Any]
Sparse = Any  # a scipy.sparse.csr_array; SciPy loads only for tables that have one

# One cell of a table counted with bincount takes as long as this many BLAS multiply-adds.
BINCOUNT_COST = 100
# SciPy adds a whole row to its level's sum at once. From so many columns that is several times as
# fast as bincount, and from so many cells it repays the import.
SCIPY_COLUMNS, SCIPY_CELLS = 8, 10**6
# Shares of filled cells: above the first, dense rows win; below the second, sparse products do.
MOSTLY_FILLED, VERY_SPARSE = 0.1, 0.03
NARROW = 32  # columns, which cost next to nothing to fill in


@dataclass(frozen=True, eq=False)
class Features:
    """Columns in three blocks, in this order: numbers, 0/1 indicators, sparse numbers."""

    dense: Array  # rows x numeric columns, float64
    codes: Array  # rows x categorical columns, int32: which indicator is 1, or -1 for none
    levels: int = 0  # indicators in all; each categorical column has its own range of them
    sparse: Sparse | None = None

    @staticmethod
    def of(matrix: Array | Sparse) -> Features:
        """Any NumPy array or SciPy sparse matrix, copied only if its layout is not ours."""
        no_codes = np.empty((matrix.shape[0], 0), np.int32)
        if isinstance(matrix, np.ndarray):
            return Features(np.require(matrix, float, ["C", "ALIGNED", "ENSUREARRAY"]), no_codes)
        from scipy.sparse import csr_array

        rows = csr_array(matrix)
        # SciPy sorts and merges indices in place when it needs to, and these may be the caller's.
        usable = all(a.flags.c_contiguous for a in (rows.data, rows.indices, rows.indptr))
        if not (usable and rows.has_canonical_format):
            rows = rows.copy()
            rows.sum_duplicates()
        return Features(np.empty(no_codes.shape), no_codes, 0, rows.astype(float, copy=False))

    @staticmethod
    def stack(parts: list[Features]) -> Features:
        sparse = parts[0].sparse
        if sparse is not None:
            from scipy.sparse import vstack

            sparse = vstack([part.sparse for part in parts], format="csr")
        dense = np.concatenate([part.dense for part in parts])
        codes = np.concatenate([part.codes for part in parts])
        return Features(dense, codes, parts[0].levels, sparse)

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return self._sparse_start + (0 if self.sparse is None else self.sparse.shape[1])

    @property
    def cells(self) -> int:
        """How many values are stored."""
        return self.dense.size + self.codes.size + (0 if self.sparse is None else self.sparse.nnz)

    @property
    def mostly_filled(self) -> bool:
        """Whether the sparse block would be faster, and not much larger, as a dense one."""
        if self.sparse is None:
            return False
        rows, width = self.sparse.shape
        return width <= NARROW or self.sparse.nnz > MOSTLY_FILLED * rows * width

    @property
    def _sparse_start(self) -> int:
        return self.dense.shape[1] + self.levels

    def take(self, rows: Array | slice) -> Features:
        """The rows at these positions: a view for a slice, else a copy."""
        sparse = None if self.sparse is None else self.sparse[rows]
        if isinstance(rows, slice):
            return Features(self.dense[rows], self.codes[rows], self.levels, sparse)
        return Features(self.dense.take(rows, 0), self.codes.take(rows, 0), self.levels, sparse)

    def dot(self, weights: Array) -> Array:
        """X W' for one weight vector in each row of W."""
        scores = self.dense @ weights[:, : self.dense.shape[1]].T
        if self.levels:
            table = np.zeros((self.levels + 1, len(weights)))  # code -1 finds the last row
            table[:-1] = weights[:, self.dense.shape[1] : self._sparse_start].T
            for column in self.codes.T:
                scores += table.take(column, 0)
        if self.sparse is not None:
            scores += self.sparse @ weights[:, self._sparse_start :].T
        return scores

    def combine(self, coefficients: Array) -> Array:
        """A' X: a weighted sum of the rows for each column of A."""
        parts = [coefficients.T @ self.dense]
        if self.levels:
            parts.append(self._sums_by_level(coefficients))
        if self.sparse is not None:
            parts.append((self.sparse.T @ coefficients).T)
        return np.hstack(parts) if self.width > parts[-1].shape[1] else parts[-1]

    def gram(self, weights: Array, border: Array) -> Array:
        """X' diag(weights) X for weights >= 0, with the columns of `border` added to X."""
        width = self.width
        counted = self.codes.shape[1] * (self.dense.shape[1] + self.codes.shape[1])
        if self.sparse is not None and self.cells < VERY_SPARSE * len(self) * width:
            matrix = self.to_sparse()
            gram = (matrix.T @ (matrix * weights[:, None])).toarray()
        elif self.sparse is None and 0 < counted * BINCOUNT_COST < width**2:
            gram = self._gram_by_counting(weights)
        else:
            return self._gram_by_tiles(np.sqrt(weights)[:, None], border)
        weighted = border * weights[:, None]
        edge = self.combine(weighted)
        return np.block([[gram, edge.T], [edge, weighted.T @ border]])

    def inner(self, other: Features, out: Array | None = None) -> Array:
        """X Y': the inner product of each of these rows with each of the other's."""
        products = np.matmul(self.dense, other.dense.T, out=out)
        for ours, theirs in zip(self.codes.T, other.codes.T, strict=True):
            products += ours[:, None] == np.where(theirs < 0, -2, theirs)
        if self.sparse is not None and other.sparse is not None:
            # Only the columns that the other rows use matter, and those are few enough to fill in.
            used = np.unique(other.sparse.indices)
            ours = self.sparse[:, used]
            theirs = other.sparse[:, used].T.tocsc()
            for band in bands(len(other), 128):
                products[:, band] += ours @ theirs[:, band].toarray(order="C")
        return products

    def squared_norms(self) -> Array:
        norms = np.einsum("ij,ij->i", self.dense, self.dense) + (self.codes >= 0).sum(axis=1)
        return norms if self.sparse is None else norms + self.sparse.power(2).sum(axis=1)

    def shifted(self, origin: Array) -> Features:
        """The numeric block measured from another origin, so that large offsets cost no digits."""
        return replace(self, dense=self.dense - origin)

    def without_empty_columns(self) -> tuple[Features, Array]:
        """Only the sparse columns that hold a cell, and the positions of all that remain."""
        assert self.sparse is not None
        used, indices = np.unique(self.sparse.indices, return_inverse=True)
        arrays = self.sparse.data, indices, self.sparse.indptr
        rows = replace(self, sparse=type(self.sparse)(arrays, (len(self), len(used))))
        return rows, np.append(np.arange(self._sparse_start), self._sparse_start + used)

    def densified(self) -> Features:
        """The sparse block as part of the numeric one. This reorders columns if there are codes."""
        if self.sparse is None:
            return self
        return Features(np.hstack([self.dense, self.sparse.toarray()]), self.codes, self.levels)

    def to_dense(self) -> Array:
        if self.width == self.dense.shape[1]:
            return self.dense
        indicators = np.zeros((len(self), self.levels + 1))
        np.put_along_axis(indicators, self.codes, 1, axis=1)
        rest = [] if self.sparse is None else [self.sparse.toarray()]
        return np.hstack([self.dense, indicators[:, :-1], *rest])

    def to_sparse(self) -> Sparse:
        from scipy.sparse import csr_array, hstack

        if self.sparse is not None and not self._sparse_start:
            return self.sparse
        indicators = self._indicators()
        indicators.eliminate_zeros()
        rest = [] if self.sparse is None else [self.sparse]
        return hstack([csr_array(self.dense), indicators, *rest], format="csr")

    def _indicators(self) -> Sparse:
        """Rows x levels, with a stored 0 where a row has no level."""
        from scipy.sparse import csr_array

        codes = self.codes.ravel()
        starts = np.arange(len(self) + 1) * self.codes.shape[1]
        cells = (codes >= 0).astype(float), np.maximum(codes, 0), starts
        return csr_array(cells, (len(self), self.levels))

    def _sums_by_level(self, values: Array) -> Array:
        if values.shape[1] >= SCIPY_COLUMNS and values.shape[1] * self.codes.size >= SCIPY_CELLS:
            return (self._indicators().T @ values).T
        sums = np.zeros((values.shape[1], self.levels + 1))
        columns = np.ascontiguousarray(values.T)
        for codes in np.add(self.codes.T, 1, dtype=np.intp, order="C"):
            for total, column in zip(sums, columns, strict=True):
                total += np.bincount(codes, column, self.levels + 1)
        return sums[:, 1:]

    def _gram_by_tiles(self, roots: Array, border: Array) -> Array:
        size = self.width + border.shape[1]
        total = np.zeros((size, size))
        for rows in bands(len(self), max(4 * size, 2**16 // size)):
            tile = np.concatenate([self.take(rows).to_dense(), border[rows]], axis=1)
            tile *= roots[rows]
            total += tile.T @ tile
        return total

    def _gram_by_counting(self, weights: Array) -> Array:
        weighted = self.dense * weights[:, None]
        size = self.levels + 1
        codes = np.add(self.codes.T, 1, dtype=np.intp, order="C")
        pairs, diagonal = np.zeros(size * size), np.zeros(size)
        for position, column in enumerate(codes):
            diagonal += np.bincount(column, weights, size)
            if position:
                cells = (column * size + codes[:position]).ravel()
                pairs += np.bincount(cells, np.tile(weights, position), size * size)
        lower = pairs.reshape(size, size)[1:, 1:]
        mixed = self._sums_by_level(weighted)
        indicators = lower + lower.T + np.diag(diagonal[1:])
        return np.block([[weighted.T @ self.dense, mixed], [mixed.T, indicators]])
