"""How steeply a function with the Laplace kernel changes along each feature.

For f(x) = sum of c_s K(x, v_s), the slope along feature j is -gamma times the sum of
c_s K(x, v_s) sign(x_j - v_sj). The summands c_s K(x, v_s) are given, as rows x support vectors,
and gamma is left out.
"""

import numpy as np

from svmcli.kernels.features import Array, Features, Sparse
from svmcli.kernels.jit import compiled


def numeric_squares(rows: Array, vectors: Array, summands: Array) -> Array:
    """The squared slope at each row, along each of its numbers."""
    slopes = np.zeros_like(rows)
    _add_slopes(rows, vectors, summands, slopes)
    return slopes**2


@compiled
def _add_slopes(rows: Array, vectors: Array, summands: Array, slopes: Array) -> None:
    for i in range(len(rows)):
        row, out = rows[i], slopes[i]
        for s in range(len(vectors)):
            vector, summand = vectors[s], summands[i, s]
            for j in range(len(row)):
                rise = summand if row[j] > vector[j] else -summand
                out[j] += rise if row[j] != vector[j] else np.float32(0)


def indicator_squares(rows: Sparse, vectors: Sparse, summands: Array) -> Array:
    """For features of 0 and 1, the squared slopes added over the rows.

    There the sign of a difference is the difference itself, so one product gives them all.
    """
    slopes, ones = summands @ vectors, rows.tocoo()
    slopes[ones.row, ones.col] -= summands.sum(axis=1)[ones.row]
    return np.einsum("ij,ij->j", slopes, slopes)


def as_indicators(features: Features) -> Sparse:
    """The categories, and the sparse features reduced to whether they are there."""
    rest = Features(features.dense[:, :0], features.codes, features.levels, features.sparse)
    return abs(rest.to_sparse().sign()).astype(np.float32)
