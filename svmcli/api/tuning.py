"""What `svm tune` does."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from svmcli.errors import UsageError
from svmcli.reports import metrics
from svmcli.runtime import Control
from svmcli.table.reader import Source, read_training

if TYPE_CHECKING:
    from svmcli.selection.search import Tuning

from svmcli.api.training import announced
from svmcli.settings import split_choices


def tune(
    source: Source,
    *,
    values: Mapping[str, Sequence[Any]] | None = None,
    metric: str | None = None,
    cv: int = 5,
    control: Control | None = None,
    **choices: Any,
) -> "Tuning":
    """Search `values`, such as {"C": [1, 10]}, and default ranges for what is not given."""
    from svmcli.selection import grid, search
    from svmcli.selection.race import Metric

    settings, options = split_choices(choices)
    fixed = {name: [choices[name]] for name in grid.SEARCHABLE if choices.get(name) is not None}
    values = fixed | dict(values or {})
    grid.list_candidates(settings, values)  # refuses bad combinations before any work
    suitable = metrics.FOR_REGRESSION if settings.task == "regress" else metrics.FOR_CLASSES
    name = (metric or suitable[0]).replace("-", "_")
    if name not in suitable:
        raise UsageError(
            f"--metric cannot be {metric!r} for --task {settings.task}. "
            f"Choose from: {', '.join(suitable)}."
        )
    judge = Metric(name, partial(metrics.measure, name), name not in metrics.LOWER_IS_BETTER)
    data = read_training(source, options, settings.task)
    tuning = search.tune(data, settings, values, judge, cv, control or Control())
    announced(tuning.model)
    return tuning
