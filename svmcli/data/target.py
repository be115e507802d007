"""Choosing the column to predict, and its classes."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from svmcli.data.cells import is_gap, is_numeral
from svmcli.data.labels import meaning, settle_spellings, sort_classes
from svmcli.data.names import counted, fold, listing, quoted
from svmcli.errors import SvmError
from svmcli.settings import ReadOptions

LABEL_NAMES = ("label", "target", "class", "outcome")
MAX_CLASSES = 2_000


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
            return f"holds {len(values):,} different numbers; to predict those, use --task regress"
    if scattered and len(values) > (10 if guessed else 100):
        return "differs in most rows"
    return None


def check_class_count(count: int, target: str) -> None:
    if count > MAX_CLASSES:
        raise SvmError(
            f"Column {quoted(target)} has more than the limit of {MAX_CLASSES:,} classes. "
            "Choose another with --target, or use --task regress to predict a number."
        )


def settle_classes(counts: Counter[str], target: str, options: ReadOptions) -> tuple[str, ...]:
    counts = Counter({name: times for name, times in counts.items() if name})
    doubtful = [name for name in counts if is_gap(name)]
    if doubtful and options.na_label is None:
        raise SvmError(
            f"Column {quoted(target)} holds {listing(doubtful)} in "
            f"{counted(sum(counts[name] for name in doubtful), 'row')}. Use --na-label class if "
            "that is a class, or --na-label drop to leave those rows out."
        )
    for name in doubtful if options.na_label == "drop" else ():
        del counts[name]
    classes = sort_classes(settle_spellings(counts, target, options.spellings))
    check_class_count(len(classes), target)
    return classes
