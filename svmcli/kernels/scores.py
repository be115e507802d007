"""A kernel model's decision functions: sums over its support vectors, for any number of rows."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control, bands

# Some support vectors, the functions that they serve, and their coefficients in those.
Block = tuple[Array, Array, Array]
NUMPY_ENTRIES = 10_000_000  # kernel values that NumPy computes sooner than Numba loads
BAND_CELLS = 2**21  # of the kernel values or scores that one thread holds at a time
TILE_VECTORS, TILE_ROWS = 1024, 384
USEFUL_ERROR = 0.3  # beside a margin of 1: with more, float32 leaves too many rows in doubt


class KernelScores:
    def __init__(self, kernel: Kernel, vectors: Features, blocks: list[Block], bias: Array) -> None:
        self.kernel, self.vectors, self.blocks, self.bias = kernel, vectors, blocks, bias
        self._prepared: dict[Any, _CompiledScores] = {}

    def exact(self, features: Features, control: Control) -> Array:
        if not self._is_small(features):
            return self._compiled(np.float64).scores(features, control)
        scores = np.tile(self.bias, (len(features), 1))
        for band in bands(len(features), 1 + BAND_CELLS // (1 + len(self.vectors)), 1):
            values = self.kernel.matrix(features.take(band), self.vectors)
            with np.errstate(over="ignore", invalid="ignore"):
                for members, functions, coefficients in self.blocks:
                    scores[band, functions] += values[:, members] @ coefficients
        return scores

    def rough(self, features: Features, control: Control) -> tuple[Array, Array]:
        """Scores from float32 kernel values where that pays, and each function's error bound."""
        if self.kernel.is_radial and not self._is_small(features):
            single = self._compiled(np.float32)
            if np.median(single.errors) < USEFUL_ERROR:
                return single.scores(features, control), single.errors
        return self.exact(features, control), np.zeros(len(self.bias))

    def _is_small(self, features: Features) -> bool:
        entries = len(features) * len(self.vectors)
        if "numba" in sys.modules:
            return not entries
        return entries * self.kernel.numpy_cost(self.vectors) < NUMPY_ENTRIES

    def _compiled(self, dtype: Any) -> "_CompiledScores":
        if dtype not in self._prepared:
            self._prepared[dtype] = _CompiledScores(self, dtype)
        return self._prepared[dtype]


class _CompiledScores:
    """The support vectors, laid out for the compiled loops in one float width.

    One function's sum is fused with the kernel. Several functions share a tile of kernel values,
    and each adds up only the support vectors that it has.
    """

    def __init__(self, model: KernelScores, dtype: Any) -> None:
        from svmcli.kernels.sums import KernelSums

        self.bias, self.count = model.bias, len(model.vectors)
        self.evaluator = evaluator = KernelSums(model.kernel, model.vectors, dtype)
        self.errors = np.zeros(len(model.bias))  # a bound for each function, on any row
        self.parts: list[Any] = []
        additions = evaluator.additions(1) if len(model.bias) == 1 else 0
        for members, vector, function, value in _tiles_of(model.blocks):
            packed = evaluator.pack(model.vectors.take(members))
            bounds = evaluator.rounding_bounds(packed, additions)[vector] * np.abs(value)
            self.errors += np.bincount(function, bounds, len(model.bias))
            if len(model.bias) == 1:
                self.parts += evaluator.panels(packed.take(vector), value[:, None])
            else:
                self.parts.append((packed, vector, function, value))

    def scores(self, features: Features, control: Control) -> Array:
        from svmcli.kernels.tiles import add_rows

        evaluator, scores = self.evaluator, np.empty((len(self.bias), len(features)))

        def score(band: slice) -> None:
            rows = evaluator.pack(features.take(band))
            sums = np.repeat(self.bias[:, None], len(rows), axis=1)
            if len(self.bias) > 1:
                columns = evaluator.columns(rows)
                for vectors, *entries in self.parts:
                    add_rows(evaluator.matrix(vectors, columns), *entries, sums)
            elif self.parts:
                sums += evaluator.band_sums(rows, self.parts).T
            scores[:, band] = sums

        threads = evaluator.threads_worth(len(features) * self.count, control)
        height = evaluator.height(1) if len(self.bias) == 1 else TILE_ROWS
        height = max(64, min(height, BAND_CELLS // len(self.bias)))
        with control.blas_threads(1):
            control.share(score, bands(len(features), height, threads))
        return scores.T


def _tiles_of(blocks: list[Block]) -> Iterator[tuple[Array, Array, Array, Array]]:
    """About TILE_VECTORS support vectors at a time, with their coefficients as sparse entries."""
    pending, count = [], 0
    for position, (members, functions, coefficients) in enumerate(blocks):
        for band in bands(len(members), TILE_VECTORS, 1):
            part = coefficients[band].T
            function, vector = np.nonzero(part)
            functions_of_entries = functions[function].astype(np.intp)
            pending.append(
                (members[band], count + vector, functions_of_entries, part[function, vector])
            )
            count += len(members[band])
            if count > TILE_VECTORS / 2 or position == len(blocks) - 1:
                yield tuple(map(np.concatenate, zip(*pending, strict=True)))  # type: ignore[misc]
                pending, count = [], 0
