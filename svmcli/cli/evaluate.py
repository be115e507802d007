from collections.abc import Callable
from typing import Any

from svmcli.cli.budget import ScoringBudget
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options import ModelPath, Showing, TrustedKernel
from svmcli.cli.output import Output, write_json
from svmcli.cli.reading_options import DataPath, LabelledReading
from svmcli.cli.tables import cell, fits, percent, show_figures, show_line, show_table

CLASSES_SHOWN = 8
CONFUSIONS_SHOWN = 5

_HEADLINE: dict[str, tuple[str, Callable[[Any], str]]] = {
    "accuracy": ("Accuracy", percent),
    "baseline_accuracy": ("Majority baseline", percent),
    "balanced_accuracy": ("Balanced accuracy", percent),
    "auc": ("AUC", cell),
    "rmse": ("RMSE", cell),
    "baseline_rmse": ("RMSE of the mean", cell),
    "mae": ("MAE", cell),
    "r2": ("R2", cell),
    "outlier_share": ("Outliers", percent),
    "mean_loss": ("Mean loss", lambda loss: cell(round(loss, 12))),
    "log_loss": ("Log loss", cell),
    "brier": ("Brier score", cell),
}


def evaluate(
    model_path: ModelPath,
    data: DataPath,
    *,
    kernel: TrustedKernel = None,
    reading: LabelledReading,
    budget: ScoringBudget,
    showing: Showing,
) -> None:
    """Measure a model on labelled rows.

      svm evaluate model.joblib test.csv
      svm evaluate model.joblib test.csv --format json | jq .accuracy

    Use rows that the model was not trained on. The baseline is the accuracy of
    always answering the commonest class.
    """
    from svmcli import api
    from svmcli.model.file.container import load

    model = load(model_path, kernel)
    say_if_waiting(data)
    figures = budget.run(
        lambda control: api.evaluate(model, data, control=control, **vars(reading)), "Scoring"
    )
    if showing.format == "json":
        write_json(figures)
    elif showing.format == "csv":
        showing.write_figures(figures)
    else:
        _show(figures, showing)


def headline(figures: dict[str, Any]) -> dict[str, str]:
    """The figures that are one number each, worded for the screen."""
    return {name: form(figures[key]) for key, (name, form) in _HEADLINE.items() if key in figures}


def _show(figures: dict[str, Any], showing: Output) -> None:
    lines = headline(figures)
    if "correct" not in figures:
        return show_figures([("Rows", figures["rows"]), *lines.items()])
    lines["Accuracy"] += f" ({figures['correct']:,} of {figures['rows']:,} correct)"
    show_figures(lines.items())
    show_line()
    classes, limit = figures["per_class"], showing.limit(CLASSES_SHOWN)
    if len(classes) > limit:
        classes = sorted(classes, key=lambda entry: 2 if entry["f1"] is None else entry["f1"])
    shares = ("precision", "recall", "f1")
    show_table(
        ["class" if len(classes) <= limit else "weakest classes", "rows", *shares],
        [
            [entry["label"], entry["rows"], *(percent(entry[name]) for name in shares)]
            for entry in classes[:limit]
        ],
        more=len(classes) - limit,
        noun="class",
    )
    show_line()
    _show_confusion(figures["classes"], figures["confusion"], showing)


def _show_confusion(classes: list[str], confusion: list[list[int]], showing: Output) -> None:
    header = ["true \\ predicted", *classes]
    matrix = [[name, *row] for name, row in zip(classes, confusion, strict=True)]
    if len(classes) <= showing.limit(2 * CLASSES_SHOWN) and fits(header, matrix):
        return show_table(header, matrix)
    mistakes = [
        (true, called, count)
        for true, row in zip(classes, confusion, strict=True)
        for called, count in zip(classes, row, strict=True)
        if count and called != true
    ]
    mistakes.sort(key=lambda mistake: -mistake[2])
    limit = showing.limit(CONFUSIONS_SHOWN)
    if mistakes:
        header = ["true", "mistaken for", "rows"]
        show_table(header, mistakes[:limit], more=len(mistakes) - limit, noun="pair")
