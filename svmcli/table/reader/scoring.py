"""Reading rows for a model to score, in chunks, with the types that its columns had in training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from svmcli.errors import SvmError, UsageError, notices
from svmcli.io.cells import ANY_CURRENCY, Words, is_gap
from svmcli.io.csv.rows import Purpose
from svmcli.io.formats import Expected, open_table
from svmcli.io.libsvm import SparseBlock, SparseTable
from svmcli.io.names import Names, counted, listing, quoted
from svmcli.io.sources import Source, parts_of
from svmcli.io.table import Block, Table
from svmcli.kernels.features import Array
from svmcli.settings import ReadOptions
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.inference.census import Finisher, warn_unlabelled
from svmcli.table.inference.convert import Converter
from svmcli.table.inference.decimals import decimal_of
from svmcli.table.inference.plan import Plan
from svmcli.table.inference.target import named_like_labels
from svmcli.table.labels import find_class
from svmcli.table.reader.model_columns import find_start, match_columns
from svmcli.table.reader.sparse_rows import libsvm_drafts, matrix_draft, reads_indices, with_matrix

CHUNK_ROWS = 2**15
HEAD_CHARACTERS = 2**15  # enough to show each column's type to the fast tokeniser

Drafts = Iterator[tuple[Dataset, Block | SparseBlock | None]]


def read_scoring(
    source: Source,
    schema: Schema,
    options: ReadOptions,
    *,
    labelled: bool,
    weightless: Sequence[str] = (),
    all_columns: bool = False,
    rest: int | None = None,
) -> Iterator[Dataset]:
    """At least one chunk, even if empty. Only a labelled reading leaves any row out.

    Those are the rows without a label, and those of a class that the model lacks because it is
    `weightless` or the row's own weight is 0. With `all_columns`, each chunk's `ids` hold every
    column of the input, as it is written. With `rest`, any other label that the model lacks counts
    as the class at that position.
    """
    purpose = Purpose(keep_empty=not labelled, head_characters=HEAD_CHARACTERS)
    if not labelled:
        schema = replace(schema, weight=None)
        options = replace(options, weight=None, group=None)
    labelled = labelled and schema.target is not None
    finisher, unseen = Finisher(schema), _Unseen()
    carrier = _Carrier() if all_columns else None
    done = kept = excused = 0
    for part in parts_of(source):
        for draft, block in _drafts(part, schema, options, purpose, labelled, carrier):
            if carrier and not draft.ids:
                raise UsageError("--all-columns needs a table. Sparse rows have no named columns.")
            data = replace(finisher.recoded(draft), rows=draft.rows + done)
            if data.labels is not None and rest is not None:
                data = replace(data, labels=np.where(_unknown(draft, data), rest, data.labels))
            elif labelled and schema.classes and block:
                excused += _check_unknown_labels(draft, data, block, weightless)
            unseen.add(draft, data)
            data = finisher.labelled(data)
            done, kept = done + len(draft), kept + len(data)
            for start in range(0, len(data), CHUNK_ROWS):
                yield data.take(slice(start, start + CHUNK_ROWS))
    if not kept:
        if labelled:
            raise SvmError("The data is empty: it has no row with a label.")
        yield data
    warn_unlabelled(done - kept - excused)
    if excused:
        notices.warning(
            "Left out %s of classes with weight 0 in training.", counted(excused, "row")
        )
    unseen.warn()


class _Carrier:
    """Every column of the input as text. Each part must fill the columns of the first."""

    def __init__(self) -> None:
        self._columns: list[str] = []

    def cells(self, block: Block, names: Names) -> dict[str, Array]:
        cells: dict[str, Array] = {}
        for column, name in enumerate(names.names):
            unique = f"{name} (column {column + 1})" if name in cells else name
            cells[unique] = np.array(block.text(column), object)
        self._columns = self._columns or list(cells)
        if differing := sorted(cells.keys() ^ self._columns):
            raise SvmError(
                f"{names.source} and the first file differ in {listing(differing)}. "
                "For --all-columns, give files that have the same columns."
            )
        return {name: cells[name] for name in self._columns}


class _Unseen:
    """Counts the categories that training did not see, keeping only a few of their names."""

    def __init__(self) -> None:
        self._rows: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}

    def add(self, draft: Dataset, data: Dataset) -> None:
        for column in np.flatnonzero((data.codes < 0).any(axis=0)):
            name, levels = data.schema.categorical[column], draft.schema.levels[column]
            counts = Words(levels, draft.codes[data.codes[:, column] < 0, column]).counts()
            self._rows[name] += counts.total()
            self._examples[name] = sorted({*self._examples.get(name, ()), *counts})[:3]

    def warn(self) -> None:
        for name, rows in self._rows.items():
            notices.warning(
                "Column %s has a category not seen in training in %s, such as %s. "
                "It counts as none of the known ones.",
                quoted(name),
                counted(rows, "row"),
                listing(level or "(gap)" for level in self._examples[name]),
            )


def _drafts(
    part: Source,
    schema: Schema,
    options: ReadOptions,
    purpose: Purpose,
    labelled: bool,
    carrier: _Carrier | None,
) -> Drafts:
    """Each with its block, which tells where a row is."""
    if hasattr(part, "tocsr"):
        yield matrix_draft(part, schema, labelled), None
        return
    schema = replace(schema, gap_words=(*schema.gap_words, *options.na))
    options = replace(options, na=schema.gap_words)
    expected = Expected(partial(find_start, schema), reads_indices(schema), purpose)
    with open_table(part, options, expected) as table:
        if isinstance(table, SparseTable):
            yield from libsvm_drafts(table, schema, options, labelled)
            return
        names = match_columns(table, schema, labelled)
        converter = Converter(table, names, _plan(table, names, schema, options, labelled))
        if table.notes:
            notices.info("%s: %s.", table.name, "; ".join(table.notes))
        for block in table.blocks():
            draft = converter.draft(block)
            if schema.sparse_width:
                draft = with_matrix(draft, draft.numbers, schema)
            if carrier:
                draft = replace(draft, ids=carrier.cells(block, names))
            yield draft, block


def _plan(table: Table, names: Names, schema: Schema, options: ReadOptions, labelled: bool) -> Plan:
    numeric = tuple(schema.columns) if schema.sparse_width else schema.numeric
    target = _find_target(names, schema, options) if labelled else None
    weight = options.weight or (schema.weight if schema.weight and schema.weight in names else None)
    signs = tuple(sign or ANY_CURRENCY for sign in schema.signs or [""] * len(numeric))
    wanted = replace(
        schema,
        numeric=numeric,
        signs=signs,
        target=target,
        target_sign=schema.target_sign or ANY_CURRENCY,
        weight=weight,
    )
    regress = labelled and not schema.classes
    as_in_training = schema.decimal == "," and table.delimiter in (";", "\t", "|")
    decimal: str | None = options.decimal or ("," if as_in_training else None)
    if not options.decimal and not table.live:
        measured = [*numeric, *([target] if regress and target else [])]
        decimal = decimal_of(table, table.head, [names.require(name) for name in measured], decimal)
    return Plan(table.name, wanted, options, regress, decimal)


def _find_target(names: Names, schema: Schema, options: ReadOptions) -> str:
    if options.target:
        return names.names[names.require(options.target, "--target")]
    if schema.target and schema.target in names:
        return schema.target
    inputs = {names.find(name) for name in schema.columns}
    if len(named := [j for j in named_like_labels(names.names) if j not in inputs]) == 1:
        notices.info("Target: %s (by its name).", quoted(names.names[named[0]]))
        return names.names[named[0]]
    raise SvmError(
        f"{names.source} has no column {quoted(schema.target or '')} with the true answers. "
        "Name that column with --target, or use `svm predict` on rows without one."
    )


def _unknown(draft: Dataset, data: Dataset) -> Array:
    """The rows that have a label, but not one of the model's."""
    assert data.labels is not None
    gaps = np.array([is_gap(name, draft.schema.gap_words) for name in draft.schema.classes], bool)
    return (data.labels < 0) & ~gaps[draft.labels]


def _check_unknown_labels(
    draft: Dataset, data: Dataset, block: Block | SparseBlock, weightless: Sequence[str]
) -> int:
    """Refuse any but those that had no weight, and count those."""
    assert draft.labels is not None
    names = draft.schema.classes
    unknown = _unknown(draft, data)
    if not unknown.any():
        return 0
    weighty = np.array([find_class(name, weightless) is None for name in names])[draft.labels]
    if data.weights is not None:
        weighty &= data.weights > 0
    if (refused := unknown & weighty).any():
        row = int(refused.argmax())
        raise SvmError(
            f"{block.place(row)}: {quoted(names[draft.labels[row]])} is not one of the model's "
            f"classes ({listing(data.schema.classes)}). Correct or remove that row."
        )
    return int(unknown.sum())
