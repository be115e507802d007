"""Hinge terms over explicit features, as the matrix Z of value = Z v, which is never formed.

v has a row for each decision function: its weights, then its bias or biases.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.runtime import bands
from svmcli.solvers.certificate import EXACT, Solution, certify, dual_bound, relative_gap
from svmcli.solvers.linear.cholesky import factorise
from svmcli.solvers.problem import Terms


class Bounds(NamedTuple):
    primal: float
    dual: float  # only an estimate, until the alphas are balanced
    excess: Array  # by how much they miss each bias's equality

    @property
    def gap(self) -> float:
        return relative_gap(self.primal, self.dual)


@dataclass(frozen=True, eq=False)
class LinearProblem:
    features: Features
    terms: Terms

    @staticmethod
    def stack(parts: list[LinearProblem]) -> LinearProblem:
        heights = [len(part.features) for part in parts]
        terms = Terms.stack([part.terms for part in parts], heights)
        return LinearProblem(Features.stack([part.features for part in parts]), terms)

    def take(self, index: Array) -> LinearProblem:
        """Some terms, with a copy of only their rows."""
        terms, rows = self.terms.take(index).compacted()
        return LinearProblem(self.features.take(rows), terms)

    def blocks(self, most: int, threads: int) -> list[LinearProblem]:
        """Views of consecutive terms and their rows."""
        parts = []
        for band in bands(len(self.terms), most, threads if len(self.terms) > most / 2 else 1):
            terms = self.terms.take(band)
            rows = self.features.take(slice(terms.row[0], terms.row[-1] + 1))
            parts.append(LinearProblem(rows, replace(terms, row=terms.row - terms.row[0])))
        return parts

    @cached_property
    def penalised(self) -> Array:
        """In the shape of v: 1 for a weight, 0 for a bias."""
        terms = self.terms
        return self.join(np.ones((terms.functions, self.features.width)), 0 * terms.bias_reward)

    @cached_property
    def bias_reward(self) -> Array:
        return self.join(0 * self.split(self.penalised)[0], self.terms.bias_reward)

    def join(self, weights: Array, bias: Array) -> Array:
        return np.hstack([weights, bias.reshape(len(weights), len(bias) // len(weights))])

    def split(self, v: Array) -> tuple[Array, Array]:
        return v[:, : self.features.width], v[:, self.features.width :].ravel()

    def forward(self, v: Array) -> Array:
        """Z v"""
        weights, bias = self.split(v)
        return self.terms.values(self.features.dot(weights), bias)

    def adjoint(self, alpha: Array) -> Array:
        """Z' alpha"""
        coefficients = self.terms.coefficients(alpha, len(self.features))
        return self.join(self.features.combine(coefficients), self.terms.signed_sums(alpha))

    def curvature(self, weights: Array) -> Array:
        """Z' diag(weights) Z"""
        terms, (k, size) = self.terms, self.penalised.shape
        if terms.rival is None:
            rows = self.features if len(terms) == len(self.features) else self._term_rows
            return rows.gram(weights, terms.own[:, None] == np.arange(len(terms.bias_reward)))
        order, pairs = self._by_pair
        weights = weights[order]
        border = np.ones((len(terms), len(terms.bias_reward) // k))
        total = np.zeros((k, size, k, size))
        for i, j, part, index in pairs:
            gram = self.features.take(index).gram(weights[part], border[part])
            total[i, :, j] = total[j, :, i] = -gram
            total[i, :, i] += gram
            total[j, :, j] += gram
        return total.reshape(k * size, k * size)

    def newton_solver(self, curvature: Array) -> Callable[[Array], Array]:
        """Solves (penalty + curvature) dv = right side. Overwrites the curvature."""
        k, size = self.penalised.shape
        diagonal = np.einsum("ii->i", curvature)
        diagonal += self.penalised.ravel()
        diagonal[diagonal <= 0] = 1  # a bias that no term touches
        if k > 1 and len(self.terms.bias_reward):
            # The biases are free up to a constant, so their sum is pinned.
            biases = curvature[size - 1 :: size, size - 1 :: size]
            biases += biases.diagonal().min()
        solve = factorise(curvature)
        return lambda right: solve(right.ravel()).reshape(right.shape)

    def bounds(self, v: Array, loss: float, gain: float, implied: Array) -> Bounds:
        """Given the loss at v, and the gain and Z' alpha of some alphas."""
        weights, bias = self.split(v)
        implied_weights, excess = self.split(implied + self.bias_reward)
        primal = np.vdot(weights, weights) / 2 - self.terms.bias_reward @ bias + loss
        square = float(np.vdot(implied_weights, implied_weights))
        return Bounds(primal, dual_bound(gain, square, excess, bias), excess)

    def certify(self, v: Array, alpha: Array) -> Solution:
        weights, bias = self.split(v)
        return self.certify_scored(weights, bias, alpha, self.features.dot(weights))

    def certify_scored(self, weights: Array, bias: Array, alpha: Array, scores: Array) -> Solution:
        terms, alpha = self.terms, self.terms.balanced(alpha)
        implied = self.features.combine(terms.coefficients(alpha, len(scores)))
        solution = certify(terms, alpha, bias, scores, weights, implied)
        if terms.rival is None and not terms.is_free(alpha).any():
            # No free term fixes the bias. The middle of its range does not depend on the solver.
            middle = certify(terms, alpha, terms.best_bias(alpha, scores), scores, weights, implied)
            return middle if middle.gap <= solution.gap + EXACT else solution
        return solution

    @cached_property
    def _term_rows(self) -> Features:
        return self.features.take(self.terms.row)

    @cached_property
    def _by_pair(self) -> tuple[Array, list[tuple[int, int, slice, Array]]]:
        """An order that groups the terms by their two classes; each group's place and rows."""
        own, rival, k = self.terms.own, self.terms.rival, self.terms.functions
        assert rival is not None
        keys = np.minimum(own, rival) * k + np.maximum(own, rival)
        order = np.argsort(keys.astype(np.min_scalar_type(k * k)), kind="stable")  # a radix sort
        rows = self.terms.row[order]
        edges = np.append(0, np.bincount(keys).cumsum()).tolist()
        groups = []
        for key, (start, stop) in enumerate(pairwise(edges)):
            if stop > start:
                groups.append((key // k, key % k, slice(start, stop), rows[start:stop]))
        return order, groups
