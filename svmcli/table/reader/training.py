"""Reading a table to train on: plan it, draft each part, then settle the schema."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.io.cells import Words
from svmcli.io.formats import open_table
from svmcli.io.libsvm import SparseTable, shifted
from svmcli.io.sources import Source, parts_of, rereadable
from svmcli.io.table import Table
from svmcli.kernels.features import Array
from svmcli.settings import ReadOptions, Task
from svmcli.table.dataset import Dataset
from svmcli.table.inference.census import Census, Finisher, settle
from svmcli.table.inference.plan import Plan
from svmcli.table.reader.drafting import draft_part, read_by_plan


def read_training(source: Source, options: ReadOptions, task: Task = "classify") -> Dataset:
    """The whole table. Notices say how it was read."""
    if hasattr(source, "tocsr"):
        raise SvmError("A sparse matrix has no labels. Fit it with svmcli.SVC, SVR or OneClassSVM.")
    parts = [rereadable(part) for part in parts_of(source)]
    plan, draft = read_by_plan(parts, options, task, partial(_draft_all, parts))
    if draft.sparse is not None:
        plan, draft = _number_columns(plan, draft)
    data = Finisher(settle(plan, Census.of(draft, plan)))(draft)
    if _ends_in_totals(data.numbers):
        notices.warning(
            "Row %s is the sum of the rows above it. If it is a total, remove it.", data.rows[-1]
        )
    if data.groups is None:
        return data
    return replace(data, groups=Words.of(data.groups.tolist()).codes)


def _draft_all(parts: list[Source], plan: Plan, first: Table | SparseTable) -> tuple[Plan, Dataset]:
    def chunks() -> Iterator[Dataset]:
        yield from draft_part(first, plan)
        for part in parts[1:]:
            with open_table(part, plan.options) as table:
                yield from draft_part(table, plan)

    draft = Dataset.concat(chunks())
    return plan, replace(draft, rows=np.arange(1, len(draft) + 1))


def _ends_in_totals(numbers: Array) -> bool:
    above, last = numbers[:-1, :5], numbers[-1, :5]
    if len(above) < 5 or not (last > np.fmax.reduce(above, axis=0)).any():
        return False
    return bool((np.isclose(last, np.nansum(above, axis=0), rtol=1e-4) | np.isnan(last)).all())


def _number_columns(plan: Plan, draft: Dataset) -> tuple[Plan, Dataset]:
    """Nothing in a LIBSVM file records its width, or whether it counts from 0."""
    assert draft.sparse is not None
    first = min(1, int(draft.sparse.indices.min(initial=1)))
    width = int(draft.sparse.shape[1]) - first
    if not first and width == len(draft) + 1 > 2:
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
