"""A model on the screen: what it is, its equation, its weights and its certificate."""

import math
import shutil
from typing import Any

import numpy as np

from svmcli.cli.messages import say
from svmcli.cli.tables import Figure, bars, cell, fits, show_line, show_table
from svmcli.io.names import counted
from svmcli.model.influence import largest
from svmcli.model.model import Model
from svmcli.reports import margin
from svmcli.reports.margin import ShownWeights
from svmcli.settings import KERNELS_THAT_USE, Settings
from svmcli.table.columns import column_names

WIDEST_EQUATION = 120
MOST_FUNCTIONS_TABLED = 50
SPARK = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 30
CROWDED_SHARE, CROWDED_ROWS = 2 / 3, 30  # a margin with more of the rows on it needs explaining


def show_model(model: Model, limit: int, rows: int | None = None) -> list[tuple[str, Any]]:
    """Shows what it is and what it weighs most, and gives the figures of its fit to show below."""
    show_line(_heading(model), "bold")
    machine, shown = model.machine, None
    body = "sum of c_i K(x_i, x)" if machine.weights is None else "w.x"
    if len(machine.bias) > 1 and model.calibration is not None:
        cost = "" if model.calibration.miss_costs is None else " x miss cost"
        show_line(f"The largest probability{cost} wins, from f(x) = {body} + bias")
    elif machine.rule.scheme == "ovo":
        show_line(f"Each pair votes by the sign of its f(x) = {body} + bias")
    elif len(machine.bias) > 1:
        show_line(f"The class with the largest f(x) = {body} + bias wins")
    elif machine.n_cells > 1:
        show_line(f"f(x) = {body} + bias, over the support vectors in x's cell")
    elif machine.weights is None:
        show_line(f"f(x) = {body} {_signed(machine.bias[0])}, over the support vectors x_i")
    if machine.weights is not None:
        shown = ShownWeights.of(model)
        _show_weights(model, shown, limit)
    if machine.relevance is not None:
        _show_relevance(model, limit)
    show_line()
    return _figures(model, shown, rows)


def explain_crowded_margin(
    model: Model, on_margin: int | None = None, rows: int | None = None
) -> None:
    """As many rows as there are weights lie on a margin by right. Far more means tied scores."""
    weights = margin.without_noise(model).machine.weights
    bias = model.machine.bias
    if weights is None or model.settings.task != "classify" or model.machine.rule.squared:
        return
    if math.isclose(model.machine.penalty, model.machine.certificate.objective):
        return  # no row has a loss, so tied scores hide nothing
    if on_margin is None or rows is None:  # f(x) = 1 or -1 puts the larger class there
        crowded = not weights.any() and np.allclose(np.abs(bias), 1)
        which = "Most"
    else:
        crowded = on_margin > max(CROWDED_SHARE * rows, CROWDED_ROWS, weights.size + len(bias))
        which = f"{on_margin:,} of the {rows:,}"
    if crowded:
        say(
            f"{which} rows lie exactly on the margin. They have the same few scores, so the "
            "model cannot rank them: the hinge learns only which class is likelier. For a ranking "
            "or probabilities, use --loss squared-hinge."
        )


def _figures(model: Model, shown: ShownWeights | None, rows: int | None) -> list[tuple[str, Any]]:
    machine, history = model.machine, model.machine.certificate.history
    lines = [("Settings", _settings(model))]
    if model.settings.penalty == "l1" and shown is not None and machine.weights is not None:
        used = shown.scaled.any(axis=0).sum()
        lines += [("Features used", f"{used:,} of {machine.weights.shape[1]:,}")]
    if model.settings.cell_size:
        lines += [("Cells", f"{machine.n_cells:,} of at most {model.settings.cell_size:,} rows")]
    if model.settings.task == "classify":
        lines += [("Margin width", _narrowest_margin(model, shown))]
    among = f" of {counted(rows, 'row')}" if rows else ""
    lines += [
        ("Support vectors", f"{machine.support.count:,}{among}"),
        ("Objective", f"{machine.certificate.objective:.6g}, {_gap(model)}"),
    ]
    if history:
        lines += [("By epoch", f"{cell(history[0])} {_spark(history)} {cell(history[-1])}")]
    return lines


def _heading(model: Model) -> str:
    settings, rule, target = model.settings, model.machine.rule, model.schema.target
    kind = "Linear SVM" if settings.kernel == "linear" else f"SVM with the {settings.kernel} kernel"
    if rule.scheme == "binary":
        negative, positive = model.classes
        where = "f(x) >= 0"
        if model.calibration is not None and model.calibration.threshold is not None:
            where = f"its probability >= {model.calibration.threshold:.3g}"
        return f"{kind}: {target} is {positive} where {where}, else {negative}"
    if rule.scheme == "regress":
        return f"{kind}: f(x) estimates {target}"
    if rule.scheme == "one-class":
        return f"{kind}: a row is an inlier where f(x) >= 0"
    return f"{kind}: {rule.n_classes} classes of {target}, {rule.scheme}"


def _show_weights(model: Model, shown: ShownWeights, limit: int) -> None:
    """A table, or an equation for each function where that would be too wide."""
    assert model.machine.weights is not None
    functions, width = model.machine.weights.shape
    if functions == 1:
        show_line(_equation("f(x)", model, shown, 0))
        if not shown.scaled.any():
            return
    if functions <= MOST_FUNCTIONS_TABLED:
        header, rows = shown.table(model, limit)
        if functions == 1 or fits(header, rows):
            return show_table(header, rows, more=len(shown.features) - limit, noun="weight")
    for position, name in enumerate(model.function_names[:limit]):
        show_line(_equation(f"f_{name}", model, shown, position))
    show_line(f"{functions:,} functions of {width:,} weights; --format csv has all", "dim")


def _show_relevance(model: Model, limit: int) -> None:
    relevance = margin.column_relevance(model)
    top = largest(relevance, limit)
    sizes = relevance[top].tolist()
    worded = [Figure(f"{size:.2f}") for size in sizes]
    rows = zip(column_names(model.schema, top), worded, bars(sizes), strict=True)
    more = np.count_nonzero(relevance) - len(top)
    show_table(["column", "relevance", ""], rows, more=int(more), noun="column")


def _equation(left: str, model: Model, shown: ShownWeights, function: int) -> str:
    """One line, holding as many of the terms of largest effect as fit."""
    weights = shown.weights[function]
    bias = _signed(shown.bias[function])
    room = min(shutil.get_terminal_size().columns, WIDEST_EQUATION) - len(f"{left} = ... {bias}")
    ranked = shown.ranked(slice(function, function + 1))
    ranked = ranked[weights[ranked] != 0][:WIDEST_EQUATION]
    terms: dict[int, str] = {}
    for column, name in zip(ranked, shown.names(model, ranked), strict=True):
        term = f"{_signed(weights[column])} {f'[{name}]' if ' ' in name or '=' in name else name} "
        room -= len(term)
        if room < 1 and terms:
            break
        terms[column] = term
    whole = len(terms) == len(ranked)
    text = "".join(terms[column] for column in (sorted(terms) if whole else terms))
    text += ("" if whole else "+ ... ") + bias
    return f"{left} = {'-' if text[0] == '-' else ''}{text[2:]}"


def _narrowest_margin(model: Model, shown: ShownWeights | None) -> str:
    norms = model.machine.margin_norms
    narrowest = np.array([norms.argmax()])
    (scaled,) = margin.widths_of(model, norms[narrowest])
    if shown is not None and not shown.scaled.any():
        return "none: every weight is 0"
    if np.isinf(scaled):
        return "none: |w|^2 is not above 0"
    text = cell(margin.margin_widths(model, narrowest)[0])
    if text != cell(scaled):
        text += f" ({cell(scaled)} scaled)"
    if len(norms) > 1:
        text += f", narrowest: {margin.margin_names(model, narrowest)[0]}"
    return text


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {cell(abs(value))}"


def _settings(model: Model) -> str:
    settings = model.settings
    values = {
        "C": settings.C if settings.has_cost else None,
        "nu": settings.nu,
        **{
            name: getattr(settings, name) or None
            for name, kernels in KERNELS_THAT_USE.items()
            if settings.kernel in kernels
        },
        "epsilon": settings.epsilon,
    }
    parts = [f"{name} = {cell(value)}" for name, value in values.items() if value is not None]
    notes = [
        (settings.hard_margin, "hard margin"),
        (settings.delta != 1, f"delta = {cell(settings.delta)}"),
        (model.machine.rule.squared, "squared-hinge"),
        (settings.penalty == "l1", "l1 penalty"),
        (not settings.bias, "no bias"),
        (settings.class_weight, "class weights"),
        (model.calibration, "probabilities"),
        (settings.backend != "native", f"{settings.backend} backend"),
    ]
    return ", ".join(parts + [note for applies, note in notes if applies])


def _gap(model: Model) -> str:
    certificate = model.machine.certificate
    if certificate.gap is None:
        return "duality gap unknown (this fit gives no bound)"
    verdict = f"{'within' if certificate.converged else 'above'} --tol {model.settings.tol:g}"
    if certificate.converged and certificate.gap <= Settings.tol:
        verdict = "optimal"
    return f"duality gap {certificate.gap:.2g} ({verdict})"


def _spark(history: tuple[float, ...]) -> str:
    picks = np.linspace(0, len(history) - 1, min(len(history), SPARK_WIDTH)).astype(int)
    values = np.array(history)[picks]
    heights = (values - values.min()) / (np.ptp(values) or 1)
    return "".join(SPARK[round(height * (len(SPARK) - 1))] for height in heights)
