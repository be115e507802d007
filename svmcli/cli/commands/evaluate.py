import svmcli
from svmcli.cli.budget import ScoringBudget
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options.common import ModelPath, Normal, Positive, Showing, Threshold, TrustedKernel
from svmcli.cli.options.reading import DataPath, LabelledReading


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
    from svmcli.cli.views.evaluation import show_evaluation

    model = svmcli.load(model_path, kernel)
    say_if_waiting(data)
    choices = {"threshold": threshold, "positive": positive, "normal": normal, **vars(reading)}
    figures = budget.run(
        lambda control: svmcli.evaluate(model, data, control=control, **choices), "Scoring"
    )
    show_evaluation(figures, showing)
