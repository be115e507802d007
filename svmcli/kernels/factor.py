"""Explicit features whose inner products are a kernel's values."""

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features

ALL_AT_ONCE = 2500  # rows whose whole kernel matrix is cheaper than its columns one by one


def gram_factor(kernel: Kernel, features: Features, most: int) -> Array | None:
    """L with L L' = K to rounding, by pivoted Cholesky; None if that takes over `most` columns."""
    count = len(features)
    whole = kernel.matrix(features, features) if count <= min(ALL_AT_ONCE, 4 * most) else None
    diagonal = kernel.diagonal(features) if whole is None else whole.diagonal()
    residual, factor = diagonal.copy(), np.zeros((min(most, count), count))
    for rank in range(len(factor) + 1):
        residual[residual <= 1e-14 * diagonal] = 0
        pivot = int(residual.argmax())
        if not residual[pivot] or rank == count:
            return np.ascontiguousarray(factor[: max(rank, 1)].T)
        if rank < most:
            row = features.take(slice(pivot, pivot + 1)) if whole is None else features
            column = kernel.matrix(features, row)[:, 0] if whole is None else whole[pivot]
            factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(
                residual[pivot]
            )
            residual -= factor[rank] ** 2
            residual[pivot] = 0
    return None
