"""The ROC and precision-recall curves, with the model's own operating point marked on each."""

from dataclasses import dataclass, replace

import numpy as np

from svmcli.errors import SvmError, UsageError
from svmcli.kernels.features import Array
from svmcli.model.model import Model
from svmcli.plots.picture import Axis, Dots, Group, Line, Picture
from svmcli.reports import metrics
from svmcli.reports.curves import Curve
from svmcli.runtime import Control
from svmcli.table.dataset import Dataset

RESOLUTION = 2000  # a curve keeps one point for each such share of an axis that it moves


@dataclass(frozen=True, eq=False)
class _Sought:
    """One class against the rest: its curve, and how the model's predictions fare."""

    group: Group
    curve: Curve
    share: float  # of the rows
    recall: float
    precision: float  # NaN if the class is never predicted
    false_positive_rate: float


def roc(model: Model, data: Dataset, control: Control) -> Picture:
    classes = _sought_classes(model, data, control)
    lines = [Line("chance", "dashed", np.array([[0.0, 0.0], [1.0, 1.0]]))]
    for each in classes:
        xy = np.column_stack([each.curve.false_positive_rate, each.curve.recall])
        lines.append(_line(np.vstack([[0, 0], xy]), each.group))
    return Picture(
        "ROC curve",
        Axis.around("false positive rate", [0, 1]),
        Axis.around("recall (true positive rate)", [0, 1]),
        _caption(classes, data),
        tuple(lines),
        tuple(_with_figure(each.group, "AUC", each.curve.auc) for each in classes),
        _dots([(each.false_positive_rate, each.recall) for each in classes]),
    )


def precision_recall(model: Model, data: Dataset, control: Control) -> Picture:
    classes = _sought_classes(model, data, control)
    lines = []
    if len(classes) == 1:
        share = classes[0].share
        lines.append(Line("chance", "dashed", np.array([[0, share], [1, share]])))
    for each in classes:
        # In steps, whose area is the average precision. Straight joins would flatter it.
        recall = np.append(0, each.curve.recall.repeat(2)[:-1])
        lines.append(_line(np.column_stack([recall, each.curve.precision.repeat(2)]), each.group))
    return Picture(
        "Precision and recall",
        Axis.around("recall", [0, 1]),
        Axis.around("precision", [0, 1]),
        f"{_caption(classes, data)} AP is the average precision.",
        tuple(lines),
        tuple(_with_figure(each.group, "AP", each.curve.average_precision) for each in classes),
        _dots([(each.recall, each.precision) for each in classes]),
    )


def _sought_classes(model: Model, data: Dataset, control: Control) -> list[_Sought]:
    """The positive class, or every class of several that the data has."""
    rule, labels = model.machine.rule, data.labels
    if not model.classes:
        raise UsageError("This curve needs a model of classes. For regression, try --residuals.")
    if labels is None:
        raise UsageError("This curve needs labels. Give --target COLUMN and --normal CLASS.")
    ranks, predictions = [], []
    for _, scores in model.score_chunks([data], control):
        ranks.append(metrics.rankings(rule, scores))
        predictions.append(model.decide(scores))
    predicted = np.concatenate(predictions)
    precisions = metrics.precisions(metrics.confusion(labels, predicted, len(model.classes)))
    groups, classes = Group.each(model.classes), []
    for label, curve in enumerate(metrics.curves(np.vstack(ranks), labels)):
        if curve is None or metrics.positive_of(rule) not in (None, label):
            continue
        own, said = labels == label, predicted == label
        rates = said[own].mean(), precisions[label], said[~own].mean()
        classes.append(_Sought(groups[label], curve, own.mean(), *rates))
    if not classes:
        raise SvmError("This curve needs rows of at least two classes. Name another file.")
    return classes


def _caption(classes: list[_Sought], data: Dataset) -> str:
    if len(classes) > 1:
        return (
            f"Each class against the rest, on {len(data):,} rows, at every threshold. "
            "A class's mark shows the model's own predictions."
        )
    (only,) = classes
    precision = "" if np.isnan(only.precision) else f", precision {only.precision:.0%}"
    return (
        f"Finding {only.group.name} among {len(data):,} rows, at every threshold. "
        f"The mark is the model's own: recall {only.recall:.0%}{precision}."
    )


def _line(xy: Array, group: Group) -> Line:
    """Without the points that are too close to the last one to be seen."""
    cells = (xy * RESOLUTION).round()
    moved = np.append(True, (cells[1:] != cells[:-1]).any(axis=1))
    return Line("", "solid", xy[moved], group.colour)


def _with_figure(group: Group, name: str, value: float) -> Group:
    shown = value if value > 1 - 1e-12 else min(value, 0.999)  # only a perfect curve reads 1.000
    return replace(group, name=f"{group.name}: {name} {shown:.3f}")


def _dots(places: list[tuple[float, float]]) -> Dots:
    xy = np.array(places)
    known = np.flatnonzero(~np.isnan(xy).any(axis=1))
    return Dots(xy[known], known, np.zeros(len(known), bool))
