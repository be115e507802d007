"""Scores of rows that the model, and its preprocessing, never saw."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.kernels.definitions import KernelFunction
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.model import Model
from svmcli.runtime import Control, quietly
from svmcli.selection.splits import assign_folds
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset, positions
from svmcli.table.labels import find_class
from svmcli.training.fit import fit_model


@dataclass(frozen=True)
class Fold:
    training: Dataset  # knows only the classes that its rows hold
    held_out: Dataset
    settings: Settings  # name no class that `training` lacks

    @staticmethod
    def of(data: Dataset, held_out: Array, settings: Settings) -> Fold:
        """Split the rows by a mask. The positive class must already be the data's second."""
        training = data.where(~held_out)
        settings = replace(settings, positive=None)
        if settings.task == "classify":
            everyone = data.schema.classes
            totals = training.class_totals()
            training = training.where(totals[training.labels] > 0)
            training = training.with_classes([everyone[i] for i in np.flatnonzero(totals)])
            if len(classes := training.schema.classes) < 2:
                raise SvmError(
                    f"Holding out one fold leaves only the class {classes[0]!r} to train on. Folds "
                    "need two classes that each have two rows or more (with --group, two groups)."
                )
            if isinstance(weights := settings.class_weight, dict):
                kept = (name for name in weights if find_class(name, classes) is not None)
                settings = replace(settings, class_weight={name: weights[name] for name in kept})
        return Fold(training, data.where(held_out), settings)


def out_of_fold(model: Model, data: Dataset, settings: Settings, k: int, control: Control) -> Array:
    """Each row's scores from a fit to the other folds, in the form of `model`'s own scores.

    The data must be labelled by the model's classes.
    """
    folds = assign_folds(data, k, settings.seed)
    machine = model.machine
    job = partial(_score_fold, data, folds, settings, machine.rule, machine.kernel_function)
    with quietly():
        results = control.jobs(job, range(k))
    scores = np.empty((len(data), machine.rule.n_functions))
    for number, (fold_scores, _) in enumerate(results):
        scores[folds == number] = fold_scores
    if unfinished := sum(stopped for _, stopped in results):
        notices.warning(
            f"{unfinished} of the {k} folds stopped before --tol, so the held-out scores are "
            "those of unfinished models. Allow more time with --time-limit, or lower -C."
        )
    return scores


def widen(scores: Array, known: Array, rule: DecisionRule) -> Array:
    """A fold's scores as `rule` wants them: a class that is not `known` loses by a full margin."""
    if rule.scheme == "regress" or len(known) in (0, rule.n_classes):
        return scores
    if rule.scheme == "ovo":
        is_known = np.isin(rule.pairs, known)
        wide = np.tile(is_known @ [-1.0, 1.0], (len(scores), 1))
        wide[:, is_known.all(axis=1)] = scores
        return wide
    if len(known) == 2:
        scores = np.hstack([-scores, scores]) * (1 if rule.scheme == "ovr" else rule.delta / 2)
    losing = np.minimum(scores.min(axis=1, keepdims=True), 0) - rule.delta
    wide = np.repeat(losing, rule.n_classes, axis=1)
    wide[:, known] = scores
    return wide


def known_classes(fitted: tuple[str, ...], classes: tuple[str, ...]) -> Array:
    """Where the classes of a fold's fit stand among the data's."""
    return positions(fitted, classes)[:-1]


def _score_fold(
    data: Dataset,
    folds: Array,
    settings: Settings,
    rule: DecisionRule,
    kernel_function: KernelFunction | None,
    number: int,
    control: Control,
) -> tuple[Array, bool]:
    fold = Fold.of(data, folds == number, settings)
    model = fit_model(fold.training, fold.settings, control, kernel_function=kernel_function)
    scores = model.score_rows(fold.held_out, control)
    scores = widen(scores, known_classes(model.schema.classes, data.schema.classes), rule)
    return scores, model.machine.certificate.stopped_early
