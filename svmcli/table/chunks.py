"""Tables larger than memory, as steps that may run on different machines.

`parse_part` turns each file into chunks, once. `loader_of` sweeps over the stored chunks for the
schema of the whole table. Everything that passes between the steps can be pickled.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from svmcli.errors import SvmError
from svmcli.io.formats import open_table
from svmcli.io.sources import Source, parts_of, paths_of
from svmcli.settings import ReadOptions, Task
from svmcli.table.dataset import Dataset
from svmcli.table.inference.census import Census, Finisher, settle
from svmcli.table.inference.plan import Plan
from svmcli.table.reader.drafting import draft_part, read_by_plan
from svmcli.table.statistics import Sweep

CHUNK_CELLS = 2**19


class NotStreamableError(SvmError):
    """A table that can only be fitted in memory. The message is a clause that says why."""


@dataclass(frozen=True)
class Chunk:
    part: str
    draft: Dataset  # its rows are counted from the start of the part


@dataclass(frozen=True)
class Loader:
    """Turns a chunk into its labelled rows, in the table's schema and with its row numbers."""

    finisher: Finisher
    offsets: dict[str, int]  # the rows before each part
    rows: int  # with a label, in the whole table

    def __call__(self, chunk: Chunk) -> Dataset:
        rows = chunk.draft.rows.astype(np.int64) + self.offsets[chunk.part]
        return self.finisher(replace(chunk.draft, rows=rows))


def fill(store: Any, source: Source, options: ReadOptions, task: Task = "classify") -> None:
    """Make a `training.stores.Store` give the typed rows of a table that `plan` accepts."""
    paths = paths_of(source)

    def attempt(plan: Plan, _: object) -> Loader:
        store.fill(partial(parse_part, plan), paths)
        return loader_of(plan, store.each)

    loader = read_by_plan(paths, options, task, attempt)
    store.schema, store.rows = loader.finisher.schema, loader.rows
    store.map(loader)


def plan(source: Source, options: ReadOptions, task: Task = "classify") -> Plan:
    """Refuses a table that cannot be read file by file."""
    paths = paths_of(source)
    if len(paths) < len(parts_of(source)) or any(path.is_fifo() for path in paths):
        raise NotStreamableError("it is not in a file")
    made = read_by_plan(paths, options, task, lambda plan, _: plan)
    if made.schema.sparse_width or made.schema.text:
        raise NotStreamableError("LIBSVM files and text columns are read whole")
    return made


def parse_part(plan: Plan, path: str | Path) -> Iterator[Chunk]:
    """Chunks of about CHUNK_CELLS cells, whatever the size of the part."""
    pending: list[Dataset] = []
    with open_table(Path(path), plan.options) as table:
        for draft in draft_part(table, plan):
            pending.append(replace(draft, ids={}, groups=None))
            if sum(map(len, pending)) * (len(plan.schema.columns) + 2) >= CHUNK_CELLS:
                yield Chunk(str(path), _compact(Dataset.concat(pending)))
                pending.clear()
    if pending:
        yield Chunk(str(path), _compact(Dataset.concat(pending)))


def loader_of(plan: Plan, sweep: Sweep) -> Loader:
    """`sweep(f)` must give `f(chunk)` for each stored chunk, in the order of the table."""
    sizes = Counter[str]()

    def counted() -> Iterator[Census]:
        for part, census in sweep(partial(_count, plan)):
            sizes[part] += census.rows + census.unlabelled
            yield census

    census = reduce(Census.add, counted())
    schema = settle(plan, census)
    offsets = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    return Loader(Finisher(schema), offsets, census.rows)


def _count(plan: Plan, chunk: Chunk) -> tuple[str, Census]:
    return chunk.part, Census.of(chunk.draft, plan)


def _compact(draft: Dataset) -> Dataset:
    """The same values in the narrowest types that hold them exactly."""
    with np.errstate(over="ignore"):
        narrow = draft.numbers.astype(np.float32)
    exact = ((narrow == draft.numbers) | np.isnan(narrow)).all()
    draft = replace(draft, rows=_narrow(draft.rows), codes=_narrow(draft.codes))
    if draft.schema.classes:
        draft = replace(draft, labels=_narrow(draft.labels))
    return replace(draft, numbers=narrow) if exact else draft


def _narrow(counts: Any) -> Any:
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))
