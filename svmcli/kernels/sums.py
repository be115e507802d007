"""Weighted sums of kernel values, in cache-sized tiles and flat memory."""

import copy
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmcli.kernels import tiles
from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features, Sparse
from svmcli.kernels.packing import Packed, Packing
from svmcli.kernels.simd import VECTOR_BYTES
from svmcli.runtime import Control, bands

NARROW = 64  # numeric columns up to which our own loop multiplies faster than BLAS
WORTH_A_THREAD = 2**24  # multiply-adds
TILE_SOURCES, TILE_TARGETS = 1024, 512
FUSED_TARGETS = 2**14  # our own loop needs no tile, so it takes many
SOURCES_AT_ONCE = 4096  # are packed, so that no table is copied whole
BAND_CELLS = 2**21  # of the sums that one thread holds at a time
KINDS = {"rbf": tiles.RBF, "laplace": tiles.LAPLACE, "sigmoid": tiles.TANH}


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line: a vector load across two costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(count: int, dtype: Any) -> int:
    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    return count + -count % lanes


class Summands(NamedTuple):
    """A tile's worth of rows, and their coefficients as the entries of a sparse matrix."""

    rows: Packed
    row: Array
    function: Array
    value: Array

    @staticmethod
    def of(rows: Packed, coefficients: Array) -> Summands:
        function, row = np.divmod(np.flatnonzero(coefficients.T), len(rows))
        return Summands(rows, row, function, coefficients[row, function])


class KernelSums:
    """Evaluates a kernel in one float width, on rows packed to suit those of `reference`."""

    def __init__(self, kernel: Kernel, reference: Features, dtype: Any) -> None:
        self.kernel, self.dtype = kernel, dtype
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

    def in_float64(self) -> KernelSums:
        exact = copy.copy(self)
        exact.dtype = np.float64
        return exact

    def pack(self, features: Features) -> Packed:
        if self.packing is None:
            return Packed(np.empty((len(features), 1), self.dtype), features)
        return self.packing.pack(features, self.dtype)

    def columns(self, packed: Packed) -> Packed:
        """Rows as the right-hand side of tiles: transposed into a panel of whole lanes."""
        width = 1 + self.formula.numbers + self.formula.categories
        lanes = padded(1, self.dtype)
        panel = aligned((math.ceil(len(packed) / lanes), width, lanes), self.dtype)
        tiles.transpose(packed.rows, np.arange(len(packed)), panel)
        return Packed(panel, packed.wide)

    def matrix(self, left: Packed, columns: Packed, out: Array | None = None) -> Array:
        """The kernel values of rows with columns, and padding up to whole lanes."""
        blocks, _, lanes = columns.rows.shape
        tile = aligned((len(left), blocks * lanes), self.dtype) if out is None else out
        if left.wide and columns.wide:
            filled = tile[:, : len(columns.wide)]
            tile[:, len(columns.wide) :] = 0
            with np.errstate(over="ignore", invalid="ignore"):
                if self.kernel.name == "laplace":
                    _write_overlaps(left.wide.sparse, columns.wide.sparse, tile)
                elif self.kernel.has_formula:
                    left.wide.inner(columns.wide, out=filled)
                else:
                    filled[:] = self.kernel.matrix(left.wide, columns.wide)
        if self.kernel.has_formula:
            no_weights, no_sums = np.empty(0, self.dtype), np.empty(0)
            tiles.evaluate(
                left.rows, columns.rows, self.formula, tile, not self.fused, no_weights, no_sums
            )
        return tile

    def sums(
        self,
        rows: Features | Packed,
        targets: Array,
        sources: Array,
        coefficients: Array,
        control: Control,
    ) -> Array:
        """K(rows[targets], rows[sources]) @ coefficients, for ascending, distinct positions."""
        sums = np.zeros((coefficients.shape[1], len(targets)))

        def taken(index: Array) -> Packed:
            consecutive = index[-1] - index[0] == len(index) - 1
            part = rows.take(slice(index[0], index[-1] + 1) if consecutive else index)
            return part if isinstance(part, Packed) else self.pack(part)

        def add(summands: list[Summands], band: slice) -> None:
            sums[:, band] += self.band_sums(taken(targets[band]), summands, len(sums))

        for many in bands(len(sources), SOURCES_AT_ONCE):
            index, weights = sources[many], coefficients[many]
            parts = bands(len(index), TILE_SOURCES)
            summands = [Summands.of(taken(index[part]), weights[part]) for part in parts]
            pieces = self.target_bands(len(targets), len(index), len(sums), control)
            control.share(partial(add, summands), pieces)
        return sums.T

    def band_sums(self, targets: Packed, summands: list[Summands], functions: int) -> Array:
        """Functions x targets, added up in float64."""
        sums = np.zeros((functions, len(targets)))
        if self.fused and functions == 1:
            for rows, row, _, value in summands:
                weights = np.zeros(padded(len(rows), self.dtype), self.dtype)
                no_tile = np.empty((0, 0), self.dtype)
                weights[row] = value
                tiles.evaluate(
                    targets.rows,
                    self.columns(rows).rows,
                    self.formula,
                    no_tile,
                    False,
                    weights,
                    sums[0],
                )
        else:
            columns = self.columns(targets)
            for rows, *entries in summands:
                tiles.add_rows(self.matrix(rows, columns), *entries, sums)
        return sums

    def target_bands(
        self, targets: int, sources: int, functions: int, control: Control
    ) -> list[slice]:
        height = FUSED_TARGETS if self.narrow and functions == 1 else TILE_TARGETS
        height = min(height, max(64, BAND_CELLS // functions))
        return bands(targets, height, self.threads_worth(targets * sources, control))

    def threads_worth(self, entries: int, control: Control) -> int:
        return control.threads if entries * self.entry_cost > WORTH_A_THREAD else 1


def _write_overlaps(left: Sparse, right: Sparse, tile: Array) -> None:
    tile.fill(0)
    order = np.argsort(right.indices)
    rows = np.repeat(np.arange(right.shape[0]), np.diff(right.indptr))
    ours = left.indptr.astype(np.int64), left.indices.astype(np.int64), left.data
    theirs = right.indices[order].astype(np.int64), rows[order], right.data[order]
    tiles.add_overlaps(ours, theirs, tile)
