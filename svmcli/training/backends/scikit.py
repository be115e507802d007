"""The libsvm and liblinear backends, through scikit-learn."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from svmcli.errors import SvmError, notices
from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Features
from svmcli.kernels.scores import KernelScores
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.certificate import certify
from svmcli.training.formulations import fit_of, fit_of_weights, target_origin, terms_of
from svmcli.training.subproblems import Subproblem, SubproblemFit


def fit_libsvm(
    subproblem: Subproblem, settings: Settings, kernel: Kernel, control: Control
) -> SubproblemFit:
    terms = terms_of(subproblem, settings, settings.C or 1.0)
    rows, scheme = subproblem.source, subproblem.rule.scheme
    estimator = _libsvm_estimator(scheme, settings)
    estimator.set_params(cache_size=min(1000, control.bytes_allowed / 2e6))
    if kernel.has_formula and kernel.name != "laplace" and kernel.relevance is None:
        matrix = _matrix(rows)
        estimator.set_params(kernel=kernel.name, gamma=kernel.gamma)
        estimator.set_params(degree=kernel.degree, coef0=kernel.coef0)
    else:
        control.require_memory(8 * len(rows) ** 2, "This kernel's matrix", "Use --backend native.")
        matrix = kernel.matrix(rows, rows)
        estimator.set_params(kernel="precomputed")
    _run(estimator, matrix, subproblem)
    found, beta = estimator.dual_coef_, np.zeros(len(rows))
    beta[estimator.support_] = (found if isinstance(found, np.ndarray) else found.toarray())[0]
    if scheme == "binary" and settings.nu:  # it comes back divided by the margin
        beta *= np.abs(terms.bias_reward).sum() / np.abs(beta).sum()
    alpha = np.clip(terms.sign * beta[terms.row], 0, terms.cap)
    alpha = np.where(alpha > terms.cap * (1 - 1e-12), terms.cap, alpha)
    weights = rows.combine(beta[:, None]) if kernel.name == "linear" else None
    if weights is None:
        support = estimator.support_
        blocks = [(np.arange(len(support)), np.arange(1), beta[support, None])]
        scores = KernelScores(kernel, rows.take(support), blocks, np.zeros(1)).exact(rows, control)
    else:
        scores = rows.dot(weights)
    bias = estimator.intercept_ - target_origin(subproblem, settings)
    bias = bias if len(terms.bias_reward) == 1 else terms.best_bias(alpha, scores)
    solution = certify(terms, alpha, bias, scores, weights, weights, may_stretch=False)
    return fit_of(subproblem, settings, terms, replace(solution, solver="libsvm"))


def _libsvm_estimator(scheme: str, settings: Settings) -> Any:
    C, nu = settings.C, settings.nu
    if scheme == "one-class":
        return svm.OneClassSVM(nu=nu)
    if scheme == "regress":
        return svm.NuSVR(nu=nu, C=C) if nu else svm.SVR(C=C, epsilon=settings.epsilon)
    return svm.NuSVC(nu=nu) if nu else svm.SVC(C=C)


def fit_liblinear(subproblem: Subproblem, settings: Settings) -> SubproblemFit:
    rule, cost = subproblem.rule, settings.C or 1.0
    options: dict[str, Any] = {"fit_intercept": settings.bias, "random_state": settings.seed}
    if rule.scheme == "regress":
        loss = "squared_epsilon_insensitive" if rule.squared else "epsilon_insensitive"
        estimator = svm.LinearSVR(C=cost, epsilon=rule.epsilon, loss=loss, **options)
    else:
        # A margin of delta is one of 1 with the cost divided and the answer multiplied by it.
        options |= {"C": cost / rule.delta, "loss": "squared_hinge" if rule.squared else "hinge"}
        scheme = "ovr" if rule.scheme == "binary" else "crammer_singer"
        estimator = svm.LinearSVC(penalty=settings.penalty, multi_class=scheme, **options)
    if settings.bias:
        notices.info(
            "liblinear penalises the bias like a weight, so it minimised something else. "
            "The objective shown is the usual one, with a free bias."
        )
    # We word this ourselves. A filter cannot be lifted safely while other threads are fitting.
    warnings.filterwarnings("ignore", "Liblinear failed to converge", ConvergenceWarning)
    _run(estimator, _matrix(subproblem.source), subproblem)
    if np.max(estimator.n_iter_) >= estimator.max_iter and rule.scheme != "crammer-singer":
        notices.warning(
            "liblinear reached its iteration limit. --backend native finds the optimum."
        )
    weights = rule.delta * np.atleast_2d(estimator.coef_)
    bias = rule.delta * (estimator.intercept_ + np.zeros(len(weights)))
    return replace(fit_of_weights(subproblem, settings, weights, bias), solver="liblinear")


def _matrix(rows: Features) -> Any:
    if rows.cells > 0.1 * len(rows) * rows.width:
        return rows.to_dense()
    matrix = rows.to_sparse()
    arrays = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return type(matrix)(arrays, matrix.shape)


def _run(estimator: Any, matrix: Any, subproblem: Subproblem) -> None:
    try:
        estimator.fit(matrix, subproblem.labels, sample_weight=subproblem.weights)
    except ValueError as error:
        raise SvmError(f"scikit-learn could not fit this: {error} Try --backend native.") from error
