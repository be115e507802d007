"""A random sample of rows that leaves no class out."""

import numpy as np

from svmcli.kernels.features import Array

FEWEST_OF_A_CLASS = 10


def even_rows(count: int, labels: Array | None, n_classes: int, wanted: int) -> Array:
    """The positions of about `wanted` of `count` rows, ascending. Each class keeps its share."""
    order = np.random.default_rng(0).permutation(count)
    if labels is None or not n_classes:
        return np.sort(order[:wanted])
    order = order[labels[order].argsort(kind="stable")]
    sizes = np.bincount(labels, minlength=n_classes)
    kept = np.maximum(np.round(sizes * wanted / count), FEWEST_OF_A_CLASS)
    place_in_class = np.arange(count) - (sizes.cumsum() - sizes).repeat(sizes)
    return np.sort(order[place_in_class < kept.repeat(sizes)])
