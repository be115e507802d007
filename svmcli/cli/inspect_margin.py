import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmcli.cli.budget import ScoringBudget
from svmcli.cli.messages import say, say_if_waiting
from svmcli.cli.options import ModelPath, Showing, TrustedKernel
from svmcli.cli.output import BATCH_CELLS, Columns, Output, json_members, write_json_rows
from svmcli.cli.reading_options import LabelledReading
from svmcli.cli.tables import show_figures, show_line, show_table, show_wide_table

if TYPE_CHECKING:
    from svmcli.model.model import Model

WEIGHTS_SHOWN = 15
ROWS_SHOWN = 10


def inspect_margin(
    model_path: ModelPath,
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="Labelled rows, to count where they fall."),
    ] = None,
    *,
    kernel: TrustedKernel = None,
    reading: LabelledReading,
    budget: ScoringBudget,
    showing: Showing,
) -> None:
    """Show the hyperplane and its support vectors.

      svm inspect-margin model.joblib
      svm inspect-margin model.joblib data.csv --all

    Weights and values are in the file's own units. As CSV it lists the support
    vectors. A linear model keeps the values of the first 1,000 of them; give its
    training file to see the others.
    """
    from svmcli import api
    from svmcli.model.file.container import load
    from svmcli.reports.margin import describe, place_rows

    model = load(model_path, kernel)
    summary = describe(model)
    if data is not None:
        say_if_waiting(data)
        rows = api.labelled_rows(model, data, **vars(reading))
        model, summary["status_counts"] = budget.run(
            lambda control: place_rows(model, rows, control), "Scoring"
        )
    if showing.format == "json":
        opening = f'{{{json_members(summary)}, "support_vectors": '
        write_json_rows(_support(model, showing.top), opening)
        print("}")
    elif showing.format == "csv":
        showing.write_csv(_spread(model, columns) for columns in _support(model, showing.top))
    else:
        _show(model, summary, showing)
    support = model.machine.support
    if len(support.vectors) < len(support.rows) and (showing.all or showing.format):
        say(
            f"The model keeps the values of its first {len(support.vectors):,} support vectors. "
            "Give its training file as DATA for the others."
        )


def _support(model: "Model", top: int | None) -> Iterator[Columns]:
    """All of them in row order, or the `top` with the largest alpha."""
    import numpy as np

    from svmcli.reports.margin import WIDE, support_vectors

    support = model.machine.support
    positions = np.arange(len(support.rows))
    if top and support.alpha is not None:
        # Rounded, so that alphas which differ only by noise stay in row order.
        positions = np.argsort(-support.alpha.astype(np.float32), kind="stable")
    positions = positions[:top]
    height = top or max(100, BATCH_CELLS // min(len(model.schema.columns), WIDE))
    for start in range(0, max(len(positions), 1), height):
        yield support_vectors(model, positions[start : start + height])


def _spread(model: "Model", columns: Columns) -> Columns:
    """A column for each input column, in place of `values`."""
    from svmcli.reports.margin import has_wide_vectors

    spread = dict(columns)
    rows = spread.pop("values")
    if has_wide_vectors(model):
        pairs = (row and " ".join(f"{name}:{value}" for name, value in row.items()) for row in rows)
        spread["values"] = [text or None for text in pairs]
    elif model.settings.kernel != "precomputed":
        for position, name in enumerate(model.schema.columns):
            unique = f"value_{name}" if name in spread else name
            spread[unique] = [row and row[position] for row in rows]
    return spread


def _show(model: "Model", summary: dict[str, Any], showing: Output) -> None:
    from svmcli.cli import model_view

    model_view.show_model(model, showing.limit(WEIGHTS_SHOWN))
    figures = model_view.figures(model, summary)
    if "status_counts" in summary:
        figures.append(("Rows of DATA", places(summary["status_counts"])))
    show_figures(figures)
    limit = showing.limit(ROWS_SHOWN)
    if len(summary["margin_width"]) > 1:
        _show_margins(model, summary, limit)
    columns = _spread(model, next(_support(model, limit)))
    columns = {name: cells for name, cells in columns.items() if set(cells) != {None}}
    rows = list(zip(*columns.values(), strict=True))
    if rows:
        show_line()
        more = len(model.machine.support.rows) - len(rows)
        show_wide_table(list(columns), rows, more=more, noun="support vector")


def places(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {place}" for place, count in counts.items() if count)


def _show_margins(model: "Model", summary: dict[str, Any], limit: int) -> None:
    from svmcli.reports.margin import margin_names

    columns = {"between": margin_names(model), "margin width": summary["margin_width"]}
    if summary["weights"] is not None and model.encoder.scale != "none":
        columns["scaled"] = summary["margin_width_scaled"]
    if model.machine.rule.scheme in ("ovo", "ovr"):
        columns["bias"] = summary["bias"]
    order = summary["margin_width_scaled"].argsort(kind="stable")
    rows = [[column[pair] for column in columns.values()] for pair in order[:limit]]
    rows = [[None if value == math.inf else value for value in row] for row in rows]
    show_line()
    show_table(list(columns), rows, more=len(order) - limit, noun="pair")
