"""The kernel matrix of the training rows, computed in pieces as the block solver asks."""

from typing import Any

import numpy as np

from svmcli.compiled.smo import add_rows
from svmcli.control import Control, bands
from svmcli.features import Features, Floats, Ints
from svmcli.kernel_sums import KernelSums, Packed, aligned, padded
from svmcli.kernels import Kernel

CACHE_BYTES = 2**30


class KernelMatrix:
    """Narrow rows' values are computed again as fast as they could be read; wide rows' are kept."""

    def __init__(
        self, kernel: Kernel, features: Features, diagonal: Floats, dtype: Any, control: Control
    ) -> None:
        self.kernel, self.features = kernel, features
        self.evaluator, self.control = KernelSums(kernel, features, dtype), control
        self.packed, self.dtype, self.diagonal = self.evaluator.pack(features), dtype, diagonal
        self.narrow, self.count = self.evaluator.narrow, len(features)
        self.rounding = float(np.finfo(dtype).eps * np.abs(diagonal).max())  # of one value
        self.everyone = np.arange(self.count)
        self.cache: Floats | None = None
        if not self.narrow:
            budget = min(CACHE_BYTES, self.control.bytes_allowed // 4)
            capacity = min(self.count, budget // (self.count * np.dtype(self.dtype).itemsize))
            self.cache = np.empty((capacity, self.count), self.dtype)  # pages cost when touched
            self.slots, self.used = np.full(self.count, -1), 0

    def sums(self, targets: Ints, sources: Ints, coefficients: Floats) -> Floats:
        """K(targets, sources) @ coefficients, for ascending, distinct rows."""
        kept: Floats | float = 0.0
        if self.cache is not None:
            self._fill(self.cache, sources[self.slots[sources] < 0][: len(self.cache) - self.used])
            known, totals = self.slots[sources] >= 0, np.zeros((coefficients.shape[1], self.count))
            add_rows(self.cache, self.slots[sources[known]], coefficients[known], totals)
            kept, sources, coefficients = totals.T[targets], sources[~known], coefficients[~known]
        if not len(sources):
            return kept + np.zeros((len(targets), coefficients.shape[1]))
        left = self.packed if len(targets) == self.count else self.packed.take(targets)
        return kept + self.evaluator.sums(
            left, self.packed.take(sources), coefficients, self.control
        )

    def block(self, members: Ints) -> tuple[Any, ...]:
        """The square of these rows, in the form that `compiled.smo` reads."""
        size, block = len(members), Packed(self.packed.rows.take(members, 0), None)
        matrix = aligned((size, padded(size)), self.dtype)
        if self.narrow:
            slots, panel = np.full(size, -1), self.evaluator.columns(block).rows
        else:
            slots, panel = np.arange(size), np.empty((0, 0, 0), self.dtype)
            matrix[:, size:] = 0
            self._square(members, matrix[:, :size])
        return matrix, slots, block.rows, panel, self.evaluator.formula

    def _square(self, members: Ints, square: Floats) -> None:
        known = np.zeros(len(members), bool) if self.cache is None else self.slots[members] >= 0
        if self.cache is not None:
            square[known] = values = self.cache[np.ix_(self.slots[members[known]], members)]
            square[:, known] = values.T
        if len(fresh := np.flatnonzero(~known)):
            rows = self.packed.take(members[fresh])
            values = self.evaluator.matrix(rows, self.evaluator.columns(rows))
            square[np.ix_(fresh, fresh)] = values[:, : len(fresh)]

    def _fill(self, cache: Floats, sources: Ints) -> None:
        if not len(sources):
            return
        rows = cache[self.used : self.used + len(sources)]
        left = self.packed.take(sources)

        def fill(band: slice) -> None:
            values = self.evaluator.matrix(left, self.evaluator.columns(self.packed.take(band)))
            rows[:, band] = values[:, : rows[:, band].shape[1]]

        self.control.share(fill, bands(self.count, 1024, self.control.threads))
        self.slots[sources] = self.used + self.everyone[: len(sources)]
        self.used += len(sources)
