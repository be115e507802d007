"""Counting the drafts of a table, settling its schema, and bringing each draft into it."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.io.cells import Words, is_gap, is_numeral
from svmcli.io.names import counted, listing, quoted
from svmcli.kernels.features import Array
from svmcli.table.dataset import Dataset, Schema, positions
from svmcli.table.inference.kinds import kind_of_words, spoilt_number
from svmcli.table.inference.plan import Plan
from svmcli.table.inference.target import settle_classes
from svmcli.table.labels import Spellings, settle_spellings

ROWS_PER_CLASS = 8  # in a table this well filled, a class of one row is odd


@dataclass
class Census:
    rows: int  # that have a label, like all that is counted below
    unlabelled: int
    gaps: Array  # in each numeric column
    levels: list[Counter[str]]
    labels: Counter[str]
    decimal_commas: bool

    @staticmethod
    def of(draft: Dataset, plan: Plan) -> Census:
        schema, labels = draft.schema, Counter[str]()
        labelled = np.ones(len(draft), bool)
        if draft.labels is not None and plan.regress:
            labelled = ~np.isnan(draft.labels)
        elif draft.labels is not None:
            if plan.options.na_label == "drop":
                usable = [not is_gap(name, schema.gap_words) for name in schema.classes]
            else:
                usable = [name != "" for name in schema.classes]
            labelled = np.array(usable, bool)[draft.labels]
            labels = Words(schema.classes, draft.labels).counts()
        gaps = np.zeros(draft.numbers.shape[1], np.int64)
        if np.isnan(draft.numbers.max(initial=0)):
            gaps = np.isnan(draft.numbers).sum(axis=0, where=labelled[:, None])
        columns = zip(schema.levels, draft.codes[labelled].T, strict=True)
        levels = [Words(*column).counts() for column in columns]
        rows = int(labelled.sum())
        return Census(rows, len(draft) - rows, gaps, levels, labels, schema.decimal == ",")

    def add(self, other: Census) -> Census:
        self.rows += other.rows
        self.unlabelled += other.unlabelled
        self.gaps = self.gaps + other.gaps
        self.decimal_commas |= other.decimal_commas
        self.labels.update(other.labels)
        for ours, theirs in zip(self.levels, other.levels, strict=True):
            ours.update(theirs)
        return self


def settle(plan: Plan, census: Census) -> Schema:
    """The schema of the whole table. Says how it was read."""
    schema = plan.schema
    classes: tuple[str, ...] = ()
    if plan.target and not plan.regress:
        declared = plan.target.name in plan.declared
        classes = settle_classes(census.labels, plan.target, plan.options, declared)
    elif plan.target and plan.target.guessed and census.unlabelled:
        raise plan.target.refusal("has gaps")
    if not census.rows:
        raise SvmError(f"{plan.name} is empty: it has no row with a label.")
    filled = (census.gaps < census.rows).tolist()
    columns = zip(schema.categorical, census.levels, strict=True)
    settled = replace(
        schema,
        numeric=tuple(compress(schema.numeric, filled)),
        signs=tuple(compress(schema.signs, filled)),
        levels=tuple(_levels(plan, name, counts) for name, counts in columns),
        classes=classes,
        decimal="," if census.decimal_commas else ".",
    )
    empty = [(name, "empty") for name, held in zip(schema.numeric, filled, strict=True) if not held]
    left_out = _describe_left_out([*plan.left_out, *empty])
    if not (settled.sparse_width or settled.columns):
        hint = " ".join(left_out) or "Check --delimiter and --target."
        raise SvmError(f"{plan.name} has no column to learn from. {hint}")
    for notice in [*_describe(plan, settled, census), *left_out]:
        notices.info("%s", notice)
    warn_unlabelled(census.unlabelled)
    single = [name for name in classes if census.labels[name] == 1]
    if single and census.rows >= ROWS_PER_CLASS * len(classes):
        notices.warning("Only one row has the label %s. Check for a typing error.", listing(single))
    return settled


def warn_unlabelled(count: int) -> None:
    if count:
        notices.warning("Left out %s without a label.", counted(count, "row"))


def _levels(plan: Plan, name: str, counts: Counter[str]) -> tuple[str, ...]:
    gaps = sorted(filter(is_gap, counts))
    counts = Counter({level: times for level, times in counts.items() if level not in gaps})
    others = [level for level in counts if not is_numeral(level)]
    if others and name not in plan.declared and kind_of_words(counts).role == "numeric":
        raise SvmError(
            f"Column {quoted(name)} holds mostly numbers, but its first rows hold "
            f"{listing(others, 3)}. Name a gap with --na, or use --categorical or --ignore."
        )
    if name not in plan.declared and (example := spoilt_number(list(counts))):
        notices.warning(
            "Column %s is read as %s categories, because of cells such as %s. "
            "If it holds measurements, write them as plain numbers.",
            quoted(name),
            f"{len(counts):,}",
            quoted(example),
        )
    if len(gaps) == 1:
        gaps = [""]
    elif gaps:  # beside empty cells, NA may well be North America
        notices.info(
            "Column %s has %s as different categories. To make a word a gap, use --na.",
            quoted(name),
            listing(level or "(gap)" for level in gaps),
        )
    return tuple(sorted([*gaps, *settle_spellings(counts, name, plan.options.spellings)]))


def _describe(plan: Plan, schema: Schema, census: Census) -> list[str]:
    columns = [counted(schema.sparse_width, "sparse column")] if schema.sparse_width else []
    if schema.numeric:
        columns.append(counted(len(schema.numeric), "numeric column"))
    for kind, names in (("categorical", schema.categorical), ("text", schema.text)):
        if names:
            columns.append(f"{len(names):,} {kind} ({listing(names, 4)})")
    lines = [f"Read {counted(census.rows, 'row')}: {', '.join(columns)}."]
    commas = ("decimal commas",) if census.decimal_commas and not plan.options.decimal else ()
    if notes := plan.notes + commas:
        lines.append(f"{plan.name}: {'; '.join(notes)}.")
    if plan.target and not schema.sparse_width:
        classes = f", with {counted(len(schema.classes), 'class')}" if schema.classes else ""
        lines.append(f"Target: {quoted(plan.target.name)} ({plan.target.reason}){classes}.")
    if plan.target and plan.target.rivals:
        lines.append(f"As likely a target: {listing(plan.target.rivals)}. Choose with --target.")
    gappy = (census.gaps > 0) & (census.gaps < census.rows)
    if gappy.any():
        names = tuple(compress(plan.schema.numeric, gappy))
        gaps = counted(int(census.gaps[gappy].sum()), "gap")
        lines.append(f"Filled {gaps} with medians, in {listing(names, 2)}.")
    return lines


def _describe_left_out(columns: list[tuple[str, str]]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in columns:
        by_reason.setdefault(reason, []).append(name)
    return [f"Left out {listing(names, 4)}: {reason}." for reason, names in by_reason.items()]


class Finisher:
    """Recodes drafts to a schema's levels and classes, and drops their rows without a label."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._classes = Spellings(schema.classes)
        self._levels = [Spellings(levels) for levels in schema.levels]

    def __call__(self, draft: Dataset) -> Dataset:
        return self.labelled(self.recoded(draft))

    def recoded(self, draft: Dataset) -> Dataset:
        """Row for row. What the schema does not know becomes -1."""
        schema, own = self.schema, draft.schema
        numbers, labels = draft.numbers, draft.labels
        if len(schema.numeric) < len(own.numeric):
            numbers = numbers.take(positions(schema.numeric, own.numeric)[:-1], axis=1)
        codes = np.empty(draft.codes.shape, np.int32)
        for column, known in enumerate(self._levels):
            recoding = np.array([known.find_level(name) for name in own.levels[column]], np.intp)
            codes[:, column] = recoding[draft.codes[:, column]]
        if labels is not None and schema.classes:
            labels = np.array([self._classes.find(name) for name in own.classes], np.intp)[labels]
        numbers = numbers.astype(float, copy=False)
        return replace(draft, schema=schema, numbers=numbers, codes=codes, labels=labels)

    def labelled(self, data: Dataset) -> Dataset:
        if data.labels is None:
            return data
        return data.where(data.labels >= 0 if self.schema.classes else ~np.isnan(data.labels))
