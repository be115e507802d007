"""How well a model predicts labelled rows. Every row counts once, whatever its weight."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.model import Model
from svmcli.model.probability import Calibration, decide
from svmcli.reports import metrics
from svmcli.runtime import Control
from svmcli.table.dataset import Dataset
from svmcli.table.labels import sort_classes

Figures = dict[str, Any]

AUC_CELLS = 2**24  # scores kept for a multi-class AUC; two classes keep one a row, without limit
SMALLEST_PROBABILITY = 1e-15


def evaluate(model: Model, chunks: Iterable[Dataset], control: Control | None = None) -> Figures:
    return figures_of(model, model.score_chunks(chunks, control))


def figures_of(model: Model, scored: Iterable[tuple[Dataset, Array]]) -> Figures:
    """The scores may be the model's own, or held-out ones."""
    tally = Tally(model.machine.rule, model.classes, model.calibration)
    for data, scores in scored:
        tally.add(scores, data.labels)
    return tally.figures()


def evaluate_predictions(model: Model, data: Dataset, control: Control) -> Figures:
    """Only the figures that need no exact scores, which is quicker."""
    tally = Tally(model.machine.rule, model.classes, model.calibration, auc=False)
    for part, scores in model.score_chunks([data], control, exact=False):
        tally.add(scores, part.labels)
    figures = tally.figures()
    return {name: value for name, value in figures.items() if name not in ("auc", "mean_loss")}


class Tally:
    """Takes scores a chunk at a time, and gives the figures of all of them."""

    def __init__(
        self,
        rule: DecisionRule,
        classes: tuple[str, ...],
        calibration: Calibration | None = None,
        auc: bool = True,
    ) -> None:
        self.rule, self.classes, self.calibration = rule, classes, calibration
        self.rows, self.loss, self.outliers = 0, 0.0, 0
        self.confusion = np.zeros((len(classes), len(classes)), np.int64)
        self.ranked: list[tuple[Array, Array]] | None = [] if auc else None
        self.probability_sums: dict[str, float] = {}
        self.errors = metrics.Errors()

    def add(self, scores: Array, labels: Array | None) -> None:
        if not len(scores):
            return
        predicted = decide(self.rule, self.calibration, scores)
        self.rows += len(scores)
        self.loss += self.rule.losses(scores, predicted if labels is None else labels).sum()
        if self.rule.scheme == "one-class":
            self.outliers += int((predicted == 0).sum())
        if labels is None:
            return
        if self.rule.scheme == "regress":
            self.errors.add(labels, predicted)
            return
        self.confusion += metrics.confusion(labels, predicted, len(self.classes))
        self._keep_for_auc(scores, labels)
        if self.calibration is not None:
            probabilities = self.calibration.probabilities(self.rule, scores)
            own = probabilities[np.arange(len(labels)), labels]
            squares = np.vdot(probabilities, probabilities) + (1 - 2 * own).sum()
            sums = {
                "log_loss": -np.log(np.maximum(own, SMALLEST_PROBABILITY)).sum(),
                "brier": squares / 2 if len(self.classes) == 2 else squares,
            }
            for name, value in sums.items():
                self.probability_sums[name] = self.probability_sums.get(name, 0.0) + value

    def figures(self) -> Figures:
        if not self.rows:
            raise SvmError("There are no labelled rows to evaluate.")
        figures: Figures = {"rows": self.rows}
        if self.rule.scheme == "regress":
            figures |= self.errors.figures()
        if self.rule.scheme == "one-class":
            figures |= {"outliers": self.outliers, "outlier_share": self.outliers / self.rows}
        if self.confusion.any():
            figures |= self._class_figures()
        means = {"mean_loss": self.loss, **self.probability_sums}
        return figures | {name: float(total) / self.rows for name, total in means.items()}

    def _class_figures(self) -> Figures:
        classes, confusion = sort_classes(self.classes), self.confusion
        order = [self.classes.index(name) for name in classes]
        shares = {
            "precision": metrics.precisions(confusion),
            "recall": metrics.recalls(confusion),
            "f1": metrics.f1_scores(confusion),
        }
        per_class = [
            {"label": self.classes[label], "rows": int(confusion[label].sum())}
            | {name: metrics.defined(values[label]) for name, values in shares.items()}
            for label in order
        ]
        return {
            "correct": int(confusion.trace()),
            "accuracy": metrics.accuracy(confusion),
            "baseline_accuracy": float(confusion.sum(axis=1).max() / self.rows),
            "balanced_accuracy": metrics.balanced_accuracy(confusion),
            "auc": None if self.ranked is None else metrics.auc(self.ranked),
            "classes": list(classes),
            "per_class": per_class,
            "confusion": confusion[np.ix_(order, order)].tolist(),
        }

    def _keep_for_auc(self, scores: Array, labels: Array) -> None:
        if self.ranked is None:
            return
        if len(self.classes) > 2 and self.rows * len(self.classes) > AUC_CELLS:
            notices.info("AUC is left out: it would hold too many scores in memory.")
            self.ranked = None
        else:
            compact = labels.astype(np.min_scalar_type(len(self.classes)))
            self.ranked.append((metrics.rankings(self.rule, scores), compact))
