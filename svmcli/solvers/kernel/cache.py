"""The kernel matrix of the training rows, computed in pieces as the block solver asks."""

from typing import Any

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features
from svmcli.kernels.sums import KernelSums, aligned, padded
from svmcli.runtime import Control, bands
from svmcli.solvers.kernel import steps as smo

CACHE_BYTES = 2**30


class KernelMatrix:
    """Narrow rows' values are computed again as fast as they could be read; wide rows' are kept."""

    def __init__(
        self, kernel: Kernel, features: Features, diagonal: Array, dtype: Any, control: Control
    ) -> None:
        self.kernel, self.features, self.diagonal = kernel, features, diagonal
        self.dtype, self.control = dtype, control
        self.evaluator = KernelSums(kernel, features, dtype)
        self.packed, self.narrow = self.evaluator.pack(features), self.evaluator.narrow
        self.rounding = float(np.finfo(dtype).eps * np.abs(diagonal).max())  # of one value
        count = len(features)
        budget = 0 if self.narrow else min(CACHE_BYTES, control.bytes_allowed // 4)
        capacity = min(count, budget // (count * np.dtype(dtype).itemsize))
        self.kept = np.empty((capacity, count), dtype)  # its pages cost nothing until touched
        self.everyone, self.slots, self.used = np.arange(count), np.full(count, -1), 0

    def sums(self, targets: Array, sources: Array, coefficients: Array) -> Array:
        """K(targets, sources) @ coefficients, for ascending, distinct rows."""
        sums, count = np.zeros((len(targets), coefficients.shape[1])), len(self.everyone)
        if len(self.kept):
            self._keep(sources[self.slots[sources] < 0][: len(self.kept) - self.used])
            known, totals = self.slots[sources] >= 0, np.zeros((coefficients.shape[1], count))
            smo.add_rows(self.kept, self.slots[sources[known]], coefficients[known], totals)
            sums += totals.T[targets]
            sources, coefficients = sources[~known], coefficients[~known]
        if len(sources):
            left = self.packed if len(targets) == count else self.packed.take(targets)
            sums += self.evaluator.sums(left, self.packed.take(sources), coefficients, self.control)
        return sums

    def block(self, members: Array) -> tuple[Any, ...]:
        """The square of these rows, in the form that `compiled.smo` reads."""
        size, slots = len(members), self.slots[members]
        square = aligned((size, padded(size)), self.dtype)
        rows = self.packed.take(members[slots < 0])
        columns = self.evaluator.columns(rows)
        if not self.narrow:
            square[:, size:] = 0
            smo.join_square(self.kept, slots, members, self.evaluator.matrix(rows, columns), square)
            slots = np.arange(size)
        return square, slots, rows.rows, columns.rows, self.evaluator.formula

    def _keep(self, sources: Array) -> None:
        if not len(sources):
            return
        rows, left = self.kept[self.used : self.used + len(sources)], self.packed.take(sources)

        def fill(band: slice) -> None:
            values = self.evaluator.matrix(left, self.evaluator.columns(self.packed.take(band)))
            rows[:, band] = values[:, : rows[:, band].shape[1]]

        threads = self.evaluator.threads_worth(rows.size, self.control)
        self.control.share(fill, bands(len(self.everyone), 2048, threads))
        self.slots[sources] = self.used + np.arange(len(sources))
        self.used += len(sources)
