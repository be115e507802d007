from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmcli.cli.budget import Budget, TrainingBudget
from svmcli.cli.groups import Group, option
from svmcli.cli.help import MAIN, TYPED
from svmcli.cli.inspect_margin import places
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options import Showing, TrustedKernel
from svmcli.cli.output import Output, json_members, write_json_rows
from svmcli.cli.reading_options import TrainingReading
from svmcli.cli.tables import show_figures, show_line, show_table, show_wide_table
from svmcli.cli.train_options import number
from svmcli.errors import UsageError
from svmcli.runtime import Control
from svmcli.settings import Settings

if TYPE_CHECKING:
    from svmcli.reports.loss import LossReport

ROWS_SHOWN = 12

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
    from svmcli import api
    from svmcli.model.file.container import load
    from svmcli.reports.hyperplane import Hyperplane

    data = files[-1]

    def prepare(control: Control) -> "LossReport":
        if weights:
            biases = {name: number("--bias", text) for name, text in _named("--bias", bias or [])}
            vectors = {
                name: [number("--weights", value) for value in text.split(",")]
                for name, text in _named("--weights", weights)
            }
            plane, choices = Hyperplane(vectors, biases), vars(settings) | vars(reading)
            return api.hyperplane_loss(plane, data, gradient=gradient, control=control, **choices)
        model = load(files[0], kernel)
        return api.loss(model, data, cv=cv, gradient=gradient, control=control, **vars(reading))

    say_if_waiting(data)
    report = budget.run(prepare, "Cross-validating" if cv else "Reading")
    with scoring.control():
        _write(report, showing)


def _named(flag: str, entries: list[str]) -> list[tuple[str | None, str]]:
    parts = [entry.rpartition("=") for entry in entries]
    if len({name for name, _, _ in parts}) < len(parts):
        raise UsageError(f"Repeat {flag} only with another class: {flag} CLASS=...")
    return [(name or None, text) for name, _, text in parts]


def _write(report: "LossReport", showing: Output) -> None:
    if showing.format_for_rows == "table":
        return _show(report, showing)
    samples = [report.worst(showing.top)] if showing.top else report.samples()
    if showing.format == "json":
        write_json_rows(samples, opening='{"samples": ')
        print(f", {json_members(report.totals())}}}")
    else:
        showing.write_csv(samples)


def _show(report: "LossReport", showing: Output) -> None:
    worst = report.worst(showing.limit(ROWS_SHOWN))
    totals, rule = report.totals(), report.objective.rule
    if rule.scheme == "one-class" and worst["label"][0] is None:
        del worst["label"]
    if rule.scheme != "regress":  # the solver's last digits are noise
        worst |= {name: worst[name].round(7) for name in ("margin", "loss")}
        totals |= {name: round(totals[name], 12) for name in ("total_loss", "mean_loss")}
    header = [
        "residual" if (name, rule.scheme) == ("margin", "regress") else name for name in worst
    ]
    rows = list(zip(*worst.values(), strict=True))
    show_table(header, rows, more=totals["rows"] - len(rows))
    show_line()
    objective, out_of_fold = report.objective, totals["penalty"] is None
    figures = {
        "Rows": places(totals["status_counts"]),
        "Loss": objective.formula + (", out of fold" if out_of_fold else ""),
        "Total loss": totals["total_loss"],
        "Mean loss": totals["mean_loss"],
    }
    # A model's objective means something only on the rows that it was fitted to.
    if not out_of_fold and (objective.fitted is None or objective.is_fitted(totals["objective"])):
        figures |= {"Penalty": totals["penalty"], "C x weighted loss": totals["cost"]}
        if objective.offset:
            figures["Term of nu"] = objective.offset
        figures["Objective"] = totals["objective"]
    show_figures(figures.items())
    if objective.calibration is not None:
        show_line("`predicted` follows the probabilities; the other columns, the margin.", "dim")
    if "gradient" in totals:
        _show_gradient(totals, showing.limit(ROWS_SHOWN))


def _show_gradient(totals: dict[str, Any], limit: int) -> None:
    gradient, names, functions = totals["gradient"], totals["features"], totals["functions"]
    largest = sorted((-abs(gradient).max(axis=0)).argsort(kind="stable")[:limit])
    rows = [[names[column], *gradient[:, column]] for column in largest]
    rows.append(["(bias)", *totals["bias_gradient"]])
    header = ["gradient of total loss", *(functions if len(functions) > 1 else ["value"])]
    show_line()
    show_wide_table(header, rows, more=len(names) - limit, noun="weight")
