"""Help that opens with an example and lists options under headings."""

import inspect
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

MAIN = "Main options"
TYPED = "A typed hyperplane"
KERNEL = "Kernels"
PROBLEM = "The problem"
DECISION = "Probabilities and decisions"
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
    DECISION,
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

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [item for item in self.params if isinstance(item, TyperArgument)]
        return [*map(_spelling, arguments), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {name: [] for name in _ORDER}
        parameter: Any
        for parameter in self.get_params(ctx):
            usual = "Arguments" if isinstance(parameter, TyperArgument) else "Options"
            heading = parameter.rich_help_panel or usual
            sections[heading].append((_spelling(parameter), parameter.help))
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


def _spelling(parameter: Any) -> str:
    if isinstance(parameter, TyperArgument):
        name = str(parameter.metavar)
        return name if parameter.required or name.startswith("[") else f"[{name}]"
    flags = ", ".join(sorted(parameter.opts, key=len) + parameter.secondary_opts)
    return f"{flags} {parameter.metavar}" if parameter.metavar else flags
