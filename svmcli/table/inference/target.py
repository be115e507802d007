"""Choosing the column to predict, and its classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from svmcli.errors import SvmError
from svmcli.io.cells import is_gap, is_numeral
from svmcli.io.names import LABEL_NAMES, Names, counted, fold, listing, quoted
from svmcli.io.table import Table
from svmcli.settings import ReadOptions, Task
from svmcli.table.labels import meaning, settle_spellings, sort_classes

MAX_CLASSES = 2_000


@dataclass(frozen=True)
class Target:
    column: int
    name: str
    reason: str
    guessed: bool = False
    candidates: tuple[str, ...] = ()  # other columns that it might have been

    def unclear(self, doubt: str) -> SvmError:
        others = f", such as {listing(self.candidates, 10)}" if self.candidates else ""
        return SvmError(
            f"The last column, {quoted(self.name)}, {doubt}. "
            f"With --target, choose it or another column{others}."
        )


def choose_target(
    table: Table, names: Names, free: list[int], asked: str | None, task: Task
) -> Target | None:
    """The column asked for, else the one named like a label, else the last that no option names."""
    if asked:
        column = names.require(asked, "--target")
        return Target(column, names.names[column], "as asked")
    if task == "one-class":
        return None
    matches = [j for j in named_like_labels(names.names) if j in free]
    if len(matches) > 1:
        raise SvmError(
            f"Several columns are named like a label: {listing(names.names[j] for j in matches)}. "
            "Choose one with --target."
        )
    if matches:
        return Target(matches[0], names.names[matches[0]], "by its name")
    filled = [j for j in free if table.header[j] or any(map(str.strip, table.head.text(j)))]
    if not filled:
        raise SvmError(f"No column of {table.name} is left to predict. Name one with --target.")
    *others, last = filled
    # Each candidate takes a look, so only some rows and the columns at either end get one.
    ends = others[:20] + others[20:][-10:]
    candidates = tuple(names.names[j] for j in ends if not _doubt(table.head.text(j)[:200], task))
    target = Target(last, names.names[last], "the last column", True, candidates)
    # Classes are judged once all rows are counted.
    if task == "regress" and (doubt := _doubt(table.head.text(last), task)):
        raise target.unclear(doubt)
    return target


def _doubt(cells: Sequence[str], task: Task) -> str | None:
    counts = Counter(map(str.strip, cells))
    if task != "regress":
        return objection(counts, guessed=True)
    numerals = sum(times for cell, times in counts.items() if is_numeral(cell) or is_gap(cell))
    return None if 2 * numerals > len(cells) else "does not hold numbers"


def named_like_labels(names: Sequence[str]) -> list[int]:
    folded = [fold(name) for name in names]
    wanted = LABEL_NAMES if "x" in folded else (*LABEL_NAMES, "y")
    return [column for column, name in enumerate(folded) if name in wanted]


def objection(counts: Counter[str], guessed: bool) -> str | None:
    """Why these cells do not look like classes. A column that was only guessed gets less credit."""
    values = [value for value in counts if not is_gap(value)]
    rows = sum(counts[value] for value in values)
    scattered = 2 * len(values) > rows
    if len(values) > 2 and all(map(is_numeral, values)):
        numbers = [meaning(value) for value in values]
        whole = all(isinstance(n, Decimal) and n == n.to_integral_value() for n in numbers)
        most = (50 if guessed else MAX_CLASSES) if whole else 20
        if len(values) > most or (scattered and (len(values) > 10 or not whole)):
            return f"holds {len(values):,} different numbers. To predict those, add --task regress"
    if scattered and len(values) > (10 if guessed else 100):
        return "differs in most rows"
    return None


def check_class_count(count: int, target: Target) -> None:
    if count > MAX_CLASSES:
        doubt = f"is past the limit of {MAX_CLASSES:,} classes. For a number, add --task regress"
        if target.guessed:
            raise target.unclear(doubt)
        raise SvmError(f"The target {quoted(target.name)} {doubt}, or set another --target.")


def settle_classes(counts: Counter[str], target: Target, options: ReadOptions) -> tuple[str, ...]:
    counts = Counter({name: times for name, times in counts.items() if name})
    doubtful = [name for name in counts if is_gap(name)]
    if doubtful and options.na_label is None:
        raise SvmError(
            f"Column {quoted(target.name)} holds {listing(doubtful)} in "
            f"{counted(sum(counts[name] for name in doubtful), 'row')}. Use --na-label class if "
            "that is a class, or --na-label drop to leave those rows out."
        )
    for name in doubtful if options.na_label == "drop" else ():
        del counts[name]
    classes = sort_classes(settle_spellings(counts, target.name, options.spellings))
    check_class_count(len(classes), target)
    return classes
