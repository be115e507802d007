"""How well a model predicts labelled rows. Every row counts once, whatever its weight."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.model import Model
from svmcli.model.probability import Calibration, decide
from svmcli.reports import intervals, metrics
from svmcli.reports.loss import count_on_margin
from svmcli.runtime import Control
from svmcli.table.dataset import Dataset
from svmcli.table.labels import sort_classes

Figures = dict[str, Any]

AUC_CELLS = 2**24  # scores kept for a multi-class AUC; two classes keep one a row, without limit
SMALLEST_PROBABILITY = 1e-15
THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
SCORE_THRESHOLDS = (-1.0, -0.5, 0.0, 0.5, 1.0)  # from one edge of the margin to the other


def evaluate(model: Model, chunks: Iterable[Dataset], control: Control | None = None) -> Figures:
    return figures_of(model, model.score_chunks(chunks, control))


def figures_of(
    model: Model, scored: Iterable[tuple[Dataset, Array]], positive: int | None = None
) -> Figures:
    """The scores may be the model's own, or held-out ones."""
    tally = Tally(model.machine.rule, model.classes, model.calibration, positive)
    for data, scores in scored:
        tally.add(scores, data.labels)
    return tally.figures()


def evaluate_predictions(model: Model, data: Dataset, control: Control) -> Figures:
    """Only the figures that need no exact scores, which is quicker."""
    tally = Tally(model.machine.rule, model.classes, model.calibration, exact=False)
    for part, scores in model.score_chunks([data], control, exact=False):
        tally.add(scores, part.labels)
    return tally.figures()


class Tally:
    """Takes scores a chunk at a time, and gives the figures of all of them."""

    def __init__(
        self,
        rule: DecisionRule,
        classes: tuple[str, ...],
        calibration: Calibration | None = None,
        positive: int | None = None,
        exact: bool = True,
    ) -> None:
        self.rule, self.classes, self.calibration, self.exact = rule, classes, calibration, exact
        self.positive = metrics.positive_of(rule) if positive is None else positive
        self.rows, self.outliers, self.on_margin = 0, 0, 0
        self.confusion = np.zeros((len(classes), len(classes)), np.int64)
        self.ranked: list[tuple[Array, Array]] = []
        self.means: dict[str, intervals.Mean] = defaultdict(intervals.Mean)
        self.errors, self.r2 = metrics.Errors(), intervals.R2()
        self.thresholds = None
        if exact and rule.scheme == "binary" and self.positive is not None:
            self.thresholds = Thresholds(calibration, self.positive)

    @np.errstate(over="ignore", invalid="ignore")  # a figure that overflows is left undefined
    def add(self, scores: Array, labels: Array | None) -> None:
        if not len(scores):
            return
        predicted = decide(self.rule, self.calibration, scores)
        self.rows += len(scores)
        if self.exact:
            losses = self.rule.losses(scores, predicted if labels is None else labels)
            self.means["mean_loss"].add(losses)
        if self.rule.scheme == "one-class":
            self.outliers += int((predicted == 0).sum())
        if labels is None:
            return
        if self.rule.scheme == "regress":
            self.errors.add(labels, predicted)
            self.r2.add(labels, labels - predicted)
            self.means["mae"].add(np.abs(labels - predicted))
            self.means["mse"].add((labels - predicted) ** 2)
        else:
            self._add_classes(scores, labels, predicted)

    def figures(self) -> Figures:
        if not self.rows:
            raise SvmError("There are no labelled rows to evaluate.")
        figures: Figures = {"rows": self.rows}
        bounds: dict[str, intervals.Interval] = {}
        if self.rule.scheme == "one-class":
            figures |= {"outliers": self.outliers, "outlier_share": self.outliers / self.rows}
            bounds["outlier_share"] = self._interval_of(self.outliers)
        if self.confusion.any():
            self._count_classes(figures, bounds)
        for name, mean in self.means.items():
            figures[name], bounds[name] = mean.value, mean.interval
        if self.rule.scheme == "regress":
            figures |= self.errors.figures()
            del figures["mse"]
            low, high = bounds.pop("mse")
            bounds |= {"rmse": (math.sqrt(low), math.sqrt(high)), "r2": self.r2.interval}
        if self.thresholds is not None:
            figures |= self.thresholds.figures()
        known = {name: list(ends) for name, ends in bounds.items() if np.isfinite(ends).all()}
        return figures | {"intervals": known}

    def _add_classes(self, scores: Array, labels: Array, predicted: Array) -> None:
        self.confusion += metrics.confusion(labels, predicted, len(self.classes))
        self.on_margin += count_on_margin(self.rule, scores, labels)
        if self._keeps_ranks:
            compact = labels.astype(np.min_scalar_type(len(self.classes)))
            self.ranked.append((metrics.rankings(self.rule, scores), compact))
        elif self.ranked:
            notices.info("AUC is left out: it would hold too many scores in memory.")
            self.ranked.clear()
        if self.thresholds is not None:
            self.thresholds.add(scores, labels, predicted)
        if self.calibration is None:
            return
        probabilities = self.calibration.probabilities(self.rule, scores)
        own = probabilities[np.arange(len(labels)), labels]
        squares = np.maximum((probabilities**2).sum(axis=1) + 1 - 2 * own, 0)
        self.means["log_loss"].add(-np.log(np.maximum(own, SMALLEST_PROBABILITY)))
        self.means["brier"].add(squares / 2 if len(self.classes) == 2 else squares)
        if (costs := self.calibration.miss_costs) is not None:
            self.means["mean_cost"].add(np.where(predicted == labels, 0, costs[labels]))

    @property
    def _keeps_ranks(self) -> bool:
        classes = len(self.classes)
        return self.exact and (classes == 2 or self.rows * classes <= AUC_CELLS)

    def _count_classes(self, figures: Figures, bounds: dict[str, intervals.Interval]) -> None:
        confusion, sizes = self.confusion, self.confusion.sum(axis=1)
        figures |= {
            "correct": int(confusion.trace()),
            "on_margin": self.on_margin,
            "accuracy": metrics.accuracy(confusion),
            "baseline_accuracy": float(sizes.max() / self.rows),
            "balanced_accuracy": metrics.balanced_accuracy(confusion),
        }
        bounds["accuracy"] = self._interval_of(figures["correct"])
        bounds["balanced_accuracy"] = intervals.of_shares(metrics.recalls(confusion), sizes)
        by_class = {
            "precision": metrics.precisions(confusion),
            "recall": metrics.recalls(confusion),
            "f1": metrics.f1_scores(confusion),
        }
        if self.exact:
            by_class["average_precision"] = self._rank_classes(figures, bounds)
        classes = sort_classes(self.classes)
        order = [self.classes.index(name) for name in classes]
        figures |= {
            "positive": None if self.positive is None else self.classes[self.positive],
            "classes": list(classes),
            "per_class": [
                {"label": self.classes[label], "rows": int(sizes[label])}
                | {name: metrics.defined(values[label]) for name, values in by_class.items()}
                for label in order
            ],
            "confusion": confusion[np.ix_(order, order)].tolist(),
        }

    def _rank_classes(self, figures: Figures, bounds: dict[str, intervals.Interval]) -> Array:
        """Adds the figures that judge the ranking, and gives each class's average precision."""
        areas, behind_areas, precisions = np.full((3, len(self.classes)), np.nan)
        if self.ranked:
            ranks, labels = map(np.concatenate, zip(*self.ranked, strict=True))
            for label, curve in enumerate(metrics.curves(ranks, labels)):
                if curve is not None:
                    areas[label], precisions[label] = curve.auc, curve.average_precision
                    behind_areas[label] = intervals.rows_behind_auc(curve)
        counted = slice(None) if self.positive is None else slice(self.positive, self.positive + 1)
        for name, shares, counts in (
            ("auc", areas, behind_areas),
            ("average_precision", precisions, self.confusion.sum(axis=1)),
        ):
            figures[name] = metrics.mean_of_defined(shares[counted])
            if figures[name] is not None:
                bounds[name] = intervals.of_shares(shares[counted], counts[counted], shared=True)
        return precisions

    def _interval_of(self, count: int) -> intervals.Interval:
        return intervals.of_shares(np.array([count / self.rows]), np.array([self.rows]))


class Thresholds:
    """What a model of two classes does at its own threshold, and would do at a few others.

    They are probabilities of the positive class, or scores if the model has no probabilities.
    """

    def __init__(self, calibration: Calibration | None, positive: int) -> None:
        self.calibration, self.positive, self.own = calibration, positive, 0.0
        if calibration is not None:
            own = 0.5 if calibration.threshold is None else calibration.threshold
            self.own = own if positive == 1 else round(1 - own, 12)
        usual = SCORE_THRESHOLDS if calibration is None else THRESHOLDS
        self.confusions = {cut: np.zeros((2, 2), np.int64) for cut in sorted({*usual, self.own})}

    def add(self, scores: Array, labels: Array, predicted: Array) -> None:
        if self.calibration is None:
            values = scores[:, 0] if self.positive == 1 else -scores[:, 0]
        else:
            values = self.calibration.probabilities(DecisionRule("binary"), scores)[
                :, self.positive
            ]
        for cut, counts in self.confusions.items():
            called = np.where(values >= cut, self.positive, 1 - self.positive)
            counts += metrics.confusion(labels, predicted if cut == self.own else called, 2)

    def figures(self) -> Figures:
        costs = None if self.calibration is None else self.calibration.miss_costs
        entries = []
        for cut, counts in self.confusions.items():
            entry = {
                "threshold": cut,
                "flagged": int(counts[:, self.positive].sum()),
                "precision": metrics.defined(metrics.precisions(counts)[self.positive]),
                "recall": metrics.defined(metrics.recalls(counts)[self.positive]),
            }
            if costs is not None:
                entry["total_cost"] = metrics.total_cost(counts, costs)
            entries.append(entry)
        return {"threshold": self.own, "thresholds": entries}
