"""A model on the screen: what it is, its equation, its weights and its certificate."""

import shutil
from typing import Any

import numpy as np

from svmcli.cli.tables import cell, fits, show_line, show_table
from svmcli.io.names import counted
from svmcli.model.model import Model
from svmcli.reports.margin import ShownWeights, margin_names
from svmcli.settings import KERNELS_THAT_USE, Settings

Summary = dict[str, Any]  # what reports.margin.describe gives

WIDEST_EQUATION = 120
SPARK = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 30


def show_model(model: Model, limit: int) -> None:
    """What it is, its equation, and the weights that matter most."""
    show_line(_heading(model), "bold")
    machine = model.machine
    body = "sum of c_i K(x_i, x)" if machine.weights is None else "w.x"
    if machine.rule.scheme == "ovo":
        show_line(f"Each pair votes by the sign of its f(x) = {body} + bias")
    elif len(machine.bias) > 1:
        show_line(f"The class with the largest f(x) = {body} + bias wins")
    elif machine.weights is None:
        show_line(f"f(x) = {body} {_signed(machine.bias[0])}, over the support vectors x_i")
    if machine.weights is not None:
        _show_weights(model, limit)
    show_line()


def figures(model: Model, summary: Summary, rows: int | None = None) -> list[tuple[str, Any]]:
    """Name and value of what every model can say about its fit."""
    lines = [("Settings", _settings(model))]
    if model.settings.penalty == "l1":
        scaled = ShownWeights.of(model).scaled
        lines += [("Features used", f"{scaled.any(axis=0).sum():,} of {scaled.shape[1]:,}")]
    if len(summary["margin_width"]):
        lines += [("Margin width", _narrowest_margin(model, summary))]
    among = f" of {counted(rows, 'row')}" if rows else ""
    lines += [
        ("Support vectors", f"{summary['n_support']:,}{among}"),
        ("Objective", f"{cell(summary['objective'])}, {_gap(model)}"),
    ]
    if history := summary["history"]:
        lines += [("By epoch", f"{cell(history[0])} {_spark(history)} {cell(history[-1])}")]
    return lines


def with_names(summary: Summary) -> Summary:
    """For CSV, where a value's key should say which feature and function it belongs to."""
    functions, features = summary["functions"], summary["features"]
    named = {key: value for key, value in summary.items() if key not in ("features", "functions")}
    named["bias"] = dict(zip(functions, summary["bias"], strict=True))
    for key in ("weights", "weights_scaled") if summary["weights"] is not None else ():
        rows = zip(functions, summary[key].tolist(), strict=True)
        named[key] = {name: dict(zip(features, row, strict=True)) for name, row in rows}
    return named


def _heading(model: Model) -> str:
    settings, rule, target = model.settings, model.machine.rule, model.schema.target
    kind = "Linear SVM" if settings.kernel == "linear" else f"SVM with the {settings.kernel} kernel"
    if rule.scheme == "binary":
        return f"{kind}: {target} is {model.classes[1]} where f(x) >= 0, else {model.classes[0]}"
    if rule.scheme == "regress":
        return f"{kind}: f(x) estimates {target}"
    if rule.scheme == "one-class":
        return f"{kind}: a row is an inlier where f(x) >= 0"
    return f"{kind}: {rule.n_classes} classes of {target}, {rule.scheme}"


def _show_weights(model: Model, limit: int) -> None:
    """A table, or an equation for each function where that would be too wide."""
    shown, functions = ShownWeights.of(model), model.function_names
    names = model.encoder.feature_names
    header, rows = shown.table(model, limit)
    if len(functions) == 1:
        show_line(_equation("f(x)", shown, 0, names))
    if len(functions) == 1 or fits(header, rows):
        return show_table(header, rows, more=len(names) - limit, noun="weight")
    for position, name in enumerate(functions[:limit]):
        show_line(_equation(f"f_{name}", shown, position, names))
    show_line(f"{len(functions)} functions of {len(names):,} weights; --format csv has all", "dim")


def _equation(left: str, shown: ShownWeights, function: int, names: list[str]) -> str:
    """One line, holding as many of the largest terms as fit."""
    weights, bias = shown.weights[function], _signed(shown.bias[function])
    room = min(shutil.get_terminal_size().columns, WIDEST_EQUATION) - len(f"{left} = ... {bias}")
    ranked = np.argsort(-np.abs(shown.scaled[function]), kind="stable")
    ranked = ranked[weights[ranked] != 0]
    terms: dict[int, str] = {}
    for column in ranked:
        name = names[column]
        term = f"{_signed(weights[column])} {f'[{name}]' if ' ' in name or '=' in name else name} "
        room -= len(term)
        if room < 1 and terms:
            break
        terms[column] = term
    whole = len(terms) == len(ranked)
    text = "".join(terms[column] for column in (sorted(terms) if whole else terms))
    text += ("" if whole else "+ ... ") + bias
    return f"{left} = {'-' if text[0] == '-' else ''}{text[2:]}"


def _narrowest_margin(model: Model, summary: Summary) -> str:
    widths, scaled = summary["margin_width"], summary["margin_width_scaled"]
    pair = scaled.argmin()
    if model.machine.weights is not None and not ShownWeights.of(model).scaled.any():
        return "none: every weight is 0"
    if np.isinf(scaled[pair]):
        return "none: |w|^2 is not above 0"
    text = cell(widths[pair])
    if text != cell(scaled[pair]):
        text += f" ({cell(scaled[pair])} scaled)"
    return text if len(widths) == 1 else f"{text}, narrowest: {margin_names(model)[pair]}"


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {cell(abs(value))}"


def _settings(model: Model) -> str:
    settings = model.settings
    has_cost = not settings.hard_margin and (settings.task == "regress" or not settings.nu)
    values = {
        "C": settings.C if has_cost else None,
        "nu": settings.nu,
        **{
            name: getattr(settings, name) or None
            for name, kernels in KERNELS_THAT_USE.items()
            if settings.kernel in kernels
        },
        "epsilon": settings.epsilon,
    }
    parts = [f"{name} = {cell(value)}" for name, value in values.items() if value is not None]
    notes = {
        "hard margin": settings.hard_margin,
        f"delta = {cell(settings.delta)}": settings.delta != 1,
        settings.loss: settings.loss != "hinge",
        "l1 penalty": settings.penalty == "l1",
        "no bias": not settings.bias,
        "class weights": settings.class_weight,
        "probabilities": model.calibration is not None,
        f"{settings.backend} backend": settings.backend != "native",
    }
    return ", ".join(parts + [note for note, applies in notes.items() if applies])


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
