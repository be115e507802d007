"""Each row's margin, loss and place, and what they add up to."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.model import Model
from svmcli.model.probability import Calibration, decide
from svmcli.table.dataset import Dataset
from svmcli.table.encoder import Encoder

Columns = dict[str, Any]

STATUSES = ("outside", "on", "inside", "misclassified")
OUTSIDE, ON, INSIDE, MISCLASSIFIED = range(4)
EXACT_BAND, SOLVER_BAND = 1e-6, 1e-3  # a row this close to the margin is on it
EXACT_GAP = 1e-8
SAME_OBJECTIVE = 1e-3  # relative; a kernel fit's own figure may rest on float32


@dataclass(frozen=True, eq=False)
class Objective:
    """penalty + offset + cost(scores, labels, weights), over the rows' scores."""

    rule: DecisionRule
    classes: tuple[str, ...]
    functions: list[str]
    encoder: Encoder
    penalty: float | None  # None where the scores come from several models
    offset: float
    cost: Callable[[Array, Array, Array | None], float]
    band: float = EXACT_BAND
    calibration: Calibration | None = None  # it moves predictions, but not the margin
    fitted: float | None = None  # its value on a model's training rows

    @staticmethod
    def of(model: Model) -> Objective:
        machine, gap = model.machine, model.machine.certificate.gap
        band = EXACT_BAND if gap is not None and gap < EXACT_GAP else SOLVER_BAND
        return Objective(
            machine.rule,
            model.classes,
            model.function_names,
            model.encoder,
            machine.penalty,
            machine.offset,
            machine.cost,
            band,
            model.calibration,
            machine.certificate.objective,
        )

    @property
    def formula(self) -> str:
        rule = self.rule
        lead = f"max(0, f_j - f_y + {rule.delta:g})"
        hinge = f"max(0, {rule.delta:g} - y f(x))"
        return {
            "binary": hinge,
            "weston-watkins": f"sum over rivals j of {lead}",
            "crammer-singer": f"largest over rivals j of {lead}",
            "ovo": f"sum over the class's pairs of {hinge}",
            "ovr": f"sum over classes of {hinge}",
            "regress": f"max(0, |y - f(x)| - {rule.epsilon:g})",
            "one-class": "max(0, -f(x))",
        }[rule.scheme] + ("^2" if rule.squared else "")

    def is_fitted(self, value: float) -> bool:
        """Whether rows with this objective may be the ones that the model was fitted to."""
        return self.fitted is not None and math.isclose(value, self.fitted, rel_tol=SAME_OBJECTIVE)

    def places(self, scores: Array, labels: Array) -> Array:
        """Positions in STATUSES. Rows lose inside a margin, but outside a tube or a region."""
        rule = self.rule
        shortfall = rule.shortfalls(scores, labels).max(axis=1)
        if rule.scheme in ("regress", "one-class"):
            band = self.band * (rule.epsilon or 1)
            return np.select([shortfall > band, shortfall < -band], [OUTSIDE, INSIDE], ON)
        band = self.band * rule.delta
        cases = [rule.predict(scores) != labels, shortfall > band, shortfall < -band]
        return np.select(cases, [MISCLASSIFIED, INSIDE, OUTSIDE], ON)


class LossReport:
    """Read `samples()` or `worst()` once; `totals()` then covers every row."""

    def __init__(
        self, objective: Objective, scored: Iterable[tuple[Dataset, Array]], gradient: bool = False
    ) -> None:
        self.objective, self.scored = objective, iter(scored)
        self.rows, self.loss, self.cost = 0, 0.0, 0.0
        self.places = np.zeros(len(STATUSES), np.int64)
        self.gradient: Array | None = None
        if gradient:
            self.unscaled = _without_scaling(objective.encoder)
            width = len(objective.encoder.feature_names)
            self.gradient = np.zeros((objective.rule.n_functions, width + 1))

    def samples(self) -> Iterator[Columns]:
        """The rows in input order, a chunk at a time."""
        for data, scores in self.scored:
            if len(data):
                yield self._add(data, scores)
        if not self.rows:
            raise SvmError("There are no labelled rows to report on.")

    def worst(self, count: int) -> Columns:
        """The rows of largest loss; among equals, those nearest to having one."""
        kept: list[Columns] = []
        for columns in self.samples():
            kept.append(columns)
            if self.rows > count:
                kept = [self._ranked(kept, count)]
        return self._ranked(kept, count)

    def totals(self) -> dict[str, Any]:
        for _ in self.samples():
            pass
        objective, penalty = self.objective, self.objective.penalty
        totals: dict[str, Any] = {
            "rows": self.rows,
            "status_counts": dict(zip(STATUSES, self.places.tolist(), strict=True)),
            "total_loss": self.loss,
            "mean_loss": self.loss / self.rows,
            "penalty": penalty,
            "cost": None if penalty is None else self.cost,
            "objective": None if penalty is None else penalty + objective.offset + self.cost,
        }
        if self.gradient is not None:
            totals |= {
                "functions": objective.functions,
                "features": objective.encoder.feature_names,
                "gradient": self.gradient[:, :-1],
                "bias_gradient": self.gradient[:, -1],
            }
        return totals

    def _add(self, data: Dataset, scores: Array) -> Columns:
        objective, rule = self.objective, self.objective.rule
        predicted = decide(rule, objective.calibration, scores)
        labels = predicted if data.labels is None else data.labels
        weights = data.weights
        if rule.scheme == "one-class" and data.labels is not None:  # only inliers are fitted
            weights = np.where(data.labels == 1, 1.0 if weights is None else weights, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            losses = rule.losses(scores, labels)
            self.cost += objective.cost(scores, labels, weights)
        places = objective.places(scores, labels)
        self.rows += len(data)
        self.loss += float(losses.sum())
        self.places += np.bincount(places, minlength=len(STATUSES))
        if self.gradient is not None:
            slopes = rule.gradient(scores, labels)
            self.gradient[:, :-1] += self.unscaled.encode(data).combine(slopes)
            self.gradient[:, -1] += slopes.sum(axis=0)
        names = np.array(objective.classes, object)
        label, answer = (names[labels], names[predicted]) if len(names) else (labels, predicted)
        return with_ids(
            data,
            {
                "row": data.rows,
                "label": np.full(len(data), None) if data.labels is None else label,
                "predicted": answer,
                "margin": rule.margins(scores, labels) + 0.0,
                "loss": losses,
                "status": np.array(STATUSES, object)[places],
            },
        )

    def _ranked(self, parts: list[Columns], count: int) -> Columns:
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        margins, losses = columns["margin"], columns["loss"]
        safety = -np.abs(margins) if self.objective.rule.scheme == "regress" else margins
        least = np.partition(losses, -count)[-count] if count < len(losses) else 0
        rivals = np.flatnonzero(losses >= least)
        order = rivals[np.lexsort((safety[rivals], -losses[rivals]))[:count]]
        return {name: column[order] for name, column in columns.items()}


def count_on_margin(rule: DecisionRule, scores: Array, labels: Array) -> int:
    shortfalls = rule.shortfalls(scores, labels).max(axis=1)
    return int((np.abs(shortfalls) < SOLVER_BAND * rule.delta).sum())


def with_ids(data: Dataset, columns: Columns) -> Columns:
    """The --id columns, then these. An id named like one of ours becomes id_NAME."""
    ids = {}
    for name, text in data.ids.items():
        free = name
        while free in columns or (free != name and free in data.ids) or free in ids:
            free = f"id_{free}"
        ids[free] = text
    return ids | columns


def _without_scaling(encoder: Encoder) -> Encoder:
    """Weights are shown in the file's units, so their gradient is too."""
    if encoder.scale == "rank":  # its weights are those of the ranks
        return encoder
    return replace(encoder, scale="none", magnitudes=np.empty(0))
