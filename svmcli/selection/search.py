"""A cross-validated search: candidates race over the folds, and the winner is refitted."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from svmcli.errors import SvmError, notices
from svmcli.model.model import Model
from svmcli.runtime import Control, Progress
from svmcli.selection.calibration import calibrate
from svmcli.selection.folds import Fold, as_trained, quietly
from svmcli.selection.grid import Choice, Values, list_candidates
from svmcli.selection.race import Heat, Marks, Metric, Outcome, best_of, has_path
from svmcli.selection.splits import assign_folds
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset
from svmcli.training.examples import prepare, resolve
from svmcli.training.fit import fit_model

SCOUTS = 2  # the most promising paths, which run first and from the usual C up
LEAST_REFIT_SECONDS = 20


@dataclass(frozen=True)
class Candidate:
    settings: Choice
    score: float | None  # the mean over the folds that it ran on
    folds: int  # fewer than the winner's if it was dropped; 0 if it never ran
    behind: float | None  # how much worse than the winner it was on those folds


@dataclass(frozen=True)
class Tuning:
    model: Model
    metric: str
    folds: int
    candidates: list[Candidate]  # ranked; the first is the model's

    @property
    def best(self) -> Choice:
        return self.candidates[0].settings

    @property
    def score(self) -> float | None:
        """Optimistic, being the best of many."""
        return self.candidates[0].score

    def as_dict(self) -> dict[str, Any]:
        return {
            "best": self.best,
            "score": self.score,
            "metric": self.metric,
            "folds": self.folds,
            "candidates": [
                entry.settings | {"score": entry.score, "folds": entry.folds}
                for entry in self.candidates
            ],
        }


def tune(
    data: Dataset, settings: Settings, values: Values, metric: Metric, k: int, control: Control
) -> Tuning:
    """Search `values`, and default ranges for fields not among them, then refit to all rows."""
    allowance = max(control.deadline - time.time(), LEAST_REFIT_SECONDS)
    settings = replace(settings, kernel=list_candidates(settings, values)[0]["kernel"])
    _, examples = prepare(data, settings)
    rows = as_trained(data, examples.classes)
    defaults = resolve(Settings(settings.task, "rbf", loss=settings.loss), examples)
    usual = {"gamma": float(defaults.gamma), "C": defaults.C or 1.0}
    race = _Race(list_candidates(settings, values, usual["gamma"], usual["C"]), usual, k, control)
    folds = assign_folds(rows, k, settings.seed)
    with quietly():
        for number in range(k):
            if not race.run_fold(Heat.of(Fold.of(rows, folds == number, settings), metric)):
                break
    candidates = race.ranking(metric)
    _state_doubts(candidates, race.refusals, metric, k)

    control = replace(control, deadline=time.time() + allowance)
    winner = replace(settings, **candidates[0].settings)
    model = fit_model(data, winner, control)
    if settings.probability:
        model = calibrate(model, data, winner, control)
    return Tuning(model, metric.name, k, candidates)


class _Race:
    """Candidates are known by their positions in `choices`."""

    def __init__(
        self, choices: list[Choice], usual: dict[str, float], k: int, control: Control
    ) -> None:
        self.choices, self.usual, self.k, self.control = choices, usual, k, control
        self.marks = [Marks() for _ in choices]
        self.running = list(range(len(choices)))
        self.refusals: list[SvmError] = []
        self.folds_done = self.fits_left = 0

    def run_fold(self, heat: Heat) -> bool:
        """Score those still running and drop the beaten. False once time is up."""
        self.fits_left = len(self.running) * (self.k - self.folds_done)
        outcomes = self._run(heat, self._paths(), None) if self.folds_done else self._scout(heat)
        if self.control.expired and self.folds_done:
            return False  # half a fold would compare candidates on different rows
        self.folds_done += 1
        self.running = []
        for position, outcome in sorted(outcomes.items()):
            if isinstance(outcome, Marks):
                self.marks[position] += outcome
                self.running.append(position)
            else:
                self.refusals.append(outcome)
        if not self.running and self.refusals:
            raise self.refusals[0]
        leader = best_of(self.marks[position] for position in self.running)
        self.running = [i for i in self.running if not self.marks[i].beaten_by(leader)]
        return not self.control.expired

    def ranking(self, metric: Metric) -> list[Candidate]:
        """By folds survived, then by score. Untried ones come last, the most usual first."""

        def rank(position: int) -> tuple[int, float]:
            marks = self.marks[position]
            if not marks.folds:
                return 0, self._oddness(self.choices[position], ("gamma", "C"))
            return -len(marks.folds), -float(f"{marks.mean:.12g}")  # rounding must not break ties

        order = sorted(range(len(self.choices)), key=rank)
        winner, ranked = self.marks[order[0]], []
        for position in order:
            marks = self.marks[position]
            folds, scored = len(marks.folds), math.isfinite(marks.mean)
            score = metric.sign * marks.mean if scored else None
            behind = Marks(winner.folds[:folds]).mean - marks.mean if scored else None
            ranked.append(Candidate(self.choices[position], score, folds, behind))
        return ranked

    def _scout(self, heat: Heat) -> dict[int, Outcome]:
        """The first fold. A good leader comes early, for a time limit and to cut paths short."""
        paths, usual = self._paths(), self.usual["C"]
        scouts = [
            [position for position in path if self.choices[position].get("C", usual) >= usual]
            for path in paths[:SCOUTS]
        ]
        outcomes = self._run(heat, scouts, Marks())
        leader = best_of(marks for marks in outcomes.values() if isinstance(marks, Marks))
        starts = [
            path[: len(path) - len(scout)] for path, scout in zip(paths, scouts, strict=False)
        ]
        return outcomes | self._run(heat, paths[SCOUTS:] + starts, leader)

    def _paths(self) -> list[list[int]]:
        """Running candidates that differ only in C, the most promising first."""
        paths = defaultdict(list)
        for position in self.running:
            choice = self.choices[position]
            key = tuple((choice | {"C": None}).items()) if has_path(choice) else position
            paths[key].append(position)
        return sorted(paths.values(), key=lambda p: self._oddness(self.choices[p[0]], ("gamma",)))

    def _oddness(self, choice: Choice, names: tuple[str, ...]) -> float:
        """Doublings away from an RBF kernel with the values that `train` would take."""
        numbers = [name for name in names if not isinstance(choice.get(name, ""), str)]
        away = sum(abs(math.log2(choice[name] / self.usual[name])) for name in numbers)
        return away + {"rbf": 0, "linear": 3}.get(choice["kernel"], 4)

    def _run(self, heat: Heat, paths: list[list[int]], leader: Marks | None) -> dict[int, Outcome]:
        def report(progress: Progress) -> None:
            self.fits_left -= len(paths[progress.done - 1])
            total = len(self.choices) * self.k
            self.control.report(done=total - self.fits_left, total=total)

        paths = [path for path in paths if path]
        items = [[self.choices[position] for position in path] for path in paths]
        control = replace(self.control, on_progress=report if len(paths) > 1 else None)
        results = control.jobs(partial(heat.run, leader=leader), items)
        return {
            position: outcome
            for path, outcomes in zip(paths, results, strict=True)
            for position, outcome in zip(path, outcomes, strict=False)
        }


def _state_doubts(
    candidates: list[Candidate], refusals: list[SvmError], metric: Metric, k: int
) -> None:
    winner = candidates[0]
    if refusals:
        notices.warning(f"{len(refusals)} of the candidates failed. The first: {refusals[0]}")
    if not winner.folds:
        notices.warning("Time ran out before any candidate was scored, so the model is untuned.")
    elif winner.score is None:
        raise SvmError(
            f"The {metric.name} of these folds is undefined. "
            "Choose another --metric, or fewer folds with --cv."
        )
    elif winner.folds < k:
        tried = sum(candidate.folds > 0 for candidate in candidates)
        notices.warning(
            f"Time ran out after {winner.folds} of {k} folds, with {tried} of {len(candidates)} "
            "candidates tried. Keeping the best so far."
        )
    else:
        _mention_edges(candidates)


def _mention_edges(candidates: list[Candidate]) -> None:
    winner, *others = candidates
    if any(other.score == winner.score for other in others):
        return
    for name in ("C", "gamma"):
        rest = winner.settings | {name: None}
        line = [c.settings.get(name) for c in candidates if c.settings | {name: None} == rest]
        numbers = [value for value in line if isinstance(value, int | float)]
        if len(numbers) > 2 and winner.settings[name] in (min(numbers), max(numbers)):
            notices.info(
                f"The best {name} is at the end of its range; values beyond may be better."
            )
