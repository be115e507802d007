"""Planning a training table and drafting its parts, whether it is held in memory or not."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from svmcli.errors import SvmError, UsageError
from svmcli.io.formats import open_table
from svmcli.io.libsvm import SparseTable
from svmcli.io.names import Names, complete, listing
from svmcli.io.sources import Source
from svmcli.io.table import Table
from svmcli.settings import ReadOptions, Task
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.inference.convert import BadCellError, DoubtError, drafts, sparse_draft
from svmcli.table.inference.kinds import NUMERIC, Kind, kind_of_words
from svmcli.table.inference.plan import Plan, plan_table
from svmcli.table.inference.target import MAX_CLASSES, Target, check_class_count

COLUMN_OPTIONS = ("ignore", "id", "numeric", "text", "weight", "group")
JUDGED_CELLS = 500_000  # different ones; more would break a streamed fit's memory budget

Result = TypeVar("Result")


def read_by_plan(
    parts: Sequence[Source],
    options: ReadOptions,
    task: Task,
    read: Callable[[Plan, Table | SparseTable], Result],
) -> Result:
    """`read(plan, first part)`, begun again whenever later rows change a column's kind."""
    known: dict[str, Kind] = {}
    while True:
        try:
            with open_table(parts[0], options) as first:
                return read(make_plan(first, options, task, known), first)
        except DoubtError as doubt:
            known |= _judge(parts, options, doubt.columns)
            if isinstance(doubt, BadCellError) and known[doubt.columns[0]] == NUMERIC:
                raise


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


def _judge(parts: Sequence[Source], options: ReadOptions, names: Sequence[str]) -> dict[str, Kind]:
    """The kinds of these columns by all of their cells."""
    cells = [Counter[str]() for _ in names]
    for part in parts:
        with open_table(part, options) as table:
            assert isinstance(table, Table)
            header = Names(complete(table.header), table.name)
            columns = [header.require(name, "") for name in names]
            for block in table.blocks():
                if sum(map(len, cells)) > JUDGED_CELLS:
                    break
                words = block.split([], columns)[1]
                for counts, column in zip(cells, columns, strict=True):
                    counts.update(words[column].counts())
    return dict(zip(names, map(kind_of_words, cells), strict=True))
