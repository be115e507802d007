"""Planning a training table and drafting its parts, whether it is held in memory or not."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from svmcli.errors import SvmError, UsageError
from svmcli.io.formats import open_table
from svmcli.io.libsvm import SparseTable
from svmcli.io.names import Names, complete, listing
from svmcli.io.parquet import folder_cells
from svmcli.io.sources import Source
from svmcli.io.table import Table
from svmcli.settings import ReadOptions, Task
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.inference.convert import Converter, DoubtError, sparse_draft
from svmcli.table.inference.kinds import NUMERIC, SAME_FOLDER, Kind, kind_of_words
from svmcli.table.inference.plan import Plan, own_columns, plan_table
from svmcli.table.inference.target import MAX_CLASSES, Target, check_class_count

COLUMN_OPTIONS = ("ignore", "id", "numeric", "text", "weight", "group")
JUDGED_CELLS = 500_000  # different ones; more would break a streamed fit's memory budget

Tables = Iterator[Table | SparseTable]


def read_by_plan[Result](
    parts: Sequence[Source],
    options: ReadOptions,
    task: Task,
    read: Callable[[Plan, Tables], Result],
) -> Result:
    """`read(plan, the opened parts)`, begun again whenever later rows change a column's kind."""
    known: dict[str, Kind] = {}
    while True:
        try:
            with closing(_opened(parts, options)) as tables:
                first = next(tables)
                if isinstance(first, SparseTable):
                    plan = _plan_sparse(first, options, task)
                else:
                    plan = plan_table(first, options, task, _shared_folders(first, parts) | known)
                return read(plan, chain([first], tables))
        except DoubtError as doubt:
            known |= _judge(parts, options, doubt)
            if doubt.bad_cell and known[doubt.columns[0]] == NUMERIC:
                raise


def _opened(parts: Sequence[Source], options: ReadOptions) -> Generator[Table | SparseTable]:
    """From the first part that has rows, since a job that writes parts often leaves some empty."""
    begun = False
    for number, part in enumerate(parts, 1):
        with open_table(part, options) as table:
            begun = begun or isinstance(table, SparseTable) or len(table.head) > 0
            if begun or number == len(parts):
                yield table


def _shared_folders(first: Table, parts: Sequence[Source]) -> dict[str, Kind]:
    """A folder such as run=3 that holds all the parts says nothing about their rows."""
    folders = [folder_cells(part) for part in parts if isinstance(part, Path)]
    names = (first.header[column] for column in first.from_folders)
    return {name: SAME_FOLDER for name in names if len({f.get(name) for f in folders}) == 1}


def _plan_sparse(table: SparseTable, options: ReadOptions, task: Task) -> Plan:
    """The width is a placeholder until all rows are read."""
    for option in COLUMN_OPTIONS:
        if getattr(options, option):
            raise UsageError(f"--{option} names a column, but a LIBSVM file has no named ones.")
    if task == "one-class" and not options.target:
        return Plan(table.name, Schema(sparse_width=1), options, regress=False)
    target = Target(0, "label", "first on each line")
    schema = Schema(sparse_width=1, target=target.name, gap_words=tuple(options.na))
    declared = frozenset(options.categorical)
    return Plan(table.name, schema, options, task == "regress", target=target, declared=declared)


def draft_part(table: Table | SparseTable, plan: Plan) -> Iterator[Dataset]:
    """Rows are counted from the start of this part."""
    if isinstance(table, SparseTable) != bool(plan.schema.sparse_width):
        raise SvmError(f"{table.name} and {plan.name} are in different formats. Convert one.")
    if isinstance(table, SparseTable):
        drafts = (sparse_draft(block, plan) for block in table.blocks)
    else:
        if (columns := own_columns(table)) != plan.own_columns:
            _check_same_columns(Names(columns, table.name), Names(plan.own_columns, plan.name))
        converter = Converter(table, Names(complete(table.header), table.name), plan)
        drafts = (converter.draft(block) for block in table.blocks())
    done = 0
    for draft in drafts:
        if plan.target and len(draft.schema.classes) > 2 * MAX_CLASSES:  # spellings may merge
            check_class_count(len(draft.schema.classes), plan.target)
        yield replace(draft, rows=draft.rows + done)
        done += len(draft)


def _check_same_columns(part: Names, first: Names) -> None:
    for one, other in ((first, part), (part, first)):
        if extra := [name for name in one.names if name not in other]:
            raise SvmError(
                f"{one.source} has {listing(extra)}, but {other.source} does not. "
                "All parts of a table must have the same columns."
            )


def _judge(parts: Sequence[Source], options: ReadOptions, doubt: DoubtError) -> dict[str, Kind]:
    """The kinds of the doubted columns by all of their cells."""
    cells = {name: Counter[str]() for name in doubt.columns}
    for table in _opened(parts, options):
        assert isinstance(table, Table)
        header = Names(complete(table.header), table.name)
        columns = [header.require(name) for name in cells]
        for block in table.blocks():
            if sum(map(len, cells.values())) > JUDGED_CELLS:
                break
            words = block.split([], columns)[1]
            for counts, column in zip(cells.values(), columns, strict=True):
                counts.update(words[column].emptied(options.na).counts())
    if doubt.bad_cell:  # it may lie beyond those that were counted
        cells[doubt.columns[0]].setdefault(doubt.bad_cell.strip(), 1)
    return {name: kind_of_words(counts) for name, counts in cells.items()}
