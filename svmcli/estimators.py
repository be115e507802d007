"""scikit-learn estimators over our solvers. Like scikit-learn's own, they scale nothing."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svmcli.kernels.features import Array, Features
from svmcli.runtime import Control, available_cores
from svmcli.settings import KERNELS, Scheme, Settings
from svmcli.solvers.choose import SMALL_KERNEL
from svmcli.training import backends
from svmcli.training.examples import Examples
from svmcli.training.fit import fit_machine

Matrix = Any  # anything array-like, or a SciPy sparse matrix
KernelChoice = str | Callable[[Array, Array], Array]

# An estimator is fitted many times in one process, so Numba pays off on all but tiny tables.
_SMALL_ROWS = 150
_AS_FLOATS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}


class _Svm(BaseEstimator):
    kernel: KernelChoice
    degree: int
    gamma: Any
    coef0: float
    tol: float
    time_limit: float | None
    threads: int | None

    @property
    def coef_(self) -> Array:
        check_is_fitted(self)
        if self._machine.weights is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._sign * self._machine.weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def _fit(
        self,
        X: Matrix,
        labels: Array | None,
        weights: Array,
        classes: tuple[str, ...] = (),
        **problem: Any,
    ) -> None:
        """Rows of weight 0 take no part, but `support_` still counts them."""
        settings = self._settings(**problem)
        if X.shape[0] <= SMALL_KERNEL:  # exact regardless, as on the command line
            settings = replace(settings, tol=min(settings.tol, 1e-8))
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel matrix must be square, not {X.shape}.")
        self._sparse = issparse(X) and self.kernel != "precomputed"
        features, kept = self._features(X), np.flatnonzero(weights)
        examples = Examples(
            features if len(kept) == len(weights) else features.take(kept),
            None if labels is None else labels[kept],
            None if (weights == 1).all() else weights[kept],
            kept + 1,
            classes,
        )
        function = self.kernel if callable(self.kernel) else None
        deadline = time.time() + (math.inf if self.time_limit is None else self.time_limit)
        control = replace(self._control(), deadline=deadline)
        self._machine = machine = fit_machine(
            examples,
            settings,
            control,
            kernel_function=function,
            keep_coefficients=True,
            small_rows=_SMALL_ROWS,
        )
        # scikit-learn's one-vs-one functions favour a pair's first class, and ours its second.
        self._sign = -1 if machine.rule.scheme == "ovo" else 1
        order, dual_coef = self._dual_layout()
        self.support_ = (machine.support.rows[order] - 1).astype(np.int32)
        self.support_vectors_ = (
            np.empty((0, 0)) if self.kernel == "precomputed" else X[self.support_]
        )
        self.dual_coef_ = dual_coef[:, order]
        self.intercept_ = self._sign * machine.bias
        self.objective_, self.gap_ = machine.certificate.objective, machine.certificate.gap
        if machine.certificate.stopped_early:
            message = f"The fit stopped before reaching tol, at a duality gap of {self.gap_}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _dual_layout(self) -> tuple[Array, Array]:
        """The order in which to list the support vectors, and functions x support vectors."""
        machine, terms = self._machine, self._machine.coefficients
        assert terms is not None
        matrix = np.zeros((len(machine.bias), len(machine.support.rows)))
        matrix[terms.function, terms.vector] = terms.value
        self.n_support_ = np.array([matrix.shape[1]], np.int32)
        return np.arange(matrix.shape[1]), matrix

    def _settings(self, **problem: Any) -> Settings:
        if not callable(self.kernel) and self.kernel not in KERNELS:
            raise ValueError(f"kernel must be a callable or one of {KERNELS}, not {self.kernel!r}.")
        settings = Settings(
            kernel="python:callable" if callable(self.kernel) else self.kernel,
            gamma=self.gamma,
            degree=self.degree,
            coef0=self.coef0,
            tol=self.tol,
            scale="none",
            **problem,
        )
        backends.check(settings)
        return settings

    def _control(self) -> Control:
        if self.threads is not None and self.threads < 1:
            raise ValueError(f"threads must be None, for all cores, or at least 1: {self.threads}.")
        return Control(threads=self.threads or available_cores())

    def _features(self, X: Matrix) -> Features:
        """In the form that the fit had, whether these rows are dense or sparse."""
        if self._sparse:
            return Features.of(csr_array(X))
        return Features.of(X.toarray() if issparse(X) else X)

    def _scores(self, X: Matrix, exact: bool = True) -> Array:
        check_is_fitted(self)
        features = self._features(validate_data(self, X, reset=False, **_AS_FLOATS))
        score = self._machine.scores if exact else self._machine.decisive_scores
        scores = score(features, self._control())
        if not np.isfinite(scores).all():
            raise ValueError("X holds a value so large that its score overflows.")
        return scores


class SVC(ClassifierMixin, _Svm):
    """Support vector classification, solved to a duality gap of `tol`. C=inf is the hard margin."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-4,
        class_weight: dict[Any, float] | str | None = None,
        multiclass: Scheme = "ovo",
        decision_function_shape: str = "ovr",
        time_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight
        self.multiclass = multiclass
        self.decision_function_shape = decision_function_shape
        self.time_limit = time_limit
        self.threads = threads

    def fit(self, X: Matrix, y: Matrix, sample_weight: Matrix = None) -> Self:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise ValueError("decision_function_shape must be 'ovr' or 'ovo'.")
        X, y = validate_data(self, X, y, **_AS_FLOATS)
        check_classification_targets(y)
        weights = _row_weights(sample_weight, len(y))
        kept = weights > 0
        self.classes_: Array = np.unique(y[kept])
        if len(self.classes_) < 2:
            raise ValueError("SVC needs at least two classes of non-zero weight, but got 1 class.")
        self.class_weight_ = compute_class_weight(
            self.class_weight, classes=self.classes_, y=y[kept], sample_weight=weights[kept]
        )
        names = tuple(map(str, self.classes_))
        by_name = dict(zip(names, self.class_weight_.tolist(), strict=True))
        self._fit(
            X,
            self.classes_.searchsorted(np.asarray(y)),
            weights,
            names,
            C=self.C,
            multiclass=self.multiclass,
            class_weight=None if self.class_weight is None else by_name,
        )
        return self

    def decision_function(self, X: Matrix) -> Array:
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return scores[:, 0]
        if self.decision_function_shape == "ovo":
            return self._sign * scores
        return self._machine.rule.class_scores(scores)

    def predict(self, X: Matrix) -> Array:
        scores = self._scores(X, exact=False)
        return self.classes_[self._machine.rule.predict(scores)]

    def _dual_layout(self) -> tuple[Array, Array]:
        """By class. In one-vs-one, a vector has a coefficient for each class but its own."""
        rule, terms = self._machine.rule, self._machine.coefficients
        labels = self._machine.support.labels
        if rule.scheme == "ovo":
            assert terms is not None
            first, second = np.array(rule.pairs)[terms.function].T
            rival = np.where(labels[terms.vector] == first, second - 1, first)
            matrix = np.zeros((rule.n_classes - 1, len(labels)))
            matrix[rival, terms.vector] = -terms.value
        else:
            _, matrix = super()._dual_layout()
        self.n_support_ = np.bincount(labels, minlength=rule.n_classes).astype(np.int32)
        return np.argsort(labels, kind="stable"), matrix


class SVR(RegressorMixin, _Svm):
    """Epsilon support vector regression, solved to a duality gap of `tol`."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-4,
        time_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.time_limit = time_limit
        self.threads = threads

    def fit(self, X: Matrix, y: Matrix, sample_weight: Matrix = None) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, **_AS_FLOATS)
        weights = _row_weights(sample_weight, len(y))
        self._fit(X, y.astype(float), weights, task="regress", C=self.C, epsilon=self.epsilon)
        return self

    def predict(self, X: Matrix) -> Array:
        return self._scores(X)[:, 0]


class OneClassSVM(OutlierMixin, _Svm):
    """Outlier detection, solved to a duality gap of `tol`. Inliers are +1 and outliers -1."""

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-4,
        time_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.time_limit = time_limit
        self.threads = threads

    def fit(self, X: Matrix, y: Matrix = None, sample_weight: Matrix = None) -> Self:
        X = validate_data(self, X, **_AS_FLOATS)
        self._fit(X, None, _row_weights(sample_weight, X.shape[0]), task="one-class", nu=self.nu)
        self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Matrix) -> Array:
        return self._scores(X)[:, 0]

    def score_samples(self, X: Matrix) -> Array:
        return self.decision_function(X) + self.offset_

    def predict(self, X: Matrix) -> Array:
        return np.where(self.decision_function(X) >= 0, 1, -1)


def _row_weights(sample_weight: Matrix, rows: int) -> Array:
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
