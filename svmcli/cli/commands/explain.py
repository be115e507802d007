import svmcli
from svmcli.cli.budget import ScoringBudget
from svmcli.cli.messages import say_if_waiting
from svmcli.cli.options.common import ModelPath, Normal, Showing, TrustedKernel
from svmcli.cli.options.reading import DataPath, LabelledReading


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
    from svmcli.cli.views.importance import show_importance

    model = svmcli.load(model_path, kernel)
    say_if_waiting(data)
    choices = {"normal": normal, **vars(reading)}
    result = budget.run(
        lambda control: svmcli.explain(model, data, control=control, **choices), "Shuffling"
    )
    show_importance(result, showing)
