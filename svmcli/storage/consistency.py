"""Checks that a loaded model's shapes and indices agree, since compiled code trusts them."""

import math

import numpy as np

from svmcli.data.encoder import Encoder
from svmcli.features import Floats, Ints
from svmcli.machine import Machine
from svmcli.model import Model
from svmcli.probability import n_parameters

MOST_FEATURES = 2**31


def check_model(model: Model) -> None:
    """Raises ValueError, naming the part that is wrong."""
    machine, classes = model.machine, model.schema.classes
    task = machine.settings.task
    _require("classes", len(set(classes)) == len(classes))
    _require("classes", len(classes) >= 2 if task == "classify" else not classes)
    _require("classes", machine.n_classes == len(model.classes))
    _floats("class weights", machine.class_weights, len(classes))
    _check_machine(machine, *_feature_blocks(model.encoder))
    if model.calibration is not None:
        _floats("calibration", model.calibration, n_parameters(machine.rule))
        slopes = model.calibration[: max(1, len(model.calibration) // 2)]
        _require("calibration", task == "classify" and slopes.min() > 0)


def _feature_blocks(encoder: Encoder) -> tuple[int, int, int, int]:
    """Dense features, categorical columns, indicators and sparse features."""
    schema, numbers = encoder.schema, len(encoder.center)
    _require("scale", encoder.scale in ("none", "standard", "minmax", "maxabs"))
    if schema.sparse_width:
        _require("columns", 0 < schema.sparse_width < MOST_FEATURES)
        _require("columns", not (schema.numeric or schema.categorical or schema.text))
        _require("columns", numbers in (0, schema.sparse_width))
    else:
        _require("columns", numbers == len(schema.numeric) and bool(schema.columns))
        _require("columns", len(set(schema.columns)) == len(schema.columns))
        _require("columns", set(schema.columns) <= set(schema.header))
    _require("levels", len(schema.levels) == len(schema.categorical))
    _require("signs", len(schema.signs) in (0, len(schema.numeric)))
    _require("decimal mark", schema.decimal in (".", ","))
    for values in (encoder.medians, encoder.center, encoder.spread):
        _floats("scaling", values, numbers)
    _floats("scaling", encoder.magnitudes, encoder.magnitudes.size and schema.sparse_width)
    _require("scaling", (encoder.spread > 0).all() and (encoder.magnitudes > 0).all())
    _require("expansion", 1 <= encoder.expand <= 20)
    _floats("terms", encoder.idf, len(encoder.terms))
    _indices("terms", encoder.term_counts, len(encoder.terms) + 1, len(schema.text))
    _require("terms", encoder.term_counts.sum() == len(encoder.terms))
    dense = math.comb(numbers + encoder.expand, numbers) - 1
    sparse = len(encoder.terms) + (0 if numbers else schema.sparse_width)
    return dense, len(schema.levels), sum(map(len, schema.levels)), sparse


def _check_machine(machine: Machine, dense: int, coded: int, levels: int, sparse: int) -> None:
    rule, support, vectors = machine.rule, machine.support, machine.support.vectors
    functions, count, kept = rule.n_functions, len(support.rows), len(vectors)
    _floats("bias", machine.bias, functions)
    _floats("costs", machine.costs, functions)
    joint = rule.scheme in ("weston-watkins", "crammer-singer")
    _floats("margins", machine.margin_norms, math.comb(functions, 2) if joint else functions)

    _require("support vectors", kept <= count <= support.count)
    _indices("row numbers", support.rows, math.inf, count)
    if machine.settings.task == "classify":
        _indices("labels", support.labels, machine.n_classes, count)
    else:
        _require("labels", support.labels.shape == (count,))
    if support.alpha is not None:
        _floats("alpha", support.alpha, count)
    if machine.settings.kernel == "precomputed":
        _indices("support vectors", vectors.codes, dense, kept, 1)
    else:
        _floats("support vectors", vectors.dense, kept, dense)
        _indices("support vectors", vectors.codes + 1, levels + 1, kept, coded)
        _require("support vectors", vectors.levels == levels and vectors.codes.dtype == np.int32)
        _require("support vectors", (vectors.sparse is None) == (not sparse))
        if vectors.sparse is not None:
            _require("support vectors", vectors.sparse.shape == (kept, sparse))
            _floats("support vectors", vectors.sparse.data, vectors.sparse.nnz)

    if machine.weights is not None:
        _floats("weights", machine.weights, functions, dense + levels + sparse)
    else:
        _require("coefficients", machine.coefficients is not None and kept == count)
    if (coefficients := machine.coefficients) is not None:
        size = len(coefficients.value)
        _floats("coefficients", coefficients.value, size)
        _indices("coefficients", coefficients.vector, count, size)
        _indices("coefficients", coefficients.function, functions, size)


def _floats(part: str, values: Floats, *shape: int) -> None:
    _require(part, values.shape == shape and values.dtype.kind == "f" and np.isfinite(values).all())


def _indices(part: str, values: Ints, end: float, *shape: int) -> None:
    _require(part, values.shape == shape and values.dtype.kind == "i")
    _require(part, ((values >= 0) & (values < end)).all())


def _require(part: str, holds: object) -> None:
    if not holds:
        raise ValueError(f"bad {part}")
