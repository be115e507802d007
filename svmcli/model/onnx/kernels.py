"""The part of an ONNX graph that takes features to a kernel model's scores."""

from functools import partial

import numpy as np

from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array
from svmcli.model.cells import Cells
from svmcli.model.onnx.graph import Graph, Value
from svmcli.model.portable import Portable


def kernel_scores(graph: Graph, kernel: Kernel, features: Value, portable: Portable) -> Value:
    assert portable.vectors is not None
    weighted = features
    if portable.relevance is not None:
        weighted = graph("Mul", features, portable.relevance)
    if portable.cells is not None:
        cell = _route(graph, features, portable.cells)
        sums = _sums_in_cells(graph, kernel, weighted, cell, portable)
        return graph("Add", sums, graph("Gather", portable.cells.bias, cell))
    if kernel.name == "laplace":  # all rows at once would take rows x vectors x features
        step = partial(_sums_of_row, graph, kernel, portable.vectors, portable.matrix)
        sums = graph.each_row(step, weighted)
    else:
        values = _kernel_matrix(graph, kernel, weighted, portable.vectors)
        sums = graph("MatMul", values, portable.matrix)
    return graph("Add", sums, portable.bias)


def _kernel_matrix(graph: Graph, kernel: Kernel, features: Value, vectors: Array) -> Value:
    """Rows x vectors, from one matrix product."""
    # gamma goes into the constants: runtimes fuse a scalar factor into MatMul as a float32.
    gamma = float(kernel.gamma)
    if kernel.name != "rbf":
        return _of_products(graph, kernel, graph("MatMul", features, gamma * vectors.T))
    origin = vectors.sum(axis=0) / max(len(vectors), 1)  # so that large offsets cost no digits
    features = graph("Sub", features, origin)
    vectors = vectors - origin
    own = graph("MatMul", graph("Mul", features, features), np.full((len(origin), 1), gamma))
    cross = graph("MatMul", features, 2 * gamma * vectors.T)
    exponent = graph("Sub", graph("Sub", cross, own), gamma * (vectors**2).sum(axis=1))
    return graph("Exp", exponent)


def _of_products(graph: Graph, kernel: Kernel, products: Value) -> Value:
    """The polynomial or sigmoid kernel, given inner products that are already times gamma."""
    argument = graph("Add", products, float(kernel.coef0))
    if kernel.name == "poly":
        return graph("Pow", argument, float(kernel.degree))
    return graph("Tanh", argument)


def _sums_of_row(
    graph: Graph, kernel: Kernel, vectors: Value | Array, matrix: Value | Array, row: Value
) -> Value:
    """One row's scores without the bias."""
    if kernel.is_radial:
        differences = graph("Sub", vectors, row)
        total = "ReduceSumSquare" if kernel.name == "rbf" else "ReduceL1"
        distances = graph(total, differences, axes=[1], keepdims=0)
        values = graph("Exp", graph("Mul", distances, -float(kernel.gamma)))
    else:
        values = graph("ReduceSum", graph("Mul", vectors, row), [1], keepdims=0)
        if kernel.name != "linear":
            values = _of_products(graph, kernel, graph("Mul", values, float(kernel.gamma)))
    return graph("MatMul", values, matrix)


def _sums_in_cells(
    graph: Graph, kernel: Kernel, features: Value, cell: Value, portable: Portable
) -> Value:
    """The vectors are sorted by cell, so that a row reads only a slice of them."""
    assert portable.cells is not None and portable.vectors is not None
    count = len(portable.cells)
    # Each cell gets one more vector, of coefficient 0, so that no slice is empty.
    of_vector = np.append(portable.cells.of_vector, np.arange(count))
    order = np.argsort(of_vector, kind="stable")
    vectors, matrix = (
        graph.constant(np.pad(table, ((0, count), (0, 0)))[order])
        for table in (portable.vectors, portable.matrix)
    )
    edges = np.searchsorted(of_vector[order], np.arange(count + 1))[:, None]

    def step(row: Value, start: Value, end: Value) -> Value:
        own_vectors, own_matrix = (graph("Slice", table, start, end) for table in (vectors, matrix))
        return _sums_of_row(graph, kernel, own_vectors, own_matrix, row)

    starts = graph("Gather", edges[:-1], cell)
    ends = graph("Gather", edges[1:], cell)
    return graph.each_row(step, features, starts, ends)


def _route(graph: Graph, features: Value, cells: Cells) -> Value:
    """As `Cells.route`, a level of the tree at a time. A row that has reached its cell stays."""
    directions, thresholds = graph.constant(cells.directions), graph.constant(cells.thresholds)
    low, high = (graph.constant(side.astype(np.int64)) for side in cells.children.T)
    node = graph("Expand", 0, graph("Shape", features, end=1))
    for _ in range(_depth(cells)):
        split = graph("Max", node, 0)
        products = graph("Mul", features, graph("Gather", directions, split))
        height = graph("ReduceSum", products, [1], keepdims=0)
        above = graph("Greater", height, graph("Gather", thresholds, split))
        child = graph("Where", above, graph("Gather", high, split), graph("Gather", low, split))
        node = graph("Where", graph("Less", node, 0), node, child)
    return graph("Sub", -1, node)


def _depth(cells: Cells) -> int:
    """The most splits on the way to any cell."""
    depth, splits = 0, np.zeros(1, int)
    while len(splits):
        children = cells.children[splits].ravel()
        depth, splits = depth + 1, children[children >= 0]
    return depth
