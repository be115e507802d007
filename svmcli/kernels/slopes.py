"""How steeply a function with the Laplace kernel changes along each feature.

For f(x) = sum of c_s K(x, v_s), the slope along feature j is -gamma times the sum of
c_s K(x, v_s) sign(x_j - v_sj). The terms c_s K(x, v_s) are given, as rows x support vectors.
"""

import numpy as np

from svmcli.kernels.features import Array, Features, Sparse
from svmcli.kernels.jit import compiled


def squared_slopes(rows: Features, vectors: Features, summands: Array) -> Array:
    """For each feature, the slope's square added over the rows, leaving out gamma."""
    numbers = np.zeros(rows.dense.shape[1])
    _add_numeric(rows.dense, np.ascontiguousarray(vectors.dense), summands, numbers)
    if rows.width == len(numbers):
        return numbers
    # Between values of 0 and 1, the sign of a difference is the difference itself.
    ours, theirs = _present(rows), _present(vectors)
    slopes = summands @ theirs
    cells = ours.tocoo()
    slopes[cells.row, cells.col] -= summands.sum(axis=1)[cells.row]
    return np.append(numbers, np.einsum("ij,ij->j", slopes, slopes))


def _present(features: Features) -> Sparse:
    """The indicators, and the sparse features reduced to whether they are there."""
    rest = Features(features.dense[:, :0], features.codes, features.levels, features.sparse)
    return abs(rest.to_sparse().sign()).astype(np.float32)


@compiled
def _add_numeric(rows: Array, vectors: Array, summands: Array, squares: Array) -> None:
    for i in range(len(rows)):
        row, slopes = rows[i], np.zeros(len(squares))
        for s in range(len(vectors)):
            vector, summand = vectors[s], summands[i, s]
            for j in range(len(row)):
                slopes[j] += summand * ((row[j] > vector[j]) - (row[j] < vector[j]))
        for j in range(len(row)):
            squares[j] += slopes[j] ** 2
