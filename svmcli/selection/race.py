"""Scores candidates on one fold, and judges which of them can no longer win."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.definitions import import_kernel
from svmcli.kernels.features import Array, Features
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.machine import Machine
from svmcli.runtime import Control
from svmcli.selection.folds import Fold, known_classes, widen
from svmcli.selection.grid import Choice
from svmcli.settings import Settings
from svmcli.training.examples import Examples, prepare
from svmcli.training.fit import fit_machine, fit_path

BLOCKS = 10  # parts of a fold; how they disagree shows the noise in a comparison
CONFIDENCE = 2.5  # standard errors behind the leader at which a candidate is dropped
UNDERFIT_GROWTH = 1.5  # while C is too small to matter, the penalty grows as C^2; later, slower


@dataclass(frozen=True)
class Metric:
    """`function(rule, scores, labels, weights)` is None where undefined. It must pickle."""

    name: str
    function: Callable[[DecisionRule, Array, Array, Array | None], float | None]
    higher_is_better: bool

    @property
    def sign(self) -> float:
        return 1.0 if self.higher_is_better else -1.0


@dataclass(frozen=True, eq=False)
class Marks:
    """A candidate's metric on each fold so far, and that of their blocks. Higher is better here."""

    folds: tuple[float, ...] = ()
    blocks: tuple[float, ...] = ()

    def __add__(self, other: "Marks") -> "Marks":
        return Marks(self.folds + other.folds, self.blocks + other.blocks)

    @property
    def mean(self) -> float:
        """Of the folds where the metric is defined; the lowest there is if none."""
        defined = [mark for mark in self.folds if not math.isnan(mark)]
        return math.fsum(defined) / len(defined) if defined else -math.inf

    def beaten_by(self, rival: "Marks", allowance: float = 0.0) -> bool:
        """A paired test on the same rows: is the rival further ahead than chance explains?"""
        with np.errstate(invalid="ignore"):
            leads = np.subtract(rival.blocks, self.blocks)
        leads = leads[np.isfinite(leads)]
        if len(leads) < BLOCKS:
            return False
        error = leads.std(ddof=1) / math.sqrt(len(leads))
        return rival.mean - self.mean - allowance > CONFIDENCE * error


Outcome = Marks | SvmError


@dataclass(frozen=True, eq=False)
class Heat:
    """One fold, encoded once for all the candidates that run on it."""

    settings: Settings
    examples: Examples
    features: Features  # of the held-out rows, as are the next two
    labels: Array
    weights: Array | None
    known: Array
    n_classes: int
    metric: Metric

    @staticmethod
    def of(fold: Fold, metric: Metric) -> "Heat":
        encoder, examples = prepare(fold.training, fold.settings)
        assert fold.held_out.labels is not None
        # In order of label, every tenth row makes a stratified block.
        rows = fold.held_out.take(fold.held_out.labels.argsort(kind="stable"))
        assert rows.labels is not None
        return Heat(
            fold.settings,
            examples,
            encoder.encode(rows),
            rows.labels,
            rows.weights,
            known_classes(examples.classes, rows),
            len(rows.schema.classes),
            metric,
        )

    def run(
        self, path: Sequence[Choice], control: Control, *, leader: Marks | None = None
    ) -> list[Outcome]:
        """Outcomes of candidates that differ only in a rising C, as far as time allows.

        Given the best marks on this fold so far, it also ends once larger C is hopeless.
        """
        outcomes: list[Outcome] = []
        steps: list[tuple[Marks, float]] = []
        previous = None
        try:
            for machine in self._machines(path, control):
                if control.expired:
                    break
                marks = steps[-1][0] if machine is previous else self._marks(machine, control)
                outcomes.append(marks)
                steps.append((marks, machine.penalty))
                if leader and machine is not previous and _hopeless(path, steps, leader):
                    break
                previous = machine
        except SvmError as refusal:
            outcomes.append(refusal)
        return outcomes

    def _machines(self, path: Sequence[Choice], control: Control) -> Iterator[Machine]:
        if control.expired:
            return
        settings = replace(self.settings, **path[0])
        if has_path(path[0]):
            yield from fit_path(self.examples, settings, [step["C"] for step in path], control)
        else:
            function = import_kernel(settings.kernel) if settings.custom_kernel else None
            yield fit_machine(self.examples, settings, control, kernel_function=function)

    def _marks(self, machine: Machine, control: Control) -> Marks:
        scores = machine.decisive_scores(self.features, control)
        if not np.isfinite(scores).all():
            raise SvmError("A held-out row's score overflows. Try --scale standard.")
        rule = DecisionRule.of(machine.settings, self.n_classes)
        scores = widen(scores, self.known, rule)
        if rule.scheme == "ovo":  # count the votes once, not for each block
            scores, rule = rule.class_scores(scores), replace(rule, scheme="ovr")

        def mark(rows: Array) -> float:
            weights = None if self.weights is None else self.weights[rows]
            value = self.metric.function(rule, scores[rows], self.labels[rows], weights)
            return math.nan if value is None else self.metric.sign * value

        # The jackknife credits each block with what it adds, which suits AUC and F1 too.
        count = min(BLOCKS, len(scores))
        blocks = np.arange(len(scores)) % count
        whole, rests = mark(blocks >= 0), (mark(blocks != block) for block in range(count))
        return Marks((whole,), tuple(count * whole - (count - 1) * rest for rest in rests))


def best_of(contenders: Iterable[Marks]) -> Marks:
    return max(contenders, key=lambda marks: marks.mean, default=Marks())


def has_path(choice: Choice) -> bool:
    """Whether the candidate can start from the solution at a smaller C."""
    return choice.get("C", math.inf) < math.inf


def _hopeless(path: Sequence[Choice], steps: list[tuple[Marks, float]], leader: Marks) -> bool:
    """Whether the rest of the path, even at its recent pace, would stay behind the leader."""
    if len(steps) < 3:
        return False
    (earlier, _), (_, last_penalty), (marks, penalty) = steps[-3:]
    rise = path[len(steps) - 1]["C"] / path[len(steps) - 2]["C"]
    if penalty >= last_penalty * rise**UNDERFIT_GROWTH:
        return False
    hope = max(0.0, marks.mean - earlier.mean) / 2 * (len(path) - len(steps))
    return marks.beaten_by(best_of([leader, *(marks for marks, _ in steps)]), hope)
