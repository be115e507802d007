"""What the kernel estimators share: the fit, and LIBSVM's layout of fitted attributes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from svmcli.estimators.base import AS_FLOATS, Matrix, Solving, examples_of, require_choice
from svmcli.kernels.features import Array, Features
from svmcli.model.model import Model
from svmcli.model.probability import Calibration
from svmcli.runtime import Control
from svmcli.selection.calibration import calibrate
from svmcli.settings import KERNELS, Settings
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.learning import learn_and_encode
from svmcli.training.examples import Examples
from svmcli.training.machines import fit_machine

# An estimator is fitted many times in one process, so Numba pays off on all but tiny tables.
SMALL_ROWS = 150
COSTS = ("C", "nu", "epsilon")  # each estimator has one or two of these
INFINITE_COST = 1e10  # what C=inf stands for in regression, which has no hard margin


@dataclass(kw_only=True, repr=False, eq=False)
class KernelEstimator(Solving, BaseEstimator):
    kernel: str | Callable[[Any, Any], Array] = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    learn_relevance: bool = False
    tol: float = 1e-3
    # Accepted so that scripts run. They steer LIBSVM's solver, not the problem.
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool | int = False
    max_iter: int = -1

    @property
    def coef_(self) -> Matrix:
        check_is_fitted(self)
        if self._machine.weights is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._sign * self._machine.weights
        coef.flags.writeable = False  # it is a copy, so a change would be lost
        return self._as_sparse(coef) if self._as_sparse else coef

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_machine" in state:
            state["_machine"] = replace(self._machine)  # a copy has none of its caches
        return state

    def _training_input(self, X: Matrix, y: Matrix = "no_validation", **checks: Any) -> Any:
        """As `validate_data`. Objects such as strings become a matrix of their kernel values."""
        self._objects = None
        if callable(self.kernel) and not _is_numeric(X):
            self._objects, X = X, self.kernel(X, X)
        return validate_data(self, X, y, **AS_FLOATS, **checks)

    def _fit(
        self,
        X: Matrix,
        labels: Array | None,
        weights: Array,
        classes: tuple[str, ...] = (),
        **problem: Any,
    ) -> None:
        kernel, function = self._kernel_choice()
        if kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel matrix must be square, not {X.shape}.")
        problem |= {name: getattr(self, name) for name in COSTS if hasattr(self, name)}
        if problem.get("task") == "regress" and problem["C"] == np.inf:
            problem["C"] = INFINITE_COST
        settings = self._settings(
            X.shape[0],
            kernel=kernel,
            gamma=self.gamma,
            degree=self.degree,
            coef0=self.coef0,
            learn_relevance=self.learn_relevance,
            **problem,
        )
        self._as_sparse = type(X) if issparse(X) and kernel != "precomputed" else None
        examples = examples_of(self._features(X), labels, weights, classes)
        control = self._control(self.time_limit)
        if settings.learn_relevance:
            from svmcli.training.relevance import learn_relevance  # it loads Numba

            examples = replace(examples, relevance=learn_relevance(examples, settings, control))
        self._machine = machine = fit_machine(
            examples,
            settings,
            control,
            kernel_function=function,
            keep_coefficients=True,
            small_rows=SMALL_ROWS,
        )
        self._calibration = None
        if settings.probability:
            self._calibration = self._calibrate(examples, settings, control)
        self._set_attributes(X)
        certificate = machine.certificate
        self._record(certificate.objective, certificate.gap, certificate.stopped_early)

    def _kernel_choice(self) -> tuple[str, Callable[[Array, Array], Array] | None]:
        if self._objects is not None:
            return "precomputed", None
        if callable(self.kernel):
            return "python:callable", self.kernel
        require_choice("kernel", self.kernel, KERNELS)
        return self.kernel, None

    def _calibrate(self, examples: Examples, settings: Settings, control: Control) -> Calibration:
        rows = examples.features
        if rows.sparse is None:
            schema = Schema(numeric=tuple(map(str, range(rows.width))), classes=examples.classes)
        else:
            schema = Schema(sparse_width=rows.width, classes=examples.classes)
        data = Dataset(schema, examples.rows, rows.dense, rows.codes, sparse=rows.sparse)
        data = replace(data, labels=examples.labels, weights=examples.weights)
        model = Model(learn_and_encode(data, settings)[0], self._machine)
        return calibrate(model, data, settings, control).require_calibration()

    def _set_attributes(self, X: Matrix) -> None:
        machine = self._machine
        # scikit-learn's one-vs-one functions favour a pair's first class, and ours its second.
        self._sign = -1 if machine.rule.scheme == "ovo" else 1
        order = np.arange(len(machine.support.rows))
        dual_coef = self._dual_coef()
        self.n_support_ = np.array([len(order)], np.int32)
        self.n_iter_: Array | int = machine.certificate.iterations[0]
        if machine.settings.task == "classify":
            labels = machine.support.labels
            order = np.argsort(labels, kind="stable")
            self.n_support_ = np.bincount(labels, minlength=machine.n_classes).astype(np.int32)
            self.n_iter_ = np.array(machine.certificate.iterations, np.int32)
        self.support_ = (machine.support.rows[order] - 1).astype(np.int32)
        precomputed = machine.settings.kernel == "precomputed"
        self.support_vectors_ = np.empty((0, 0)) if precomputed else X[self.support_]
        dual_coef = dual_coef[:, order]
        self.dual_coef_ = self._as_sparse(dual_coef) if self._as_sparse else dual_coef
        self.intercept_ = self._sign * machine.bias
        self.relevance_ = machine.relevance
        self.shape_fit_ = X.shape
        self.fit_status_ = int(machine.certificate.stopped_early)

    def _dual_coef(self) -> Array:
        """Functions x support vectors. In one-vs-one, a row for each class but a vector's own."""
        rule, entries = self._machine.rule, self._machine.coefficients
        labels = self._machine.support.labels
        assert entries is not None
        if rule.scheme == "ovo":
            first, second = np.array(rule.pairs)[entries.function].T
            height = rule.n_classes - 1
            row = np.where(labels[entries.vector] == first, second - 1, first)
        else:
            height, row = rule.n_functions, entries.function
        matrix = np.zeros((height, len(labels)))
        matrix[row, entries.vector] = self._sign * entries.value
        return matrix

    def _features(self, X: Matrix) -> Features:
        """In the form that the fit had, whether these rows are dense or sparse."""
        if self._as_sparse:
            return Features.of(csr_array(X))
        return Features.of(X.toarray() if issparse(X) else X)

    def _scores(self, X: Matrix, exact: bool = True) -> Array:
        check_is_fitted(self)
        if callable(self.kernel) and self._objects is not None:
            X = self.kernel(X, self._objects)
        features = self._features(validate_data(self, X, reset=False, **AS_FLOATS))
        score = self._machine.scores if exact else self._machine.decisive_scores
        scores = score(features, self._control())
        if not np.isfinite(scores).all():
            raise ValueError("X holds a value so large that its score overflows.")
        return scores


def _is_numeric(X: Matrix) -> bool:
    try:
        return issparse(X) or np.asarray(X, float).ndim == 2
    except TypeError, ValueError:
        return False
