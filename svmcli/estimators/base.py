"""What all the estimators share: checked input, a budget, and the call to the solvers."""

import math
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.training.backends import abilities
from svmcli.training.examples import Examples

Matrix = Any  # anything array-like, or a SciPy sparse matrix
ClassWeight = dict[Any, float] | str | None

AS_FLOATS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}
# Scripts give `tol` in LIBSVM's sense, whose default of 1e-3 ends near a gap of 1e-4.
WIDEST_GAP, NARROWEST_GAP = 1e-4, 1e-12
# Tables this small are solved to rounding whatever `tol` is, as on the command line.
EXACT_ROWS, EXACT_GAP = 700, 1e-8


@dataclass(kw_only=True, repr=False, eq=False)
class Solving:
    tol: float
    time_limit: float | None = None
    threads: int | None = None

    def _settings(self, rows: int, **problem: Any) -> Settings:
        if not self.tol > 0:
            raise ValueError(f"tol must be above 0, not {self.tol}.")
        gap = min(self.tol, EXACT_GAP if rows <= EXACT_ROWS else WIDEST_GAP)
        settings = Settings(tol=max(gap, NARROWEST_GAP), scale="none", **problem)
        abilities.check(settings)
        return settings

    def _control(self, time_limit: float | None = None) -> Control:
        deadline = math.inf if time_limit is None else time.time() + time_limit
        if self.threads is None:
            return Control(deadline=deadline)
        if self.threads < 1:
            raise ValueError(f"threads must be None, for all cores, or at least 1: {self.threads}.")
        return Control(deadline=deadline, threads=self.threads)

    def _record(self, objective: float | None, gap: float | None, stopped_early: bool) -> None:
        self.objective_, self.gap_ = objective, gap
        if stopped_early:
            message = f"The fit stopped before reaching tol, at a duality gap of {gap}."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)


def examples_of(
    features: Features, labels: Array | None, weights: Array, classes: tuple[str, ...] = ()
) -> Examples:
    """Rows of weight 0 take no part, but the others keep their row numbers."""
    kept = np.flatnonzero(weights)
    return Examples(
        features if len(kept) == len(weights) else features.take(kept),
        None if labels is None else labels[kept],
        None if (weights == 1).all() else weights[kept],
        kept + 1,
        classes,
    )


def classes_of(y: Array, weights: Array, class_weight: ClassWeight) -> tuple[Array, Array]:
    """The sorted classes of the rows that have a weight, and the weight of each class."""
    check_classification_targets(y)
    y, weights = y[weights > 0], weights[weights > 0]
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError("A fit needs at least two classes of non-zero weight, but got 1 class.")
    return classes, compute_class_weight(class_weight, classes=classes, y=y, sample_weight=weights)


def row_weights(sample_weight: Matrix, rows: int) -> Array:
    given = 1.0 if sample_weight is None else sample_weight
    weights = check_array(
        np.full(rows, given) if np.isscalar(given) else given,
        ensure_2d=False,
        dtype=np.float64,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {rows} rows.")
    if (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must not be negative, and some weight must be non-zero.")
    return weights


def require_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}.")
