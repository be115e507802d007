from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmcli.cli.budget import TrainingBudget
from svmcli.cli.evaluate import headline
from svmcli.cli.groups import option
from svmcli.cli.help import MAIN
from svmcli.cli.messages import say, say_if_waiting, say_saved
from svmcli.cli.options import DEFAULT_MODEL, DataPath, SaveTo, Showing, TrainingReading
from svmcli.cli.output import Output, write_json
from svmcli.cli.tables import cell, percent, show_figures, show_line, show_table
from svmcli.cli.train_options import TrainingSettings
from svmcli.errors import NotSeparableError

if TYPE_CHECKING:
    from svmcli.api import Fit

STOPPED_EARLY = 4
WEIGHTS_SHOWN = 5


def train(
    data: DataPath,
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
    say_if_waiting(data)
    from svmcli import api
    from svmcli.data.reader import paths_of
    from svmcli.storage.model_file import check_overwrite, save

    check_overwrite(output, paths_of(data))
    choices = vars(settings) | vars(reading)
    try:
        fit = budget.run(lambda control: api.train(data, cv=cv, control=control, **choices))
    except NotSeparableError as error:
        _show_witness(error, showing)
        raise
    save(fit.model, output)
    _show(fit, showing)
    say_saved(output, settings.kernel)
    certificate = fit.model.machine.certificate
    if certificate.stopped_early:
        gap = "" if certificate.gap is None else f" with a duality gap of {certificate.gap:.2g}"
        remedy = (
            "Allow more --time-limit" if budget.limited else "Try --scale standard or a smaller -C"
        )
        say(f"Warning: the fit stopped short of the optimum{gap}. {remedy}.")
        raise typer.Exit(STOPPED_EARLY)


def _show(fit: "Fit", showing: Output) -> None:
    from svmcli.cli import model_view
    from svmcli.reports.margin import describe

    summary = describe(fit.model) | {"seconds": fit.seconds, "training": fit.training}
    if fit.cv:
        summary["cv"] = fit.cv
    if showing.format == "json":
        return write_json(summary)
    if showing.format == "csv":
        return showing.write_figures(model_view.with_names(summary))
    show_line()
    model_view.show_heading(fit.model)
    model_view.show_functions(fit.model, summary, showing.limit(WEIGHTS_SHOWN))
    show_line()
    show_figures(model_view.figures(fit.model, summary, fit.rows) + _on_training_rows(fit))
    if fit.training and fit.cv:
        held_out, seen = headline(fit.cv), headline(fit.training)
        show_line()
        rows = [(name, value, seen[name]) for name, value in held_out.items()]
        show_table(["", "cross-validated", "training rows"], rows)
    show_line()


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


def _show_witness(error: NotSeparableError, showing: Output) -> None:
    header, witness = ("row", "label", "weight"), [vars(entry) for entry in error.witness]
    if showing.format == "json":
        write_json({"separable": False, "witness": witness})
    elif showing.format == "csv":
        showing.write_csv([{name: [entry[name] for entry in witness] for name in header}])
    elif witness:
        show_line()
        show_line("With these weights, the classes' rows average to the same point:", "bold")
        shown = sorted(witness, key=lambda entry: -entry["weight"])[: showing.limit(15)]
        rows = sorted((entry["label"], entry["row"], entry["weight"]) for entry in shown)
        show_table(("label", "row", "weight"), rows, more=len(witness) - len(shown))
        show_line()
