"""Stochastic subgradient descent on 1/2 |W|^2 + sum of cost_i * loss_i, over the costs' sum.

Each step follows `DecisionRule.gradient` on a batch of shuffled rows. The step size falls from the
learning rate to 0 over the run, as the square of the share that is left.
"""

import math

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.model.decision_rule import DecisionRule
from svmcli.runtime import Control
from svmcli.settings import Settings

DEFAULT_STEPS = 4000
DEFAULT_EPOCHS = 20  # at least
RATE = 30.0  # the default learning rate, times the rows' mean squared norm


def solve(
    rows: Features,
    labels: Array,
    costs: Array,
    rule: DecisionRule,
    settings: Settings,
    control: Control,
) -> tuple[Array, Array, list[float], bool]:
    """The best epoch's weights and biases, every epoch's objective, and whether all were run."""
    count = len(rows)
    total = costs.sum()
    random = np.random.default_rng(settings.seed)
    batch = min(count, settings.batch_size or max(32, count // 200))
    batches = math.ceil(count / batch)
    epochs = settings.epochs or max(DEFAULT_EPOCHS, math.ceil(DEFAULT_STEPS / batches))
    origin = rows.dense.mean(axis=0) if settings.bias else np.zeros(rows.dense.shape[1])
    rows = rows.shifted(origin)
    spread = float(rows.squared_norms().mean()) or 1.0
    rate = settings.learning_rate or RATE * rule.delta / spread
    weights = np.zeros((rule.n_functions, rows.width))
    bias = np.zeros(rule.n_functions)
    best, history = (np.inf, weights, bias), []
    for epoch in range(epochs):
        order = random.permutation(count)
        for number in range(batches):
            index = order[number * batch : (number + 1) * batch]
            size = rate * (1 - (epoch + number / batches) / epochs) ** 2
            features = rows.take(index)
            slopes = rule.gradient(features.dot(weights) + bias, labels[index])
            slopes *= (costs[index] * count / (batch * total))[:, None]
            # The penalty's step is taken implicitly, so that no learning rate overshoots it.
            weights = (weights - size * features.combine(slopes)) / (1 + size / total)
            if settings.bias:
                bias = bias - size * spread / rows.width * slopes.sum(axis=0)
            if control.expired:
                break
        losses = rule.losses(rows.dot(weights) + bias, labels)
        history.append(float(np.vdot(weights, weights) / 2 + costs @ losses))
        best = min(best, (history[-1], weights, bias), key=lambda entry: entry[0])
        control.report(done=epoch + 1, total=epochs)
        if control.expired:
            break
    _, weights, bias = best
    return weights, bias - weights[:, : len(origin)] @ origin, history, len(history) == epochs
