"""Which classes a fit has, in what order, and with what weights."""

from itertools import compress

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.kernels.features import Array
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset
from svmcli.table.labels import find_class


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


def rows_that_count(data: Dataset, classes: tuple[str, ...]) -> Dataset:
    """The rows that take part in a fit to these classes, if any, labelled by them."""
    if classes:
        data = data.with_classes(classes)
        data = data.where(np.asarray(data.labels) >= 0)
    return data.with_weight()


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
