"""Weighted sums of kernel values, in cache-sized tiles and flat memory."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcli.kernels import tiles
from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features
from svmcli.kernels.simd import LANES
from svmcli.runtime import Control, bands

NARROW = 48  # numeric columns up to which our own loop multiplies faster than BLAS
WORTH_A_THREAD = 2**24  # multiply-adds


@dataclass(frozen=True, eq=False)
class Packed:
    """Rows as the compiled loops read them, and the part that is left to BLAS or SciPy."""

    rows: Array
    wide: Features | None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Array | slice) -> "Packed":
        rows = self.rows[index] if isinstance(index, slice) else self.rows.take(index, 0)
        return Packed(rows, None if self.wide is None else self.wide.take(index))


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line: a vector load across two costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


class KernelSums:
    """Evaluates a kernel in one float width, on rows packed to suit those of `reference`."""

    def __init__(self, kernel: Kernel, reference: Features, dtype: Any) -> None:
        self.kernel, self.dtype = kernel, dtype
        self.densify = reference.mostly_filled
        sample = self._dense_enough(reference.take(slice(0, None, 1 + len(reference) // 256)))
        numbers = sample.dense.shape[1]
        self.narrow = kernel.has_formula and numbers <= NARROW and sample.sparse is None
        self.entry_cost = 10 + sample.cells // max(len(sample), 1)
        self.origin = np.zeros(numbers)
        self.gain = 1.0 if kernel.name == "linear" else kernel.gamma
        kind, degree, shared = tiles.POWER, 1, self.gain
        if kernel.name == "rbf":
            self.origin = sample.dense.sum(axis=0) / max(len(sample), 1)
            self.gain = kernel.gamma / math.log(2)
            kind, shared = tiles.RBF, 2 * self.gain
        elif kernel.name == "poly":
            degree = kernel.degree
        elif kernel.name == "sigmoid":
            kind = tiles.TANH
        self.formula = (kind, numbers if self.narrow else 0, int(degree), float(shared))
        self._no_tile, self._no_sums = np.empty((0, 0), dtype), np.empty(0)

    def pack(self, features: Features) -> Packed:
        if not self.kernel.has_formula:
            return Packed(np.empty((len(features), 1), self.dtype), features)
        features, rbf = self._dense_enough(features), self.kernel.name == "rbf"
        inner, codes = self.formula[1], features.codes
        rows = np.empty((len(features), 1 + inner + codes.shape[1]), self.dtype)
        rows[:, 0] = 0 if rbf or self.kernel.name == "linear" else self.kernel.coef0 / 2
        if codes.size:
            rows[:, 1 + inner :] = np.where(codes < 0, np.nan, codes)
            rows[:, 0] -= rbf * self.gain * (codes >= 0).sum(axis=1)
        numbers = (
            rows[:, 1 : 1 + inner] if self.narrow else np.empty_like(features.dense, self.dtype)
        )
        factor = math.sqrt(self.gain if self.narrow else self.formula[3])
        with np.errstate(over="ignore", invalid="ignore"):
            np.subtract(features.dense, self.origin, out=numbers)
            numbers *= factor
            if self.narrow:
                return Packed(rows, None)
            sparse = features.sparse
            sparse = None if sparse is None else (sparse * factor).astype(self.dtype)
            wide = Features(numbers, codes[:, :0], 0, sparse)
            if rbf:
                rows[:, 0] -= wide.squared_norms() / 2
        return Packed(rows, wide)

    def columns(self, packed: Packed) -> Packed:
        """Rows as the right-hand side of tiles: transposed into a panel of whole LANES."""
        panel = aligned((padded(len(packed)) // LANES, packed.rows.shape[1], LANES), self.dtype)
        tiles.transpose(packed.rows, panel)
        return Packed(panel, packed.wide)

    def matrix(self, left: Packed, columns: Packed) -> Array:
        """The kernel values of rows with columns, and padding up to whole LANES."""
        tile = self._tile(left, columns)
        if self.kernel.has_formula:
            self._evaluate(left, columns, tile, self._no_tile.ravel(), self._no_sums)
        return tile

    def sums(self, left: Packed, right: Packed, coefficients: Array, control: Control) -> Array:
        """K(left, right) @ coefficients, added up in float64."""
        if not len(left) or not len(right):
            return np.zeros((len(left), coefficients.shape[1]))
        panels = self.panels(right, coefficients)
        threads = self.threads_worth(len(left) * len(right), control)
        pieces = bands(len(left), self.height(coefficients.shape[1]), threads)
        return np.concatenate(control.share(lambda b: self.band_sums(left.take(b), panels), pieces))

    def height(self, functions: int) -> int:
        """Rows to take at a time. Our own loop needs no tile, so it takes many."""
        return 2**14 if self.narrow and functions == 1 else 1024

    def threads_worth(self, entries: int, control: Control) -> int:
        return control.threads if entries * self.entry_cost > WORTH_A_THREAD else 1

    def panels(self, right: Packed, coefficients: Array) -> list[tuple[Packed, Array]]:
        width = 1024 if not self.narrow else 4096 if coefficients.shape[1] == 1 else 256
        panels = []
        for start in range(0, len(right), width):
            part = coefficients[start : start + width]
            weights = np.zeros((padded(len(part)), part.shape[1]), self.dtype)
            weights[: len(part)] = part
            panels.append((self.columns(right.take(slice(start, start + width))), weights))
        return panels

    def band_sums(self, rows: Packed, panels: list[tuple[Packed, Array]]) -> Array:
        sums = np.zeros((len(rows), panels[0][1].shape[1]))
        for columns, weights in panels:
            if self.kernel.has_formula and weights.shape[1] == 1:
                tile = self._no_tile if self.narrow else self._tile(rows, columns)
                self._evaluate(rows, columns, tile, weights.ravel(), sums.ravel())
            else:
                with np.errstate(over="ignore", invalid="ignore"):
                    sums += self.matrix(rows, columns) @ weights
        return sums

    def _dense_enough(self, features: Features) -> Features:
        return features.densified() if self.densify else features

    def _tile(self, left: Packed, columns: Packed) -> Array:
        """Room for kernel values, holding the products of wide rows or a custom kernel's values."""
        tile = aligned((len(left), len(columns) * LANES), self.dtype)
        if left.wide and columns.wide:
            filled, tile[:, len(columns.wide) :] = tile[:, : len(columns.wide)], 0
            with np.errstate(over="ignore", invalid="ignore"):
                if self.kernel.has_formula:
                    left.wide.inner(columns.wide, out=filled)
                else:
                    filled[:] = self.kernel.matrix(left.wide, columns.wide)
        return tile

    def _evaluate(
        self, left: Packed, columns: Packed, tile: Array, weights: Array, sums: Array
    ) -> None:
        tiles.evaluate(left.rows, columns.rows, self.formula, tile, not self.narrow, weights, sums)
