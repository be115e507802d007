from typing import Annotated

import typer

import svmcli
from svmcli.cli.budget import ScoringBudget
from svmcli.cli.help import MAIN
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options.common import ModelPath, Positive, Showing, Threshold, TrustedKernel
from svmcli.cli.options.groups import option
from svmcli.cli.options.reading import UnlabelledReading
from svmcli.errors import UsageError


def predict(
    model_path: ModelPath,
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="The rows to score. Default: standard input."),
    ] = None,
    *,
    point: Annotated[
        str | None,
        option("--point", "VALUES", "Score one typed row, in the training file's order.", MAIN),
    ] = None,
    scores: Annotated[bool, option("--scores", None, "Add each function's score.", MAIN)] = False,
    probability: Annotated[
        bool, option("--probability", None, "Add each class's probability.", MAIN)
    ] = False,
    reasons: Annotated[
        int, option("--reasons", "N", "Add the N columns that moved the score most.", MAIN, min=0)
    ] = 0,
    all_columns: Annotated[
        bool, option("--all-columns", None, "Carry every input column to the output.", MAIN)
    ] = False,
    rank: Annotated[
        bool, option("--rank", None, "Sort the rows: the likeliest positives first.", MAIN)
    ] = False,
    threshold: Threshold = None,
    positive: Positive = None,
    kernel: TrustedKernel = None,
    reading: UnlabelledReading,
    budget: ScoringBudget,
    showing: Showing,
) -> None:
    """Give one answer for each input row.

      svm predict model.joblib new.csv --id customer > answers.csv
      svm predict model.joblib --point 1,2 --scores
      svm predict model.joblib new.csv --rank --reasons 3 --all-columns > sheet.csv

    Columns are matched by name, and others are ignored. Into a pipe or a file it
    writes CSV, in input order.
    """
    if point is not None and data is not None:
        raise UsageError("Give either DATA or --point.")
    if positive is not None and threshold is None and not rank:
        raise UsageError("Here --positive goes with --threshold or --rank.")
    from svmcli.cli.views.answers import show_answers, write_answers

    model = svmcli.load(model_path, kernel)
    source = None if point is not None else data or "-"
    with budget.control() as control:
        answers = svmcli.predict(
            model,
            source,
            point=point,
            scores=scores,
            probability=probability,
            threshold=threshold,
            positive=positive,
            reasons=reasons,
            all_columns=all_columns,
            rank=rank,
            control=control,
            **vars(reading),
        )
        say_if_waiting(source)
        if showing.format_for_rows == "table":
            show_answers(answers, showing, rank, all_columns, live=data in (None, "-"))
        else:
            write_answers(answers, showing)
