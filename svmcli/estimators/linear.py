"""LinearSVC and LinearSVR. They are scikit-learn's own classes, with another `fit`.

As in LIBLINEAR, the intercept is the weight of a constant column, so it is penalised too.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import hstack, issparse
from sklearn import svm
from sklearn.utils.validation import validate_data

from svmcli.estimators.base import (
    AS_FLOATS,
    ClassWeight,
    Matrix,
    Solving,
    classes_of,
    examples_of,
    require_choice,
    row_weights,
)
from svmcli.kernels.features import Array, Features
from svmcli.model.machine import Machine
from svmcli.runtime import Control
from svmcli.training.machines import fit_machine


@dataclass(kw_only=True, repr=False, eq=False)
class _Linear(Solving):
    tol: float = 1e-4
    C: float = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    # Accepted so that scripts run. They steer LIBLINEAR's solver, not the problem.
    dual: bool | str = "auto"
    verbose: int = 0
    random_state: Any = None
    max_iter: int = 1000

    def _features(self, X: Matrix) -> Features:
        if not self.fit_intercept:
            return Features.of(X)
        if not self.intercept_scaling > 0:
            raise ValueError(f"intercept_scaling must be above 0, not {self.intercept_scaling}.")
        columns = [X, np.full((X.shape[0], 1), float(self.intercept_scaling))]
        return Features.of(hstack(columns, format="csr") if issparse(X) else np.hstack(columns))

    def _keep(self, machines: list[Machine]) -> None:
        """Set the fitted attributes, from a machine for each row of `coef_`."""
        weights = np.vstack([np.asarray(machine.weights) for machine in machines])
        self.intercept_: Array | float = 0.0
        if self.fit_intercept:
            weights, self.intercept_ = weights[:, :-1], self.intercept_scaling * weights[:, -1]
        self.coef_ = np.ascontiguousarray(weights)
        certificates = [machine.certificate for machine in machines]
        self.n_iter_ = max(max(each.iterations) for each in certificates)
        self._record(
            objective=sum(each.objective for each in certificates),
            gap=max(each.gap or 0.0 for each in certificates),
            stopped_early=any(each.stopped_early for each in certificates),
        )


@dataclass(repr=False, eq=False)
class LinearSVC(_Linear, svm.LinearSVC):
    """Linear support vector classification, of each class against the rest."""

    penalty: str = "l2"
    loss: str = "squared_hinge"
    _: KW_ONLY
    multi_class: str = "ovr"
    class_weight: ClassWeight = None

    def fit(self, X: Matrix, y: Matrix, sample_weight: Matrix = None) -> Self:
        require_choice("loss", self.loss, ("hinge", "squared_hinge"))
        if self.multi_class != "ovr" or (self.penalty, self.loss) == ("l1", "squared_hinge"):
            return self._fit_by_liblinear(X, y, sample_weight)
        X, y = validate_data(self, X, y, **AS_FLOATS)
        weights = row_weights(sample_weight, len(y))
        self.classes_, class_weights = classes_of(y, weights, self.class_weight)
        loss = self.loss.replace("_", "-")
        settings = self._settings(len(y), C=self.C, loss=loss, penalty=self.penalty, bias=False)
        features = self._features(X)
        binary = len(self.classes_) == 2

        def against_the_rest(label: int, control: Control) -> Machine:
            own = y == self.classes_[label]
            # With more than two classes, LIBLINEAR weights a class only in its own problem.
            costs = np.where(own, class_weights[label], class_weights[0] if binary else 1.0)
            examples = examples_of(features, own.astype(np.intp), weights * costs, ("rest", "own"))
            return fit_machine(examples, settings, control)

        labels = [1] if binary else range(len(self.classes_))
        self._keep(self._control(self.time_limit).jobs(against_the_rest, labels))
        return self

    def _fit_by_liblinear(self, X: Matrix, y: Matrix, sample_weight: Matrix) -> Self:
        """Our solvers have neither Crammer and Singer's loss nor L1 with the squared hinge."""
        if self.time_limit is not None:
            raise ValueError("time_limit cannot go with crammer_singer, or l1 and squared_hinge.")
        self.objective_ = self.gap_ = None
        return super().fit(X, y, sample_weight)


@dataclass(kw_only=True, repr=False, eq=False)
class LinearSVR(_Linear, svm.LinearSVR):
    """Linear support vector regression."""

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    def fit(self, X: Matrix, y: Matrix, sample_weight: Matrix = None) -> Self:
        require_choice("loss", self.loss, ("epsilon_insensitive", "squared_epsilon_insensitive"))
        X, y = validate_data(self, X, y, y_numeric=True, **AS_FLOATS)
        loss = "hinge" if self.loss == "epsilon_insensitive" else "squared-hinge"
        settings = self._settings(
            len(y), task="regress", C=self.C, epsilon=self.epsilon, loss=loss, bias=False
        )
        weights = row_weights(sample_weight, len(y))
        examples = examples_of(self._features(X), y.astype(float), weights)
        self._keep([fit_machine(examples, settings, self._control(self.time_limit))])
        self.coef_ = self.coef_[0]
        return self
