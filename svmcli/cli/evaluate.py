from typing import Any

from svmcli.cli import scorecard
from svmcli.cli.budget import ScoringBudget
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options import ModelPath, Normal, Positive, Showing, Threshold, TrustedKernel
from svmcli.cli.output import Output, write_json
from svmcli.cli.reading_options import DataPath, LabelledReading
from svmcli.cli.tables import show_table


def evaluate(
    model_path: ModelPath,
    data: DataPath,
    *,
    threshold: Threshold = None,
    positive: Positive = None,
    normal: Normal = None,
    kernel: TrustedKernel = None,
    reading: LabelledReading,
    budget: ScoringBudget,
    showing: Showing,
) -> None:
    """Measure a model on labelled rows.

      svm evaluate model.joblib test.csv
      svm evaluate model.joblib test.csv --format json | jq .accuracy

    Use rows that the model was not trained on. The baseline is the accuracy of
    always answering the commonest class.
    """
    from svmcli import api
    from svmcli.model.file.container import load

    model = load(model_path, kernel)
    say_if_waiting(data)
    choices = {"threshold": threshold, "positive": positive, "normal": normal, **vars(reading)}
    figures = budget.run(
        lambda control: api.evaluate(model, data, control=control, **choices), "Scoring"
    )
    if showing.format == "json":
        write_json(figures)
    elif showing.format == "csv":
        showing.write_figures(figures)
    else:
        _show(figures, showing)


def _show(figures: dict[str, Any], showing: Output) -> None:
    from svmcli.io.names import counted

    title = counted(figures["rows"], "row")
    if "correct" in figures:
        title = f"{figures['correct']:,} of {title} correct"
    show_table([title, "", "95% interval"], scorecard.headline(figures))
    if "correct" in figures:
        scorecard.show_classes(figures, showing)
        scorecard.show_confusion(figures, showing)
    if "thresholds" in figures:
        scorecard.show_thresholds(figures)
