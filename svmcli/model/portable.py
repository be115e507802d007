"""A model as dense arrays, for a runtime that has none of our code: ONNX, or a web page."""

from dataclasses import dataclass

import numpy as np

from svmcli.io.cells import gap_numbers
from svmcli.kernels.features import Array
from svmcli.model.cells import Cells
from svmcli.model.model import Model
from svmcli.table.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Scaling:
    """From the numeric columns to their features, step by step as in `Encoder`."""

    names: tuple[str, ...]
    gap_numbers: list[float]  # which stand for a gap, as NaN does
    medians: Array  # which fill the gaps
    center: Array
    spread: Array
    products: list[tuple[int, ...]]  # for each feature, the scaled columns that it multiplies
    knots: Array | None = None  # this and `ranks` are the map of --scale rank
    ranks: Array | None = None

    @staticmethod
    def of(encoder: Encoder) -> Scaling:
        schema = encoder.schema
        names = tuple(schema.columns) if schema.sparse_width else schema.numeric
        gaps = gap_numbers(schema.gap_words)
        if len(encoder.center) < len(names):  # a LIBSVM file that stayed sparse
            zeros, ones = np.zeros(len(names)), np.ones(len(names))
            spread = encoder.magnitudes if len(encoder.magnitudes) else ones
            return Scaling(names, [], zeros, zeros, spread, [(at,) for at in range(len(names))])
        standard = encoder.medians, encoder.center, encoder.spread
        return Scaling(names, gaps, *standard, encoder.products, encoder.knots, encoder.ranks)


@dataclass(frozen=True, eq=False)
class Portable:
    """scores = k(features) @ matrix + bias. The features are the numbers', then 0/1 for each level.

    Without vectors, k(x) is x itself. With them, it is the kernel value of relevance * x with each.
    With cells, only the vectors of the row's own cell count, and the bias is that cell's.
    """

    scaling: Scaling
    matrix: Array  # features or support vectors x functions
    bias: Array
    vectors: Array | None = None  # support vectors x features, already times the relevance
    relevance: Array | None = None
    cells: Cells | None = None

    @staticmethod
    def of(model: Model) -> Portable:
        """Only for a model without an `obstacle`."""
        machine, scaling = model.machine, Scaling.of(model.encoder)
        if machine.weights is not None:
            return Portable(scaling, machine.weights.T, machine.bias)
        entries = machine.coefficients
        vectors = machine.support.vectors.to_dense()
        assert entries is not None
        matrix = np.zeros((len(vectors), len(machine.bias)))
        matrix[entries.vector, entries.function] = entries.value
        if machine.relevance is not None:
            vectors = vectors * machine.relevance
        return Portable(scaling, matrix, machine.bias, vectors, machine.relevance, machine.cells)


def obstacle(model: Model, most_columns: int, most_numbers: int) -> str | None:
    """What keeps this model from being portable within these limits, as a noun phrase."""
    machine, schema = model.machine, model.schema
    if model.settings.kernel == "precomputed":
        return "a precomputed kernel"
    if model.settings.custom_kernel:
        return f"a custom kernel ({model.settings.kernel})"
    if schema.text:
        return f"a --text column ({schema.text[0]})"
    if len(schema.columns) > most_columns:
        return f"more than {most_columns:,} columns"
    if machine.weights is not None:
        numbers = machine.weights.size
    else:
        numbers = len(machine.support.rows) * (machine.support.vectors.width + len(machine.bias))
    return f"more than {most_numbers:,} numbers" if numbers > most_numbers else None
