"""Weighted sums of kernel values, in cache-sized tiles and flat memory."""

import math
from typing import Any

import numpy as np

from svmcli.kernels import tiles
from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features, Sparse
from svmcli.kernels.packing import Packed, Packing
from svmcli.kernels.simd import EXP2_ROUNDINGS, VECTOR_BYTES
from svmcli.runtime import Control, bands

NARROW = 48  # numeric columns up to which our own loop multiplies faster than BLAS
WORTH_A_THREAD = 2**24  # multiply-adds
SOURCES_AT_ONCE = 4096
KINDS = {"rbf": tiles.RBF, "laplace": tiles.LAPLACE, "sigmoid": tiles.TANH}


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line: a vector load across two costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def lanes_of(dtype: Any) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def padded(count: int, dtype: Any) -> int:
    return count + -count % lanes_of(dtype)


class KernelSums:
    """Evaluates a kernel in one float width, on rows packed to suit those of `reference`."""

    def __init__(self, kernel: Kernel, reference: Features, dtype: Any) -> None:
        self.kernel, self.dtype, self.lanes = kernel, dtype, lanes_of(dtype)
        self.packing = Packing(kernel, reference, NARROW) if kernel.has_formula else None
        self.formula = tiles.Formula(tiles.POWER, 0, 0, 1)
        self.fused = False  # whether our own loop does all the work
        self.entry_cost = 10 + reference.cells // max(len(reference), 1)
        if self.packing is not None:
            self.formula = tiles.Formula(
                KINDS.get(kernel.name, tiles.POWER),
                len(self.packing.direct),
                self.packing.categories,
                int(kernel.degree) if kernel.name == "poly" else 1,
            )
            self.fused = self.packing.all_direct
        self.narrow = self.fused and self.formula.numbers + self.formula.categories <= NARROW
        self._no_tile, self._no_sums = np.empty((0, 0), dtype), np.empty(0)

    def pack(self, features: Features) -> Packed:
        if self.packing is None:
            return Packed(np.empty((len(features), 1), self.dtype), features)
        return self.packing.pack(features, self.dtype)

    def columns(self, packed: Packed) -> Packed:
        """Rows as the right-hand side of tiles: transposed into a panel of whole lanes."""
        width = 1 + self.formula.numbers + self.formula.categories
        panel = aligned((math.ceil(len(packed) / self.lanes), width, self.lanes), self.dtype)
        tiles.transpose(packed.rows, np.arange(len(packed)), panel)
        return Packed(panel, packed.wide)

    def matrix(self, left: Packed, columns: Packed, out: Array | None = None) -> Array:
        """The kernel values of rows with columns, and padding up to whole lanes."""
        tile = self._tile(left, columns, out)
        if self.kernel.has_formula:
            self._evaluate(left, columns, tile, self._no_tile.ravel(), self._no_sums)
        return tile

    def sums(
        self,
        rows: Features | Packed,
        targets: Array,
        sources: Array,
        coefficients: Array,
        control: Control,
    ) -> Array:
        """K(rows[targets], rows[sources]) @ coefficients, added up in float64.

        Rows are taken, and packed if they are not yet, a piece at a time: no table is copied whole.
        """
        sums = np.zeros((len(targets), coefficients.shape[1]))
        threads = self.threads_worth(len(targets) * len(sources), control)
        height = self.height(coefficients.shape[1])
        if not len(targets):
            return sums
        for start in range(0, len(sources), SOURCES_AT_ONCE):
            part = slice(start, start + SOURCES_AT_ONCE)
            panels = self.panels(self._taken(rows, sources[part]), coefficients[part])

            def add(band: slice, panels: list[tuple[Packed, Array]] = panels) -> None:
                sums[band] += self.band_sums(self._taken(rows, targets[band]), panels)

            control.share(add, bands(len(targets), height, threads))
        return sums

    def _taken(self, rows: Features | Packed, index: Array) -> Packed:
        """The rows at ascending, distinct positions."""
        consecutive = index[-1] - index[0] == len(index) - 1
        part = rows.take(slice(index[0], index[-1] + 1) if consecutive else index)
        return part if isinstance(part, Packed) else self.pack(part)

    def height(self, functions: int) -> int:
        """Rows to take at a time. Our own loop needs no tile, so it takes many."""
        return 2**14 if self.narrow and functions == 1 else 1024

    def threads_worth(self, entries: int, control: Control) -> int:
        return control.threads if entries * self.entry_cost > WORTH_A_THREAD else 1

    def rounding_bounds(self, right: Packed, additions: int) -> Array:
        """The most by which each right row, with a coefficient of 1, can put any row's sum off.

        A radial kernel's value is 2^-d. Rounding moves d in proportion to the sizes of the two
        rows, and the left row is within d of the right one. So the error is at most
        2^-d (fixed + growing d ln 2) roundings, whose largest value over d depends on the right row
        alone. Other kernels have no such bound.
        """
        if not self.kernel.is_radial:
            return np.full(len(right), np.inf)
        unit = float(np.finfo(self.dtype).eps) / 2
        _, direct, categories, _ = self.formula
        order = 1 if self.kernel.name == "laplace" else 2
        # These terms cancel: the offsets, and the bonuses and products that win them back.
        cancelling, offset = (
            categories + 4 + _most_cells(right.wide),
            -right.rows[:, 0].astype(float),
        )
        with np.errstate(over="ignore", invalid="ignore"):
            length = np.linalg.norm(right.rows[:, 1 : 1 + direct].astype(float), order, axis=1)
            in_exponent = 2 * length + 8 * unit * length**2 + 3 * cancelling * offset
            fixed = math.log(2) * in_exponent + EXP2_ROUNDINGS + 2 + additions
            growing = 2 * length + direct + 5 + 2 * cancelling
            peak = np.where(fixed < growing, growing * np.exp(fixed / growing - 1), fixed)
        return unit * peak

    def additions(self, functions: int) -> int:
        """How many a value passes through in `band_sums`, before the sum goes into a float64."""
        return tiles.LONGEST_SUM if functions == 1 else self._panel_width(functions)

    def _panel_width(self, functions: int) -> int:
        if not self.narrow:
            return 1024
        return 4096 if functions == 1 else 256

    def panels(self, right: Packed, coefficients: Array) -> list[tuple[Packed, Array]]:
        width = self._panel_width(coefficients.shape[1])
        panels = []
        for start in range(0, len(right), width):
            part = coefficients[start : start + width]
            weights = np.zeros((padded(len(part), self.dtype), part.shape[1]), self.dtype)
            weights[: len(part)] = part
            panels.append((self.columns(right.take(slice(start, start + width))), weights))
        return panels

    def band_sums(self, rows: Packed, panels: list[tuple[Packed, Array]]) -> Array:
        sums = np.zeros((len(rows), panels[0][1].shape[1]))
        for columns, weights in panels:
            if self.kernel.has_formula and weights.shape[1] == 1:
                tile = self._no_tile if self.fused else self._tile(rows, columns)
                self._evaluate(rows, columns, tile, weights.ravel(), sums.ravel())
            else:
                with np.errstate(over="ignore", invalid="ignore"):
                    sums += self.matrix(rows, columns) @ weights
        return sums

    def _tile(self, left: Packed, columns: Packed, out: Array | None = None) -> Array:
        """Room for kernel values, holding the products of wide rows or a custom kernel's values."""
        tile = aligned((len(left), len(columns) * self.lanes), self.dtype) if out is None else out
        if left.wide and columns.wide:
            filled, tile[:, len(columns.wide) :] = tile[:, : len(columns.wide)], 0
            with np.errstate(over="ignore", invalid="ignore"):
                if self.kernel.name == "laplace":
                    _write_overlaps(left.wide.sparse, columns.wide.sparse, tile)
                elif self.kernel.has_formula:
                    left.wide.inner(columns.wide, out=filled)
                else:
                    filled[:] = self.kernel.matrix(left.wide, columns.wide)
        return tile

    def _evaluate(
        self, left: Packed, columns: Packed, tile: Array, weights: Array, sums: Array
    ) -> None:
        tiles.evaluate(left.rows, columns.rows, self.formula, tile, not self.fused, weights, sums)


def _most_cells(wide: Features | None) -> Array | int:
    """The number of terms in each row's product with any other."""
    if wide is None:
        return 0
    return wide.dense.shape[1] + (0 if wide.sparse is None else np.diff(wide.sparse.indptr))


def _write_overlaps(left: Sparse, right: Sparse, tile: Array) -> None:
    tile.fill(0)
    order = np.argsort(right.indices)
    rows = np.repeat(np.arange(right.shape[0]), np.diff(right.indptr))
    ours = left.indptr.astype(np.int64), left.indices.astype(np.int64), left.data
    theirs = right.indices[order].astype(np.int64), rows[order], right.data[order]
    tiles.add_overlaps(ours, theirs, tile)
