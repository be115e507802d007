"""A model as dense arrays, for a runtime that has none of our code: ONNX, or a web page."""

from dataclasses import dataclass

import numpy as np

from svmcli.kernels.features import Array
from svmcli.model.model import Model


@dataclass(frozen=True, eq=False)
class Portable:
    """scores = k(features) @ matrix + bias, where k(x) is x itself if there are no vectors.

    The features are the products of (number - center) / spread, then 0/1 for each level.
    """

    numeric: tuple[str, ...]
    medians: Array
    center: Array
    spread: Array
    products: list[tuple[int, ...]]
    vectors: Array | None  # support vectors x features
    matrix: Array  # features or support vectors x functions
    bias: Array

    @staticmethod
    def of(model: Model) -> "Portable":
        """Only for a model without an `obstacle`."""
        encoder, machine, schema = model.encoder, model.machine, model.schema
        numeric = schema.columns if schema.sparse_width else schema.numeric
        if len(encoder.center) == len(numeric):
            columns = encoder.medians, encoder.center, encoder.spread, encoder.products
        else:  # a LIBSVM file that stayed sparse
            zeros = np.zeros(len(numeric))
            spread = encoder.magnitudes if len(encoder.magnitudes) else zeros + 1
            columns = zeros, zeros, spread, [(column,) for column in range(len(numeric))]
        if machine.weights is not None:
            return Portable(numeric, *columns, None, machine.weights.T, machine.bias)
        assert machine.coefficients is not None
        matrix = np.zeros((len(machine.support.rows), len(machine.bias)))
        terms = machine.coefficients
        matrix[terms.vector, terms.function] = terms.value
        return Portable(numeric, *columns, machine.support.vectors.to_dense(), matrix, machine.bias)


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
