"""The plan of a training table: its target, and the kind of each column, from its first rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from svmcli.errors import SvmError, UsageError
from svmcli.io.cells import Style, Words, find_decimal, is_numeral
from svmcli.io.names import Names, complete, quoted
from svmcli.io.table import Table
from svmcli.settings import ReadOptions, Task
from svmcli.table.dataset import Schema
from svmcli.table.inference import kinds
from svmcli.table.inference.kinds import Kind
from svmcli.table.inference.target import Target, choose_target, named_like_labels

DECIMAL_COLUMNS, DECIMAL_CELLS = 200, 20_000  # searched for a decimal mark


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


def plan_table(table: Table, options: ReadOptions, task: Task, known: Mapping[str, Kind]) -> Plan:
    """`known` gives the kinds of columns whose first rows turned out to mislead."""
    names = Names(complete(table.header), table.name)
    roles = dict.fromkeys(table.categorical, "categorical") | _roles(names, options)
    if not table.head.text(0):
        raise SvmError(f"{table.name} is empty: it has a header but no rows.")
    free = [j for j in range(len(names.names)) if roles.get(j) in (None, "numeric", "categorical")]
    target = choose_target(table, names, free, options.target, task)
    if target and target.column not in free:
        raise UsageError(
            f"{quoted(target.name)} cannot be both --target and --{roles[target.column]}."
        )
    found = _kinds(table, [j for j in free if not target or j != target.column], roles)
    found |= {j: known[names.names[j]] for j in found if names.names[j] in known}
    found |= {j: kinds.TEXT for j, role in roles.items() if role == "text"}
    if target is None:
        found |= {j: kinds.LABEL for j in named_like_labels(names.names) if j not in roles}

    def having(role: str) -> list[int]:
        return sorted(j for j, kind in found.items() if kind.role == role)

    def named(columns: list[int]) -> tuple[str, ...]:
        return tuple(names.names[j] for j in columns)

    numeric, weight = having("numeric"), [j for j, role in roles.items() if role == "weight"]
    measured = [target.column] if target and task == "regress" else []
    decimal = options.decimal or decimal_of(table, numeric + weight + measured)
    signs = tuple(found[j].sign for j in numeric)
    schema = Schema(
        numeric=named(numeric),
        categorical=named(having("categorical")),
        text=named(having("text")),
        target=target.name if target else None,
        weight=names.names[weight[0]] if weight else None,
        header=tuple(names.names),
        signs=signs if any(signs) else (),
        target_sign=kinds.usual_sign(Counter(table.head.text(measured[0]))) if measured else "",
        decimal=decimal or ".",
    )
    return Plan(
        table.name,
        schema,
        options,
        task == "regress",
        decimal,
        target,
        frozenset(named([j for j, role in roles.items() if role == "categorical"])),
        table.notes + (("decimal commas",) if decimal == "," and not options.decimal else ()),
        tuple((names.names[j], found[j].reason) for j in having("left out")),
        named([j for j in numeric if j not in roles and names.names[j] not in known]),
    )


def decimal_of(table: Table, columns: Sequence[int], assumed: str | None = None) -> str | None:
    """The decimal mark that the first rows show in these columns, else the assumed one."""
    unusual = table.head.split(columns, [])[1]
    cells = (cell for words in unusual.values() for cell in words.values)
    european = table.delimiter == ";"  # where 1.234 is as likely to be 1234
    if not (assumed or european or any("," in cell or cell.count(".") > 1 for cell in cells)):
        return None
    shown = [*unusual, *(j for j in columns if j not in unusual)][:DECIMAL_COLUMNS]
    rows = DECIMAL_CELLS // max(len(shown), 1)
    samples = {j: list(dict.fromkeys(table.head.text(j)))[:rows] for j in shown}
    decimal = find_decimal(samples.values()) or assumed
    for column, sample in samples.items() if european and not decimal else ():
        for cell in sample:
            if "." in cell and is_numeral(cell):
                raise SvmError(
                    f"{table.head.place(table.head.text(column).index(cell))}, column "
                    f"{quoted(complete(table.header)[column])}: {quoted(cell.strip())} may have a "
                    "decimal point or a thousands point. Use --decimal . or --decimal , to say."
                )
    return decimal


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


def _kinds(table: Table, columns: list[int], roles: Mapping[int, str]) -> dict[int, Kind]:
    numbers, words = table.head.split(columns, [])
    words |= {j: Words.of(table.head.text(j)) for j in table.head.padded(columns)}
    named, found = any(table.header), {}
    for column, values in zip(columns, numbers.T, strict=True):
        role, kind = roles.get(column), kinds.NUMERIC
        if role == "categorical":
            kind = kinds.CATEGORICAL
        elif column in words and role == "numeric":
            kind = Kind("numeric", kinds.usual_sign(words[column].counts()))
        elif column in words:
            kind = kinds.kind_of_words(words[column].counts())
        if kind == kinds.NUMERIC and not role:
            if column in words:
                values = Style().read_all(words[column].values)[words[column].codes]
            if named:
                kind = kinds.kind_of_numbers(table.header[column], values, first=column == 0)
            elif column == 0 and len(columns) > 1 and kinds.counts_rows(values):
                kind = kinds.IDENTIFIER
        found[column] = kind
    return found
