"""Results for people: rich tables in which the user's text stays text."""

import math
import sys
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

from svmcli.cli.messages import printable
from svmcli.io.names import counted

Rows = Sequence[Sequence[Any]]

UNCUT_WIDTH = 10**6  # a pipe has no edge
BAR_WIDTH = 24


class Figure(str):
    """A number that is already worded, and still aligns to the right."""


def console() -> Any:
    from rich.console import Console

    class Stdout(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # rich would exit with 1

    width = None if sys.stdout.isatty() else UNCUT_WIDTH
    return Stdout(width=width, markup=False, emoji=False, highlight=False)


def cell(value: Any) -> str:
    """Numbers to six digits, but never with fewer than their whole part has."""
    if value is None:
        return "-"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if not isinstance(value, Real):
        return printable(str(value))
    number = float(value) + 0.0  # turns -0 into 0
    if not math.isfinite(number):
        return "-" if math.isnan(number) else f"{number}"
    return f"{number:.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:.6g}"


def percent(share: float | None, decimals: int = 2) -> str:
    if share is None or math.isnan(share):
        return "-"
    if share < 1:  # only all rows are 100%
        share = min(share, 0.9999)
        while round(100 * share, decimals) == 100:
            decimals += 1
    return f"{share:.{decimals}%}"


def counts_in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def decimals_for(step: float) -> int:
    """The decimal places that it takes to show a step of this size; below 0 for tens and more."""
    return min(12, -math.floor(math.log10(step)))


def bars(values: Sequence[float]) -> list[str]:
    """The largest value fills the width. One that is not above 0 has no bar."""
    longest = max((value for value in values if value > 0), default=1)
    eighths = [round(8 * BAR_WIDTH * value / longest) if value > 0 else 0 for value in values]
    return ["█" * (count // 8) + " ▏▎▍▌▋▊▉"[count % 8].strip() for count in eighths]


def show_line(text: str = "", style: str = "") -> None:
    console().print(printable(text), style=style or None)


def fits(header: Sequence[str], rows: Rows) -> bool:
    """Whether the table can be shown without folding a cell."""
    return _columns_that_fit(header, rows) == len(header)


def show_table(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    more: int = 0,
    noun: str = "row",
    continued: bool = False,
) -> None:
    """Columns of numbers align to the right. `more` counts the rows left out."""
    from rich.table import Table

    rows = list(rows)
    table = Table(box=None, pad_edge=False, show_header=not continued, header_style="bold")
    for position, name in enumerate(map(printable, header)):
        numeric = all(_is_figure(row[position]) for row in rows)
        least = len(name) if continued else None
        table.add_column(
            name, justify="right" if numeric else "left", overflow="fold", min_width=least
        )
    for row in rows:
        table.add_row(*map(cell, row))
    _show(table)
    show_rest(more, noun)


def show_wide_table(header: Sequence[str], rows: Rows, **table: Any) -> None:
    """The columns that fit on the screen, and a count of the others."""
    count = max(2, _columns_that_fit(header, rows))
    show_table(header[:count], [row[:count] for row in rows], **table)
    if count < len(header) and not table.get("continued"):
        show_rest(len(header) - count, "column", "--format csv")


def show_rest(more: int, noun: str = "row", remedy: str = "--top N, --all") -> None:
    if more > 0:
        show_line(f"... and {counted(more, f'more {noun}')} ({remedy})", "dim")


def show_figures(figures: Iterable[tuple[str, Any]]) -> None:
    """Names and values, one pair to a line."""
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in figures:
        table.add_row(printable(name), cell(value))
    _show(table)


def _show(table: Any) -> None:
    """Without the spaces that rich pads each line with."""
    screen = console()
    with screen.capture() as drawn:
        screen.print(table)
    print(*(line.rstrip(" ") for line in drawn.get().splitlines()), sep="\n", flush=True)


def _is_figure(value: Any) -> bool:
    if isinstance(value, Figure) or not isinstance(value, str):
        return True
    return value in ("", "-") or value.endswith("%")


def _columns_that_fit(header: Sequence[str], rows: Rows) -> int:
    room = console().width + 2
    for count, column in enumerate(zip(header, *rows, strict=True)):
        room -= 2 + max(len(cell(value)) for value in column)
        if room < 0:
            return count
    return len(header)
