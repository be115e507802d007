"""A model on the screen: what it is, its equation, its weights and its certificate."""

from typing import Any

import numpy as np

from svmcli.cli.tables import cell, console, fits, show_line, show_table
from svmcli.data.names import counted
from svmcli.features import Floats
from svmcli.model import Model
from svmcli.reports.margin import margin_names
from svmcli.settings import Settings

Summary = dict[str, Any]  # what reports.margin.describe gives

NOISE = 1e-11  # a weight this small beside the largest is shown as 0
SPARK = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 30


def show_heading(model: Model) -> None:
    settings, rule, target = model.settings, model.machine.rule, model.schema.target
    kind = "Linear SVM" if settings.kernel == "linear" else f"SVM with the {settings.kernel} kernel"
    if rule.scheme == "binary":
        job = f"{target} is {model.classes[1]} where f(x) >= 0, else {model.classes[0]}"
    elif rule.scheme == "regress":
        job = f"f(x) estimates {target}"
    elif rule.scheme == "one-class":
        job = "a row is an inlier where f(x) >= 0"
    else:
        job = f"{rule.n_classes} classes of {target}, {rule.scheme}"
    show_line(f"{kind}: {job}", "bold")


def show_functions(model: Model, summary: Summary, limit: int) -> None:
    """The equation and the weights that matter most, ranked by their scaled size."""
    weights, bias, names = summary["weights"], summary["bias"], summary["features"]
    functions, scaled = summary["functions"], summary["weights_scaled"]
    body = "sum of c_i K(x_i, x)" if weights is None else "w.x"
    if model.machine.rule.scheme == "ovo":
        show_line(f"Each pair votes by the sign of its f(x) = {body} + bias")
    elif len(functions) > 1:
        show_line(f"The class with the largest f(x) = {body} + bias wins")
    elif weights is None:
        show_line(f"f(x) = {body} {_signed(bias[0])}, over the support vectors x_i")
    if weights is None:
        return
    noise = NOISE * np.abs(scaled).max()
    if model.encoder.expand == 1 or model.encoder.scale == "none":
        weights = np.where(np.abs(scaled) < noise, 0, weights)
    scaled, bias = (np.where(np.abs(values) < noise, 0, values) for values in (scaled, bias))
    top = np.argsort(-np.linalg.norm(scaled, axis=0), kind="stable")[:limit]
    columns = dict(zip(functions, np.column_stack([weights[:, top], bias]), strict=True))
    if len(functions) == 1:
        show_line(_equation("f(x)", weights[0], scaled[0], bias[0], names))
        columns = {"weight": columns["score"]}
        if model.encoder.scale != "none":
            columns["scaled"] = np.append(scaled[0, top], model.machine.bias)
    header = ["feature", *columns]
    rows = list(zip([*(names[i] for i in top), "(bias)"], *columns.values(), strict=True))
    show_line()
    if len(functions) == 1 or fits(header, rows):
        show_table(header, rows, more=len(names) - len(top), noun="weight")
        return
    for position, name in enumerate(functions[:limit]):
        show_line(
            _equation(f"f_{name}", weights[position], scaled[position], bias[position], names)
        )
    show_line(f"{len(functions)} functions of {len(names):,} weights; --format csv has all", "dim")


def figures(model: Model, summary: Summary, rows: int | None = None) -> list[tuple[str, Any]]:
    """Name and value of what every model can say about its fit."""
    lines = [("Settings", _settings(model))]
    widths, scaled = summary["margin_width"], summary["margin_width_scaled"]
    if len(widths):
        pair = scaled.argmin()
        width = cell(widths[pair])
        if width != cell(scaled[pair]):
            width += f" ({cell(scaled[pair])} scaled)"
        if len(widths) > 1:
            width += f", narrowest: {margin_names(model)[pair]}"
        lines += [("Margin width", width)]
    among = f" of {counted(rows, 'row')}" if rows else ""
    lines += [
        ("Support vectors", f"{summary['n_support']:,}{among}"),
        ("Objective", cell(summary["objective"])),
        ("Duality gap", _gap(model)),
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


def _equation(left: str, weights: Floats, scaled: Floats, bias: float, names: list[str]) -> str:
    """One line, holding as many of the largest terms as fit."""
    room = min(console().width, 120) - len(f"{left} = + ... {_signed(bias)}")
    ranked = np.argsort(-np.abs(scaled), kind="stable")
    ranked = ranked[weights[ranked] != 0]
    terms: dict[int, str] = {}
    for column in ranked:
        name = names[column]
        term = f"{_signed(weights[column])} {f'[{name}]' if ' ' in name or '=' in name else name} "
        room -= len(term)
        if room < 0 and terms:
            break
        terms[column] = term
    whole = len(terms) == len(ranked)
    text = "".join(terms[column] for column in (sorted(terms) if whole else terms))
    text += ("" if whole else "+ ... ") + _signed(bias)
    return f"{left} = {'-' if text[0] == '-' else ''}{text[2:]}"


def _signed(value: float) -> str:
    return f"{'-' if value < 0 else '+'} {cell(abs(value))}"


def _settings(model: Model) -> str:
    settings = model.settings
    has_cost = not settings.hard_margin and (settings.task == "regress" or not settings.nu)
    values = {
        "C": settings.C if has_cost else None,
        "nu": settings.nu,
        "gamma": settings.gamma if settings.kernel in ("poly", "rbf", "sigmoid") else None,
        "degree": settings.degree if settings.kernel == "poly" else None,
        "coef0": settings.coef0 or None,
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
        return "unknown: this fit gives no bound"
    verdict = f"{'within' if certificate.converged else 'above'} --tol {model.settings.tol:g}"
    if certificate.converged and certificate.gap <= Settings.tol:
        verdict = "optimal"
    return f"{certificate.gap:.2g} ({verdict})"


def _spark(history: tuple[float, ...]) -> str:
    picks = np.linspace(0, len(history) - 1, min(len(history), SPARK_WIDTH)).astype(int)
    values = np.array(history)[picks]
    heights = (values - values.min()) / (np.ptp(values) or 1)
    return "".join(SPARK[round(height * (len(SPARK) - 1))] for height in heights)
