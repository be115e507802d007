"""A kernel model's decision functions: sums over its support vectors, for any number of rows."""

import sys
from typing import Any

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control, bands

# Some support vectors, the functions that they serve, and their coefficients in those.
Block = tuple[Array, Array, Array]
NUMPY_ENTRIES = 5_000_000  # kernel values that NumPy computes sooner than Numba loads
BAND_CELLS = 2**21  # of the rows that one thread scores at a time


class KernelScores:
    def __init__(self, kernel: Kernel, vectors: Features, blocks: list[Block], bias: Array) -> None:
        self.kernel, self.vectors, self.blocks, self.bias = kernel, vectors, blocks, bias
        self._prepared: dict[Any, Any] = {}

    def exact(self, features: Features, control: Control) -> Array:
        if not self._is_small(features):
            return self._compiled(features, np.float64, control)
        scores = np.tile(self.bias, (len(features), 1))
        values = self.kernel.matrix(features, self.vectors)
        with np.errstate(over="ignore", invalid="ignore"):
            for members, functions, coefficients in self.blocks:
                scores[:, functions] += values[:, members] @ coefficients
        return scores

    def rough(self, features: Features, control: Control) -> tuple[Array, float]:
        """Scores from float32 kernel values where that is safe, and how far off they may be."""
        if self.kernel.name != "rbf" or self._is_small(features):
            return self.exact(features, control), 0.0
        sample = self.vectors.take(slice(0, None, 1 + len(self.vectors) // 256))
        exponent = (
            self.kernel.gamma * sample.shifted(sample.dense.mean(axis=0)).squared_norms().mean()
        )
        sizes = np.zeros(len(self.bias))
        for _, functions, coefficients in self.blocks:
            sizes[functions] += np.abs(coefficients).sum(axis=0)
        error = float(np.finfo(np.float32).eps * (1 + exponent) * sizes.max())
        if error > 0.1:
            return self.exact(features, control), 0.0
        return self._compiled(features, np.float32, control), error

    def _is_small(self, features: Features) -> bool:
        entries = len(features) * len(self.vectors)
        return not entries or (entries < NUMPY_ENTRIES and "numba" not in sys.modules)

    def _compiled(self, features: Features, dtype: Any, control: Control) -> Array:
        from svmcli.kernels.sums import KernelSums

        if dtype not in self._prepared:
            evaluator = KernelSums(self.kernel, self.vectors, dtype)
            self._prepared[dtype] = (
                evaluator,
                [
                    evaluator.panels(evaluator.pack(self.vectors.take(members)), coefficients)
                    for members, _, coefficients in self.blocks
                ],
            )
        (evaluator, panels), scores = (
            self._prepared[dtype],
            np.empty((len(self.bias), len(features))),
        )

        def score(band: slice) -> None:
            rows, scores[:, band] = evaluator.pack(features.take(band)), self.bias[:, None]
            for (_, functions, _), block_panels in zip(self.blocks, panels, strict=True):
                scores[functions, band] += evaluator.band_sums(rows, block_panels).T

        threads = evaluator.threads_worth(len(features) * len(self.vectors), control)
        height = max(64, min(evaluator.height(len(self.bias)), BAND_CELLS // len(self.bias)))
        with control.blas_threads(1):
            control.share(score, bands(len(features), height, threads))
        return scores.T
