"""Rows ready for a fit, and the settings that depend on them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.kernels.features import Array, Features
from svmcli.kernels.gamma import usual_gamma
from svmcli.settings import KERNELS_THAT_USE, Settings
from svmcli.table.dataset import Dataset
from svmcli.table.encoder import Encoder
from svmcli.table.labels import find_class
from svmcli.training.backends import default_scheme


@dataclass(frozen=True, eq=False)
class Examples:
    features: Features
    labels: Array | None  # positions in `classes`, or regression targets
    weights: Array | None  # all above 0
    rows: Array  # counted from 1
    classes: tuple[str, ...]  # empty unless classifying
    relevance: Array | None = None  # of each feature, once it is learnt

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def class_totals(self) -> Array:
        if self.labels is None or not self.classes:
            return np.empty(0)
        return np.bincount(self.labels, self.weights, len(self.classes))


def resolve(settings: Settings, examples: Examples) -> Settings:
    """The settings with everything chosen that was left open."""
    weights, C, epsilon, nu = examples.row_weights, settings.C, settings.epsilon, settings.nu
    if settings.task == "regress":
        assert examples.labels is not None
        mean = np.average(examples.labels, weights=weights)
        deviation = float(np.average((examples.labels - mean) ** 2, weights=weights)) ** 0.5 or 1.0
        C = C or (1.0 if settings.loss == "squared-hinge" else deviation)
        epsilon = 0.1 * deviation if epsilon is None else epsilon
    elif settings.task == "one-class":
        nu = nu or 0.1
    gamma = settings.gamma
    if isinstance(gamma, str) and settings.kernel in KERNELS_THAT_USE["gamma"]:
        gamma = usual_gamma(settings, examples.features, weights)
    # Without a constant, a polynomial has no terms of lower degree, so an even one is symmetric.
    coef0 = float(settings.kernel == "poly") if settings.coef0 is None else settings.coef0
    settings = replace(settings, C=C, epsilon=epsilon, nu=nu, gamma=gamma, coef0=coef0)
    return resolve_cost(settings, float(weights.sum()))


def resolve_cost(settings: Settings, total_weight: float) -> Settings:
    C = 1 / (2 * total_weight * settings.lam) if settings.lam else float(settings.C or 1)
    scheme = settings.multiclass or default_scheme(settings)
    return replace(
        settings, C=C, lam=None, multiclass=scheme if settings.task == "classify" else None
    )


def class_weights(settings: Settings, classes: tuple[str, ...], totals: Array) -> Array:
    """One for each class, given the classes' summed row weights."""
    weights = np.ones(len(classes))
    if isinstance(settings.class_weight, dict):
        for name, weight in settings.class_weight.items():
            if weight or find_class(name, classes) is not None:  # weight 0 has removed it
                weights[class_position(name, classes, "--class-weight")] = weight
    elif settings.class_weight:
        np.divide(totals.sum() / np.count_nonzero(totals), totals, out=weights, where=totals > 0)
    return weights


def class_position(name: str, classes: tuple[str, ...], option: str) -> int:
    position = find_class(name, classes)
    if position is None:
        listed = ", ".join(map(repr, classes[:20]))
        raise SvmError(f"{option} names {name!r}, which is not a class. The classes are {listed}.")
    return position


def prepare(data: Dataset, settings: Settings) -> tuple[Encoder, Examples]:
    """Encode the rows that count. Those of weight 0 have no say, not even in the scaling."""
    counts = np.ones(len(data), bool) if data.weights is None else data.weights > 0
    if settings.task == "classify":
        assert data.labels is not None
        classes = data.schema.classes
        kept = classes_to_fit(
            settings, classes, np.bincount(data.labels, data.weights, len(classes))
        )
        data = data.with_classes(kept)
        assert data.labels is not None
        counts &= data.labels >= 0
    if not counts.any():
        raise SvmError("No row has a weight above 0.")
    data = data if counts.all() else data.take(np.flatnonzero(counts))
    encoder, features = Encoder.fit_encode(data, settings)
    labels = None if settings.task == "one-class" else data.labels
    classes = data.schema.classes if settings.task == "classify" else ()
    return encoder, Examples(features, labels, data.weights, data.rows, classes)


def classes_to_fit(settings: Settings, classes: tuple[str, ...], totals: Array) -> tuple[str, ...]:
    """Those with any weight; of two, the positive one last."""
    for name in settings.class_weight if isinstance(settings.class_weight, dict) else ():
        class_position(name, classes, "--class-weight")
    counted = totals * class_weights(settings, classes, totals) > 0
    kept = tuple(compress(classes, counted))
    if len(kept) < 2:
        found = f"only {kept[0]!r}" if kept else "none"
        raise SvmError(
            f"Training needs at least two classes, but the rows that count have {found}. "
            "Check --target, or use --task one-class to find outliers."
        )
    for name in compress(classes, ~counted):
        notices.warning(f"Class {name!r} has weight 0, so the model will never predict it.")
    if settings.positive is None:
        return kept
    if len(kept) > 2:
        raise SvmError(f"--positive needs two classes, but there are {len(kept)}.")
    return kept if class_position(settings.positive, kept, "--positive") else kept[::-1]
