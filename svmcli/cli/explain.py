from typing import Any

from svmcli.cli.budget import ScoringBudget
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options import ModelPath, Normal, Showing, TrustedKernel
from svmcli.cli.output import Output, write_json
from svmcli.cli.reading_options import DataPath, LabelledReading
from svmcli.cli.tables import Figure, bars, decimals_for, show_line, show_table

COLUMNS_SHOWN = 15
WORDS_SHOWN = 10
CHANGES = {"auc": "lowers the AUC", "rmse": "raises the RMSE", "mean_loss": "raises the loss"}


def explain(
    model_path: ModelPath,
    data: DataPath,
    *,
    normal: Normal = None,
    kernel: TrustedKernel = None,
    reading: LabelledReading,
    budget: ScoringBudget,
    showing: Showing,
) -> None:
    """Rank the columns by how much the model needs them.

      svm explain model.joblib test.csv

    A column's importance is how much worse the model gets when that column is
    shuffled. Use labelled rows that the model was not trained on. For the reasons
    behind each row's answer, use `svm predict --reasons 3`.
    """
    from svmcli.api import scoring
    from svmcli.model.file.container import load

    model = load(model_path, kernel)
    say_if_waiting(data)
    choices = {"normal": normal, **vars(reading)}
    result = budget.run(
        lambda control: scoring.explain(model, data, control=control, **choices), "Shuffling"
    )
    result["columns"] = result["columns"][: showing.top] if showing.format else result["columns"]
    if showing.format == "json":
        write_json(result)
    elif showing.format == "csv":
        keys = ("column", "importance", "spread")
        showing.write_csv([{key: [entry[key] for entry in result["columns"]] for key in keys}])
    else:
        _show(result, showing)


def _show(result: dict[str, Any], showing: Output) -> None:
    entries = result["columns"][: showing.limit(COLUMNS_SHOWN)]
    sizes = [entry["importance"] for entry in entries]
    decimals = max(0, decimals_for(max((size for size in sizes if size > 0), default=0.1) / 10))
    change, start = CHANGES[result["metric"]], f"{result['unshuffled']:,.{decimals}f}"
    show_line(f"Shuffling one column in {result['rows']:,} rows {change} from {start} by:")
    rows = [
        [
            entry["column"],
            *(Figure(f"{entry[key]:z,.{decimals}f}") for key in ("importance", "spread")),
            bar,
        ]
        for entry, bar in zip(entries, bars(sizes), strict=True)
    ]
    more = len(result["columns"]) - len(rows)
    show_table(["column", "importance", "spread", ""], rows, more=more, noun="column")
    for column in dict.fromkeys(entry["column"] for entry in result["words"]):
        lists = [entry for entry in result["words"] if entry["column"] == column]
        rows = [[entry["label"], ", ".join(entry["words"][:WORDS_SHOWN])] for entry in lists]
        show_line()
        show_table(["class", f"top words in {column}"], rows)
