"""The formulas of accuracy, F1, AUC and regression error. What is undefined is None."""

import math

import numpy as np

from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule

FOR_CLASSES = ("accuracy", "balanced_accuracy", "f1", "auc")
FOR_REGRESSION = ("rmse", "mae", "r2")
LOWER_IS_BETTER = ("rmse", "mae")


def measure(
    name: str, rule: DecisionRule, scores: Array, labels: Array, weights: Array | None = None
) -> float | None:
    """One of FOR_CLASSES or FOR_REGRESSION, for rows held in memory."""
    if name == "auc":
        return auc([(rankings(rule, scores), labels)], weights)
    if rule.scheme == "regress":
        errors = Errors()
        errors.add(labels, rule.predict(scores), weights)
        return errors.figures()[name]
    counts = confusion(labels, rule.predict(scores), rule.n_classes, weights)
    return {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy, "f1": f1}[name](counts)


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
    return _mean_of_defined(recalls(counts))


def f1(counts: Array) -> float | None:
    """Of the positive class; with more than two, the mean over classes."""
    return _mean_of_defined(f1_scores(counts)[1 if len(counts) == 2 else 0 :])


def rankings(rule: DecisionRule, scores: Array) -> Array:
    """What AUC ranks rows by: the score, or each class's lead over its best rival."""
    if rule.n_functions == 1:
        return scores
    scores = rule.class_scores(scores)
    second, best = np.hsplit(np.partition(scores, -2, axis=1)[:, -2:], 2)
    return scores - np.where(scores == best, second, best)


def auc(parts: list[tuple[Array, Array]], weights: Array | None = None) -> float | None:
    """From chunks of rankings and labels. Of many classes, the mean of each against the rest."""
    labels = np.concatenate([labels for _, labels in parts])
    width, areas = parts[0][0].shape[1], []
    for column, label in enumerate(range(width) if width > 1 else [1]):
        own = labels == label
        if own.any() and not own.all():
            positives = np.concatenate([ranks[held == label, column] for ranks, held in parts])
            negatives = np.concatenate([ranks[held != label, column] for ranks, held in parts])
            if weights is None:
                areas.append(_area(positives, negatives))
            else:
                areas.append(_weighted_area(positives, negatives, weights[own], weights[~own]))
    return _mean_of_defined(np.array(areas))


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


def _area(positives: Array, negatives: Array) -> float:
    """The chance that a positive outranks a negative, ties counting half. Sorts in place."""
    positives.sort()
    negatives.sort()
    wins = 0
    for start in range(0, len(positives), 2**18):
        part = positives[start : start + 2**18]
        wins += int((negatives.searchsorted(part) + negatives.searchsorted(part, "right")).sum())
    return wins / (2 * len(positives) * len(negatives))


def _weighted_area(positives: Array, negatives: Array, ours: Array, theirs: Array) -> float:
    order = negatives.argsort()
    ranked, below = negatives[order], np.append(0, theirs[order].cumsum())
    wins = below[ranked.searchsorted(positives)] + below[ranked.searchsorted(positives, "right")]
    return float(_ratios(ours @ wins, 2 * ours.sum() * below[-1]))


def _ratios(parts: Array, wholes: Array) -> Array:
    return parts / np.where(wholes > 0, wholes, np.nan)


def _mean_of_defined(values: Array) -> float | None:
    values = values[np.isfinite(values)]
    return float(values.mean()) if len(values) else None
