"""Each kind of SVM as hinge terms, and a solution of those terms as a fitted subproblem."""

from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array
from svmcli.settings import Settings
from svmcli.solvers.certificate import Solution
from svmcli.solvers.problem import Terms
from svmcli.training.subproblems import Subproblem, SubproblemFit


def terms_of(subproblem: Subproblem, settings: Settings, cost: float) -> Terms:
    build = {"binary": _binary, "regress": _regression, "one-class": _one_class}
    terms = build.get(subproblem.rule.scheme, _weston_watkins)(subproblem, settings, cost)
    if not settings.bias:
        terms = replace(terms, bias_reward=np.empty(0))
    return _squared(terms) if subproblem.rule.squared else terms


def _binary(subproblem: Subproblem, settings: Settings, cost: float) -> Terms:
    rows = np.arange(len(subproblem.labels))
    signs = 2.0 * subproblem.labels - 1
    if settings.nu is None:
        return _signed(rows, signs, np.ones(len(rows)), cost * subproblem.weights)
    total = subproblem.weights.sum()
    positive = subproblem.weights @ subproblem.labels
    largest = 2 * min(positive, total - positive) / total
    if settings.nu > largest * (1 + 1e-12):
        raise SvmError(
            f"--nu {settings.nu:g} is impossible with classes this uneven: the largest possible "
            f"is {largest:.4g}. Lower it, or add --class-weight balanced."
        )
    return _nu(_signed(rows, signs, np.zeros(len(rows)), subproblem.weights), settings.nu * total)


def _regression(subproblem: Subproblem, settings: Settings, cost: float) -> Terms:
    """Two terms for each row: one for a prediction too low, one for too high."""
    rows = np.arange(len(subproblem.labels)).repeat(2)
    signs = np.tile([1.0, -1.0], len(subproblem.labels))
    targets = subproblem.labels[rows] - target_origin(subproblem, settings)
    caps = cost * subproblem.weights[rows]
    if settings.nu is None:
        return _signed(rows, signs, signs * targets - subproblem.rule.epsilon, caps)
    return _nu(_signed(rows, signs, signs * targets, caps), settings.nu * caps.sum() / 2)


def _one_class(subproblem: Subproblem, settings: Settings, cost: float) -> Terms:
    count = len(subproblem.labels)
    terms = _signed(np.arange(count), np.ones(count), np.zeros(count), subproblem.weights)
    return replace(terms, bias_reward=np.array([-(settings.nu or 0) * subproblem.weights.sum()]))


def _weston_watkins(subproblem: Subproblem, settings: Settings, cost: float) -> Terms:
    """A term for each row and each class but its own."""
    k, labels = subproblem.rule.n_classes, subproblem.labels
    others = np.arange(k - 1)
    rivals = np.where(others < labels[:, None], others, others + 1).ravel()
    return Terms(
        row=np.arange(len(labels)).repeat(k - 1),
        sign=np.broadcast_to(1.0, len(rivals)),  # with many classes, copies would be most of memory
        own=labels.repeat(k - 1),
        rival=rivals,
        margin=np.broadcast_to(float(settings.delta), len(rivals)),
        cap=(cost * subproblem.weights).repeat(k - 1),
        softness=np.broadcast_to(0.0, len(rivals)),
        bias_reward=np.zeros(k),
        functions=k,
    )


def _signed(rows: Array, signs: Array, margins: Array, caps: Array) -> Terms:
    count = len(rows)
    return Terms(
        rows, signs, np.zeros(count, np.intp), None, margins, caps, np.zeros(count), np.zeros(1)
    )


def _nu(terms: Terms, alpha_sum: float) -> Terms:
    """A bias for each sign: their mean is the model's, their distance the margin or the tube."""
    return replace(
        terms, own=(terms.sign < 0).astype(np.intp), bias_reward=np.array([-0.5, 0.5]) * alpha_sum
    )


def _squared(terms: Terms) -> Terms:
    """The loss C u^2 is a softness of 1 / (2 C), under a cap that no optimum reaches.

    There alpha = 2 C u, and no term costs more than all do at w = 0. The cap is twice that bound.
    """
    at_zero = terms.cap @ terms.margin**2 or 1.0
    return replace(terms, softness=0.5 / terms.cap, cap=4 * np.sqrt(terms.cap * at_zero))


def target_origin(subproblem: Subproblem, settings: Settings) -> float:
    """Regression targets are measured from their middle, which the bias then takes up."""
    centred = subproblem.rule.scheme == "regress" and settings.bias
    return float(np.median(subproblem.labels)) if centred else 0.0


def fit_of(
    subproblem: Subproblem, settings: Settings, terms: Terms, solution: Solution
) -> SubproblemFit:
    count, bias = len(subproblem.index), solution.bias
    coefficients = terms.coefficients(solution.alpha, count)
    support = np.flatnonzero(coefficients.any(axis=1))
    alpha = np.abs(coefficients[support]).max(axis=1)
    fitted = SubproblemFit(
        subproblem.index[support],
        alpha,
        coefficients[support] * solution.stretch,
        solution.weights,
        bias if len(bias) else np.zeros(terms.functions),
        solution.products,
        cost=0.0 if settings.hard_margin else settings.C or 1.0,
        primal=solution.primal,
        dual=solution.dual,
        finished=solution.finished,
        solver=solution.solver,
        iterations=solution.iterations,
        saturated=not (
            subproblem.rule.squared
            or terms.bias_reward.any()
            or (solution.alpha >= terms.cap).any()
        ),
    )
    if terms.bias_reward.any():
        fitted = _nu_fit(fitted, subproblem, offset=float(-terms.bias_reward @ bias))
    return replace(fitted, bias=fitted.bias + target_origin(subproblem, settings))


def _nu_fit(fitted: SubproblemFit, subproblem: Subproblem, offset: float) -> SubproblemFit:
    if subproblem.rule.scheme == "one-class":
        if not fitted.products[0, 0] > 1e-14 * subproblem.weights.sum():
            raise SvmError("No hyperplane parts these rows from the origin. Try --kernel rbf.")
        # Rows on the boundary are inliers; without a nudge, rounding would decide.
        return replace(fitted, bias=fitted.bias + 1e-10 * abs(fitted.bias), cost=1.0, offset=offset)
    bias = fitted.bias.mean(keepdims=True)
    half = float(fitted.bias[0] - fitted.bias[1]) / 2
    if subproblem.rule.scheme == "regress":
        return replace(fitted, bias=bias, offset=offset, epsilon=max(half, 0.0))
    # As in LIBSVM, rescale to the C-SVM with the same boundary, whose margin is 1 and C = 1 / rho.
    rho = -half
    if not (rho > 1e-9 and fitted.primal < 0):
        raise SvmError("At this --nu the classes overlap too much to leave a margin. Raise it.")
    assert fitted.alpha is not None and fitted.coefficients is not None
    return replace(
        fitted,
        alpha=fitted.alpha / rho,
        coefficients=fitted.coefficients / rho,
        weights=None if fitted.weights is None else fitted.weights / rho,
        bias=bias / rho,
        products=fitted.products / rho**2,
        cost=1 / rho,
        primal=(fitted.primal - offset) / rho**2,
        dual=None if fitted.dual is None else (fitted.dual - offset) / rho**2,
    )


def fit_of_weights(
    subproblem: Subproblem, settings: Settings, weights: Array, bias: Array
) -> SubproblemFit:
    """From a backend without alphas, scored by the same objective as the others."""
    scores = subproblem.source.dot(weights) + bias
    cost = settings.C or 1.0
    penalty = np.abs(weights).sum() if settings.penalty == "l1" else np.vdot(weights, weights) / 2
    primal = float(
        penalty + cost * subproblem.weights @ subproblem.rule.losses(scores, subproblem.labels)
    )
    support = subproblem.index[
        (subproblem.rule.shortfalls(scores, subproblem.labels) >= 0).any(axis=1)
    ]
    return SubproblemFit(support, None, None, weights, bias, weights @ weights.T, cost, primal)
