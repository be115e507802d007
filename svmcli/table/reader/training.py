"""Reading a table to train on: plan it, draft each part, then settle the schema."""

from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError
from svmcli.io.cells import Words
from svmcli.io.libsvm import shifted
from svmcli.io.sources import Source, parts_of, rereadable
from svmcli.settings import ReadOptions, Task
from svmcli.table.dataset import Dataset
from svmcli.table.inference.census import Census, Finisher, settle
from svmcli.table.inference.plan import Plan
from svmcli.table.inference.suspects import warn_of_suspects
from svmcli.table.reader.drafting import Tables, draft_part, read_by_plan


def read_training(source: Source, options: ReadOptions, task: Task = "classify") -> Dataset:
    """The whole table. Notices say how it was read."""
    if hasattr(source, "tocsr"):
        raise SvmError("A sparse matrix has no labels. Fit it with svmcli.SVC, SVR or OneClassSVM.")
    parts = [rereadable(part) for part in parts_of(source)]
    plan, draft = read_by_plan(parts, options, task, _draft_all)
    if draft.sparse is not None:
        plan, draft = _number_columns(plan, draft)
    data = Finisher(settle(plan, Census.of(draft, plan)))(draft)
    warn_of_suspects(data, options)
    if data.groups is None:
        return data
    return replace(data, groups=Words.of(data.groups.tolist()).codes)


def _draft_all(plan: Plan, tables: Tables) -> tuple[Plan, Dataset]:
    draft = Dataset.concat(block for table in tables for block in draft_part(table, plan))
    return plan, replace(draft, rows=np.arange(1, len(draft) + 1))


def _number_columns(plan: Plan, draft: Dataset) -> tuple[Plan, Dataset]:
    """Nothing in a LIBSVM file records its width, or whether it counts from 0."""
    assert draft.sparse is not None
    first = min(1, int(draft.sparse.indices.min(initial=1)))
    width = int(draft.sparse.shape[1]) - first
    if first == 0 and len(draft) > 1 and width == len(draft) + 1:
        serials = draft.sparse[:, [0]].toarray().ravel()
        if np.array_equal(np.sort(serials), draft.rows):
            raise SvmError(
                f"Index 0 of {plan.name} numbers the rows, as in LIBSVM's precomputed kernels. "
                "Remove the 0: entries, keep the rows in that order, and use --kernel precomputed."
            )
    schema = replace(plan.schema, sparse_width=width, first_index=first)
    notes = () if first else ("indices count from 0",)
    sparse = shifted(draft.sparse, first, width)
    return replace(plan, schema=schema, notes=notes), replace(draft, sparse=sparse)
