"""From scores to probabilities.

A calibration is one slope, then an offset for each class. The probabilities are the softmax of
slope * evidence + offset, except that the predicted class is kept in the lead.
"""

import numpy as np

from svmcli.features import Floats, Ints
from svmcli.losses import Rule

LEAST_SLOPE = 0.01  # so that a probability rises with its score, however little the score tells
TIE_BREAK = 1e-9  # the lead of the predicted class on the boundary itself
NEWTON_STEPS = 100


def n_parameters(rule: Rule) -> int:
    return 1 + rule.n_classes


def probabilities(rule: Rule, scores: Floats, calibration: Floats) -> Floats:
    """Rows x classes. The class that `rule` predicts always has the largest."""
    logits = _logits(_evidence(rule, scores), calibration)
    standings = rule.class_scores(scores)
    behind = standings.max(axis=1, keepdims=True) - standings
    rows, predicted = np.arange(len(scores)), rule.predict(scores)
    logits[rows, predicted] = (logits + LEAST_SLOPE * behind).max(axis=1) + TIE_BREAK
    return np.exp(_log_softmax(logits))


def fit_calibration(rule: Rule, scores: Floats, labels: Ints, weights: Floats | None) -> Floats:
    """The calibration of least log loss on these held-out scores."""
    evidence, targets = _evidence(rule, scores), _soft_targets(labels, weights, rule.n_classes)
    start = np.append(LEAST_SLOPE, np.zeros(rule.n_classes))
    # Only differences of offsets matter, so the last stays 0.
    fitted = _minimise(evidence, targets, start, free=slice(0, -1))
    if fitted[0] >= LEAST_SLOPE:
        return fitted
    return _minimise(evidence, targets, start, free=slice(1, -1))


def _evidence(rule: Rule, scores: Floats) -> Floats:
    """What speaks for each class. In one-vs-one that is its worst duel, which votes would hide."""
    if rule.scheme == "ovo":
        # Damped, since a duel's score can be huge on a row of neither class.
        return np.arcsinh(rule.duels(scores).min(axis=2)) / 2
    return rule.class_scores(scores) / rule.delta


def _soft_targets(labels: Ints, weights: Floats | None, n_classes: int) -> Floats:
    """Platt's targets, times each row's weight: n rows justify only (n + 1) / (n + 2)."""
    weights = np.ones(len(labels)) if weights is None else weights
    weights = weights / min(1.0, weights[weights > 0].mean())  # shares still count as rows
    doubt = 1 / (np.bincount(labels, weights)[labels, None] + 2)
    own = labels[:, None] == np.arange(n_classes)
    return np.where(own, 1 - doubt, doubt / (n_classes - 1)) * weights[:, None]


def _minimise(evidence: Floats, targets: Floats, parameters: Floats, free: slice) -> Floats:
    """Newton's method with step halving; the log loss is convex."""

    def loss(trial: Floats) -> float:
        return -float(np.vdot(targets, _log_softmax(_logits(evidence, trial))))

    for _ in range(NEWTON_STEPS):
        gradient, hessian = _derivatives(evidence, targets, parameters)
        step, current = np.zeros(len(parameters)), loss(parameters)
        step[free] = np.linalg.lstsq(hessian[free, free], gradient[free])[0]
        if gradient @ step < 1e-12 * current:
            break
        while loss(parameters - step) > current:
            step /= 2
        parameters = parameters - step
    return parameters


def _derivatives(evidence: Floats, targets: Floats, parameters: Floats) -> tuple[Floats, Floats]:
    shares = np.exp(_log_softmax(_logits(evidence, parameters)))
    expected = shares * targets.sum(axis=1, keepdims=True)
    centred = evidence - (shares * evidence).sum(axis=1, keepdims=True)
    gradient = np.append(-np.vdot(targets, centred), (expected - targets).sum(axis=0))
    hessian = np.empty((len(parameters), len(parameters)))
    hessian[0, 0] = np.vdot(expected, centred**2)
    hessian[0, 1:] = hessian[1:, 0] = (expected * centred).sum(axis=0)
    hessian[1:, 1:] = np.diag(expected.sum(axis=0)) - expected.T @ shares
    return gradient, hessian


def _logits(evidence: Floats, calibration: Floats) -> Floats:
    logits = calibration[0] * evidence + calibration[1:]
    return logits - logits.max(axis=1, keepdims=True)


def _log_softmax(logits: Floats) -> Floats:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
