"""Solves positive definite systems, adding the least ridge that rounding demands.

SciPy loads slowly and holds the GIL here. NumPy has no triangular solve, and copies a matrix twice
to factorise it. Hence blocks of NumPy calls.
"""

from collections.abc import Callable

import numpy as np

from svmcli.kernels.features import Array
from svmcli.runtime import bands

WORTH_PANELS = 2000  # rows, from which the copies cost as much as the arithmetic


def factorise(matrix: Array) -> Callable[[Array], Array]:
    """Overwrites the matrix. One that is not finite solves to 0, which callers see as a stall."""
    size, diagonal = len(matrix), matrix.diagonal().copy()
    for part in bands(size, size if size < WORTH_PANELS else 256):
        panel = matrix[part.start :, part]
        done = matrix[part.start :, : part.start]
        width = panel.shape[1]
        if part.start:
            panel -= done @ done[:width].T
        if (top := _with_ridge(panel[:width], diagonal[part])) is None:
            return np.zeros_like
        panel[:width] = top
        if len(panel) > width:
            panel[width:] = panel[width:] @ np.linalg.inv(top).T
    parts = bands(size, 32 if size < 1000 else 128)
    inverses = [np.linalg.inv(np.tril(matrix[part, part])) for part in parts]

    def solve(right: Array) -> Array:
        x = right.copy()
        for part, inverse in zip(parts, inverses, strict=True):
            x[part] = inverse @ (x[part] - matrix[part, : part.start] @ x[: part.start])
        for part, inverse in zip(parts[::-1], inverses[::-1], strict=True):
            x[part] = x[part] @ inverse
            x[: part.start] -= x[part] @ matrix[part, : part.start]
        return x

    return solve


def _with_ridge(block: Array, scale: Array) -> Array | None:
    for ridge in 10.0 ** np.arange(-15, 1):
        np.einsum("ii->i", block)[:] += ridge * scale
        try:
            lower = np.linalg.cholesky(block.T)  # the transpose is in LAPACK's order
        except np.linalg.LinAlgError:
            continue
        return lower if np.isfinite(lower.trace()) else None
    return None
