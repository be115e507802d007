"""Gives a model probabilities and an operating point, learnt from rows it was not fitted to."""

from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError, UsageError, notices
from svmcli.io.names import quoted
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.model import Model
from svmcli.model.probability import LEAST_SLOPE, Calibration, fit_parameters, refuse_majority
from svmcli.reports import metrics
from svmcli.reports.curves import Curve
from svmcli.reports.loss import count_on_margin
from svmcli.runtime import Control
from svmcli.selection.folds import out_of_fold
from svmcli.selection.splits import most_folds
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset
from svmcli.training.backends.abilities import allows
from svmcli.training.classes import class_position, class_weights, classes_to_fit, rows_that_count
from svmcli.training.fit import fit_model

FOLDS = 5
TIED_SHARE, TIED_ROWS = 0.1, 10  # half a fold: chance puts far fewer held-out rows on the margin
NO_WEIGHT = 1e-6


def with_positive(data: Dataset, settings: Settings, asked_by: str | None = None) -> Settings:
    """Before any fit, check the choice of operating point and name the positive class.

    `asked_by` is another option that depends on that class, such as "--metric f1".
    """
    chosen = _chosen_option(settings)
    option = chosen or asked_by
    if option is None or settings.task != "classify":
        return settings
    totals = data.class_totals()
    classes = classes_to_fit(settings, data.schema.classes, totals)
    costly = [class_position(name, classes, "--miss-cost") for name in settings.miss_cost or ()]
    if len(classes) > 2:
        if chosen and not costly:
            raise UsageError(
                f"{chosen} needs two classes, and there are {len(classes)}. "
                "Use --miss-cost CLASS=K."
            )
        return settings
    if settings.positive is None and len(costly) == 1:
        settings = replace(settings, positive=classes[costly[0]])
        classes = classes_to_fit(settings, data.schema.classes, totals)
    if settings.positive is None:
        negative, positive = (totals[data.schema.classes.index(name)] for name in classes)
        if len(costly) < 2:  # two costs mean the same, whichever class is positive
            refuse_majority(option, classes, positive / (negative + positive))
    notices.info(f"Positive class: {quoted(classes[1])}.")
    return settings


def calibrate(model: Model, data: Dataset, settings: Settings, control: Control) -> Model:
    """With probabilities, which its predictions then follow.

    A model that can have no useful threshold is refitted with the squared hinge, unless the
    user chose the loss.
    """
    data = rows_that_count(data, model.schema.classes)
    assert data.labels is not None
    k = max(2, min(FOLDS, most_folds(data)))
    scores = out_of_fold(model, data, settings, k, control)
    rule = model.machine.rule
    if _chosen_option(settings) and _cannot_rank(model, scores, data.labels):
        tied = "With the hinge, many rows tie on the margin, and no threshold can tell them apart."
        smooth = replace(settings, loss="squared-hinge")
        if settings.loss is None and allows(smooth):
            notices.warning(f"{tied} Using --loss squared-hinge instead.")
            refitted = fit_model(data, smooth, control)
            return calibrate(replace(refitted, origin=model.origin), data, smooth, control)
        notices.warning(f"{tied} Try --loss squared-hinge.")
    calibration = fit_calibration(scores, data.labels, data.weights, rule, model.classes, settings)
    model = replace(model, calibration=calibration)
    if (calibration.parameters[: rule.n_classes] == LEAST_SLOPE).all():
        notices.warning(
            "On held-out rows the scores tell nothing about the class, so the probabilities "
            "hardly vary. Try --loss squared-hinge, `svm tune`, or more rows."
        )
    if _chosen_option(settings) and calibration.threshold is not None:
        counts = metrics.confusion(data.labels, model.decide(scores), 2, data.weights)
        recall, precision = metrics.recalls(counts)[1], metrics.precisions(counts)[1]
        right = f", at a precision of {precision:.0%}" if np.isfinite(precision) else ""
        notices.info(
            f"On held-out rows the threshold finds {recall:.0%} of "
            f"{quoted(model.classes[1])}{right}."
        )
    return model


def fit_calibration(
    scores: Array,
    labels: Array,
    weights: Array | None,
    rule: DecisionRule,
    classes: tuple[str, ...],
    settings: Settings,
) -> Calibration:
    """From out-of-fold scores. Row weights count in the probabilities; class weights do not."""
    totals = np.bincount(labels, weights, len(classes))
    costs = class_weights(settings, classes, totals)
    if settings.miss_cost:
        costs = np.ones(len(classes))
        for name, cost in settings.miss_cost.items():
            costs[class_position(name, classes, "--miss-cost")] = cost
    parameters = fit_parameters(rule, scores, labels, weights)
    calibration = Calibration(parameters, None if (costs == 1).all() else costs)
    if len(classes) > 2:
        return calibration
    threshold = settings.threshold
    if settings.recall or settings.precision:
        probabilities = calibration.probabilities(rule, scores)[:, 1]
        threshold = _threshold_on(Curve.of(probabilities, labels == 1, weights), settings)
    if threshold is None:
        threshold = float(costs[0] / costs.sum())
    return replace(calibration, threshold=threshold, positive_share=float(totals[1] / totals.sum()))


def _cannot_rank(model: Model, held_out: Array, labels: Array) -> bool:
    """A linear hinge often gives up on a rare class: in some fold, or at last, w is about 0."""
    machine = model.machine
    if machine.weights is None or machine.rule.squared:
        return False
    tied = count_on_margin(machine.rule, held_out, labels)
    return tied > max(TIED_SHARE * len(labels), TIED_ROWS) or machine.margin_norms.max() < NO_WEIGHT


def _threshold_on(curve: Curve, settings: Settings) -> float:
    """The highest that gives the recall, or the one of most recall that gives the precision."""
    if settings.recall:
        return curve.cut_below(int(np.argmax(curve.recall >= settings.recall)))
    precise = curve.precision >= settings.precision
    if not precise.any():
        raise SvmError(
            f"No threshold gives --precision {settings.precision:g} on held-out rows: the most is "
            f"{curve.precision.max():.3f}. Ask for less, or try `svm tune`."
        )
    return curve.cut_below(int(np.argmax(np.where(precise, curve.recall, -1))))


def _chosen_option(settings: Settings) -> str | None:
    values = {
        "--miss-cost": settings.miss_cost or None,
        "--threshold": settings.threshold,
        "--recall": settings.recall,
        "--precision": settings.precision,
    }
    return next((option for option, value in values.items() if value is not None), None)
