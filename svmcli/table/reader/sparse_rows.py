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


def reads_indices(schema: Schema) -> bool:
    """Whether the model was trained on a LIBSVM file. One that kept some columns has no width."""
    return bool(schema.sparse_width) or not schema.header


def libsvm_drafts(
    table: SparseTable, schema: Schema, options: ReadOptions, labelled: bool
) -> Iterator[tuple[Dataset, SparseBlock]]:
    if options.id:
        raise UsageError("--id names a column, but a LIBSVM file has no named ones.")
    width, first = _numeric_width(schema), schema.first_index
    wanted = replace(schema, target=schema.target if labelled else None)
    plan = Plan(table.name, wanted, options, regress=not schema.classes)
    before = beyond = 0
    for block in table.blocks:
        indices = block.matrix.indices[block.matrix.data != 0]
        before += int((indices < first).sum())
        beyond += int((indices >= first + width).sum())
        matrix = shifted(block.matrix, first, width)
        yield with_matrix(sparse_draft(block, plan), matrix, schema), block
    if before:
        notices.warning(
            "Ignored %s at index 0, which training never saw. If only this file counts from 0, "
            "every column is off by one: number both files alike.",
            counted(before, "value"),
        )
    if beyond and not _selected(schema):
        last = f"{first + width - 1:,}"
        notices.warning(
            "Ignored %s past index %s, the last in training.", counted(beyond, "value"), last
        )


def matrix_draft(matrix: Source, schema: Schema, labelled: bool) -> Dataset:
    from scipy.sparse import csr_array

    if labelled:
        raise SvmError("A sparse matrix has no labels. Give a LIBSVM file or a table.")
    width, given = _numeric_width(schema), matrix.shape[-1]
    if matrix.ndim != 2 or given < width or (given > width and not _selected(schema)):
        raise SvmError(f"The model needs a matrix of {counted(width, 'column')}.")
    # A copy, because SciPy sorts indices and adds up repeated ones in place.
    matrix = csr_array(matrix, copy=True).astype(float, copy=False)
    matrix.sum_duplicates()
    return with_matrix(Dataset.of_sparse(schema, matrix), matrix, schema)


def _selected(schema: Schema) -> list[int]:
    """The positions of a LIBSVM file's columns that the model kept, if it did not keep all."""
    if schema.sparse_width or schema.header:
        return []
    return [int(name.removeprefix("x")) - schema.first_index for name in schema.numeric]


def _numeric_width(schema: Schema) -> int:
    if schema.categorical or schema.text:
        raise SvmError("This model reads categories or text, so it needs a table, not sparse rows.")
    if selected := _selected(schema):
        return max(selected) + 1
    return schema.sparse_width or len(schema.numeric)


def with_matrix(draft: Dataset, matrix: Source, schema: Schema) -> Dataset:
    """Hold the numbers, sparse or dense, as the model's training data did."""
    from scipy.sparse import csr_array

    if not schema.sparse_width:
        kept = matrix[:, columns] if (columns := _selected(schema)) else matrix
        return replace(draft, numbers=kept.toarray(), sparse=None)
    sparse = csr_array(matrix)
    if np.isnan(sparse.data).any():
        raise SvmError("A model trained on sparse rows cannot fill gaps. Write 0 in each.")
    return replace(draft, numbers=np.empty((len(draft), 0)), sparse=sparse)
