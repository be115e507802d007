"""A kernel model's decision functions: sums over its support vectors, for any number of rows."""

import sys
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control, bands

if TYPE_CHECKING:
    from svmcli.kernels.compiled_scores import BoundedScores, CompiledScores

# Some support vectors, the functions that they serve, and their coefficients in those.
Block = tuple[Array, Array, Array]
NUMPY_ENTRIES = 15_000_000  # kernel values that NumPy computes sooner than Numba loads
BAND_CELLS = 2**21  # kernel values that NumPy holds at a time
USEFUL_ERROR = 0.3  # beside a margin of 1: with more, float32 leaves too many rows in doubt


class KernelScores:
    def __init__(self, kernel: Kernel, vectors: Features, blocks: list[Block], bias: Array) -> None:
        self.kernel, self.vectors, self.blocks, self.bias = kernel, vectors, blocks, bias

    def exact(self, features: Features, control: Control) -> Array:
        if not self._is_small(features):
            scores, _ = self._double.sums(features, control)
            scores += self.bias
            return scores
        scores = np.tile(self.bias, (len(features), 1))
        for band in bands(len(features), 1 + BAND_CELLS // (1 + len(self.vectors))):
            values = self.kernel.matrix(features.take(band), self.vectors)
            with np.errstate(over="ignore", invalid="ignore"):
                for members, functions, coefficients in self.blocks:
                    scores[band, functions] += values[:, members] @ coefficients
        return scores

    def rough(self, features: Features, control: Control) -> tuple[Array, Array]:
        """Scores from float32 kernel values where that pays, and bounds on their errors."""
        may_pay = self.kernel.is_radial and not self._is_small(features)
        if may_pay and np.median(self._single.errors) < USEFUL_ERROR:
            sums, errors = self._single.bounded_sums(features, control)
            sums += self.bias
            return sums, errors
        return self.exact(features, control), np.zeros(len(self.bias))

    def _is_small(self, features: Features) -> bool:
        entries = len(features) * len(self.vectors)
        if "numba" in sys.modules:
            return not entries
        return entries * self.kernel.numpy_cost(self.vectors) < NUMPY_ENTRIES

    @cached_property
    def _double(self) -> CompiledScores:
        from svmcli.kernels.compiled_scores import CompiledScores

        return CompiledScores(self, np.float64)

    @cached_property
    def _single(self) -> BoundedScores:
        from svmcli.kernels.compiled_scores import BoundedScores

        return BoundedScores(self)
