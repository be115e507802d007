"""Scoring candidates on one fold, in a form that tells a real lead from chance."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmcli.errors import SvmError, TooLargeError
from svmcli.kernels.features import Array, Features
from svmcli.model.decision_rule import DecisionRule
from svmcli.model.machine import Machine
from svmcli.reports import metrics
from svmcli.runtime import Control
from svmcli.selection.calibration import fit_calibration
from svmcli.selection.folds import Fold, known_classes, widen
from svmcli.selection.grid import Choice
from svmcli.settings import Settings
from svmcli.table.columns import narrowed
from svmcli.training.classes import class_position
from svmcli.training.elimination import selected
from svmcli.training.encoding import prepare
from svmcli.training.examples import Examples
from svmcli.training.machines import fit_machine, fit_path
from svmcli.training.stores import MemoryStore

OF_RANKINGS = ("auc", "average_precision")
BLOCKS = 10  # of a fold's rows; how they disagree shows the noise in a comparison
UNDERFIT_GROWTH = 1.5  # while C is too small to matter, the penalty grows as C^2; later, slower
PATH_CONFIDENCE = 2.5  # standard errors behind the leader at which a path along C ends


@dataclass(frozen=True, eq=False)
class FoldScores:
    """A candidate's metric on each fold so far, and on their blocks, signed so higher is better."""

    folds: tuple[float, ...] = ()
    blocks: tuple[tuple[float, ...], ...] = ()

    def __add__(self, other: FoldScores) -> FoldScores:
        return FoldScores(self.folds + other.folds, self.blocks + other.blocks)

    def first(self, count: int) -> FoldScores:
        return FoldScores(self.folds[:count], self.blocks[:count])

    @property
    def mean(self) -> float:
        """Of the folds where the metric is defined; the lowest there is if none."""
        defined = [score for score in self.folds if not math.isnan(score)]
        if not defined:
            return -math.inf
        return float(f"{math.fsum(defined) / len(defined):.12g}")  # rounding must not break ties

    def beaten_by(self, rival: FoldScores, confidence: float, allowance: float = 0.0) -> bool:
        """A paired test on the same rows: is the rival further ahead than chance explains?"""
        with np.errstate(invalid="ignore"):
            leads = np.concatenate(rival.blocks) - np.concatenate(self.blocks)
        leads = leads[np.isfinite(leads)]
        if len(leads) < BLOCKS:
            return False
        error = leads.std(ddof=1) / math.sqrt(len(leads))
        return rival.mean - self.mean - allowance > confidence * error


Outcome = FoldScores | SvmError


def best_of(contenders: Iterable[FoldScores]) -> FoldScores | None:
    return max(contenders, key=lambda scores: scores.mean, default=None)


def has_path(choice: Choice) -> bool:
    """Whether the candidate can start from the solution at a smaller C."""
    return choice.get("C", math.inf) < math.inf


@dataclass(frozen=True, eq=False)
class EncodedFold:
    """One fold, with all that is learnt before a fit, for the candidates that share that."""

    settings: Settings
    examples: Examples
    features: Features  # of the held-out rows, as are the next two
    labels: Array
    weights: Array | None
    classes: tuple[str, ...]

    @staticmethod
    def of(fold: Fold, control: Control) -> EncodedFold:
        settings, rows = fold.settings, fold.held_out
        training = selected(fold.training, settings, control)
        encoder, examples, _ = prepare(MemoryStore(training), settings, control)
        assert rows.labels is not None
        labels, classes = rows.labels, rows.schema.classes
        if settings.normal is not None:
            is_normal = labels == class_position(settings.normal, classes, "--normal")
            labels, classes = is_normal.astype(np.intp), ()
        # In order of label, every tenth row makes a stratified block.
        order = labels.argsort(kind="stable")
        rows = narrowed(rows.take(order), training.schema)
        return EncodedFold(
            settings, examples, encoder.encode(rows), labels[order], rows.weights, classes
        )

    @property
    def nbytes(self) -> int:
        return self.examples.nbytes + 8 * self.features.cells

    def run(
        self,
        path: Sequence[Choice],
        asked: Settings,
        metric: str,
        leader: FoldScores | None,
        control: Control,
    ) -> list[Outcome]:
        """Outcomes of candidates that differ only in a rising C, as far as time allows.

        Given the best scores on this fold so far, it also ends once a larger C is hopeless.
        """
        outcomes: list[Outcome] = []
        steps: list[tuple[FoldScores, float]] = []
        previous, asked = None, replace(asked, **path[0])
        try:
            for machine in self._machines(path, control):
                if control.expired:
                    break
                changed = machine is not previous
                scores = self._judge(machine, asked, metric, control) if changed else steps[-1][0]
                outcomes.append(scores)
                steps.append((scores, machine.penalty))
                if leader and changed and _hopeless(path, steps, leader):
                    break
                previous = machine
        except TooLargeError:
            raise  # the job is run again with all the memory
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
            yield fit_machine(self.examples, settings, control)

    def _judge(
        self, machine: Machine, asked: Settings, metric: str, control: Control
    ) -> FoldScores:
        calibrated = asked.probability and metric not in OF_RANKINGS
        exact = calibrated or metric in OF_RANKINGS
        scores = (machine.scores if exact else machine.decisive_scores)(self.features, control)
        if not np.isfinite(scores).all():
            raise SvmError("A held-out row's score overflows. Try --scale standard.")
        rule = DecisionRule.of(machine.settings, len(self.classes) or 2)
        scores = widen(scores, known_classes(self.examples.classes, self.classes), rule)
        calibration = None
        if calibrated:  # its few parameters flatter every candidate alike
            calibration = fit_calibration(
                scores, self.labels, self.weights, rule, self.classes, asked
            )
        elif rule.scheme == "ovo":  # count the votes once, not for each block
            scores = rule.class_scores(scores)
            rule = replace(rule, scheme="ovr")

        def measured(rows: Array) -> float:
            weights = None if self.weights is None else self.weights[rows]
            labels = self.labels[rows]
            value = metrics.measure(metric, rule, scores[rows], labels, weights, calibration)
            return math.nan if value is None else sign_of(metric) * value

        # The jackknife credits each block with what it adds, which suits AUC and F1 too.
        count = min(BLOCKS, len(scores))
        blocks = np.arange(len(scores)) % count
        whole = measured(blocks >= 0)
        rests = (measured(blocks != block) for block in range(count))
        return FoldScores((whole,), (tuple(count * whole - (count - 1) * rest for rest in rests),))


def sign_of(metric: str) -> float:
    return -1.0 if metric in metrics.LOWER_IS_BETTER else 1.0


def _hopeless(
    path: Sequence[Choice], steps: list[tuple[FoldScores, float]], leader: FoldScores
) -> bool:
    """Whether the rest of the path, even at its recent pace, would stay behind the leader."""
    if len(steps) < 3:
        return False
    (earlier, _), (_, last_penalty), (scores, penalty) = steps[-3:]
    rise = path[len(steps) - 1]["C"] / path[len(steps) - 2]["C"]
    if penalty >= last_penalty * rise**UNDERFIT_GROWTH:
        return False
    hope = max(0.0, scores.mean - earlier.mean) / 2 * (len(path) - len(steps))
    best = best_of([leader, *(scores for scores, _ in steps)]) or leader
    return scores.beaten_by(best, PATH_CONFIDENCE, hope)
