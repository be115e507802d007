"""How a model's scores depend on the file's columns, each of which may be many features."""

import numpy as np
from numpy.typing import ArrayLike

from svmcli.kernels.features import Array, Features
from svmcli.model.machine import Machine
from svmcli.table.dataset import positions
from svmcli.table.encoder import Encoder
from svmcli.table.transforms.products import multiply


def stays_sparse(encoder: Encoder) -> bool:
    """Whether each feature is one column of a sparse table."""
    return bool(encoder.schema.sparse_width) and not len(encoder.center)


def largest(values: Array, count: int) -> Array:
    """The positions of the largest values, leaving out any that are not above 0."""
    places = np.flatnonzero(values > 0)
    return places[np.argsort(-values[places], kind="stable")[:count]]


def linear_weights(machine: Machine) -> Array:
    """Functions x features. For a kernel, its linear part: a fair guide when columns are many."""
    if machine.weights is not None:
        return machine.weights
    from scipy.sparse import csr_array

    entries, vectors = machine.coefficients, machine.support.vectors
    assert entries is not None
    shape = (machine.rule.n_functions, len(vectors))
    coefficients = csr_array((entries.value, (entries.function, entries.vector)), shape)
    weights = (coefficients @ vectors.to_sparse()).toarray()
    return weights if machine.relevance is None else weights * machine.relevance


def feature_effects(weights: Array, deviations: Array) -> Array:
    """How far each feature moves the scores over the training rows, as a standard deviation."""
    sizes = np.sqrt(np.einsum("ij,ij->j", weights, weights))
    return sizes * deviations if len(deviations) else sizes


def column_effects(encoder: Encoder, machine: Machine) -> Array:
    """The same for each of `schema.columns`, from the weights alone."""
    squares = feature_effects(linear_weights(machine), encoder.deviations) ** 2
    return np.sqrt(np.bincount(encoder.feature_columns, squares))


class Mixer:
    """Makes rows that have some of the file's columns from one row and the rest from another."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self.of_feature = encoder, encoder.feature_columns
        schema = encoder.schema
        self.of_number = self.of_feature[: len(encoder.center)]
        self.of_code = positions(schema.categorical, () if schema.sparse_width else schema.columns)

    def mixed(self, own: Features, other: Features, columns: ArrayLike) -> Features:
        """The rows of `own`, with these columns from the same rows of `other`."""
        count = len(self.of_number)
        taken = np.isin(self.of_number, columns)
        dense = np.where(taken, other.dense[:, :count], own.dense[:, :count])
        if self.encoder.expand > 1:
            dense = multiply(dense, self.encoder.products)
        codes = np.where(np.isin(self.of_code[:-1], columns), other.codes, own.codes)
        sparse = own.sparse
        if sparse is not None and other.sparse is not None:
            taken = np.isin(self.of_feature[own.width - sparse.shape[1] :], columns)
            if taken.any():
                sparse = (sparse * ~taken + other.sparse * taken).tocsr()
        return Features(dense, codes, own.levels, sparse)
