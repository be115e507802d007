"""Reading rows for a model to score, in chunks, with the types that its columns had in training."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmcli.data.block import Block, Table
from svmcli.data.cells import ANY_CURRENCY, Words, is_gap
from svmcli.data.census import Finisher, warn_unlabelled
from svmcli.data.convert import drafts, sparse_draft
from svmcli.data.dataset import Dataset, Schema
from svmcli.data.delimited import cut
from svmcli.data.formats import open_table
from svmcli.data.libsvm import SparseBlock, SparseTable, shifted
from svmcli.data.names import Names, assume_header, complete, counted, listing, quoted
from svmcli.data.plan import Plan, decimal_of
from svmcli.data.sources import Held, Source, parts_of
from svmcli.data.target import named_like_labels
from svmcli.errors import SvmError, UsageError, notices
from svmcli.settings import ReadOptions

CHUNK_ROWS = 2**15

Drafts = Iterator[tuple[Dataset, Block | SparseBlock | None]]


def read_scoring(
    source: Source, schema: Schema, options: ReadOptions, *, labelled: bool
) -> Iterator[Dataset]:
    """At least one chunk, even if empty. Only a labelled reading leaves any row out."""
    labelled = labelled and schema.target is not None
    finisher, unseen = Finisher(schema), {name: Counter[str]() for name in schema.categorical}
    groups: dict[str, int] = {}
    done = kept = 0
    for part in parts_of(source):
        for draft, block in _drafts(part, schema, options, labelled):
            data = replace(finisher.recoded(draft), rows=np.arange(done, done + len(draft)) + 1)
            if labelled and schema.classes and block:
                _refuse_unknown_labels(draft, data, block)
            for name, levels, own, codes in zip(
                unseen, draft.schema.levels, draft.codes.T, data.codes.T, strict=True
            ):
                unseen[name] += Words(levels, own[codes < 0]).counts()
                if len(unseen[name]) > 100:  # only the total and a few names are shown
                    unseen[name] = _shortened(unseen[name])
            if data.groups is not None:
                numbers = [groups.setdefault(group, len(groups)) for group in data.groups]
                data = replace(data, groups=np.array(numbers, np.intp))
            data = finisher.labelled(data)
            done, kept = done + len(draft), kept + len(data)
            for start in range(0, len(data), CHUNK_ROWS):
                yield data.take(slice(start, start + CHUNK_ROWS))
    if not kept:
        if labelled:
            raise SvmError("The data is empty: it has no row with a label.")
        yield data
    warn_unlabelled(done - kept)
    for name, counts in unseen.items():
        if counts:
            notices.warning(
                "Column %s has a category not seen in training in %s, such as %s. "
                "It counts as none of the known ones.",
                quoted(name),
                counted(counts.total(), "row"),
                listing([level or "(gap)" for level, _ in counts.most_common(3)]),
            )


def _shortened(counts: Counter[str]) -> Counter[str]:
    few = Counter(dict(counts.most_common(3)))
    few[next(iter(few))] += counts.total() - few.total()
    return few


def read_point(text: str, schema: Schema) -> Dataset:
    """One typed row: `1,2` in the order of the model's columns, `a=1,b=2`, or `1:0.5 7:2`."""
    line = " ".join(text.splitlines())
    if schema.sparse_width and ":" in line:
        return _read_typed(line, schema, ReadOptions())
    cells = (
        [line] if len(schema.columns) == 1 and schema.text else next(cut([line], ",", False), [])
    )
    names, known = schema.columns, Names(schema.columns, "the model")
    if cells and all("=" in cell and cell.partition("=")[0] in known for cell in cells):
        names, _, cells = zip(*(cell.partition("=") for cell in cells), strict=True)
    elif len(cells) != len(names):
        raise SvmError(
            f"--point has {counted(len(cells), 'value')}, but the model needs {len(names):,}, "
            f"separated by commas: {listing(names, 12)}."
        )
    table = io.StringIO()
    csv.writer(table).writerows([names, [cell.strip() or "NA" for cell in cells]])
    try:
        return _read_typed(table.getvalue(), schema, ReadOptions(delimiter=",", header=True))
    except SvmError as error:
        raise SvmError(str(error).replace("--point, line 2", "--point")) from None


def _read_typed(text: str, schema: Schema, options: ReadOptions) -> Dataset:
    typed = Held("--point", text.encode(errors="replace"))
    return Dataset.concat(read_scoring(typed, schema, options, labelled=False))


def _drafts(part: Source, schema: Schema, options: ReadOptions, labelled: bool) -> Drafts:
    if hasattr(part, "tocsr"):
        yield _matrix_draft(part, schema, labelled), None
        return
    options = options if labelled else replace(options, group=None)
    with open_table(part, options, schema) as table:
        if isinstance(table, SparseTable):
            yield from _sparse_drafts(table, schema, options, labelled)
            return
        names = _match_columns(table, schema, labelled)
        plan = _plan(table, names, schema, options, labelled)
        if table.notes:
            notices.info("%s: %s.", table.name, "; ".join(table.notes))
        for draft, block in drafts(table, names, plan):
            yield (
                (_with_matrix(draft, draft.numbers, schema) if schema.sparse_width else draft),
                block,
            )


def _match_columns(table: Table, schema: Schema, labelled: bool) -> Names:
    width = len(table.header)
    header = complete(table.header) if any(table.header) else assume_header(schema, width, labelled)
    if header is None:
        raise SvmError(
            f"{table.name} has {counted(width, 'unnamed column')}, but the model needs "
            f"{len(schema.columns):,}: {listing(schema.columns)}."
        )
    names = Names(header, table.name)
    found = [names.find(name) for name in schema.columns]
    missing = [name for name, column in zip(schema.columns, found, strict=True) if column is None]
    if missing:
        unused = [name for column, name in enumerate(header) if column not in {*found[:1000]}]
        hint = (
            f"It has {listing(unused)} instead; rename or add columns." if unused else "Add that."
        )
        raise SvmError(f"{table.name} lacks {listing(missing)}, which the model needs. {hint}")
    if len(set(found)) < len(found):
        raise SvmError(f"{table.name} lacks a column: the model has two that differ only in case.")
    return names


def _plan(table: Table, names: Names, schema: Schema, options: ReadOptions, labelled: bool) -> Plan:
    numeric = schema.columns if schema.sparse_width else schema.numeric
    target = _find_target(names, schema, options) if labelled else None
    weight = options.weight or (schema.weight if (schema.weight or "") in names else None)
    signs = tuple(sign or ANY_CURRENCY for sign in schema.signs or [""] * len(numeric))
    wanted = replace(
        schema, numeric=numeric, signs=signs, target=target, weight=weight if labelled else None
    )
    regress = labelled and not schema.classes
    decimal: str | None = options.decimal or (
        "," if (schema.decimal, table.delimiter) == (",", ";") else None
    )
    if not options.decimal and not table.live:
        measured = [*numeric, *([target] if regress and target else [])]
        decimal = decimal_of(table, [names.require(name, "") for name in measured], decimal)
    wanted = replace(wanted, target_sign=schema.target_sign or ANY_CURRENCY)
    return Plan(table.name, wanted, options, regress, decimal, training=False)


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


def _refuse_unknown_labels(draft: Dataset, data: Dataset, block: Block | SparseBlock) -> None:
    assert draft.labels is not None and data.labels is not None
    named = np.array([not is_gap(name) for name in draft.schema.classes], bool)
    for row in np.flatnonzero((data.labels < 0) & named[draft.labels])[:1]:
        raise SvmError(
            f"{block.place(row)}: {quoted(draft.schema.classes[draft.labels[row]])} is not one of "
            f"the model's classes ({listing(data.schema.classes)}). Correct or remove that row."
        )


def _sparse_drafts(
    table: SparseTable, schema: Schema, options: ReadOptions, labelled: bool
) -> Drafts:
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
        yield _with_matrix(sparse_draft(block, plan, 0), matrix, schema), block
    if beyond:
        notices.warning(
            "Ignored %s past index %s, the last in training.",
            counted(beyond, "value"),
            f"{first + width - 1:,}",
        )


def _matrix_draft(matrix: Source, schema: Schema, labelled: bool) -> Dataset:
    if labelled:
        raise SvmError("A sparse matrix has no labels. Give a LIBSVM file or a table.")
    if matrix.ndim != 2 or matrix.shape[1] != _numeric_width(schema):
        raise SvmError(f"The model needs a matrix of {counted(_numeric_width(schema), 'column')}.")
    nothing = np.empty((matrix.shape[0], 0), np.int32)
    draft = Dataset(schema, np.arange(len(nothing)), nothing, nothing)
    return _with_matrix(draft, matrix, schema)


def _numeric_width(schema: Schema) -> int:
    if schema.categorical or schema.text:
        raise SvmError("This model reads categories or text, so it needs a table, not sparse rows.")
    return schema.sparse_width or len(schema.numeric)


def _with_matrix(draft: Dataset, matrix: Source, schema: Schema) -> Dataset:
    """Hold the numbers, sparse or dense, as the model's training data did."""
    from scipy.sparse import csr_array

    if not schema.sparse_width:
        return replace(draft, numbers=matrix.toarray(), sparse=None)
    sparse = csr_array(matrix, dtype=float)
    if np.isnan(sparse.data).any():
        raise SvmError("A model trained on sparse rows cannot fill gaps. Write 0 in each.")
    return replace(draft, numbers=np.empty((len(draft), 0)), sparse=sparse)
