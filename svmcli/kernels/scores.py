"""A kernel model's decision functions: sums over its support vectors, for any number of rows."""

import sys
from collections.abc import Callable, Iterator
from functools import cached_property, partial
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
SMALL_ERROR = 0.01  # leaves so few in doubt that a closer bound would save nothing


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
    def _double(self) -> "_CompiledSums":
        return _CompiledSums(self, np.float64)

    @cached_property
    def _single(self) -> "_BoundedSums":
        return _BoundedSums(self)


class _CompiledSums:
    """The support vectors, laid out for the compiled loops in one float width."""

    def __init__(self, model: KernelScores, dtype: Any) -> None:
        from svmcli.kernels.sums import TILE_SOURCES, KernelSums, Summands

        self.functions, self.count = len(model.bias), len(model.vectors)
        self.evaluator = KernelSums(model.kernel, model.vectors, dtype)
        self.summands = [
            Summands(self.evaluator.pack(model.vectors.take(members)), *entries)
            for members, *entries in _regrouped(model.blocks, TILE_SOURCES)
        ]

    def sums(self, features: Features, control: Control) -> tuple[Array, Array]:
        """Rows x functions, and each row's offset once it is packed."""
        evaluator = self.evaluator
        sums = np.empty((self.functions, len(features)))
        offsets = np.empty(len(features))

        def add_up(band: slice) -> None:
            packed = evaluator.pack(features.take(band))
            sums[:, band] = evaluator.band_sums(packed, self.summands, self.functions)
            offsets[band] = packed.rows[:, 0]

        pieces = evaluator.target_bands(len(features), self.count, self.functions, control)
        with control.blas_threads(1):
            control.share(add_up, pieces)
        return sums.T, offsets


class _BoundedSums(_CompiledSums):
    """In float32. `errors` has a bound for each function, which holds on any row.

    On wide rows most of that is the matrix product's error at a kernel value near 1, though most
    values are far smaller. A row x has the closer bound

        other_errors + |x| * sum over vectors z of |coefficient| * product_bound(z) * K(x, z).

    That is a kernel sum too, so it is computed along with the scores, as a second set of functions.
    """

    def __init__(self, model: KernelScores) -> None:
        super().__init__(model, np.float32)
        evaluator = self.evaluator
        self.errors = self._bound(evaluator.rounding_bounds)
        wide = model.kernel.name == "rbf" and not evaluator.fused
        self.by_row = wide and np.median(self.errors) > SMALL_ERROR
        if not self.by_row:
            return
        self.other_errors = self._bound(partial(evaluator.rounding_bounds, with_product=False))
        self.most_per_length = 0.0
        for position, own in enumerate(self.summands):
            per_length = evaluator.product_bounds(own.rows)
            self.most_per_length = max(self.most_per_length, per_length.max())
            self.summands[position] = own._replace(
                row=np.tile(own.row, 2),
                function=np.append(own.function, own.function + self.functions),
                value=np.append(own.value, np.abs(own.value) * per_length[own.row]),
            )
        self.functions *= 2

    def bounded_sums(self, features: Features, control: Control) -> tuple[Array, Array]:
        sums, offsets = self.sums(features, control)
        if not self.by_row:
            return sums, self.errors
        sums, per_length = np.hsplit(sums, 2)
        lengths = np.sqrt(-2 * offsets)[:, None]
        own = self.other_errors + lengths * per_length
        holds = lengths * self.most_per_length < 1 / 2  # as `product_bounds` requires
        return sums, np.where(holds, own, self.errors)

    def _bound(self, of_rows: Callable[[Any], Array]) -> Array:
        errors = np.zeros(self.functions)
        for rows, row, function, value in self.summands:
            errors += np.bincount(function, of_rows(rows)[row] * np.abs(value), self.functions)
        return errors


def _regrouped(blocks: list[Block], size: int) -> Iterator[tuple[Array, ...]]:
    """About `size` support vectors at a time, with their coefficients as sparse entries."""
    pending, count = [], 0
    for position, (members, functions, coefficients) in enumerate(blocks):
        for band in bands(len(members), size):
            part = coefficients[band].T
            column, row = np.nonzero(part)
            function = functions[column].astype(np.intp)
            pending.append((members[band], count + row, function, part[column, row]))
            count += len(members[band])
            if count > size / 2 or position == len(blocks) - 1:
                yield tuple(map(np.concatenate, zip(*pending, strict=True)))
                pending, count = [], 0
