"""A fit as subproblems, such as one-vs-one pairs, and their results as one machine."""

from dataclasses import dataclass, replace

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.model.decision_rule import JOINT_SCHEMES, DecisionRule
from svmcli.model.machine import Certificate, Coefficients, Machine, Support
from svmcli.settings import Settings
from svmcli.training.examples import Examples


@dataclass(frozen=True, eq=False)
class Subproblem:
    source: Features  # of all the examples, or already of its own rows alone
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
    """A fitted subproblem.

    With `function`, it holds many one-vs-one pairs at once. `support`, `alpha` and `coefficients`
    then have an entry for each row and pair, and `products` is only the diagonal.
    """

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
    iterations: int | Array = 0  # with `function`, one count for each pair
    function: Array | None = None  # of each entry of `support`


def count(rule: DecisionRule) -> int:
    return rule.n_functions if rule.scheme in ("ovo", "ovr") else 1


def split(
    examples: Examples, rule: DecisionRule, class_weights: Array, only: int | None = None
) -> list[Subproblem]:
    chosen = slice(None) if only is None else slice(only, only + 1)
    everyone = np.arange(len(examples))
    features = examples.features
    weights = examples.row_weights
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


def one_sided_fit(subproblem: Subproblem, settings: Settings) -> SubproblemFit | None:
    """In a cell, a binary problem may lack a class. A constant is then its optimum."""
    labels = subproblem.labels
    if subproblem.rule.scheme != "binary" or 0 < np.count_nonzero(labels) < len(labels):
        return None
    return constant_fit(subproblem, settings) if settings.bias or not len(labels) else None


def constant_fit(subproblem: Subproblem, settings: Settings) -> SubproblemFit:
    """No support vectors, and as bias the heavier class's sign or the median target."""
    labels, weights, rule = subproblem.labels, subproblem.weights, subproblem.rule
    bias = np.median(labels) if rule.scheme == "regress" else np.sign(weights @ (2.0 * labels - 1))
    cost = 0.0 if settings.hard_margin else settings.C or 1.0
    loss = weights @ rule.losses(np.full((len(labels), 1), bias), labels)
    return SubproblemFit(
        support=np.empty(0, np.intp),
        alpha=np.empty(0),
        coefficients=np.empty((0, 1)),
        weights=None,
        bias=np.array([bias]),
        products=np.zeros((1, 1)),
        cost=cost,
        primal=cost * loss,
        dual=0.0,
        finished=loss == 0,
    )


def gather_support(
    examples: Examples, fits: list[SubproblemFit], linear: bool
) -> tuple[Support, Array]:
    """The fits' support vectors together, and where each fit's entries are among them."""
    entries = np.concatenate([fit.support for fit in fits])
    is_support = np.zeros(len(examples), bool)
    is_support[entries] = True
    index = np.flatnonzero(is_support)
    places = is_support.cumsum(dtype=np.int32)[entries] - 1
    alphas = [fit.alpha for fit in fits if fit.alpha is not None]
    alpha = (
        np.bincount(places, np.concatenate(alphas), len(index)).astype(float) if alphas else None
    )
    labels = np.ones(len(index), np.intp) if examples.labels is None else examples.labels[index]
    vectors = examples.features.take(index[:0] if linear else index)
    return Support(len(index), examples.rows[index], labels, alpha, vectors), places


def gather_coefficients(fits: list[SubproblemFit], places: Array) -> Coefficients | None:
    blocks = [fit.coefficients for fit in fits if fit.coefficients is not None]
    if not blocks:
        return None
    stacked = np.concatenate(blocks)
    entry, function = np.nonzero(stacked)
    if (first := fits[0].function) is None:
        first = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    functions = (first[entry] + function).astype(np.int32)
    return Coefficients(places[entry], functions, stacked[entry, function])


def assemble(
    fits: list[SubproblemFit],
    settings: Settings,
    rule: DecisionRule,
    class_weights: Array,
    support: Support,
    coefficients: Coefficients | None,
) -> Machine:
    blocks = [fit.weights for fit in fits if fit.weights is not None]
    weights = np.vstack(blocks) if blocks else None
    bias = np.concatenate([fit.bias for fit in fits])
    squares = fits[0].products
    if fits[0].function is None:
        squares = np.concatenate([fit.products.diagonal() for fit in fits])
    penalty = squares.sum() / 2
    if weights is not None and settings.penalty == "l1":
        penalty = np.abs(weights).sum()
    if rule.scheme in JOINT_SCHEMES:
        bias, (i, j) = bias - bias.mean(), np.triu_indices(len(bias), 1)
        squares = squares[i] + squares[j] - 2 * fits[0].products[i, j]
    if fits[0].epsilon is not None:
        settings = replace(settings, epsilon=fits[0].epsilon)
    return Machine(
        settings,
        0 if settings.task == "regress" else rule.n_classes,
        weights,
        bias,
        coefficients,
        support,
        margin_norms=np.sqrt(np.maximum(squares, 0)),
        costs=np.repeat([fit.cost for fit in fits], len(fits[0].bias)),
        class_weights=class_weights,
        penalty=float(penalty),
        offset=float(sum(fit.offset for fit in fits)),
        certificate=_certificate(fits, settings.tol),
    )


def _certificate(fits: list[SubproblemFit], tol: float) -> Certificate:
    duals = [fit.dual for fit in fits if fit.dual is not None]
    certificate = Certificate.of(
        sum(fit.primal for fit in fits),
        sum(duals) if len(duals) == len(fits) else None,
        tol,
        finished=all(fit.finished for fit in fits),
        solvers=[fit.solver for fit in fits],
        iterations=np.hstack([fit.iterations for fit in fits]).tolist(),
    )
    epochs = zip(*(fit.history for fit in fits), strict=False)
    return replace(certificate, history=tuple(map(sum, epochs)))
