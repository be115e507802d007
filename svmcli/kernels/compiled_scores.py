"""A kernel model's sums over its support vectors by the compiled loops, which load Numba."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.kernels.rounding import bound, has_closer_bound, lengths
from svmcli.kernels.scores import Block, KernelScores
from svmcli.kernels.sums import TILE_SOURCES, KernelSums, Summands
from svmcli.runtime import Control, bands

SMALL_ERROR = 0.01  # beside a margin of 1, leaves so few in doubt that no closer bound would pay


class CompiledScores:
    """The support vectors, laid out for the compiled loops in one float width."""

    def __init__(self, model: KernelScores, dtype: Any) -> None:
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


class BoundedScores(CompiledScores):
    """In float32. `errors` has a bound for each function, which holds on any row.

    Where that leaves many rows in doubt, each function gains a twin that sums a closer bound.
    """

    def __init__(self, model: KernelScores) -> None:
        super().__init__(model, np.float32)
        self.errors = self._fixed_errors(closer=False)
        self.closer = has_closer_bound(self.evaluator) and np.median(self.errors) > SMALL_ERROR
        if not self.closer:
            return
        self.fixed_errors = self._fixed_errors(closer=True)
        for position, own in enumerate(self.summands):
            per_length = bound(self.evaluator, own.rows, closer=True).per_length
            self.summands[position] = own._replace(
                row=np.tile(own.row, 2),
                function=np.append(own.function, own.function + self.functions),
                value=np.append(own.value, np.abs(own.value) * per_length[own.row]),
            )
        self.functions *= 2

    def bounded_sums(self, features: Features, control: Control) -> tuple[Array, Array]:
        sums, offsets = self.sums(features, control)
        if not self.closer:
            return sums, self.errors
        sums, per_length = np.hsplit(sums, 2)
        return sums, self.fixed_errors + lengths(offsets)[:, None] * per_length

    def _fixed_errors(self, closer: bool) -> Array:
        errors = np.zeros(self.functions)
        for rows, row, function, value in self.summands:
            fixed = bound(self.evaluator, rows, closer).fixed
            errors += np.bincount(function, fixed[row] * np.abs(value), self.functions)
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
