"""The result of `svm train`."""

from typing import Any

from svmcli.api.training import Fit
from svmcli.cli.output import Output, write_json
from svmcli.cli.tables import cell, percent, show_figures, show_line, show_table
from svmcli.cli.views.evaluation import headline, show_classes
from svmcli.cli.views.model import explain_crowded_margin, show_model
from svmcli.reports.margin import describe

WEIGHTS_SHOWN = 5


def show_fit(fit: Fit, showing: Output) -> None:
    if showing.format in ("json", "csv"):
        _write(fit, showing)
    else:
        show_line()
        figures = show_model(fit.model, showing.limit(WEIGHTS_SHOWN), fit.rows)
        show_figures(figures + _on_training_rows(fit))
        if fit.training and fit.cv:
            show_line()
            rows = headline(fit.cv, beside=fit.training)
            show_table(["", "cross-validated", "95% interval", "training rows"], rows)
            if "per_class" in fit.cv:
                show_classes(fit.cv, showing, "class, cross-validated")
    seen = fit.training or {}
    explain_crowded_margin(fit.model, seen.get("on_margin"), seen.get("rows"))


def _write(fit: Fit, showing: Output) -> None:
    summary = describe(fit.model) | {"seconds": fit.seconds, "training": fit.training}
    if fit.cv:
        summary["cv"] = fit.cv
    if showing.format == "json":
        write_json(summary)
    else:
        showing.write_figures(_with_names(summary))


def _on_training_rows(fit: Fit) -> list[tuple[str, Any]]:
    figures = fit.training
    if figures is None or fit.cv:
        return []
    rows = "training rows" if figures["rows"] == fit.rows else f"{figures['rows']:,} training rows"
    if "rmse" in figures:
        return [("RMSE", f"{cell(figures['rmse'])} on {rows} (for new rows, add --cv 5)")]
    if fit.model.settings.normal is not None:  # the other rows were judged, but not fitted
        by_class = dict(zip(figures["classes"], figures["confusion"], strict=True))
        called = list(by_class).index("outlier")
        found = {name: f"{row[called]:,} of {sum(row):,}" for name, row in by_class.items()}
        return [("Outliers", f"{found['inlier']} normal rows, and {found['outlier']} others")]
    if "outlier_share" in figures:
        return [("Outliers", f"{percent(figures['outlier_share'])} of {rows}")]
    return [("Accuracy", f"{percent(figures['accuracy'])} on {rows} (for new rows, add --cv 5)")]


def _with_names(summary: dict[str, Any]) -> dict[str, Any]:
    """For CSV, where a value's key should say which feature and function it belongs to."""
    functions, features = summary["functions"], summary["features"]
    named = {key: value for key, value in summary.items() if key not in ("features", "functions")}
    named["bias"] = dict(zip(functions, summary["bias"], strict=True))
    if summary["weights"] is None:
        return named
    for key in ("weights", "weights_scaled"):
        rows = zip(functions, summary[key].tolist(), strict=True)
        named[key] = {name: dict(zip(features, row, strict=True)) for name, row in rows}
    return named
