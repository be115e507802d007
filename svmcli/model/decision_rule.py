"""What scores mean: predictions, margins, losses and their gradients.

Scores have one row for each sample and one column for each decision function.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from svmcli.kernels.features import Array
from svmcli.settings import Settings

JOINT_SCHEMES = ("weston-watkins", "crammer-singer")


@dataclass(frozen=True)
class DecisionRule:
    """How a model's decision functions relate to labels.

    Labels are class positions, or targets in regression. With two classes, class 1 is positive;
    in the one-vs-one pair (i, j) with i < j, class j is. One-class labels are 0 (outlier) and
    1 (inlier), and its loss ignores them.
    """

    scheme: str  # binary, weston-watkins, crammer-singer, ovo, ovr, regress or one-class
    n_classes: int = 2
    delta: float = 1.0
    epsilon: float = 0.0
    squared: bool = False

    @staticmethod
    def of(settings: Settings, n_classes: int) -> DecisionRule:
        scheme: str = settings.task
        if settings.task == "classify":
            scheme = "binary" if n_classes == 2 else settings.multiclass or "weston-watkins"
        delta = settings.delta if scheme in JOINT_SCHEMES else 1.0
        squared = settings.loss == "squared-hinge"
        return DecisionRule(scheme, n_classes, delta, settings.epsilon or 0.0, squared)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.n_classes), 2))

    @property
    def n_functions(self) -> int:
        if self.scheme == "ovo":
            return self.n_classes * (self.n_classes - 1) // 2
        return self.n_classes if self.scheme in (*JOINT_SCHEMES, "ovr") else 1

    def predict(self, scores: Array) -> Array:
        if self.scheme == "regress":
            return scores[:, 0]
        if self.n_functions == 1:
            return (scores[:, 0] >= 0).astype(np.intp)
        return self.class_scores(scores).argmax(axis=1)

    def class_scores(self, scores: Array) -> Array:
        """A column for each class; the predicted class has the largest."""
        if self.n_functions == 1:
            return np.hstack([-scores, scores]) / 2
        if self.scheme != "ovo":
            return scores
        won = scores >= 0
        votes = self._by_class(won, ~won)
        summed = self._by_class(scores, -scores)
        return votes + summed / (3 * (np.abs(summed) + 1))  # under half a vote: breaks ties

    def decided(self, scores: Array, error: Array | float) -> Array:
        """Whether each row's prediction stands if each function's score may be off by `error`."""
        if self.n_functions == 1:
            return np.asarray(np.abs(scores) > error)[:, 0]
        if self.scheme == "ovo":
            won, lost = scores > error, scores < -error
            least = self._by_class(won, lost)
            most = self._by_class(~lost, ~won)
        else:
            least, most = scores - error, scores + error
        contenders = most >= least.max(axis=1, keepdims=True)
        return np.asarray(contenders.sum(axis=1) == 1)

    def own_scores(self, scores: Array, labels: Array) -> Array:
        """The one score, or that of each row's class: in one-vs-one, the mean of its duels."""
        if self.n_functions == 1:
            return scores[:, 0]
        if self.scheme == "ovo":
            return self._term_margins(scores, labels).mean(axis=1)
        return scores[np.arange(len(scores)), labels]

    def duels(self, scores: Array) -> Array:
        """One-vs-one scores as rows x classes x rivals, each signed in favour of the class."""
        functions, signs = self.duel_table
        return scores[:, functions] * signs

    def margins(self, scores: Array, labels: Array) -> Array:
        """y f; with more classes, the lead over the closest rival; in regression, the residual."""
        if self.scheme == "regress":
            return labels - scores[:, 0]
        if self.scheme == "ovr":
            return _leads(scores, labels).min(axis=1)
        return self._term_margins(scores, labels).min(axis=1)

    def shortfalls(self, scores: Array, labels: Array) -> Array:
        """The argument of each hinge: above 0 inside the margin, 0 on it, below 0 outside."""
        if self.scheme == "regress":
            return np.abs(labels[:, None] - scores) - self.epsilon
        required = 0.0 if self.scheme == "one-class" else self.delta
        shortfalls = required - self._term_margins(scores, labels)
        if self.scheme == "crammer-singer":
            return shortfalls.max(axis=1, keepdims=True)
        return shortfalls

    def losses(self, scores: Array, labels: Array, costs: Array | None = None) -> Array:
        """Each row's loss; given a cost for each decision function, each row's cost."""
        terms = np.maximum(self.shortfalls(scores, labels), 0)
        if self.squared:
            terms *= terms
        if costs is not None and self.scheme == "ovo":
            terms *= costs[self.duel_table[0][labels]]
        elif costs is not None:
            terms *= costs if self.scheme == "ovr" else costs[0]
        return terms.sum(axis=1)

    def gradient(self, scores: Array, labels: Array) -> Array:
        """The subgradient of each row's loss with respect to its scores, 0 at a kink."""
        shortfalls = np.maximum(self.shortfalls(scores, labels), 0)
        slopes = 2 * shortfalls if self.squared else np.sign(shortfalls)
        if self.scheme == "regress":
            return slopes * np.sign(scores - labels[:, None])
        if self.scheme == "one-class":
            return -slopes
        if self.scheme in ("binary", "ovr"):
            return -slopes * self._signs(labels)
        rows = np.arange(len(scores))
        gradient = np.zeros(scores.shape)
        if self.scheme == "ovo":
            functions, signs = self.duel_table
            gradient[rows[:, None], functions[labels]] = -slopes * signs[labels]
            return gradient
        if self.scheme == "crammer-singer":
            gradient[rows, _leads(scores, labels).argmin(axis=1)] = slopes[:, 0]
        else:
            gradient = slopes
        gradient[rows, labels] = -gradient.sum(axis=1)
        return gradient

    def _by_class(self, for_second: Array, for_first: Array) -> Array:
        """Rows x classes: what each class gets, added over the one-vs-one pairs that it is in."""
        for_second = np.ascontiguousarray(for_second.T)  # so that a run of pairs is one block
        for_first = np.ascontiguousarray(for_first.T)
        totals = np.zeros((self.n_classes, for_first.shape[1]))
        start = 0
        for first in range(self.n_classes - 1):
            pairs = slice(start, start + self.n_classes - 1 - first)
            totals[first] += for_first[pairs].sum(axis=0)
            totals[first + 1 :] += for_second[pairs]
            start = pairs.stop
        return totals.T

    def _term_margins(self, scores: Array, labels: Array) -> Array:
        if self.scheme == "one-class":
            return scores
        if self.scheme in JOINT_SCHEMES:
            return _leads(scores, labels)
        if self.scheme == "ovo":
            functions, signs = self.duel_table
            return np.take_along_axis(scores, functions[labels], axis=1) * signs[labels]
        return scores * self._signs(labels)

    def _signs(self, labels: Array) -> Array:
        positives = [1] if self.scheme == "binary" else np.arange(self.n_classes)
        return np.where(labels[:, None] == positives, 1.0, -1.0)

    @cached_property
    def duel_table(self) -> tuple[Array, Array]:
        """For each class and each of its rivals: their function, and the class's sign in it."""
        k = self.n_classes
        functions = np.zeros((k, k), np.intp)
        functions[np.triu_indices(k, 1)] = np.arange(self.n_functions)
        rivals = ~np.eye(k, dtype=bool)
        signs = np.where(np.tri(k, dtype=bool), 1.0, -1.0)
        return (functions + functions.T)[rivals].reshape(k, -1), signs[rivals].reshape(k, -1)


def _leads(scores: Array, labels: Array) -> Array:
    """How far each row's own class is ahead of each class; infinite over itself."""
    rows = np.arange(len(scores))
    leads = scores[rows, labels][:, None] - scores
    leads[rows, labels] = np.inf
    return leads
