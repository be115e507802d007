"""How well a model predicts labelled rows. Every row counts once, whatever its weight."""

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
from svmcli.reports.intervals import Estimate
from svmcli.reports.loss import count_on_margin
from svmcli.table.dataset import Dataset
from svmcli.table.labels import sort_classes

Figures = dict[str, Any]

AUC_CELLS = 2**24  # scores kept for a multi-class AUC; two classes keep one a row, without limit
SMALLEST_PROBABILITY = 1e-15
THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)
SCORE_THRESHOLDS = (-1.0, -0.5, 0.0, 0.5, 1.0)  # from one edge of the margin to the other


def figures_of(
    model: Model,
    scored: Iterable[tuple[Dataset, Array]],
    positive: int | None = None,
    exact: bool = True,
) -> Figures:
    """The scores may be the model's own, or held-out ones. Some figures need `exact` ones."""
    tally = Tally(model.machine.rule, model.classes, model.calibration, positive, exact)
    for data, scores in scored:
        tally.add(scores, data.labels)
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
        self.ranked: list[tuple[Array, Array]] = []  # each chunk's `metrics.rankings` and labels
        self.sums: dict[str, Array] = defaultdict(lambda: np.zeros(3))  # for `intervals.of_mean`
        self.errors = metrics.Errors()

    @np.errstate(over="ignore", invalid="ignore")  # a figure that overflows is left undefined
    def add(self, scores: Array, labels: Array | None) -> None:
        """Only the rows of a one-class model may lack labels."""
        if not len(scores):
            return
        predicted = decide(self.rule, self.calibration, scores)
        self.rows += len(scores)
        if self.exact:
            losses = self.rule.losses(scores, predicted if labels is None else labels)
            self._add_to_mean("mean_loss", losses)
        if self.rule.scheme == "one-class":
            self.outliers += int((predicted == 0).sum())
        if labels is None:
            return
        if self.rule.scheme == "regress":
            self.errors.add(labels, predicted)
        else:
            self._add_classes(scores, labels, predicted)

    def figures(self) -> Figures:
        if not self.rows:
            raise SvmError("There are no labelled rows to evaluate.")
        figures: Figures = {"rows": self.rows}
        if self.rule.scheme == "one-class":
            figures["outliers"] = self.outliers
            figures["outlier_share"] = intervals.of_count(self.outliers, self.rows)
        if self.rule.scheme == "regress":
            figures |= self.errors.estimates()
        elif self.confusion.any():
            figures |= self._class_figures()
        for name, sums in self.sums.items():
            figures[name] = intervals.of_mean(*sums.tolist())
        return _with_intervals_apart(figures)

    def _add_to_mean(self, name: str, values: Array) -> None:
        self.sums[name] += len(values), values.sum(), values @ values

    def _add_classes(self, scores: Array, labels: Array, predicted: Array) -> None:
        classes = len(self.classes)
        self.confusion += metrics.confusion(labels, predicted, classes)
        self.on_margin += count_on_margin(self.rule, scores, labels)
        if self.exact and (classes == 2 or self.rows * classes <= AUC_CELLS):
            compact = labels.astype(np.min_scalar_type(classes))
            self.ranked.append((metrics.rankings(self.rule, scores), compact))
        elif self.ranked:
            notices.info("AUC is left out: it would hold too many scores in memory.")
            self.ranked.clear()
        if self.calibration is None:
            return
        probabilities = self.calibration.probabilities(self.rule, scores)
        own = probabilities[np.arange(len(labels)), labels]
        squares = np.maximum((probabilities**2).sum(axis=1) + 1 - 2 * own, 0)
        self._add_to_mean("log_loss", -np.log(np.maximum(own, SMALLEST_PROBABILITY)))
        self._add_to_mean("brier", squares / 2 if classes == 2 else squares)
        if (costs := self.calibration.miss_costs) is not None:
            self._add_to_mean("mean_cost", np.where(predicted == labels, 0, costs[labels]))

    def _class_figures(self) -> Figures:
        confusion = self.confusion
        sizes = self.confusion.sum(axis=1)
        correct = int(confusion.trace())
        by_class = {
            "precision": metrics.precisions(confusion),
            "recall": metrics.recalls(confusion),
            "f1": metrics.f1_scores(confusion),
        }
        figures: Figures = {
            "correct": correct,
            "on_margin": self.on_margin,
            "accuracy": intervals.of_count(correct, self.rows),
            "baseline_accuracy": float(sizes.max() / self.rows),
            "balanced_accuracy": intervals.of_shares(by_class["recall"], sizes),
        }
        if self.exact:
            areas, rows_behind_areas, by_class["average_precision"] = self._ranking_by_class()
            figures["auc"] = self._headline(areas, rows_behind_areas)
            figures["average_precision"] = self._headline(by_class["average_precision"], sizes)
        if self.exact and self.rule.scheme == "binary":
            figures |= self._thresholds()
        classes = sort_classes(self.classes)
        order = [self.classes.index(name) for name in classes]
        return figures | {
            "positive": None if self.positive is None else self.classes[self.positive],
            "classes": list(classes),
            "per_class": [
                {"label": self.classes[label], "rows": int(sizes[label])}
                | {name: metrics.defined(values[label]) for name, values in by_class.items()}
                for label in order
            ],
            "confusion": confusion[np.ix_(order, order)].tolist(),
        }

    def _ranking_by_class(self) -> Array:
        """Three rows: each class's AUC, the rows behind that AUC, and its average precision."""
        table = np.full((3, len(self.classes)), np.nan)
        if self.ranked:
            ranks, labels = map(np.concatenate, zip(*self.ranked, strict=True))
            for label, curve in enumerate(metrics.curves(ranks, labels)):
                if curve is not None:
                    behind = intervals.rows_behind_auc(curve)
                    table[:, label] = curve.auc, behind, curve.average_precision
        return table

    def _headline(self, shares: Array, counts: Array) -> Estimate:
        """The positive class's share; with more than two classes, their mean."""
        counted = slice(None) if self.positive is None else [self.positive]
        return intervals.of_shares(shares[counted], counts[counted], shared=True)

    def _thresholds(self) -> Figures:
        """What a model of two classes does at its own threshold, and would do at a few others.

        They are probabilities of the positive class, or scores if the model has no probabilities.
        """
        calibration, positive = self.calibration, self.positive
        assert positive is not None
        scores, labels = map(np.concatenate, zip(*self.ranked, strict=True))
        if calibration is None:
            values = scores[:, 0] if positive == 1 else -scores[:, 0]
            usual, own = SCORE_THRESHOLDS, 0.0
        else:
            values = calibration.probabilities(self.rule, scores)[:, positive]
            usual = THRESHOLDS
            own = 0.5 if calibration.threshold is None else calibration.threshold
            if positive == 0:  # the model's threshold is of the second class
                own = round(1 - own, 12)
        entries = []
        for cut in sorted({*usual, own}):
            called = np.where(values >= cut, positive, 1 - positive)
            counts = self.confusion if cut == own else metrics.confusion(labels, called, 2)
            entry = {
                "threshold": cut,
                "flagged": int(counts[:, positive].sum()),
                "precision": metrics.defined(metrics.precisions(counts)[positive]),
                "recall": metrics.defined(metrics.recalls(counts)[positive]),
            }
            if calibration is not None and calibration.miss_costs is not None:
                entry["total_cost"] = metrics.total_cost(counts, calibration.miss_costs)
            entries.append(entry)
        return {"threshold": own, "thresholds": entries}


def _with_intervals_apart(figures: Figures) -> Figures:
    """Each estimate becomes its value, and its ends go under `intervals` if they are known."""
    plain, bounds = dict(figures), {}
    for name, figure in figures.items():
        if isinstance(figure, Estimate):
            plain[name] = metrics.defined(figure.value)
            if np.isfinite(figure).all():
                bounds[name] = [float(figure.low), float(figure.high)]
    return plain | {"intervals": bounds}
