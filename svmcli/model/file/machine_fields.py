"""The `machine` of a model file. Compiled code trusts its indices, so they are checked."""

import math

import numpy as np

from svmcli.kernels.features import Features
from svmcli.model.cells import Cells
from svmcli.model.decision_rule import JOINT_SCHEMES
from svmcli.model.file.settings_fields import SETTINGS
from svmcli.model.file.values import (
    ARRAY,
    FLAG,
    INTEGER,
    NUMBER,
    SPARSE,
    TEXT,
    list_of,
    optional,
    record,
    require,
    require_indices,
    require_numbers,
)
from svmcli.model.machine import Certificate, Coefficients, Machine, Support

FEATURES = record(Features, dense=ARRAY, codes=ARRAY, levels=INTEGER, sparse=optional(SPARSE))
SUPPORT = record(
    Support, count=INTEGER, rows=ARRAY, labels=ARRAY, alpha=optional(ARRAY), vectors=FEATURES
)
CERTIFICATE = record(
    Certificate,
    objective=NUMBER,
    gap=optional(NUMBER),
    converged=optional(FLAG),
    stopped_early=FLAG,
    history=list_of(NUMBER),
    solver=TEXT,
)
CELLS = record(
    Cells, directions=ARRAY, thresholds=ARRAY, children=ARRAY, bias=ARRAY, of_vector=ARRAY
)
MACHINE = record(
    Machine,
    settings=SETTINGS,
    n_classes=INTEGER,
    weights=optional(ARRAY),
    bias=ARRAY,
    coefficients=optional(record(Coefficients, vector=ARRAY, function=ARRAY, value=ARRAY)),
    support=SUPPORT,
    margin_norms=ARRAY,
    costs=ARRAY,
    class_weights=ARRAY,
    penalty=NUMBER,
    offset=NUMBER,
    certificate=CERTIFICATE,
    relevance=optional(ARRAY),
    cells=optional(CELLS),
)


def check_machine(machine: Machine, dense: int, coded: int, levels: int, sparse: int) -> None:
    """Given the counts that `check_encoder` returns."""
    functions = machine.rule.n_functions
    width = dense + levels + sparse
    margins = math.comb(functions, 2) if machine.rule.scheme in JOINT_SCHEMES else functions
    count = len(machine.support.rows)
    require_numbers("bias", machine.bias, functions)
    require_numbers("costs", machine.costs, functions)
    require_numbers("margins", machine.margin_norms, margins)
    _check_support(machine, dense, coded, levels, sparse)
    if machine.relevance is not None:
        require_numbers("relevance", machine.relevance, width)
        require("relevance", (machine.relevance >= 0).all())
    if machine.weights is not None:
        require_numbers("weights", machine.weights, functions, width)
    else:
        require("coefficients", machine.coefficients is not None)
        require("coefficients", len(machine.support.vectors) == count)
    if (coefficients := machine.coefficients) is not None:
        size = len(coefficients.value)
        require_numbers("coefficients", coefficients.value, size)
        require_indices("coefficients", coefficients.vector, count, size)
        require_indices("coefficients", coefficients.function, functions, size)
    if machine.cells is not None:
        require("cells", machine.weights is None and not machine.bias.any())
        _check_cells(machine.cells, width, functions, count)


def _check_support(machine: Machine, dense: int, coded: int, levels: int, sparse: int) -> None:
    support, vectors = machine.support, machine.support.vectors
    count, kept = len(support.rows), len(vectors)
    require("support vectors", kept <= count <= support.count)
    require_indices("row numbers", support.rows, math.inf, count)
    if machine.settings.task == "classify":
        require_indices("labels", support.labels, machine.n_classes, count)
    else:
        require("labels", support.labels.shape == (count,))
    if support.alpha is not None:
        require_numbers("alpha", support.alpha, count)
    if machine.settings.kernel == "precomputed":
        require_indices("support vectors", vectors.codes, dense, kept, 1)
    else:
        require_numbers("support vectors", vectors.dense, kept, dense)
        require_indices("support vectors", vectors.codes + 1, levels + 1, kept, coded)
        require("support vectors", vectors.levels == levels and vectors.codes.dtype == np.int32)
        require("support vectors", (vectors.sparse is None) == (not sparse))
        if vectors.sparse is not None:
            require("support vectors", vectors.sparse.shape == (kept, sparse))
            require_numbers("support vectors", vectors.sparse.data, vectors.sparse.nnz)


def _check_cells(cells: Cells, width: int, functions: int, vectors: int) -> None:
    splits, children = len(cells.thresholds), cells.children
    require_numbers("cells", cells.thresholds, splits)
    require_numbers("cells", cells.directions, splits, width)
    require_numbers("cells", cells.bias, splits + 1, functions)
    require_indices("cells", cells.of_vector, splits + 1, vectors)
    require("cells", children.shape == (splits, 2) and children.dtype.kind == "i")
    # It is a tree if each cell and split occurs once, and each split comes after its parent.
    nodes = np.sort(np.append(cells.root, children))
    require("cells", np.array_equal(nodes, np.arange(-splits - 1, splits)))
    require("cells", ((children < 0) | (children > np.arange(splits)[:, None])).all())
