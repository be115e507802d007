"""Dual variables in a kernel's space: beta = sign * alpha, and g, the dual's slope in each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcli.kernels.features import Array
from svmcli.solvers.problem import Terms


@dataclass(frozen=True, eq=False)
class Variables:
    """Some of the terms, with their rows renumbered; beta and g change in place."""

    terms: Terms
    rows: Array
    beta: Array
    g: Array

    def take(self, index: Array) -> Variables:
        terms, used = self.terms.take(index).compacted()
        return Variables(terms, self.rows[used], self.beta[index], self.g[index])

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        reach = self.terms.sign * self.terms.cap
        return np.minimum(reach, 0), np.maximum(reach, 0)

    @property
    def free(self) -> Array:
        return (self.beta > self.bounds[0]) & (self.beta < self.bounds[1])


def estimated_gap(terms: Terms, alpha: Array, slopes: Array) -> float:
    """For the progress display: each term's share of the gap, over the dual's linear part."""
    gap = np.maximum(slopes, 0) @ (terms.cap - alpha) - np.minimum(slopes, 0) @ alpha
    return float(gap / (gap + abs(terms.gain(alpha)) + 1e-300))
