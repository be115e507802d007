"""A fit as independent parts, such as one-vs-one pairs, and their results as one machine."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.machine import Certificate, Coefficients, Machine, Support
from svmcli.settings import Settings
from svmcli.solvers.certificate import final_gap
from svmcli.training.examples import Examples


@dataclass(frozen=True, eq=False)
class Subproblem:
    source: Features  # of all the examples, or already of this part's alone
    index: Array  # its rows' positions among the examples
    labels: Array  # as `rule` reads them
    weights: Array  # row weight times class weight
    rule: DecisionRule

    def loaded(self) -> Subproblem:
        """With a copy of its own rows; made late, so that few copies exist at once."""
        whole = len(self.source) == len(self.index)
        return self if whole else replace(self, source=self.source.take(self.index))


@dataclass(frozen=True, eq=False)
class SubproblemFit:
    """A fitted part."""

    support: Array  # positions among the examples
    alpha: Array | None  # for each of those
    coefficients: Array | None  # support vectors x functions
    weights: Array | None
    bias: Array
    products: Array  # W W'
    cost: float
    primal: float
    dual: float | None = None
    offset: float = 0.0
    epsilon: float | None = None  # the tube that nu regression found
    finished: bool = True
    saturated: bool = False  # no larger C would change it
    history: tuple[float, ...] = ()
    solver: str = ""
    iterations: int = 0


def count(rule: DecisionRule) -> int:
    return rule.n_functions if rule.scheme in ("ovo", "ovr") else 1


def split(
    examples: Examples, rule: DecisionRule, class_weights: Array, only: int | None = None
) -> list[Subproblem]:
    chosen = slice(None) if only is None else slice(only, only + 1)
    everyone, features, weights = np.arange(len(examples)), examples.features, examples.row_weights
    labels = np.ones(len(examples), np.intp) if rule.scheme == "one-class" else examples.labels
    assert labels is not None
    if len(class_weights):
        weights = weights * class_weights[labels]
    if rule.scheme not in ("ovo", "ovr"):
        return [Subproblem(features, everyone, labels, weights, rule)]
    binary = DecisionRule("binary", squared=rule.squared)
    if rule.scheme == "ovr":
        sides = [(everyone, positive) for positive in range(rule.n_classes)[chosen]]
    else:
        members = [np.flatnonzero(labels == position) for position in range(rule.n_classes)]
        sides = [
            (np.sort(np.append(members[i], members[j]), kind="stable"), j)
            for i, j in rule.pairs[chosen]
        ]
    return [
        Subproblem(
            features, index, (labels[index] == positive).view(np.int8), weights[index], binary
        )
        for index, positive in sides
    ]


def gather_support(
    examples: Examples, pieces: list[SubproblemFit], linear: bool
) -> tuple[Support, Array]:
    """The pieces' support vectors together, and where each piece's entries are among them."""
    index, places = np.unique(np.concatenate([p.support for p in pieces]), return_inverse=True)
    alphas = [piece.alpha for piece in pieces if piece.alpha is not None]
    alpha = (
        np.bincount(places, np.concatenate(alphas), len(index)).astype(float) if alphas else None
    )
    labels = np.ones(len(index), np.intp) if examples.labels is None else examples.labels[index]
    vectors = examples.features.take(index[:0] if linear else index)
    return Support(len(index), examples.rows[index], labels, alpha, vectors), places


def gather_coefficients(pieces: list[SubproblemFit], places: Array) -> Coefficients | None:
    blocks = [piece.coefficients for piece in pieces if piece.coefficients is not None]
    if not blocks:
        return None
    stacked = np.concatenate(blocks)
    entry, function = np.nonzero(stacked)
    first = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    return Coefficients(places[entry], first[entry] + function, stacked[entry, function])


def assemble(
    pieces: list[SubproblemFit],
    settings: Settings,
    rule: DecisionRule,
    class_weights: Array,
    support: Support,
    coefficients: Coefficients | None,
) -> Machine:
    blocks = [piece.weights for piece in pieces if piece.weights is not None]
    weights, bias = np.vstack(blocks) if blocks else None, np.concatenate([p.bias for p in pieces])
    squares = np.concatenate([piece.products.diagonal() for piece in pieces])
    penalty = squares.sum() / 2
    if weights is not None and settings.penalty == "l1":
        penalty = np.abs(weights).sum()
    if len(pieces[0].bias) > 1:
        bias, (i, j) = bias - bias.mean(), np.triu_indices(len(bias), 1)
        squares = squares[i] + squares[j] - 2 * pieces[0].products[i, j]
    if pieces[0].epsilon is not None:
        settings = replace(settings, epsilon=pieces[0].epsilon)
    return Machine(
        settings,
        0 if settings.task == "regress" else rule.n_classes,
        weights,
        bias,
        coefficients,
        support,
        margin_norms=np.sqrt(np.maximum(squares, 0)),
        costs=np.repeat([piece.cost for piece in pieces], len(pieces[0].bias)),
        class_weights=class_weights,
        penalty=float(penalty),
        offset=float(sum(piece.offset for piece in pieces)),
        certificate=_certificate(pieces, settings.tol),
    )


def _certificate(pieces: list[SubproblemFit], tol: float) -> Certificate:
    objective = float(sum(piece.primal for piece in pieces))
    duals = [piece.dual for piece in pieces if piece.dual is not None]
    stopped = not all(piece.finished for piece in pieces)
    solver = ", ".join(sorted({piece.solver for piece in pieces} - {""}))
    steps = tuple(piece.iterations for piece in pieces)
    if not duals:
        history = tuple(map(sum, zip(*(piece.history for piece in pieces), strict=False)))
        return Certificate(
            objective, stopped_early=stopped, history=history, solver=solver, iterations=steps
        )
    gap = float(final_gap(objective, sum(duals)))
    return Certificate(
        objective, gap, gap <= tol, stopped and gap > tol, solver=solver, iterations=steps
    )
