from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmcli.cli import scorecard
from svmcli.cli.budget import TrainingBudget
from svmcli.cli.fitting import STOPPED_EARLY, fit_and_save
from svmcli.cli.groups import option
from svmcli.cli.help import MAIN
from svmcli.cli.options import DEFAULT_MODEL, SaveTo, Showing
from svmcli.cli.output import Output, write_json
from svmcli.cli.reading_options import DataPaths, TrainingReading
from svmcli.cli.tables import cell, percent, show_figures, show_line, show_table
from svmcli.cli.train_options import TrainingSettings

if TYPE_CHECKING:
    from svmcli.api import Fit

WEIGHTS_SHOWN = 5


def train(
    data: DataPaths,
    *,
    cv: Annotated[
        int | None,
        option("--cv", "K", "Estimate accuracy on new rows, by K folds. Try 5.", MAIN, min=2),
    ] = None,
    output: SaveTo = DEFAULT_MODEL,
    reading: TrainingReading,
    settings: TrainingSettings,
    budget: TrainingBudget,
    showing: Showing,
) -> None:
    """Fit a model, save it and show it.

      svm train data.csv
      svm train data.csv --target churn --kernel rbf -C 10 --cv 5

    No option is needed: it says how it read the table. `svm tune` chooses C and
    the kernel for you.
    """
    from svmcli import api

    fit = fit_and_save(
        "Training",
        lambda control: api.train(data, cv=cv, control=control, **vars(settings) | vars(reading)),
        _show,
        data=data,
        output=output,
        reading=reading,
        budget=budget,
        showing=showing,
    )
    if fit.folds_timed_out:
        raise typer.Exit(STOPPED_EARLY)


def _show(fit: "Fit", showing: Output) -> None:
    from svmcli.cli import model_view

    if showing.format in ("json", "csv"):
        _write(fit, showing)
    else:
        show_line()
        figures = model_view.show_model(fit.model, showing.limit(WEIGHTS_SHOWN), fit.rows)
        show_figures(figures + _on_training_rows(fit))
        if fit.training and fit.cv:
            show_line()
            rows = scorecard.headline(fit.cv, beside=fit.training)
            show_table(["", "cross-validated", "95% interval", "training rows"], rows)
            if "per_class" in fit.cv:
                scorecard.show_classes(fit.cv, showing, "class, cross-validated")
    seen = fit.training or {}
    model_view.explain_crowded_margin(fit.model, seen.get("on_margin"), seen.get("rows"))


def _write(fit: "Fit", showing: Output) -> None:
    from svmcli.cli.model_view import with_names
    from svmcli.reports.margin import describe

    summary = describe(fit.model) | {"seconds": fit.seconds, "training": fit.training}
    if fit.cv:
        summary["cv"] = fit.cv
    if showing.format == "json":
        write_json(summary)
    else:
        showing.write_figures(with_names(summary))


def _on_training_rows(fit: "Fit") -> list[tuple[str, Any]]:
    figures = fit.training
    if figures is None or fit.cv:
        return []
    rows = "training rows" if figures["rows"] == fit.rows else f"{figures['rows']:,} training rows"
    if "rmse" in figures:
        return [("RMSE", f"{cell(figures['rmse'])} on {rows} (for new rows, add --cv 5)")]
    if "outlier_share" in figures:
        return [("Outliers", f"{percent(figures['outlier_share'])} of {rows}")]
    return [("Accuracy", f"{percent(figures['accuracy'])} on {rows} (for new rows, add --cv 5)")]
