"""The plan of a training table: its target, and the kind of each column, from its first rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from svmcli.errors import SvmError, UsageError
from svmcli.io.names import Names, complete, quoted
from svmcli.io.table import Table
from svmcli.settings import ReadOptions, Task
from svmcli.table.dataset import Schema
from svmcli.table.inference import kinds
from svmcli.table.inference.decimals import decimal_of
from svmcli.table.inference.kinds import Kind
from svmcli.table.inference.target import Target, choose_target, named_like_labels


@dataclass(frozen=True)
class Plan:
    """What to read from each part of a table. The schema has no levels or classes yet."""

    name: str
    schema: Schema
    options: ReadOptions
    regress: bool
    decimal: str | None = None
    target: Target | None = None
    declared: frozenset[str] = frozenset()  # categorical by an option or by type, not by looks
    notes: tuple[str, ...] = ()
    left_out: tuple[tuple[str, str], ...] = ()  # columns, and why
    provisional: tuple[str, ...] = ()  # numeric by the first rows alone
    unsure_signs: tuple[str, ...] = ()  # numeric for certain, with the sign of the first rows
    own_columns: tuple[str, ...] = ()  # which every part must have


def plan_table(table: Table, options: ReadOptions, task: Task, known: Mapping[str, Kind]) -> Plan:
    """`known` gives the kinds of columns whose first rows turned out to mislead."""
    names = Names(complete(table.header), table.name)
    roles = dict.fromkeys(table.categorical, "categorical") | _roles(names, options)
    if not len(table.head):
        raise SvmError(f"{table.name} is empty: it has a header but no rows.")
    free = [j for j in range(len(names.names)) if roles.get(j) in (None, "numeric", "categorical")]
    target = choose_target(table, names, free, options, task)
    if target and target.column not in free:
        raise UsageError(
            f"{quoted(target.name)} cannot be both --target and --{roles[target.column]}."
        )
    judged = {j: known[name] for j, name in enumerate(names.names) if name in known}
    features = [j for j in free if not target or j != target.column]
    found = {j: kinds.TEXT for j, role in roles.items() if role == "text"}
    found |= kinds.column_kinds(table, features, roles, judged, options.na)
    found |= dict.fromkeys(kinds.lone_prose(table, found, roles), kinds.TEXT)
    if target is None:
        found |= {j: kinds.LABEL for j in named_like_labels(names.names) if j not in roles}

    def having(role: str) -> list[int]:
        return sorted(j for j, kind in found.items() if kind.role == role)

    def named(columns: list[int]) -> tuple[str, ...]:
        return tuple(names.names[j] for j in columns)

    numeric = having("numeric")
    weight = [j for j, role in roles.items() if role == "weight"]
    measured = [target.column] if target and task == "regress" else []  # a target of numbers
    as_numbers = dict.fromkeys(measured, "numeric")
    target_kinds = kinds.column_kinds(table, measured, as_numbers, judged, options.na)
    decimal = options.decimal or decimal_of(table, table.head, numeric + weight + measured)
    signs = tuple(found[j].sign for j in numeric)
    schema = Schema(
        numeric=named(numeric),
        categorical=named(having("categorical")),
        text=named(having("text")),
        target=target.name if target else None,
        weight=names.names[weight[0]] if weight else None,
        header=tuple(names.names),
        signs=signs if any(signs) else (),
        target_sign=target_kinds[measured[0]].sign if measured else "",
        gap_words=tuple(options.na),
    )
    unjudged = [j for j in numeric + measured if j not in judged]
    return Plan(
        table.name,
        schema,
        options,
        regress=task == "regress",
        decimal=decimal,
        target=target,
        declared=frozenset(named([j for j, role in roles.items() if role == "categorical"])),
        notes=table.notes,
        left_out=tuple((names.names[j], found[j].reason) for j in having("left out")),
        provisional=named([j for j in unjudged if j not in roles and j not in measured]),
        unsure_signs=named([j for j in unjudged if j in roles or j in measured]),
        own_columns=own_columns(table),
    )


def own_columns(table: Table) -> tuple[str, ...]:
    """Not those that come and go with the way of saving: an index, or one without a name."""
    header = table.header if any(table.header) else complete(table.header)
    return tuple(name for j, name in enumerate(header) if name and j not in table.index)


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
