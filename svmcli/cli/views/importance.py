"""The result of `svm explain`."""

from typing import Any

from svmcli.cli.output import Output, write_json
from svmcli.cli.tables import Figure, bars, cell, decimals_for, show_line, show_table

COLUMNS_SHOWN = 15
WORDS_SHOWN = 10
CHANGES = {"auc": "lowers the AUC", "rmse": "raises the RMSE", "mean_loss": "raises the loss"}


def show_importance(result: dict[str, Any], showing: Output) -> None:
    entries = result["columns"][: showing.top]
    if showing.format == "json":
        write_json(result | {"columns": entries})
    elif showing.format == "csv":
        keys = ("column", "importance", "spread")
        showing.write_csv([{key: [entry[key] for entry in entries] for key in keys}])
    else:
        _show(result, showing)


def _show(result: dict[str, Any], showing: Output) -> None:
    entries = result["columns"][: showing.limit(COLUMNS_SHOWN)]
    sizes = [entry["importance"] for entry in entries]
    decimals = max(0, decimals_for(max((size for size in sizes if size > 0), default=0.1) / 10))

    def worded(value: float) -> Figure:
        return Figure(f"{value:z,.{decimals}f}" if abs(value) < 1e12 else cell(value))

    change = CHANGES[result["metric"]]
    start = worded(result["unshuffled"])
    show_line(f"Shuffling one column in {result['rows']:,} rows {change} from {start} by:")
    rows = [
        [entry["column"], worded(entry["importance"]), worded(entry["spread"]), bar]
        for entry, bar in zip(entries, bars(sizes), strict=True)
    ]
    more = len(result["columns"]) - len(rows)
    show_table(["column", "importance", "spread", ""], rows, more=more, noun="column")
    for column in dict.fromkeys(entry["column"] for entry in result["words"]):
        lists = [entry for entry in result["words"] if entry["column"] == column]
        rows = [[entry["label"], ", ".join(entry["words"][:WORDS_SHOWN])] for entry in lists]
        show_line()
        show_table(["class", f"top words in {column}"], rows)
