"""The result of `svm predict`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from svmcli.cli.output import Columns, Output, write_json_rows
from svmcli.cli.tables import decimals_for, percent, show_line, show_rest, show_wide_table

ROWS_SHOWN = 18
CLASSES_SHOWN = 6


def write_answers(chunks: Iterable[Columns], showing: Output) -> None:
    chunks = _first(chunks, showing.top) if showing.top else chunks
    if showing.format == "json":
        write_json_rows(chunks)
        print()
    else:
        showing.write_csv(chunks)


def show_answers(
    chunks: Iterable[Columns], showing: Output, ranked: bool, all_columns: bool, live: bool
) -> None:
    """A long input is cut short. Rows that trickle in are all shown, as they come."""
    limit, total, hidden = showing.limit(ROWS_SHOWN), 0, 0
    counts: Counter[str] = Counter()
    held: list[tuple[Any, ...]] = []  # a file's rows wait, so that no notice lands among them
    for chunk in chunks:
        columns, size = dict(chunk), len(chunk["prediction"])
        numbers = columns.pop("row") if ranked else range(total + 1, total + size + 1)
        if all_columns:
            columns = _answers_first(columns)
        columns = {"#" if "row" in columns else "row": numbers} | columns
        trickle = live and size <= limit and not showing.top
        shown = size if trickle else max(0, min(size, limit - total))
        worded = _worded({name: column[:shown] for name, column in columns.items()})
        header = list(worded)
        rows = list(zip(*worded.values(), strict=True))
        if not live:
            held += rows
        elif rows:
            show_wide_table(header, rows, continued=total > 0)
        total, hidden = total + size, hidden + size - shown
        if columns["prediction"].dtype == object:  # labels, not regression values
            counts.update(columns["prediction"].tolist())
    if held:
        show_wide_table(header, held)
    show_rest(hidden)
    if hidden and counts:
        commonest = [f"{name} {count:,}" for name, count in counts.most_common(CLASSES_SHOWN)]
        more = ", ..." if len(counts) > CLASSES_SHOWN else ""
        show_line(f"In all: {', '.join(commonest)}{more}")


def _first(chunks: Iterable[Columns], count: int) -> Iterator[Columns]:
    for columns in chunks:
        yield {name: column[:count] for name, column in columns.items()}
        count -= len(columns["prediction"])
        if count <= 0:
            return


def _answers_first(columns: Columns) -> dict[str, Any]:
    """The input columns may be many, so they go where the screen's edge cuts."""
    items = list(columns.items())
    start = list(columns).index("prediction")
    return dict(items[start:] + items[:start])


def _worded(columns: Columns) -> Columns:
    """Probabilities in percent, and each reason in one cell with its effect."""
    worded = dict(columns)
    for name, column in columns.items():
        if getattr(column, "dtype", None) != "float64":  # input columns are text
            continue
        if name.startswith("p_"):
            worded[name] = [percent(share, 1) for share in column]
        elif name.startswith("effect_"):
            reason = name.replace("effect_", "reason_")
            pairs = zip(columns[reason], worded.pop(name), strict=True)
            worded[reason] = [f"{_effect(size)} {why}" if why else "" for why, size in pairs]
    return worded


def _effect(size: float) -> str:
    """To two digits, but with all of its whole part."""
    return f"{size:+.{max(0, decimals_for(abs(size) / 10))}f}"
