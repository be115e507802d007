"""The formulas of accuracy, F1, AUC and regression error. What is undefined is None."""

import math
from collections.abc import Iterator

import numpy as np

from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.probability import Calibration, decide
from svmcli.reports.curves import Curve

FOR_CLASSES = ("accuracy", "balanced_accuracy", "f1", "auc", "average_precision")
FOR_REGRESSION = ("rmse", "mae", "r2")
LOWER_IS_BETTER = ("rmse", "mae", "cost")


def measure(
    name: str,
    rule: DecisionRule,
    scores: Array,
    labels: Array,
    weights: Array | None = None,
    calibration: Calibration | None = None,
) -> float | None:
    """One of FOR_CLASSES or FOR_REGRESSION, or a calibration's `cost`, for rows held in memory."""
    if name in ("auc", "average_precision"):
        by_class = curves(rankings(rule, scores), labels, weights)
        areas = [getattr(curve, name) if curve else math.nan for curve in by_class]
        return headline_of(rule, np.array(areas))
    predicted = decide(rule, calibration, scores)
    if rule.scheme == "regress":
        errors = Errors()
        errors.add(labels, predicted, weights)
        return errors.figures()[name]
    counts = confusion(labels, predicted, rule.n_classes, weights)
    if name == "cost":
        total = total_cost(counts, None if calibration is None else calibration.miss_costs)
        return defined(_ratios(np.array(total), counts.sum()))
    if name == "f1":
        return headline_of(rule, f1_scores(counts))
    return accuracy(counts) if name == "accuracy" else balanced_accuracy(counts)


def positive_of(rule: DecisionRule) -> int | None:
    """The class that is looked for: the second of two, or a one-class model's outliers."""
    return {"binary": 1, "one-class": 0}.get(rule.scheme)


def headline_of(rule: DecisionRule, by_class: Array) -> float | None:
    """The positive class's figure; with more than two classes, their mean."""
    positive = positive_of(rule)
    return mean_of_defined(by_class) if positive is None else defined(by_class[positive])


def confusion(labels: Array, predicted: Array, classes: int, weights: Array | None = None) -> Array:
    """A row for each true class and a column for each predicted one."""
    return np.bincount(labels * classes + predicted, weights, classes**2).reshape(classes, classes)


def accuracy(counts: Array) -> float | None:
    return defined(_ratios(counts.trace(), counts.sum()))


def precisions(counts: Array) -> Array:
    return _ratios(counts.diagonal(), counts.sum(axis=0))


def recalls(counts: Array) -> Array:
    return _ratios(counts.diagonal(), counts.sum(axis=1))


def f1_scores(counts: Array) -> Array:
    return _ratios(2 * counts.diagonal(), counts.sum(axis=0) + counts.sum(axis=1))


def balanced_accuracy(counts: Array) -> float | None:
    return mean_of_defined(recalls(counts))


def total_cost(counts: Array, miss_costs: Array | None) -> float:
    missed = counts.sum(axis=1) - counts.diagonal()
    return float(missed.sum() if miss_costs is None else missed @ miss_costs)


def rankings(rule: DecisionRule, scores: Array) -> Array:
    """What AUC ranks rows by: the score, or each class's lead over its best rival."""
    if rule.n_functions == 1:
        return scores
    scores = rule.class_scores(scores)
    second, best = np.hsplit(np.partition(scores, -2, axis=1)[:, -2:], 2)
    return scores - np.where(scores == best, second, best)


def curves(ranks: Array, labels: Array, weights: Array | None = None) -> Iterator[Curve | None]:
    """Each class against the rest, from `rankings`. None where either side has no row."""
    if weights is not None and not weights.all():
        ranks, labels, weights = ranks[weights > 0], labels[weights > 0], weights[weights > 0]
    columns = [-ranks[:, 0], ranks[:, 0]] if ranks.shape[1] == 1 else ranks.T
    for label, column in enumerate(columns):
        own = labels == label
        yield Curve.of(column, own, weights) if own.any() and not own.all() else None


class Errors:
    """Regression errors. The targets' spread merges by Chan's formula, so offsets cost nothing."""

    def __init__(self) -> None:
        self.weight, self.mean, self.spread, self.squared, self.absolute = 0.0, 0.0, 0.0, 0.0, 0.0

    def add(self, targets: Array, predicted: Array, weights: Array | None = None) -> None:
        weights = np.ones(len(targets)) if weights is None else weights
        if not (weight := float(weights.sum())):
            return
        with np.errstate(over="ignore"):
            self.squared += float(weights @ (targets - predicted) ** 2)
            self.absolute += float(weights @ np.abs(targets - predicted))
            mean = float(targets[0] + weights @ (targets - targets[0]) / weight)
            self.spread += float(weights @ (targets - mean) ** 2)
        shift, share = mean - self.mean, weight / (self.weight + weight)
        self.spread += self.weight * share * shift * shift
        self.mean += shift * share
        self.weight += weight

    def figures(self) -> dict[str, float | None]:
        weight = self.weight or math.nan
        return {
            "rmse": defined(math.sqrt(self.squared / weight)),
            "mae": defined(self.absolute / weight),
            "r2": defined(1 - self.squared / (self.spread or math.nan)),
            "baseline_rmse": defined(math.sqrt(self.spread / weight)),
        }


def defined(value: float | Array) -> float | None:
    return float(value) if math.isfinite(value) else None


def _ratios(parts: Array, wholes: Array) -> Array:
    return parts / np.where(wholes > 0, wholes, np.nan)


def mean_of_defined(values: Array) -> float | None:
    values = values[np.isfinite(values)]
    return float(values.mean()) if len(values) else None
