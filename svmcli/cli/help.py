"""Help that opens with an example and lists options under headings."""

import inspect
from typing import Any

from typer.core import TyperCommand, TyperGroup

MAIN = "Main options"
TYPED = "A typed hyperplane"
KERNEL = "Kernels"
PROBLEM = "The problem"
COLUMNS = "Columns"
FILE = "Reading the file"
SOLVER = "Solver"
BUDGET = "Time, memory and machines"
OUTPUT = "Output"
_ORDER = (
    "Arguments",
    MAIN,
    TYPED,
    KERNEL,
    PROBLEM,
    COLUMNS,
    FILE,
    SOLVER,
    BUDGET,
    OUTPUT,
    "Options",
)


class Command(TyperCommand):
    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _write_as_typed(self.help, formatter)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {name: [] for name in _ORDER}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if record:
                heading = getattr(parameter, "rich_help_panel", None) or usual
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=24)


class Commands(TyperGroup):
    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        _write_as_typed(self.help, formatter)


def _write_as_typed(text: str | None, formatter: Any) -> None:
    """Rewrapping would run the lines of an example together."""
    formatter.write(f"\n{inspect.cleandoc(text or '')}\n")
