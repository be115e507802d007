"""Explicit features whose inner products are a kernel's values."""

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features

ALL_AT_ONCE = 2500  # rows whose whole kernel matrix is cheaper than its columns one by one
ROUNDING = 1e-14  # of a diagonal value: less than this left over is noise


def gram_factor(kernel: Kernel, features: Features, most: int) -> Array | None:
    """L with L L' = K to rounding, by pivoted Cholesky; None if that takes over `most` columns."""
    count = len(features)
    whole = kernel.matrix(features, features) if count <= min(ALL_AT_ONCE, 4 * most) else None
    diagonal = kernel.diagonal(features) if whole is None else whole.diagonal()
    residual = diagonal.copy()
    factor = np.zeros((min(most, count), count))
    for rank in range(count + 1):
        residual[residual <= ROUNDING * diagonal] = 0
        pivot = int(residual.argmax())
        if not residual[pivot] or rank == count:
            break
        if rank == most:
            return None
        if whole is None:
            column = kernel.matrix(features, features.take(slice(pivot, pivot + 1)))[:, 0]
        else:
            column = whole[pivot]
        factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(residual[pivot])
        residual -= factor[rank] ** 2
        residual[pivot] = 0
    return np.ascontiguousarray(factor[: max(rank, 1)].T)
