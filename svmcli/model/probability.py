"""From scores to probabilities, and from probabilities to decisions."""

from dataclasses import dataclass

import numpy as np

from svmcli.errors import UsageError
from svmcli.io.names import quoted
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule

LEAST_SLOPE = 0.01  # so that a probability rises with its score, however little the score tells
TIE_BREAK = 1e-9  # under the cap, the lead of the winning class on the boundary itself
NEWTON_STEPS = 100
MAJORITY = 2 / 3


@dataclass(frozen=True, eq=False)
class Calibration:
    """The probabilities are the softmax of slope * evidence + offset.

    With a threshold, the second of two classes is predicted from that probability up. Without one,
    the prediction is the class with the largest probability x miss cost.
    """

    parameters: Array  # a slope for each class, then an offset for each
    miss_costs: Array | None = None  # one for each class; None if they are all 1
    threshold: float | None = None
    positive_share: float | None = None  # of the training rows, with two classes
    capped: bool = False  # in a model of format 1, no class overtakes the one with the best score

    def probabilities(self, rule: DecisionRule, scores: Array) -> Array:
        """Rows x classes."""
        logits = _logits(_evidence(rule, scores), self.parameters)
        if self.capped:
            logits = _capped(logits, rule, scores)
        return np.exp(_log_softmax(logits))

    def predict(self, rule: DecisionRule, scores: Array) -> Array:
        """A class position for each row."""
        probabilities = self.probabilities(rule, scores)
        if self.threshold is not None:
            return (probabilities[:, 1] >= self.threshold).astype(np.intp)
        if self.miss_costs is not None:
            probabilities *= self.miss_costs
        return probabilities.argmax(axis=1)


def decide(rule: DecisionRule, calibration: Calibration | None, scores: Array) -> Array:
    """Class positions, or regression values. Every prediction comes from here."""
    return rule.predict(scores) if calibration is None else calibration.predict(rule, scores)


def refuse_majority(option: str, classes: tuple[str, ...], share: float) -> None:
    """A class that is positive only by its place in the alphabet must not be the usual one."""
    if share > MAJORITY:
        raise UsageError(
            f"{option} is about the positive class, which would be {quoted(classes[1])}, with "
            f"{share:.0%} of the rows. Name the one that you look for: --positive {classes[0]} "
            f"or --positive {classes[1]}."
        )


def fit_parameters(
    rule: DecisionRule, scores: Array, labels: Array, weights: Array | None
) -> Array:
    """The slopes and offsets of least log loss on these held-out scores.

    A slope that comes out below LEAST_SLOPE is held there, and the others are fitted again.
    """
    k = rule.n_classes
    evidence = _evidence(rule, scores)
    targets = _soft_targets(labels, weights, k)
    start = np.repeat([LEAST_SLOPE, 0], k)
    free = np.arange(2 * k) < 2 * k - 1  # only differences of offsets matter
    while True:
        fitted = _minimise(evidence, targets, start, free)
        too_flat = fitted[:k] < LEAST_SLOPE
        if not too_flat.any():
            return fitted
        free[:k] &= ~too_flat


def _capped(logits: Array, rule: DecisionRule, scores: Array) -> Array:
    standings = rule.class_scores(scores)
    behind = np.arcsinh(standings.max(axis=1, keepdims=True) - standings)
    rows = np.arange(len(scores))
    winners = rule.predict(scores)
    own = logits[rows, winners]
    logits = np.minimum(logits, own[:, None] - LEAST_SLOPE * behind)
    logits[rows, winners] = own + TIE_BREAK
    return logits


def _evidence(rule: DecisionRule, scores: Array) -> Array:
    """How far each class trails the best: damped, or one far-off row would be called certain."""
    if rule.scheme == "ovo":  # votes would hide how close it was, so a class's worst duel counts
        standings = rule.duels(scores).min(axis=2) / 2
    else:
        standings = rule.class_scores(scores) / rule.delta
    return np.arcsinh(standings - standings.max(axis=1, keepdims=True))


def _soft_targets(labels: Array, weights: Array | None, n_classes: int) -> Array:
    """Platt's targets, times each row's weight: n rows justify only (n + 1) / (n + 2)."""
    weights = np.ones(len(labels)) if weights is None else weights
    weights = weights / min(1.0, weights[weights > 0].mean())  # shares still count as rows
    doubt = 1 / (np.bincount(labels, weights)[labels, None] + 2)
    own = labels[:, None] == np.arange(n_classes)
    return np.where(own, 1 - doubt, doubt / (n_classes - 1)) * weights[:, None]


def _minimise(evidence: Array, targets: Array, parameters: Array, free: Array) -> Array:
    """Newton's method with step halving; the log loss is convex."""

    def loss(trial: Array) -> float:
        return -float(np.vdot(targets, _log_softmax(_logits(evidence, trial))))

    for _ in range(NEWTON_STEPS):
        gradient, hessian = _derivatives(evidence, targets, parameters)
        step, current = np.zeros(len(parameters)), loss(parameters)
        step[free] = np.linalg.lstsq(hessian[np.ix_(free, free)], gradient[free])[0]
        if gradient @ step < 1e-12 * current:
            break
        while loss(parameters - step) > current:
            step /= 2
        parameters = parameters - step
    return parameters


def _derivatives(evidence: Array, targets: Array, parameters: Array) -> tuple[Array, Array]:
    shares = np.exp(_log_softmax(_logits(evidence, parameters)))
    expected = shares * targets.sum(axis=1, keepdims=True)
    inputs = (evidence, np.ones(evidence.shape))  # what the slopes and the offsets multiply
    gradient = np.concatenate([((expected - targets) * u).sum(axis=0) for u in inputs])

    def block(u: Array, v: Array) -> Array:
        return np.diag((expected * u * v).sum(axis=0)) - (expected * u).T @ (shares * v)

    return gradient, np.block([[block(u, v) for v in inputs] for u in inputs])


def _logits(evidence: Array, parameters: Array) -> Array:
    slopes, offsets = np.split(parameters, 2)
    return slopes * evidence + offsets


def _log_softmax(logits: Array) -> Array:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
