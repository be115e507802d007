"""SVC, NuSVC, SVR, NuSVR and OneClassSVM."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from svmcli.estimators.base import ClassWeight, Matrix, classes_of, require_choice, row_weights
from svmcli.estimators.kernel_base import KernelEstimator
from svmcli.kernels.features import Array
from svmcli.settings import Scheme


@dataclass(kw_only=True, repr=False, eq=False)
class _Classifier(ClassifierMixin, KernelEstimator):
    class_weight: ClassWeight = None
    probability: bool = False
    multiclass: Scheme = "ovo"
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    def fit(self, X: Matrix, y: Matrix, sample_weight: Matrix = None) -> Self:
        require_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        X, y = self._training_input(X, y)
        weights = row_weights(sample_weight, len(y))
        self.classes_, self.class_weight_ = classes_of(y, weights, self.class_weight)
        names = tuple(map(str, self.classes_))
        by_name = dict(zip(names, self.class_weight_.tolist(), strict=True))
        self._fit(
            X,
            self.classes_.searchsorted(np.asarray(y)),
            weights,
            names,
            multiclass=self.multiclass,
            class_weight=None if self.class_weight is None else by_name,
            probability=self._has_probabilities(),
            seed=self.random_state if isinstance(self.random_state, int | np.integer) else 0,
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
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        scores = self._scores(X, exact=False)
        rule = self._machine.rule
        if rule.scheme == "ovo" and not self.break_ties:
            votes = rule.class_scores(scores).round()  # the fraction is what breaks ties
            return self.classes_[votes.argmax(axis=1)]
        return self.classes_[rule.predict(scores)]

    def _has_probabilities(self) -> bool:
        # scikit-learn's default is the word "deprecated", which get_params may have passed on.
        return bool(self.probability) and not isinstance(self.probability, str)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Matrix) -> Array:
        scores = self._scores(X)
        if self._calibration is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False. Fit again."
            )
        return self._calibration.probabilities(self._machine.rule, scores)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Matrix) -> Array:
        return np.log(self.predict_proba(X))


@dataclass(kw_only=True, repr=False, eq=False)
class SVC(_Classifier):
    """Support vector classification. C=inf is the hard margin."""

    C: float = 1.0


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVC(_Classifier):
    """Classification in which at most a share `nu` of the rows violate the margin."""

    nu: float = 0.5


@dataclass(kw_only=True, repr=False, eq=False)
class _Regressor(RegressorMixin, KernelEstimator):
    C: float = 1.0

    def fit(self, X: Matrix, y: Matrix, sample_weight: Matrix = None) -> Self:
        X, y = self._training_input(X, y, y_numeric=True)
        weights = row_weights(sample_weight, len(y))
        self._fit(X, y.astype(float), weights, task="regress")
        return self

    def predict(self, X: Matrix) -> Array:
        return self._scores(X)[:, 0]


@dataclass(kw_only=True, repr=False, eq=False)
class SVR(_Regressor):
    """Regression in which an error within `epsilon` costs nothing."""

    epsilon: float = 0.1


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVR(_Regressor):
    """Regression with a tube that at most a share `nu` of the rows lie outside."""

    nu: float = 0.5


@dataclass(kw_only=True, repr=False, eq=False)
class OneClassSVM(OutlierMixin, KernelEstimator):
    """Outlier detection. Inliers are +1 and outliers -1."""

    nu: float = 0.5

    def fit(self, X: Matrix, y: Matrix = None, sample_weight: Matrix = None) -> Self:
        X = self._training_input(X)
        self._fit(X, None, row_weights(sample_weight, X.shape[0]), task="one-class")
        self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Matrix) -> Array:
        return self._scores(X)[:, 0]

    def score_samples(self, X: Matrix) -> Array:
        return self.decision_function(X) + self.offset_

    def predict(self, X: Matrix) -> Array:
        return np.where(self.decision_function(X) >= 0, 1, -1)
