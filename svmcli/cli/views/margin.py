"""The result of `svm inspect-margin`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from svmcli.cli.messages import say
from svmcli.cli.output import BATCH_CELLS, Columns, Output, json_members, write_json_rows
from svmcli.cli.tables import counts_in_words, show_figures, show_line, show_table, show_wide_table
from svmcli.cli.views.model import explain_crowded_margin, show_model
from svmcli.kernels.features import Array
from svmcli.model.model import Model
from svmcli.reports import margin
from svmcli.reports.support import WIDE, is_wide, support_vectors
from svmcli.table.dataset import Dataset

WEIGHTS_SHOWN = 15
ROWS_SHOWN = 10


def vectors_to_list(model: Model, showing: Output) -> Array:
    """Positions of all the support vectors in row order, or of those with the largest alpha."""
    top = showing.top if showing.format in ("json", "csv") else showing.limit(ROWS_SHOWN)
    support = model.machine.support
    if top and support.alpha is not None:
        # Rounded, so that alphas which differ only by noise stay in row order.
        return np.argsort(-support.alpha.astype(np.float32), kind="stable")[:top]
    return np.arange(len(support.rows))[:top]


def show_margin(
    model: Model,
    chosen: Array,
    found: Dataset | None,
    counts: dict[str, int] | None,
    showing: Output,
) -> None:
    """`found` has the chosen vectors' rows of the training file; `counts`, where DATA's fall."""
    height = max(100, BATCH_CELLS // min(len(model.schema.columns), WIDE))
    starts = range(0, max(len(chosen), 1), height)
    vectors = (support_vectors(model, chosen[start : start + height], found) for start in starts)
    if showing.format == "json":
        summary = margin.describe(model) | ({"status_counts": counts} if counts else {})
        write_json_rows(vectors, f'{{{json_members(summary)}, "support_vectors": ')
        print("}")
    elif showing.format == "csv":
        showing.write_csv(_spread(model, columns) for columns in vectors)
    else:
        _show(model, counts, vectors, showing)
    if found is None:
        _say_what_is_missing(model, chosen)
    if counts:
        explain_crowded_margin(model, counts["on"], sum(counts.values()))
    else:
        explain_crowded_margin(model)


def _say_what_is_missing(model: Model, chosen: Array) -> None:
    origin = model.origin
    if model.settings.kernel == "precomputed":
        return
    if (chosen >= len(model.machine.support.vectors)).any():
        lack = "The model does not hold these rows' values."
    elif model.schema.numeric and (origin is None or origin.gaps is None):
        lack = "A gap in these rows would show as its column's median."
    else:
        return
    name = f" ({origin.files[0].path}, as it was then)" if origin and origin.files else ""
    say(f"{lack} Give the training file{name} as DATA.")


def _spread(model: Model, columns: Columns) -> Columns:
    """A column for each input column, in place of `values`."""
    spread = dict(columns)
    rows = spread.pop("values")
    if is_wide(model):
        pairs = (row and " ".join(f"{name}:{value}" for name, value in row.items()) for row in rows)
        spread["values"] = [text or None for text in pairs]
    elif model.settings.kernel != "precomputed":
        for position, name in enumerate(model.schema.columns):
            unique = f"value_{name}" if name in spread else name
            spread[unique] = [row and row[position] for row in rows]
    return spread


def _show(
    model: Model, counts: dict[str, int] | None, vectors: Iterator[Columns], showing: Output
) -> None:
    figures = show_model(model, showing.limit(WEIGHTS_SHOWN))
    if counts:
        figures.append(("Rows of DATA", counts_in_words(counts)))
    show_figures(figures)
    if model.settings.task == "classify" and len(model.machine.margin_norms) > 1:
        _show_margins(model, showing.limit(ROWS_SHOWN))
    cells: dict[str, list[Any]] = defaultdict(list)
    for chunk in vectors:
        for name, column in _spread(model, chunk).items():
            cells[name].extend(column)
    columns = {name: column for name, column in cells.items() if set(column) != {None}}
    rows = list(zip(*columns.values(), strict=True))
    if rows:
        show_line()
        more = len(model.machine.support.rows) - len(rows)
        show_wide_table(list(columns), rows, more=more, noun="support vector")


def _show_margins(model: Model, limit: int) -> None:
    machine, norms = model.machine, model.machine.margin_norms
    narrowest = (-norms).argsort(kind="stable")[:limit]
    columns: dict[str, Any] = {
        "between": margin.margin_names(model, narrowest),
        "margin width": margin.margin_widths(model, narrowest),
    }
    if margin.has_scaled_form(model):
        columns["scaled"] = margin.widths_of(model, norms[narrowest])
    if machine.rule.scheme in ("ovo", "ovr") and machine.n_cells == 1:
        columns["bias"] = machine.bias[narrowest]
        if machine.weights is not None:
            unscaled = model.encoder.in_file_units(machine.weights[narrowest], columns["bias"])
            columns["bias"] = unscaled[1]
    rows = zip(*columns.values(), strict=True)
    finite = [[None if value == math.inf else value for value in row] for row in rows]
    show_line()
    show_table(list(columns), finite, more=len(norms) - limit, noun="pair")
