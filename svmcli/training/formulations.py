"""Each kind of SVM as hinge terms, and a solution of those terms as a piece of a model."""

from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array
from svmcli.settings import Settings
from svmcli.solvers.certificate import Solution
from svmcli.solvers.problem import Terms
from svmcli.training.subproblems import Part, Piece


def terms_of(part: Part, settings: Settings, cost: float) -> Terms:
    build = {"binary": _binary, "regress": _regression, "one-class": _one_class}
    terms = build.get(part.rule.scheme, _weston_watkins)(part, settings, cost)
    if not settings.bias:
        terms = replace(terms, bias_reward=np.empty(0))
    return _squared(terms) if part.rule.squared else terms


def _binary(part: Part, settings: Settings, cost: float) -> Terms:
    rows, signs = np.arange(len(part.labels)), 2.0 * part.labels - 1
    if settings.nu is None:
        return _signed(rows, signs, np.ones(len(rows)), cost * part.weights)
    total, positive = part.weights.sum(), part.weights @ part.labels
    largest = 2 * min(positive, total - positive) / total
    if settings.nu > largest * (1 + 1e-12):
        raise SvmError(
            f"--nu {settings.nu:g} is impossible with classes this uneven: the largest possible "
            f"is {largest:.4g}. Lower it, or add --class-weight balanced."
        )
    return _nu(_signed(rows, signs, np.zeros(len(rows)), part.weights), settings.nu * total)


def _regression(part: Part, settings: Settings, cost: float) -> Terms:
    """Two terms for each row: one for a prediction too low, one for too high."""
    rows, signs = np.arange(len(part.labels)).repeat(2), np.tile([1.0, -1.0], len(part.labels))
    targets, caps = part.labels[rows] - target_origin(part, settings), cost * part.weights[rows]
    if settings.nu is None:
        return _signed(rows, signs, signs * targets - part.rule.epsilon, caps)
    return _nu(_signed(rows, signs, signs * targets, caps), settings.nu * caps.sum() / 2)


def _one_class(part: Part, settings: Settings, cost: float) -> Terms:
    count = len(part.labels)
    terms = _signed(np.arange(count), np.ones(count), np.zeros(count), part.weights)
    return replace(terms, bias_reward=np.array([-(settings.nu or 0) * part.weights.sum()]))


def _weston_watkins(part: Part, settings: Settings, cost: float) -> Terms:
    """A term for each row and each class but its own."""
    k = part.rule.n_classes
    rows, rivals = np.divmod(np.flatnonzero(part.labels[:, None] != np.arange(k)), k)
    ones = np.ones(len(rows))
    terms = _signed(rows, ones, settings.delta * ones, cost * part.weights[rows])
    return replace(terms, own=part.labels[rows], rival=rivals, bias_reward=np.zeros(k), functions=k)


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
    """Caps that no optimum reaches, since no term then costs more than all do at w = 0."""
    at_zero = terms.cap @ terms.margin**2 or 1.0
    return replace(terms, softness=0.5 / terms.cap, cap=4 * np.sqrt(terms.cap * at_zero))


def target_origin(part: Part, settings: Settings) -> float:
    """Regression targets are measured from their middle, which the bias then takes up."""
    centred = part.rule.scheme == "regress" and settings.bias
    return float(np.median(part.labels)) if centred else 0.0


def piece_of(part: Part, settings: Settings, terms: Terms, solution: Solution) -> Piece:
    count, bias = len(part.index), solution.bias
    coefficients = terms.coefficients(solution.alpha, count)
    support = np.flatnonzero(coefficients.any(axis=1))
    alpha = np.abs(coefficients[support]).max(axis=1)
    piece = Piece(
        part.index[support],
        alpha,
        coefficients[support] * solution.stretch,
        solution.weights,
        bias if len(bias) else np.zeros(terms.functions),
        solution.products,
        cost=0.0 if settings.hard_margin else settings.C or 1.0,
        primal=solution.primal,
        dual=solution.dual,
        finished=solution.finished,
        saturated=not (
            part.rule.squared or terms.bias_reward.any() or (solution.alpha >= terms.cap).any()
        ),
    )
    if terms.bias_reward.any():
        piece = _nu_piece(piece, part, offset=float(-terms.bias_reward @ bias))
    return replace(piece, bias=piece.bias + target_origin(part, settings))


def _nu_piece(piece: Piece, part: Part, offset: float) -> Piece:
    if part.rule.scheme == "one-class":
        if not piece.products[0, 0] > 1e-14 * part.weights.sum():
            raise SvmError("No hyperplane parts these rows from the origin. Try --kernel rbf.")
        # Rows on the boundary are inliers; without a nudge, rounding would decide.
        return replace(piece, bias=piece.bias + 1e-10 * abs(piece.bias), cost=1.0, offset=offset)
    bias, half = piece.bias.mean(keepdims=True), float(piece.bias[0] - piece.bias[1]) / 2
    if part.rule.scheme == "regress":
        return replace(piece, bias=bias, offset=offset, epsilon=max(half, 0.0))
    # As in LIBSVM, rescale to the C-SVM with the same boundary, whose margin is 1 and C = 1 / rho.
    rho = -half
    if not (rho > 1e-9 and piece.primal < 0):
        raise SvmError("At this --nu the classes overlap too much to leave a margin. Raise it.")
    assert piece.alpha is not None and piece.coefficients is not None
    return replace(
        piece,
        alpha=piece.alpha / rho,
        coefficients=piece.coefficients / rho,
        weights=None if piece.weights is None else piece.weights / rho,
        bias=bias / rho,
        products=piece.products / rho**2,
        cost=1 / rho,
        primal=(piece.primal - offset) / rho**2,
        dual=None if piece.dual is None else (piece.dual - offset) / rho**2,
    )


def piece_of_weights(part: Part, settings: Settings, weights: Array, bias: Array) -> Piece:
    """From a backend without alphas, scored by the same objective as the others."""
    scores, cost = part.source.dot(weights) + bias, settings.C or 1.0
    penalty = np.abs(weights).sum() if settings.penalty == "l1" else np.vdot(weights, weights) / 2
    primal = float(penalty + cost * part.weights @ part.rule.losses(scores, part.labels))
    support = part.index[(part.rule.shortfalls(scores, part.labels) >= 0).any(axis=1)]
    return Piece(support, None, None, weights, bias, weights @ weights.T, cost, primal)
