"""The figures of an evaluation on the screen, with no more digits than their rows can bear."""

from svmcli.cli.output import Output, write_json
from svmcli.cli.tables import Figure, cell, decimals_for, fits, percent, show_line, show_table
from svmcli.io.names import counted
from svmcli.reports.evaluation import Figures

CLASSES_SHOWN = 8
CONFUSIONS_SHOWN = 5
SHARES = ("accuracy", "baseline_accuracy", "balanced_accuracy", "outlier_share")
HEADLINE = {
    "accuracy": "Accuracy",
    "baseline_accuracy": "Majority baseline",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "average_precision": "Average precision",
    "rmse": "RMSE",
    "baseline_rmse": "RMSE of the mean",
    "mae": "MAE",
    "r2": "R2",
    "outlier_share": "Outliers",
    "mean_loss": "Mean loss",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "mean_cost": "Cost per row",
}


def show_evaluation(figures: Figures, showing: Output) -> None:
    if showing.format == "json":
        return write_json(figures)
    if showing.format == "csv":
        return showing.write_figures(figures)
    title = counted(figures["rows"], "row")
    if "correct" in figures:
        title = f"{figures['correct']:,} of {title} correct"
    show_table([title, "", "95% interval"], headline(figures))
    if "correct" in figures:
        show_classes(figures, showing)
        _show_confusion(figures, showing)
    if "thresholds" in figures:
        _show_thresholds(figures)


def headline(figures: Figures, beside: Figures | None = None) -> list[list[str]]:
    """For each figure: its name, value and interval, and any value `beside` it in that form."""
    lines = []
    for key, name in HEADLINE.items():
        if key not in figures:
            continue
        decimals = _decimals(key, figures)
        ends = () if decimals is None else figures["intervals"].get(key, ())
        ends = [_worded(key, round(end, decimals), decimals) for end in ends]
        cells = [_worded(key, figures[key], decimals), " to ".join(ends)]
        if beside:
            cells.append(_worded(key, beside[key], decimals))
        lines.append([name, *map(Figure, cells)])
    return lines


def _decimals(key: str, figures: Figures) -> int | None:
    """The last digit is about a third of the interval's width, but there are at least two."""
    key = key.removeprefix("baseline_")
    low, high = figures["intervals"].get(key, (0, 0))
    if low == high:
        return None
    return decimals_for(min((high - low) / 3, abs(figures[key]) / 10 or 1))


def _worded(key: str, value: float | None, decimals: int | None) -> str:
    if value is None or decimals is None:
        return cell(value and round(value, 12))  # the solver's last digits are noise
    if key in SHARES:
        return percent(value, max(0, decimals - 2))
    if key in ("auc", "average_precision", "r2") and round(value, decimals) == 1 > value:
        decimals = max(decimals, 3)
        value = min(value, 1 - 10**-decimals)  # only a perfect one is 1
    return f"{round(value, decimals):z,.{max(0, decimals)}f}"


def _share(value: float | None, rows: int) -> str:
    return percent(value, 0 if rows < 2000 else 1)


def show_classes(figures: Figures, showing: Output, title: str = "class") -> None:
    classes = figures["per_class"]
    limit = showing.limit(CLASSES_SHOWN)
    if len(classes) > limit:
        classes = sorted(classes, key=lambda entry: (entry["f1"] is None, entry["f1"]))
        title += ", weakest first"
    shares, fewest = ("precision", "recall", "f1"), min(entry["rows"] for entry in classes)
    rows = [
        [entry["label"], entry["rows"], *(_share(entry[name], fewest) for name in shares)]
        for entry in classes[:limit]
    ]
    show_line()
    show_table([title, "rows", *shares], rows, more=len(classes) - limit, noun="class")


def _show_confusion(figures: Figures, showing: Output) -> None:
    classes, confusion = figures["classes"], figures["confusion"]
    header = ["true \\ predicted", *classes]
    matrix = [[name, *row] for name, row in zip(classes, confusion, strict=True)]
    if len(classes) <= showing.limit(2 * CLASSES_SHOWN) and fits(header, matrix):
        show_line()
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
        show_line()
        show_table(header, mistakes[:limit], more=len(mistakes) - limit, noun="pair")


def _show_thresholds(figures: Figures) -> None:
    positive, entries = figures["positive"], figures["thresholds"]
    positives = figures["per_class"][figures["classes"].index(positive)]["rows"]
    measure = "probability" if "log_loss" in figures else "score"
    columns = {
        f"{positive} from {measure}": [float(f"{entry['threshold']:.3g}") for entry in entries],
        "flagged": [entry["flagged"] for entry in entries],
        "precision": [_share(entry["precision"], positives) for entry in entries],
        "recall": [_share(entry["recall"], positives) for entry in entries],
    }
    if "mean_cost" in figures:
        columns["total cost"] = [_total(entry["total_cost"]) for entry in entries]
    columns[""] = ["in use" if e["threshold"] == figures["threshold"] else "" for e in entries]
    show_line()
    show_table(list(columns), zip(*columns.values(), strict=True))


def _total(cost: float) -> float:
    return round(cost) if cost >= 100 else float(f"{cost:.3g}")
