"""The one problem that every solver solves: a sum of hinge terms.

    minimise  1/2 |W|^2 - bias_reward . b + sum over t of loss_t(margin_t - value_t)
    loss_t(u) = max over 0 <= alpha <= cap_t of  alpha u - softness_t alpha^2 / 2

Without softness the loss is cap * max(0, u). With scores f = W x of the term's row,

    value_t = sign_t (f + b[own_t])                     for one decision function,
    value_t = (f + b)[own_t] - (f + b)[rival_t]         for one function a class.

The dual keeps each alpha within its box, and the alphas' signed sum for each bias at minus its
reward. Only the nu forms reward a bias.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmcli.kernels.features import Array

PER_TERM = ("row", "sign", "own", "rival", "margin", "cap", "softness")
BALANCING_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Terms:
    row: Array  # ascending
    sign: Array
    own: Array
    rival: Array | None
    margin: Array
    cap: Array
    softness: Array
    bias_reward: Array  # one for each bias; empty without any
    functions: int = 1

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def scale(self) -> float:
        """The size of a typical value, by which tolerances are measured."""
        return float(np.abs(self.margin).mean()) or 1.0

    @property
    def shift_invariant(self) -> bool:
        """Whether the biases can make up for moving every row by the same vector."""
        return len(self.bias_reward) > 0 and not self.bias_reward.sum()

    def take(self, index: Array | slice) -> Terms:
        columns: dict[str, Any] = {name: getattr(self, name) for name in PER_TERM}
        return replace(self, **{k: v[index] for k, v in columns.items() if v is not None})

    def compacted(self) -> tuple[Terms, Array]:
        """These terms with their rows renumbered from 0, and the rows that they use."""
        first = np.ones(len(self), bool)
        np.not_equal(self.row[1:], self.row[:-1], out=first[1:])
        return replace(self, row=first.cumsum() - 1), self.row[first]

    @staticmethod
    def stack(parts: list[Terms], heights: list[int]) -> Terms:
        """Terms of several blocks of rows as those of the blocks stacked."""
        starts = np.cumsum([0, *heights[:-1]])
        parts = [replace(p, row=p.row + start) for p, start in zip(parts, starts, strict=True)]
        names = [name for name in PER_TERM if getattr(parts[0], name) is not None]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in names
        }
        return replace(parts[0], **columns)

    def values(self, scores: Array, bias: Array | None = None) -> Array:
        """Each term's value, given rows x functions of scores without bias."""
        biased = bias is not None and len(bias) > 0
        if self.rival is not None:
            flat = (scores + bias if biased else scores).ravel()
            start = self.row * self.functions
            return flat.take(start + self.own) - flat.take(start + self.rival)
        values = scores[:, 0].take(self.row)
        if bias is not None and biased:
            values += bias[0] if len(bias) == 1 else bias.take(self.own)
        values *= self.sign
        return values

    def scores(self, values: Array, bias: Array, n_rows: int) -> Array:
        """The inverse of `values`, given all the terms of every row."""
        scores = np.zeros((n_rows, self.functions))
        values = values - self.values(scores, bias)
        if self.rival is None:
            scores[self.row, 0] = self.sign * values
            return scores
        scores[self.row, self.rival] = -values
        return scores - scores.mean(axis=1, keepdims=True)  # each row's coefficients sum to 0

    def coefficients(self, alpha: Array, n_rows: int) -> Array:
        """Rows x functions: W is the sum of the rows times these."""
        if self.rival is None:
            sums = np.bincount(self.row, self.sign * alpha, n_rows)
            return sums[:, None].astype(float, copy=False)  # the count of no terms is an integer
        start = self.row * self.functions
        size = n_rows * self.functions
        cells = np.bincount(start + self.own, alpha, size).astype(float, copy=False)
        np.subtract.at(cells, start + self.rival, alpha)
        return cells.reshape(n_rows, self.functions)

    def signed_sums(self, alpha: Array) -> Array:
        """The alphas' signed sum for each bias. A feasible dual has this + bias_reward = 0."""
        count = len(self.bias_reward)
        if count < 2:
            return np.full(count, self.sign @ alpha)
        if self.rival is None:
            return np.bincount(self.own, self.sign * alpha, count)
        return np.bincount(self.own, alpha, count) - np.bincount(self.rival, alpha, count)

    def is_free(self, alpha: Array) -> Array:
        """Whether each alpha is strictly inside its box, which puts its term on the margin."""
        return (alpha > 0) & (alpha < self.cap)

    def loss(self, shortfall: Array) -> float:
        if not self.softness.any():
            return float(self.cap @ np.maximum(shortfall, 0))
        alpha = np.clip(shortfall / self.softness, 0, self.cap)
        return float(alpha @ (shortfall - self.softness * alpha / 2))

    def gain(self, alpha: Array) -> float:
        """The dual objective without its -1/2 |W|^2."""
        return float(alpha @ (self.margin - self.softness * alpha / 2))

    def first_alphas(self) -> Array:
        """Feasible, with as few above 0 as the rewards allow."""
        alpha = np.zeros(len(self))
        for group in np.flatnonzero(self.bias_reward):
            members = np.random.default_rng(0).permutation(np.flatnonzero(self.own == group))
            caps = self.cap[members]
            alpha[members] = np.clip(abs(self.bias_reward[group]) - (caps.cumsum() - caps), 0, caps)
        return alpha

    def balanced(self, alpha: Array) -> Array:
        """The nearest feasible alphas, moving only those inside their box if that will do."""
        if not len(self.bias_reward):
            return alpha
        for attempt in range(BALANCING_ROUNDS):
            excess = self.signed_sums(alpha) + self.bias_reward
            if np.abs(excess).max() <= 1e-13 * alpha.sum():
                break
            freedom = np.minimum(alpha, self.cap - alpha) if attempt < 3 else alpha
            gram = self._bias_gram(freedom)
            # The ridge settles the biases that no movable term touches, and their common shift.
            ridge = 1e-12 * (gram.trace() or 1.0) * np.eye(len(gram))
            shift = np.linalg.solve(gram + ridge, excess)
            along = self.sign * shift[self.own]
            if self.rival is not None:
                along -= shift[self.rival]
            moved = np.minimum(alpha - freedom * along, self.cap)
            alpha = np.where(moved > 1e-9 * alpha, moved, 0)  # the ridge stops just short of 0
        return alpha

    def _bias_gram(self, weights: Array) -> Array:
        count = len(self.bias_reward)
        if self.rival is None:
            return np.diag(np.bincount(self.own, weights, count))
        links = np.bincount(self.own * count + self.rival, weights, count**2).reshape(count, count)
        links = links + links.T
        return np.diag(links.sum(axis=1)) - links

    def best_bias(self, alpha: Array, scores: Array) -> Array:
        """For one function: what the free terms ask for or, with none, the middle of the range."""
        asked = self.sign * (self.margin - self.softness * alpha) - scores[:, 0].take(self.row)
        positive = self.sign > 0
        grows = alpha < self.cap
        shrinks = alpha > 0
        bias = np.zeros(len(self.bias_reward))
        for group in range(len(bias)):
            members = self.own == group
            if (free := members & grows & shrinks).any():
                bias[group] = asked[free].mean()
                continue
            floors = asked[members & np.where(positive, grows, shrinks)]
            ceilings = asked[members & np.where(positive, shrinks, grows)]
            ends = [floors.max()] if len(floors) else []
            ends += [ceilings.min()] if len(ceilings) else []
            bias[group] = np.mean(ends)
        return bias
