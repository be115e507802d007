"""What `svm tune` does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from svmcli.api.advice import announce_scaling
from svmcli.errors import UsageError
from svmcli.model.origin import Origin
from svmcli.reports import metrics
from svmcli.runtime import Control
from svmcli.selection import grid, search
from svmcli.selection.calibration import with_positive
from svmcli.settings import Settings, split_choices
from svmcli.table.reader import Source, read_training


def tune(
    source: Source,
    *,
    values: Mapping[str, Sequence[Any]] | None = None,
    metric: str | None = None,
    cv: int = 5,
    control: Control | None = None,
    **choices: Any,
) -> search.Tuning:
    """Find the best model, or search `values` such as {"C": [1, 10]} with default ranges."""
    values = dict(values or {})
    if len(values.get("epsilon", ())) == 1 == len(values):  # a fixed tube leaves the rest open
        choices["epsilon"] = values.pop("epsilon")[0]
    settings, options = split_choices(choices)
    pinned = frozenset(name for name, value in choices.items() if value is not None)
    fixed = {name: [choices[name]] for name in grid.SEARCHABLE if name in pinned}
    if values or fixed.keys() - {"epsilon"}:
        values = fixed | values
    grid.list_candidates(settings, values)  # refuses bad combinations before any work
    if settings.task == "one-class" and not values:
        values = {"nu": grid.OUTLIER_SHARES}
    metric = _metric(metric, settings)
    origin = Origin.of(source, options)
    data = read_training(source, options, "regress" if settings.task == "regress" else "classify")
    names_a_class = metric in ("f1", "average_precision")
    settings = with_positive(data, settings, f"--metric {metric}" if names_a_class else None)
    tuning = search.tune(data, settings, values, pinned, metric, cv, control or Control())
    announce_scaling(tuning.model)
    return replace(tuning, model=tuning.model.with_origin(origin, data))


def _metric(asked: str | None, settings: Settings) -> str:
    suitable = list(metrics.FOR_REGRESSION if settings.task == "regress" else metrics.FOR_CLASSES)
    usual = suitable[0]
    if settings.task == "one-class":  # outliers are rare, so accuracy would reward finding none
        usual = "balanced_accuracy"
    if settings.miss_cost:
        usual = "cost"
        suitable.append(usual)
    name = (asked or usual).replace("-", "_")
    if name not in suitable:
        raise UsageError(
            f"--metric cannot be {asked!r} for --task {settings.task}. "
            f"Choose from: {', '.join(suitable)}."
        )
    return name
