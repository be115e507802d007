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
NUMPY_ENTRIES = 15_000_000  # kernel values that NumPy computes sooner than Numba loads
BAND_CELLS = 2**21  # kernel values that NumPy holds at a time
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
    """The support vectors, laid out for the compiled loops in one float width."""

    def __init__(self, model: KernelScores, dtype: Any) -> None:
        from svmcli.kernels.sums import TILE_SOURCES, KernelSums, Summands

        self.bias, self.count = model.bias, len(model.vectors)
        self.evaluator = KernelSums(model.kernel, model.vectors, dtype)
        self.errors = np.zeros(len(model.bias))  # a bound for each function, on any row
        self.summands = []
        for members, row, function, value in _regrouped(model.blocks, TILE_SOURCES):
            packed = self.evaluator.pack(model.vectors.take(members))
            self.summands.append(Summands(packed, row, function, value))
            bounds = self.evaluator.rounding_bounds(packed)[row] * np.abs(value)
            self.errors += np.bincount(function, bounds, len(model.bias))

    def scores(self, features: Features, control: Control) -> Array:
        evaluator, scores = self.evaluator, np.empty((len(self.bias), len(features)))

        def score(band: slice) -> None:
            sums = evaluator.band_sums(
                evaluator.pack(features.take(band)), self.summands, len(scores)
            )
            np.add(sums, self.bias[:, None], out=scores[:, band])

        with control.blas_threads(1):
            control.share(
                score, evaluator.target_bands(len(features), self.count, len(scores), control)
            )
        return scores.T


def _regrouped(blocks: list[Block], size: int) -> Iterator[tuple[Array, ...]]:
    """About `size` support vectors at a time, with their coefficients as sparse entries."""
    pending, count = [], 0
    for position, (members, functions, coefficients) in enumerate(blocks):
        for band in bands(len(members), size, 1):
            part = coefficients[band].T
            column, row = np.nonzero(part)
            function = functions[column].astype(np.intp)
            pending.append((members[band], count + row, function, part[column, row]))
            count += len(members[band])
            if count > size / 2 or position == len(blocks) - 1:
                yield tuple(map(np.concatenate, zip(*pending, strict=True)))
                pending, count = [], 0
