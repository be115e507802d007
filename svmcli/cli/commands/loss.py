from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

import svmcli
from svmcli.cli.budget import Budget, TrainingBudget
from svmcli.cli.help import MAIN, TYPED
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options.common import Showing, TrustedKernel
from svmcli.cli.options.groups import Group, option
from svmcli.cli.options.reading import TrainingReading
from svmcli.cli.options.training import number
from svmcli.errors import UsageError
from svmcli.runtime import Control
from svmcli.settings import Settings

if TYPE_CHECKING:
    from svmcli.reports.loss import LossReport

TypedSettings = Annotated[
    Settings,
    Group(
        Settings,
        C=(float, option("-C", "COST", "For the objective. Default: 1.", TYPED)),
        lam=(float, option("--lambda", "L", "In place of -C: C = 1 / (2 n L).", TYPED)),
        positive=(str, option("--positive", "CLASS", "Default: the second of two.", TYPED)),
        delta=(float, option("--delta", "VALUE", "The margin to reach. Default: 1.", TYPED)),
        loss=(str, option("--loss", "NAME", "hinge (the default) or squared-hinge.", TYPED)),
        multiclass=(
            str,
            option(
                "--multiclass",
                "NAME",
                "weston-watkins (the default), crammer-singer or ovr.",
                TYPED,
            ),
        ),
    ),
]


def loss(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="[MODEL] DATA", help="A model and labelled rows; with --weights, only the rows."
        ),
    ],
    *,
    cv: Annotated[
        int | None,
        option("--cv", "K", "Score each row by a refit without it, in K folds.", MAIN, min=2),
    ] = None,
    gradient: Annotated[
        bool, option("--gradient", None, "Add the subgradient of the total loss.", MAIN)
    ] = False,
    weights: Annotated[
        list[str] | None,
        option("--weights", "VALUES", "Such as 1,2; or CLASS=1,2 once for each class.", TYPED),
    ] = None,
    bias: Annotated[
        list[str] | None,
        option("--bias", "VALUE", "Such as 0.5; or CLASS=0.5 for any class. Default: 0.", TYPED),
    ] = None,
    kernel: TrustedKernel = None,
    settings: TypedSettings,
    reading: TrainingReading,
    budget: TrainingBudget,
    showing: Showing,
) -> None:
    """Show each row's margin and loss, worst first.

      svm loss model.joblib data.csv
      svm loss model.joblib data.csv --cv 5
      svm loss data.csv --weights 1,2 --bias 0.5

    The worst rows under --cv are the likeliest wrong labels. Into a pipe or a
    file it writes all rows in input order: as CSV, or as JSON with --gradient.
    """
    if len(files) != (1 if weights else 2):
        raise UsageError("Give MODEL and DATA, or DATA and --weights.")
    if weights and (cv or kernel):
        raise UsageError(f"{'--cv' if cv else '--kernel'} needs a model, not --weights.")
    if not weights and (bias or settings != Settings()):
        raise UsageError(
            "A model has its own bias, -C and other settings. Those options go with --weights."
        )
    scoring = Budget(threads=budget.threads)
    if not cv and budget != scoring:
        raise UsageError("--time-limit, --memory and --cluster are for the refits of --cv.")
    if gradient and showing.format_for_rows == "csv":
        if showing.format:
            raise UsageError("CSV has no place for --gradient. Use --format json or table.")
        showing = replace(showing, format="json")
    from svmcli.api.scoring import hyperplane_loss
    from svmcli.cli.views.loss import show_loss
    from svmcli.reports.hyperplane import Hyperplane

    data = files[-1]

    def prepare(control: Control) -> LossReport:
        if weights:
            biases = {name: number("--bias", text) for name, text in _named("--bias", bias or [])}
            vectors = {
                name: [number("--weights", value) for value in text.split(",")]
                for name, text in _named("--weights", weights)
            }
            plane = Hyperplane(vectors, biases)
            choices = vars(settings) | vars(reading)
            return hyperplane_loss(plane, data, gradient=gradient, control=control, **choices)
        model = svmcli.load(files[0], kernel)
        return svmcli.loss(model, data, cv=cv, gradient=gradient, control=control, **vars(reading))

    say_if_waiting(data)
    report = budget.run(prepare, "Cross-validating" if cv else "Reading")
    with scoring.control():
        show_loss(report, showing)


def _named(flag: str, entries: list[str]) -> list[tuple[str | None, str]]:
    parts = [entry.rpartition("=") for entry in entries]
    if len({name for name, _, _ in parts}) < len(parts):
        raise UsageError(f"Repeat {flag} only with another class: {flag} CLASS=...")
    return [(name or None, text) for name, _, text in parts]
