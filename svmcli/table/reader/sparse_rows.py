"""Sparse rows to score, brought to the width and the form of a model's training data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError, UsageError, notices
from svmcli.io.libsvm import SparseBlock, SparseTable, shifted
from svmcli.io.names import counted
from svmcli.io.sources import Source
from svmcli.settings import ReadOptions
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.inference.convert import sparse_draft
from svmcli.table.inference.plan import Plan


def libsvm_drafts(
    table: SparseTable, schema: Schema, options: ReadOptions, labelled: bool
) -> Iterator[tuple[Dataset, SparseBlock]]:
    if options.id or options.group:
        raise UsageError("--id and --group name columns, but a LIBSVM file has no named ones.")
    width, first, beyond = _numeric_width(schema), schema.first_index, 0
    wanted = replace(schema, target=schema.target if labelled else None)
    plan = Plan(table.name, wanted, options, regress=not schema.classes)
    for block in table.blocks:
        for cell in np.flatnonzero(block.matrix.indices < first)[:1]:
            row = int(np.searchsorted(block.matrix.indptr, cell, "right")) - 1
            raise SvmError(
                f"{block.place(row)} has index 0, but the model's columns count from 1. "
                "Number both files alike."
            )
        matrix = shifted(block.matrix, first, width)
        beyond += int(np.count_nonzero(block.matrix.data) - np.count_nonzero(matrix.data))
        yield with_matrix(sparse_draft(block, plan, 0), matrix, schema), block
    if beyond:
        notices.warning(
            "Ignored %s past index %s, the last in training.",
            counted(beyond, "value"),
            f"{first + width - 1:,}",
        )


def matrix_draft(matrix: Source, schema: Schema, labelled: bool) -> Dataset:
    if labelled:
        raise SvmError("A sparse matrix has no labels. Give a LIBSVM file or a table.")
    if matrix.ndim != 2 or matrix.shape[1] != _numeric_width(schema):
        raise SvmError(f"The model needs a matrix of {counted(_numeric_width(schema), 'column')}.")
    nothing = np.empty((matrix.shape[0], 0), np.int32)
    draft = Dataset(schema, np.arange(len(nothing)), nothing, nothing)
    return with_matrix(draft, matrix, schema)


def _numeric_width(schema: Schema) -> int:
    if schema.categorical or schema.text:
        raise SvmError("This model reads categories or text, so it needs a table, not sparse rows.")
    return schema.sparse_width or len(schema.numeric)


def with_matrix(draft: Dataset, matrix: Source, schema: Schema) -> Dataset:
    """Hold the numbers, sparse or dense, as the model's training data did."""
    from scipy.sparse import csr_array

    if not schema.sparse_width:
        return replace(draft, numbers=matrix.toarray(), sparse=None)
    sparse = csr_array(matrix, dtype=float)
    if np.isnan(sparse.data).any():
        raise SvmError("A model trained on sparse rows cannot fill gaps. Write 0 in each.")
    return replace(draft, numbers=np.empty((len(draft), 0)), sparse=sparse)
