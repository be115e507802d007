from typing import Annotated

import typer

import svmcli
from svmcli.cli.budget import TrainingBudget
from svmcli.cli.fitting import STOPPED_EARLY, fit_and_save
from svmcli.cli.help import MAIN
from svmcli.cli.options.common import DEFAULT_MODEL, SaveTo, Showing
from svmcli.cli.options.groups import option
from svmcli.cli.options.reading import DataPaths, TrainingReading
from svmcli.cli.options.training import TrainingSettings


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
    from svmcli.cli.views.fit import show_fit

    choices = vars(settings) | vars(reading)
    fit = fit_and_save(
        "Training",
        lambda control: svmcli.train(data, cv=cv, control=control, **choices),
        show_fit,
        data=data,
        output=output,
        reading=reading,
        budget=budget,
        showing=showing,
    )
    if fit.folds_timed_out:
        raise typer.Exit(STOPPED_EARLY)
