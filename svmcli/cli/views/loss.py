"""The result of `svm loss`."""

from typing import Any

from svmcli.cli.output import Output, json_members, write_json_rows
from svmcli.cli.tables import counts_in_words, show_figures, show_line, show_table, show_wide_table
from svmcli.reports.loss import LossReport

ROWS_SHOWN = 12


def show_loss(report: LossReport, showing: Output) -> None:
    if showing.format_for_rows == "table":
        return _show(report, showing)
    samples = [report.worst(showing.top)] if showing.top else report.samples()
    if showing.format == "json":
        write_json_rows(samples, opening='{"samples": ')
        print(f", {json_members(report.totals())}}}")
    else:
        showing.write_csv(samples)


def _show(report: LossReport, showing: Output) -> None:
    worst = report.worst(showing.limit(ROWS_SHOWN))
    totals, rule = report.totals(), report.objective.rule
    if rule.scheme == "one-class" and worst["label"][0] is None:
        del worst["label"]
    if rule.scheme != "regress":  # the solver's last digits are noise
        worst |= {name: worst[name].round(7) for name in ("margin", "loss")}
        totals |= {name: round(totals[name], 12) for name in ("total_loss", "mean_loss")}
    header = list(worst)
    if rule.scheme == "regress":
        header[header.index("margin")] = "residual"
    rows = list(zip(*worst.values(), strict=True))
    show_table(header, rows, more=totals["rows"] - len(rows))
    show_line()
    objective = report.objective
    out_of_fold = totals["penalty"] is None
    figures = {
        "Rows": counts_in_words(totals["status_counts"]),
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
