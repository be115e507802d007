"""The loss report of a hyperplane that the user typed, in the file's own units."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmcli.errors import SvmError, UsageError, notices
from svmcli.io.names import listing
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.reports.loss import LossReport, Objective
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset
from svmcli.table.encoder import Encoder
from svmcli.table.labels import find_class, sort_classes


@dataclass(frozen=True)
class Hyperplane:
    """Weights and bias under the name of each class, or under None for two classes."""

    weights: Mapping[str | None, Sequence[float]]
    bias: Mapping[str | None, float]

    def __post_init__(self) -> None:
        if (None in self.weights) != (len(self.weights) == 1):
            raise UsageError("Give one --weights 1,2, or a --weights CLASS=1,2 for each class.")
        numbers = [*self.bias.values(), *(x for row in self.weights.values() for x in row)]
        if not all(abs(number) < 1e100 for number in numbers):
            raise UsageError("--weights and --bias must be finite numbers below 1e100.")
        if not self.bias.keys() <= self.weights.keys():
            raise UsageError("Name each --bias as its --weights are named: 0.5, or CLASS=0.5.")


def typed_loss(
    plane: Hyperplane,
    encoder: Encoder,
    read: Callable[[], Iterable[Dataset]],
    settings: Settings,
    gradient: bool,
) -> LossReport:
    """`read` gives the rows in chunks, afresh at each call. `encoder` must not scale them."""
    if settings.hard_margin or (settings.C and settings.lam):
        raise UsageError("Give a finite -C, or --lambda, but not both.")
    if None in plane.weights:
        typed: list[str | None] = [None]
        classes = _two_classes(encoder.schema.classes, settings.positive)
        scheme = "binary"
        notices.info(f"Positive class: {classes[1]}.")
    else:
        spelt = _as_in_the_file([str(name) for name in plane.weights], encoder.schema.classes)
        classes = sort_classes(list(spelt))
        scheme = settings.multiclass or "weston-watkins"
        typed = [spelt[name] for name in classes]
    if scheme == "ovo":
        raise UsageError("--multiclass ovo has no weight vector for each class. Choose another.")
    _check_lengths(plane, encoder.feature_names)
    weights = np.array([plane.weights[name] for name in typed], float)
    bias = np.array([plane.bias.get(name, 0.0) for name in typed])
    rule = replace(DecisionRule.of(settings, len(classes)), scheme=scheme, delta=settings.delta)
    C = settings.C or 1.0
    if settings.lam:
        sizes = (len(chunk) if chunk.weights is None else chunk.weights.sum() for chunk in read())
        C = 1 / (2 * (sum(sizes) or 1) * settings.lam)

    def cost(scores: Array, labels: Array, row_weights: Array | None) -> float:
        losses = rule.losses(scores, labels)
        return float(C * (losses.sum() if row_weights is None else losses @ row_weights))

    def scored() -> Iterator[tuple[Dataset, Array]]:
        for chunk in read():
            yield chunk.with_classes(classes), encoder.encode(chunk).dot(weights) + bias

    functions = ["score"] if scheme == "binary" else list(classes)
    penalty = float(np.vdot(weights, weights)) / 2
    objective = Objective(rule, classes, functions, encoder, penalty, 0.0, cost)
    return LossReport(objective, scored(), gradient)


def _two_classes(classes: tuple[str, ...], positive: str | None) -> tuple[str, ...]:
    if len(classes) > 2:
        raise SvmError(
            f"The data has {len(classes)} classes ({listing(classes)}). "
            "Give a --weights CLASS=1,2 for each."
        )
    if len(classes) == 1:
        (only,) = classes
        if positive is None and find_class(only, ("-1", "0", "1")) is None:
            raise SvmError(f"Every label is {only}. Name the positive class with --positive.")
        positive = positive or "1"
        if find_class(positive, classes) is None:
            return only, positive
        return "-1" if find_class("1", classes) == 0 else f"not {only}", only
    position = 1 if positive is None else find_class(positive, classes)
    if position is None:
        raise SvmError(f"--positive {positive} is not one of the classes: {listing(classes)}.")
    return classes[1 - position], classes[position]


def _as_in_the_file(typed: list[str], classes: tuple[str, ...]) -> dict[str, str]:
    """From each class as the file spells it, if it holds it, to the typed name."""
    found = {name: find_class(name, classes) for name in typed}
    spelt = {name if at is None else classes[at]: name for name, at in found.items()}
    if len(spelt) < len(typed):
        raise UsageError("Two --weights name the same class.")
    if missing := [name for name in classes if name not in spelt]:
        raise SvmError(f"No weights for {listing(missing)}. Add --weights {missing[0]}=...")
    return spelt


def _check_lengths(plane: Hyperplane, features: Sequence[str]) -> None:
    for weights in plane.weights.values():
        if len(weights) != len(features):
            raise SvmError(
                f"--weights needs one number for each of the {len(features):,} features "
                f"({listing(features)}), not {len(weights)}. --ignore COLUMN leaves one out."
            )
