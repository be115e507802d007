"""Choosing the column to predict, and its classes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from svmcli.errors import SvmError
from svmcli.io.cells import Words, is_gap, is_numeral
from svmcli.io.names import LABEL_NAMES, Names, counted, fold, listing, quoted
from svmcli.io.table import Table
from svmcli.settings import ReadOptions, Task
from svmcli.table.inference.kinds import MANY_VALUES, is_spare
from svmcli.table.labels import meaning, settle_spellings, sort_classes

MAX_CLASSES = 2_000
# Beyond so many different values, a column does not look like classes.
GUESSED_INTEGERS, FRACTIONS, ASKED_WORDS = 50, 20, 100
# Each column that might be the target takes a look, so only some rows and columns get one.
SAMPLED_ROWS, FIRST_COLUMNS, LAST_COLUMNS = 200, 20, 10
FEWEST_ROWS = 10  # before a last column of one value is taken to be no label
MOST_RIVALS = 3  # more columns of few values are ordinary features, such as indicators

_LIKE_A_TARGET = re.compile(
    r"\b(label|target|class|outcome|response|result"
    r"|diagnosis|species|sentiment|survived|churn|(sale)?price)\b"
)


@dataclass(frozen=True)
class Target:
    column: int
    name: str
    reason: str
    guessed: bool = False
    candidates: tuple[str, ...] = ()  # other columns that it might have been
    rivals: tuple[str, ...] = ()  # those that are as likely

    def refusal(self, doubt: str, remedy: str = "") -> SvmError:
        """A guessed target may be the wrong column. One that was named needs its own remedy."""
        if not self.guessed:
            return SvmError(f"The target {quoted(self.name)} {doubt}. {remedy}")
        others = f", such as {listing(self.candidates, 10)}" if self.candidates else ""
        return SvmError(
            f"The last column, {quoted(self.name)}, {doubt}. "
            f"With --target, choose it or another column{others}."
        )


def choose_target(
    table: Table, names: Names, free: list[int], options: ReadOptions, task: Task
) -> Target | None:
    """The column asked for, else the one named like a label, else the last that no option names."""
    if options.target:
        column = names.require(options.target, "--target")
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
    added = table.index | table.from_folders
    last = next((j for j in reversed(free) if j not in added and not is_spare(table, j)), None)
    if last is None:
        raise SvmError(f"No column of {table.name} is left to predict. Name one with --target.")

    def sample(column: int) -> Counter[str]:
        step = max(1, len(table.head) // SAMPLED_ROWS)
        return Words.of(table.head.text(column)[::step]).emptied(options.na).counts()

    others = [j for j in free if j != last and j not in table.index]
    ends = others[:FIRST_COLUMNS] + others[FIRST_COLUMNS:][-LAST_COLUMNS:]
    samples = {names.names[j]: sample(j) for j in ends}
    candidates = {name: cells for name, cells in samples.items() if not _doubt(cells, task)}
    rivals = _rivals(names, last, sample(last), candidates, task)
    target = Target(last, names.names[last], "the last column", True, tuple(candidates), rivals)
    # Classes are judged once all rows are counted.
    if task == "regress" and (doubt := _doubt(sample(last), task)):
        raise target.refusal(doubt)
    return target


def _doubt(cells: Counter[str], task: Task) -> str | None:
    if task != "regress":
        return _objection(cells, guessed=True)
    numerals = sum(times for cell, times in cells.items() if is_numeral(cell) or is_gap(cell))
    return None if numerals > cells.total() / 2 else "does not hold numbers"


def _rivals(
    names: Names, last: int, cells: Counter[str], candidates: dict[str, Counter[str]], task: Task
) -> tuple[str, ...]:
    """The candidates that are named like a target, else those that look as much like classes."""

    def is_named_so(name: str) -> bool:
        return bool(_LIKE_A_TARGET.search(fold(name).replace("_", " ")))

    whole = {
        name: values
        for name, values in candidates.items()
        if len(values) > 1 and not any(map(is_gap, values))
    }
    if named := tuple(filter(is_named_so, whole)):
        return named
    if task == "regress" or is_named_so(names.names[last]):
        return ()
    as_few = [name for name, values in whole.items() if len(values) <= max(2, len(cells))]
    rivals = as_few if len(as_few) <= MOST_RIVALS else []
    # The first column is the other usual place for a label, and words are likelier than numbers.
    first = names.names[0]
    is_words = first in whole and not any(map(is_numeral, whole[first]))
    if is_words and (first in as_few or all(map(is_numeral, cells))):
        rivals.insert(0, first)
    return tuple(dict.fromkeys(rivals))


def named_like_labels(names: Sequence[str]) -> list[int]:
    folded = [fold(name) for name in names]
    wanted = LABEL_NAMES if "x" in folded else (*LABEL_NAMES, "y")
    return [column for column, name in enumerate(folded) if name in wanted]


def _objection(counts: Counter[str], guessed: bool) -> str | None:
    """Why these cells do not look like classes. A column that was only guessed gets less credit."""
    values = [value for value in counts if not is_gap(value)]
    rows = sum(counts[value] for value in values)
    scattered = len(values) > rows / 2
    if len(values) > 2 and all(map(is_numeral, values)):
        numbers = [meaning(value) for value in values]
        whole = all(isinstance(n, Decimal) and n == n.to_integral_value() for n in numbers)
        if whole:
            most = GUESSED_INTEGERS if guessed else MAX_CLASSES
            measured = len(values) > (MANY_VALUES if scattered else most)
        else:
            measured = scattered or len(values) > FRACTIONS
        if measured:
            return f"holds {len(values):,} different numbers. To predict those, add --task regress"
    if scattered and len(values) > (MANY_VALUES if guessed else ASKED_WORDS):
        return "differs in most rows"
    return None


def check_class_count(count: int, target: Target) -> None:
    if count > MAX_CLASSES:
        doubt = f"is past the limit of {MAX_CLASSES:,} classes. For a number, add --task regress"
        raise target.refusal(doubt, "Or set another --target.")


def settle_classes(
    counts: Counter[str], target: Target, options: ReadOptions, declared: bool
) -> tuple[str, ...]:
    """The classes of a column with these cells. One `declared` categorical may look any way."""
    if target.guessed and counts[""]:
        raise target.refusal("has gaps")
    if target.guessed and len(counts) == 1 and counts.total() >= FEWEST_ROWS:
        raise target.refusal("holds only one class")
    if not declared and (doubt := _objection(counts, target.guessed)):
        remedy = f"If each value is a class, add --categorical {quoted(target.name)}."
        raise target.refusal(doubt, remedy)
    doubtful = [name for name in counts if name and is_gap(name, options.na)]
    if doubtful and options.na_label is None:
        raise SvmError(
            f"Column {quoted(target.name)} holds {listing(doubtful)} in "
            f"{counted(sum(counts[name] for name in doubtful), 'row')}. Use --na-label class if "
            "that is a class, or --na-label drop to leave those rows out."
        )
    dropped = ["", *doubtful] if options.na_label == "drop" else [""]
    kept = Counter({name: times for name, times in counts.items() if name not in dropped})
    classes = sort_classes(settle_spellings(kept, target.name, options.spellings))
    check_class_count(len(classes), target)
    return classes
