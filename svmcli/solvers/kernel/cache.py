"""The kernel matrix of the training rows, computed in pieces as the solvers ask."""

from typing import Any

import numpy as np

from svmcli.kernels import rounding
from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features
from svmcli.kernels.sums import KernelSums, aligned, padded
from svmcli.kernels.tiles import add_rows
from svmcli.runtime import Control, bands
from svmcli.solvers.kernel.steps import Square

CACHE_BYTES = 2**30
BAND = 1024  # rows and columns of the pieces in which kept rows are computed
SINGLE_REACH = 2000  # packed cells beyond this lose too many of float32's digits
SINGLE_RANGE = 1e-12, 1e12  # of the largest kernel value, for float32's squares to be normal


class KernelMatrix:
    """Narrow rows' values are computed again as fast as they could be read; wide rows' are kept."""

    errors: Array  # made by `track_errors`

    def __init__(
        self, kernel: Kernel, features: Features, diagonal: Array, dtype: Any, control: Control
    ) -> None:
        self.diagonal, self.dtype, self.control = diagonal, dtype, control
        self.evaluator = KernelSums(kernel, features, dtype)
        self.packed = self.evaluator.pack(features)
        self.narrow = self.evaluator.narrow
        self.rounding = float(np.finfo(dtype).eps * np.abs(diagonal).max())  # of one value
        count = len(features)
        # How many values may be kept, and as many again in a block's square.
        self.room = min(CACHE_BYTES, control.bytes_allowed // 4) // np.dtype(dtype).itemsize
        capacity = 0 if self.narrow else min(count, self.room // count)
        self.kept = np.empty((capacity, count), dtype)  # its pages cost nothing until touched
        self.everyone = np.arange(count)
        self.slots = np.full(count, -1)
        self.used = 0
        self._bound: rounding.Bound | None = None

    @staticmethod
    def of(kernel: Kernel, features: Features, double: bool, control: Control) -> KernelMatrix:
        """In float32, unless that is unsafe or `double` is asked for."""
        diagonal = kernel.diagonal(features)
        if not double and SINGLE_RANGE[0] < np.abs(diagonal).max() < SINGLE_RANGE[1]:
            matrix = KernelMatrix(kernel, features, diagonal, np.float32, control)
            cells = matrix.packed.rows[:, : 1 + matrix.evaluator.formula.numbers]
            if not kernel.is_radial or np.abs(cells).max() < SINGLE_REACH:
                return matrix
        return KernelMatrix(kernel, features, diagonal, np.float64, control)

    def track_errors(self) -> None:
        """From now on, `errors` bounds the error of all the sums that each row has been given."""
        closer = rounding.has_closer_bound(self.evaluator)
        self._bound = rounding.bound(self.evaluator, self.packed, closer)
        self.errors = np.zeros(len(self.everyone))

    def sums(self, targets: Array, sources: Array, coefficients: Array) -> Array:
        """K(targets, sources) @ coefficients, for ascending, distinct rows."""
        used = np.flatnonzero(coefficients.any(axis=1))
        sources, coefficients = sources[used], coefficients[used]
        if self._bound is None:
            return self._sums(targets, sources, coefficients)
        sizes = np.abs(coefficients).sum(axis=1)
        self.errors[targets] += self._bound.fixed[sources] @ sizes
        per_length = self._bound.per_length[sources] * sizes
        if not per_length.any():
            return self._sums(targets, sources, coefficients)
        sums = self._sums(targets, sources, np.column_stack([coefficients, per_length]))
        self.errors[targets] += rounding.lengths(self.packed.rows[targets, 0]) * sums[:, -1]
        return sums[:, :-1]

    def _sums(self, targets: Array, sources: Array, coefficients: Array) -> Array:
        self.keep(sources)
        known = self.slots[sources] >= 0
        sums = self.evaluator.sums(
            self.packed, targets, sources[~known], coefficients[~known], self.control
        )
        if known.any():
            totals = np.zeros((coefficients.shape[1], len(self.everyone)))
            source, function = np.divmod(np.flatnonzero(coefficients * known[:, None]), len(totals))
            weights = coefficients[source, function]
            add_rows(self.kept, self.slots[sources[source]], function, weights, totals)
            sums += totals.T[targets]
        return sums

    def among(self, rows: Array) -> Array:
        """The kernel values among these rows, all at once."""
        packed = self.packed.take(rows)
        return self.evaluator.matrix(packed, self.evaluator.columns(packed))[:, : len(rows)]

    def square(self, members: Array) -> Square:
        size, evaluator = len(members), self.evaluator
        values = aligned((size, padded(size, self.dtype)), self.dtype)
        slots = np.full(size, -1)
        missing = np.flatnonzero(self.slots[members] < 0)
        columns = evaluator.columns(self.packed.take(members if len(missing) else members[:0]))
        used = 0
        if len(missing) and not evaluator.fused:  # the steps cannot call BLAS
            used = len(missing)
            slots[missing] = np.arange(len(missing))
            evaluator.matrix(self.packed.take(members[missing]), columns, out=values[:used])
        return Square(
            members=members,
            values=values,
            slots=slots,
            used=np.array([used]),
            kept=self.kept,
            kept_slots=self.slots,
            rows=self.packed.rows,
            panel=columns.rows,
            formula=evaluator.formula,
        )

    def keep(self, sources: Array) -> None:
        """Compute and keep these rows of the matrix, as far as there is room."""
        sources = sources[self.slots[sources] < 0][: len(self.kept) - self.used]
        if not len(sources):
            return
        count = len(self.everyone)
        rows = self.kept[self.used : self.used + len(sources)]
        whole = len(sources) == count  # then half of it is the mirror image of the other
        left = self.packed if whole else self.packed.take(sources)

        def fill(band: slice) -> None:
            columns = self.evaluator.columns(self.packed.take(band))
            width = len(self.everyone[band])
            above = band.start + width if whole else len(sources)
            for start in range(0, above, BAND):
                part = slice(start, min(start + BAND, above))
                values = self.evaluator.matrix(left.take(part), columns)[:, :width]
                rows[part, band] = values
                if whole:
                    rows[band, part] = values.T

        threads = self.evaluator.threads_worth(rows.size, self.control)
        self.control.share(fill, bands(count, BAND // 4 if whole else BAND, threads))
        self.slots[sources] = self.used + np.arange(len(sources))
        self.used += len(sources)
