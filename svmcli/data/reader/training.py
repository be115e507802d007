"""Reading a table to train on: plan it, draft each part, then settle the schema."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from svmcli.data.cells import Words
from svmcli.data.columns.census import Census, Finisher, settle
from svmcli.data.columns.convert import BadCellError, drafts, sparse_draft
from svmcli.data.columns.kinds import Kind, kind_of_words
from svmcli.data.columns.plan import Plan, plan_table
from svmcli.data.columns.target import MAX_CLASSES, Target, check_class_count
from svmcli.data.dataset import Dataset, Schema
from svmcli.data.formats import open_table
from svmcli.data.formats.libsvm import SparseTable, shifted
from svmcli.data.formats.table import Table
from svmcli.data.names import Names, complete, listing
from svmcli.data.sources import Source, name_of, parts_of, rereadable
from svmcli.errors import SvmError, UsageError, notices
from svmcli.features import Floats
from svmcli.settings import ReadOptions, Task

COLUMN_OPTIONS = ("ignore", "id", "numeric", "text", "weight", "group")


def read_training(source: Source, options: ReadOptions, task: Task = "classify") -> Dataset:
    """The whole table. Notices say how it was read."""
    if hasattr(source, "tocsr"):
        raise SvmError("A sparse matrix has no labels. Fit it with svmcli.SVC, SVR or OneClassSVM.")
    parts = [rereadable(part) for part in parts_of(source)]
    known: dict[str, Kind] = {}
    while True:
        try:
            plan, draft = _draft_all(parts, options, task, known)
            break
        except BadCellError as error:
            # The first rows may have misled: judge that column again, by all of its cells.
            if error.column in known or not (kind := _judge(parts, options, error.column)):
                raise
            known[error.column] = kind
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


def make_plan(
    table: Table | SparseTable, options: ReadOptions, task: Task, known: Mapping[str, Kind]
) -> Plan:
    if isinstance(table, Table):
        return plan_table(table, options, task, known)
    for option in COLUMN_OPTIONS:
        if getattr(options, option):
            raise UsageError(f"--{option} names a column, but a LIBSVM file has no named ones.")
    if task == "one-class" and not options.target:
        return Plan(table.name, Schema(sparse_width=1), options, regress=False)
    target = Target(0, "label", "first on each line")
    schema, declared = Schema(sparse_width=1, target=target.name), frozenset(options.categorical)
    return Plan(table.name, schema, options, task == "regress", target=target, declared=declared)


def draft_part(table: Table | SparseTable, plan: Plan) -> Iterator[Dataset]:
    """Rows are counted from the start of this part."""
    if isinstance(table, SparseTable) != bool(plan.schema.sparse_width):
        raise SvmError(f"{table.name} and {plan.name} are in different formats. Convert one.")
    if isinstance(table, SparseTable):
        done = 0
        for block in table.blocks:
            yield sparse_draft(block, plan, done)
            done += len(block.labels)
        return
    names = Names(complete(table.header), table.name)
    if tuple(names.names) != plan.schema.header:
        _check_same_columns(names, Names(plan.schema.header, plan.name))
    for draft, _ in drafts(table, names, plan):
        if plan.target and len(draft.schema.classes) > 2 * MAX_CLASSES:  # spellings may merge
            check_class_count(len(draft.schema.classes), plan.target)
        yield draft


def _check_same_columns(part: Names, first: Names) -> None:
    for one, other in ((first, part), (part, first)):
        if extra := [name for name in one.names if name not in other]:
            raise SvmError(
                f"{one.source} has {listing(extra)}, but {other.source} does not. "
                "All parts of a table must have the same columns."
            )


def _draft_all(
    parts: list[Source], options: ReadOptions, task: Task, known: Mapping[str, Kind]
) -> tuple[Plan, Dataset]:
    def chunks(first: Table | SparseTable, plan: Plan) -> Iterator[Dataset]:
        yield from draft_part(first, plan)
        for part in parts[1:]:
            with open_table(part, plan.options) as table:
                yield from draft_part(table, plan)

    with open_table(parts[0], options) as first:
        plan = make_plan(first, options, task, known)
        draft = Dataset.concat(chunks(first, plan))
    return plan, replace(draft, rows=np.arange(1, len(draft) + 1))


def _judge(parts: list[Source], options: ReadOptions, column: str) -> Kind | None:
    """The column's kind by all of its cells, unless that is plain numbers after all."""
    cells: Counter[str] = Counter()
    for part in parts:
        with open_table(part, options) as table:
            assert isinstance(table, Table)
            names = Names(complete(table.header), name_of(part))
            position = names.require(column, "")
            if position in [names.require(name, "--numeric") for name in options.numeric]:
                return None
            for block in table.blocks():
                cells.update(block.split([], [position])[1][position].counts())
    kind = kind_of_words(cells)
    return kind if kind != Kind("numeric") else None


def _ends_in_totals(numbers: Floats) -> bool:
    above, last = numbers[:-1, :5], numbers[-1, :5]
    if len(above) < 5 or not (last > np.fmax.reduce(above, axis=0)).any():
        return False
    return bool((np.isclose(last, np.nansum(above, axis=0), rtol=1e-4) | np.isnan(last)).all())


def _number_columns(plan: Plan, draft: Dataset) -> tuple[Plan, Dataset]:
    """Nothing in a LIBSVM file records its width, or whether it counts from 0."""
    assert draft.sparse is not None
    first = min(1, int(draft.sparse.indices.min(initial=1)))
    width = int(draft.sparse.shape[1]) - first
    schema = replace(plan.schema, sparse_width=width, first_index=first)
    notes = () if first else ("indices count from 0",)
    sparse = shifted(draft.sparse, first, width)
    return replace(plan, schema=schema, notes=notes), replace(draft, sparse=sparse)
