"""The plan of a training table: its target, and the kind of each column, from its first rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from svmcli.data import kinds
from svmcli.data.block import Table
from svmcli.data.cells import Style, Words, find_decimal, is_gap, is_numeral
from svmcli.data.dataset import Schema
from svmcli.data.kinds import Kind
from svmcli.data.names import Names, complete, listing, quoted
from svmcli.data.target import named_like_labels, objection
from svmcli.errors import SvmError, UsageError
from svmcli.settings import ReadOptions, Task

DECIMAL_SAMPLE = 20_000  # cells


@dataclass(frozen=True)
class Plan:
    """What to read from each part of a table. The schema has no levels or classes yet."""

    name: str
    schema: Schema
    options: ReadOptions
    regress: bool
    decimal: str | None = None
    target_reason: str = ""
    candidates: tuple[str, ...] | None = None  # other possible targets, if this one is a guess
    any_classes: bool = False  # the user insists that the target is categorical
    notes: tuple[str, ...] = ()
    left_out: tuple[tuple[str, str], ...] = ()  # columns, and why
    training: bool = True

    def unclear_target(self, reason: str) -> SvmError:
        return _unclear(self.schema.target or "", reason, self.candidates or ())


def plan_table(
    table: Table, options: ReadOptions, task: Task, known: Mapping[str, Kind] | None = None
) -> Plan:
    """`known` gives the kinds of columns whose first rows turned out to mislead."""
    names = Names(complete(table.header), table.name)
    roles = _roles(names, options)
    if not table.head.text(0):
        raise SvmError(f"{table.name} is empty: it has a header but no rows.")
    free = [j for j in range(len(names.names)) if roles.get(j) in (None, "numeric", "categorical")]
    left_out, candidates = {}, None
    target = names.require(options.target, "--target") if options.target else None
    reason = "as asked"
    if target is not None and target not in free:
        raise UsageError(
            f"{quoted(names.names[target])} cannot be both --target and --{roles[target]}."
        )
    if target is None:
        matches = [j for j in named_like_labels(names.names) if j in free]
        if task == "one-class":
            why = "is named like a label; --numeric or --categorical keeps it"
            left_out = {j: why for j in matches if j not in roles}
        else:
            target, candidates = _choose_target(table, names.names, free, matches, task)
            reason = "by its name" if matches else "the last column"
    free = [j for j in free if j != target and j not in left_out]
    found = {j: kinds.TEXT for j, role in roles.items() if role == "text"}
    found |= _kinds(table, free, roles)
    found |= {
        names.require(name, ""): kind for name, kind in (known or {}).items() if name in names
    }
    found = {
        j: kind for j, kind in sorted(found.items()) if j != target and roles.get(j) != "weight"
    }
    left_out |= {j: kind.reason for j, kind in found.items() if kind.reason}

    def having(role: str) -> tuple[str, ...]:
        return tuple(names.names[j] for j, kind in found.items() if kind.role == role)

    numeric = [j for j, kind in found.items() if kind.role == "numeric"]
    signs = tuple(found[j].sign for j in numeric)
    weight = next((j for j, role in roles.items() if role == "weight"), None)
    regress = task == "regress"
    measured = [j for j in (weight, target if regress else None) if j is not None]
    decimal = options.decimal or decimal_of(table, numeric + measured)
    schema = Schema(
        numeric=having("numeric"),
        categorical=having("categorical"),
        text=having("text"),
        target=None if target is None else names.names[target],
        weight=None if weight is None else names.names[weight],
        header=tuple(names.names),
        signs=signs if any(signs) else (),
        target_sign=kinds.usual_sign(Words.of(table.head.text(measured[-1]))) if regress else "",
        decimal=decimal or ".",
    )
    return Plan(
        table.name,
        schema,
        options,
        regress,
        decimal,
        reason,
        candidates,
        target is not None and roles.get(target) == "categorical",
        table.notes + (("decimal commas",) if decimal == "," and not options.decimal else ()),
        tuple((names.names[j], why) for j, why in sorted(left_out.items())),
    )


def decimal_of(table: Table, columns: Sequence[int], assumed: str | None = None) -> str | None:
    """The decimal mark that the first rows show in these columns, else the assumed one."""
    unusual = table.head.split(columns, [])[1]
    if not assumed and all(is_gap(v) or _is_plain(v) for w in unusual.values() for v in w.values):
        return None
    shown = [*unusual, *(j for j in columns if j not in unusual)][:200]
    rows = DECIMAL_SAMPLE // max(len(shown), 1)
    return find_decimal(list(dict.fromkeys(table.head.text(j)))[:rows] for j in shown) or assumed


def _is_plain(cell: str) -> bool:
    return "," not in cell and cell.count(".") < 2


def _roles(names: Names, options: ReadOptions) -> dict[int, str]:
    """The columns that options name, each with its option."""
    roles: dict[int, str] = {}
    for role in ("numeric", "categorical", "text", "weight", "group", "id", "ignore"):
        value = getattr(options, role) or ()
        for name in [value] if isinstance(value, str) else value:
            column = names.require(name, f"--{role}")
            other = roles.setdefault(column, role)
            if other != role and other not in ("group", "id"):
                raise UsageError(f"{quoted(name)} cannot be both --{other} and --{role}.")
    return roles


def _choose_target(
    table: Table, names: Sequence[str], free: list[int], matches: list[int], task: Task
) -> tuple[int, tuple[str, ...] | None]:
    """The target, and the other candidates if it is no more than the last column."""
    if len(matches) > 1:
        raise SvmError(
            f"Several columns are named like a label: {listing(names[j] for j in matches)}. "
            "Choose one with --target."
        )
    if matches:
        return matches[0], None
    filled = [j for j in free if table.header[j] or any(map(str.strip, table.head.text(j)))]
    if not filled:
        raise SvmError(f"No column of {table.name} is left to predict. Name one with --target.")

    def doubt(column: int) -> str | None:
        counts = Words.of(table.head.text(column)).stripped().counts()
        if task == "regress":
            numerals = sum(n for cell, n in counts.items() if is_numeral(cell) or is_gap(cell))
            return None if 2 * numerals > counts.total() else "does not hold numbers"
        return objection(counts, guessed=True)

    *others, last = filled
    # Listing candidates takes a look at each, so a wide table offers only those at its ends.
    candidates = tuple(names[j] for j in others[:20] + others[20:][-10:] if not doubt(j))
    if reason := doubt(last):
        raise _unclear(names[last], reason, candidates)
    return last, candidates


def _unclear(last: str, reason: str, candidates: Sequence[str]) -> SvmError:
    return SvmError(
        f"Which column is to be predicted? The last, {quoted(last)}, {reason}. Name it with "
        "--target" + (f", or one of {listing(candidates, 10)}." if candidates else ", or another.")
    )


def _kinds(table: Table, columns: list[int], roles: Mapping[int, str]) -> dict[int, Kind]:
    numbers, words = table.head.split(columns, [])
    whole = (numbers == numbers.round()).all(axis=0).tolist()
    named, found = any(table.header), {}
    for position, column in enumerate(columns):
        role, values = roles.get(column), numbers[:, position]
        if role == "numeric":
            kind = Kind("numeric", kinds.usual_sign(words[column]) if column in words else "")
        elif role == "categorical" or column in table.categorical:
            kind = kinds.CATEGORICAL
        elif column in words:
            kind = kinds.kind_of_words(words[column])
            if kind == kinds.NUMERIC:
                values = Style().read_all(words[column].values)[words[column].codes]
        elif whole[position] and table.delimiter and kinds.are_codes(table.head.text(column)):
            kind = kinds.kind_of_words(Words.of(table.head.text(column)))
        else:
            kind = kinds.NUMERIC
        if named:
            identifies = kinds.is_identifier(table.header[column], values)
        else:
            identifies = column == 0 and len(columns) > 1 and kinds.counts_rows(values)
        found[column] = (
            kinds.IDENTIFIER if identifies and kind == kinds.NUMERIC and not role else kind
        )
    return found
