"""The formulas of accuracy, F1, AUC and regression error. What is undefined is None."""

import math
from collections.abc import Iterator

import numpy as np

from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.probability import Calibration, decide
from svmcli.reports.curves import Curve
from svmcli.reports.intervals import Estimate, Z, of_mean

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
        return _headline(rule, np.array(areas))
    predicted = decide(rule, calibration, scores)
    if rule.scheme == "regress":
        errors = Errors()
        errors.add(labels, predicted, weights)
        return defined(errors.estimates()[name].value)
    counts = confusion(labels, predicted, rule.n_classes, weights)
    if name == "f1":
        return _headline(rule, f1_scores(counts))
    if name == "balanced_accuracy":
        return _mean_of_defined(recalls(counts))
    if name == "accuracy":
        return defined(_ratios(counts.trace(), counts.sum()))
    total = total_cost(counts, None if calibration is None else calibration.miss_costs)
    return defined(_ratios(np.array(total), counts.sum()))


def positive_of(rule: DecisionRule) -> int | None:
    """The class that is looked for: the second of two, or a one-class model's outliers."""
    return {"binary": 1, "one-class": 0}.get(rule.scheme)


def _headline(rule: DecisionRule, by_class: Array) -> float | None:
    """The positive class's figure; with more than two classes, their mean."""
    positive = positive_of(rule)
    return _mean_of_defined(by_class) if positive is None else defined(by_class[positive])


def confusion(labels: Array, predicted: Array, classes: int, weights: Array | None = None) -> Array:
    """A row for each true class and a column for each predicted one."""
    return np.bincount(labels * classes + predicted, weights, classes**2).reshape(classes, classes)


def precisions(counts: Array) -> Array:
    return _ratios(counts.diagonal(), counts.sum(axis=0))


def recalls(counts: Array) -> Array:
    return _ratios(counts.diagonal(), counts.sum(axis=1))


def f1_scores(counts: Array) -> Array:
    return _ratios(2 * counts.diagonal(), counts.sum(axis=0) + counts.sum(axis=1))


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
    """Regression errors, a chunk at a time.

    Each row has the terms (1, |e|, e^2, y, y^2). The sums of their products give every figure.
    """

    def __init__(self) -> None:
        self.origin: float | None = None  # y is measured from the first target, to keep its digits
        self.products = np.zeros((5, 5))

    @np.errstate(all="ignore")
    def add(self, targets: Array, predicted: Array, weights: Array | None = None) -> None:
        if self.origin is None and len(targets):
            self.origin = float(targets[0])
        errors = np.abs(targets - predicted)
        y = targets - (self.origin or 0)
        terms = np.array([np.ones(len(y)), errors, errors**2, y, y**2])
        self.products += (terms if weights is None else terms * weights) @ terms.T

    @np.errstate(all="ignore")
    def estimates(self) -> dict[str, Estimate]:
        sums = self.products[0]
        sums_of_squares = self.products.diagonal()
        count, (_, _, mse, mean, mean_square) = sums[0], sums / sums[0]
        variance = mean_square - mean**2
        unexplained = mse / variance
        # The delta method on log(unexplained): a row moves it by e^2/mse - (y - mean)^2/variance.
        influence = np.array([-(mean**2), 0, variance / mse, 2 * mean, -1]) / variance
        factor = np.exp(Z * np.sqrt(abs(influence @ self.products @ influence)) / count)
        return {
            "rmse": Estimate(*np.sqrt(of_mean(count, sums[2], sums_of_squares[2]))),
            "mae": of_mean(count, sums[1], sums_of_squares[1]),
            "r2": Estimate(1 - unexplained, 1 - unexplained * factor, 1 - unexplained / factor),
            "baseline_rmse": Estimate(np.sqrt(variance)),
        }


def defined(value: float | Array) -> float | None:
    return float(value) if math.isfinite(value) else None


def _ratios(parts: Array, wholes: Array) -> Array:
    return parts / np.where(wholes > 0, wholes, np.nan)


def _mean_of_defined(values: Array) -> float | None:
    values = values[np.isfinite(values)]
    return float(values.mean()) if len(values) else None
