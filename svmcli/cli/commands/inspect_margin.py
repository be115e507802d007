from typing import Annotated

import typer

import svmcli
from svmcli.cli.budget import ScoringBudget
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options.common import ModelPath, Showing, TrustedKernel
from svmcli.cli.options.reading import LabelledReading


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
    vectors. A linear model holds none of their values: they come from its training
    file, which you can give as DATA if it has moved.
    """
    from svmcli.api import scoring
    from svmcli.cli.views.margin import show_margin, vectors_to_list

    model = svmcli.load(model_path, kernel)
    chosen = vectors_to_list(model, showing)
    counts, found = None, None
    if data is not None:
        say_if_waiting(data)
        counts, found = budget.run(
            lambda control: scoring.place_rows(model, data, control=control, **vars(reading)),
            "Scoring",
        )
    if found is None:
        found = budget.run(lambda _: scoring.support_rows(model, chosen), "Reading")
    show_margin(model, chosen, found, counts, showing)
