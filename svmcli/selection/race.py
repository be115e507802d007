"""Candidates run over the folds in batches, and are dropped once they can no longer win.

A batch runs to its end before the next begins. So whenever time runs out, the best so far has been
scored on every fold.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from svmcli.errors import SvmError
from svmcli.kernels.features import Array
from svmcli.runtime import Control, Progress
from svmcli.selection.folds import Fold
from svmcli.selection.grid import Choice, as_options
from svmcli.selection.judging import EncodedFold, FoldScores, Outcome, best_of, has_path, sign_of
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset

Key = frozenset[tuple[str, Any]]  # a choice, in a form that can be looked up
FoldKey = tuple[int, Key]  # a fold's number, and the choices that its encoding depends on
KEPT_SHARE = 0.25  # of the memory, for encoded folds


@dataclass(frozen=True)
class Candidate:
    settings: Choice
    score: float | None  # the mean over the folds that it ran on
    folds: int  # fewer than the winner's if it was dropped; 0 if it never ran
    behind: float | None  # how much worse than the winner it was on those folds


class Race:
    def __init__(
        self,
        rows: Dataset,
        folds: Array,
        k: int,
        settings: Settings,
        metric: str,
        confidence: float,
        control: Control,
    ) -> None:
        """`folds` holds each row's fold, of which the first `k` are run.

        A candidate is dropped `confidence` standard errors behind the leader.
        """
        self.rows, self.folds, self.k, self.settings = rows, folds, k, settings
        self.metric, self.confidence, self.control = metric, confidence, control
        self.choices: dict[Key, Choice] = {}  # ties go to the earlier
        self.scores: dict[Key, FoldScores] = defaultdict(FoldScores)
        self.refusals: dict[Key, SvmError] = {}
        self.expected = 0  # candidates in all, for the progress report
        self._settled = 0
        self._encoded: dict[FoldKey, EncodedFold] = {}

    def enter(self, choices: Iterable[Choice]) -> list[Choice]:
        """List candidates without running them. Returns those that are new."""
        new = {_key(choice): choice for choice in choices if _key(choice) not in self.choices}
        self.choices |= new
        self.expected = max(self.expected, len(self.choices))
        return list(new.values())

    def run(self, batch: Sequence[Choice]) -> None:
        """Score listed candidates, dropping some after the first fold and after the second."""
        running, done = [_key(choice) for choice in batch], 0
        checks = [1, 2] if self.leader else []
        for end in sorted({*checks, self.k}):
            dropped = len(batch) - len(running)
            self._score(running, range(done, end), self._settled + dropped)
            running = [key for key in running if len(self.scores[key].folds) == end]
            best, done = self._best_on(end), end
            if end == self.k or best is None:
                break
            running = [
                key for key in running if not self.scores[key].beaten_by(best, self.confidence)
            ]
        self._settled += len(batch)

    def finish(self) -> None:
        """A dropped candidate that did better than the winner on its folds runs on the others."""
        while not self.control.expired and (ahead := self._ahead_of_winner()):
            for key in ahead:
                self._score([key], range(len(self.scores[key].folds), self.k), self._settled)
        if self.refusals and not self.leader and not self.control.expired:
            raise next(iter(self.refusals.values()))

    @property
    def leader(self) -> Choice | None:
        """The best of those that ran on every fold."""
        finished = [key for key in self.choices if len(self.scores[key].folds) == self.k]
        best = max(finished, key=lambda key: self.scores[key].mean, default=None)
        return None if best is None else self.choices[best]

    def ranking(self) -> list[Candidate]:
        """By how far each is behind the winner. One cut short while ahead has no score."""
        winner = self.scores[_key(self.leader)] if self.leader else FoldScores()
        ranked = []
        for key, choice in self.choices.items():
            scores = self.scores[key]
            count = len(scores.folds)
            behind = winner.first(count).mean - scores.mean
            if key in self.refusals or not count or not self.leader or behind < 0:
                ranked.append(Candidate(choice, None, 0, None))
            elif math.isfinite(scores.mean):
                ranked.append(Candidate(choice, sign_of(self.metric) * scores.mean, count, behind))
            else:
                ranked.append(Candidate(choice, None, count, None))
        ranked.sort(key=lambda each: (each.behind is None, each.behind or 0, -each.folds))
        return ranked

    def _best_on(self, count: int) -> FoldScores | None:
        return best_of(
            each.first(count) for each in self.scores.values() if len(each.folds) >= count
        )

    def _ahead_of_winner(self) -> list[Key]:
        if not self.leader:
            return []
        winner = self.scores[_key(self.leader)]
        return [
            key
            for key, scores in self.scores.items()
            if key not in self.refusals and scores.mean > winner.first(len(scores.folds)).mean
        ]

    def _score(self, keys: list[Key], numbers: range, settled: int) -> None:
        """Add these folds to the scores of these candidates, as far as time allows."""
        paths = self._paths(keys)
        for some in self._together(numbers):
            if self.control.expired or not paths:
                return
            self._report(settled, len(keys), numbers, Progress())
            entries = [(path, number) for path in paths for number in some]
            folds = self._folds([self._fold_key(path[0], number) for path, number in entries])
            # Only a path on the first fold may end early: later, its candidates have earned theirs.
            leader = self._best_on(1) if some == range(1) else None
            items = [
                (fold, [self.choices[key] for key in path])
                for fold, (path, _) in zip(folds, entries, strict=True)
            ]
            job = partial(_run_path, self.settings, self.metric, leader)
            listener = partial(self._report, settled, len(keys), some)
            results = replace(self.control, on_progress=listener).jobs(job, items)
            for (path, number), outcomes in zip(entries, results, strict=True):
                for key, outcome in zip(path, outcomes, strict=False):
                    if isinstance(outcome, SvmError):
                        self.refusals[key] = outcome
                    elif len(self.scores[key].folds) == number:
                        self.scores[key] += outcome

    def _paths(self, keys: list[Key]) -> list[list[Key]]:
        """Candidates that differ only in C, by rising C."""
        paths = defaultdict(list)
        for key in sorted(keys, key=lambda key: self.choices[key].get("C", 0)):
            choice = self.choices[key]
            paths[_key(choice | {"C": None}) if has_path(choice) else key].append(key)
        return list(paths.values())

    def _together(self, numbers: range) -> list[range]:
        """The folds at once, or one by one if they would take too much memory."""
        copies = 4 * self.k  # for each fold: two scalings, with and without relevance
        size = 8 * copies * (self.rows.numbers.size + self.rows.codes.size)
        if self.control.has_memory(size / KEPT_SHARE):
            return [numbers]
        return [range(number, number + 1) for number in numbers]

    def _fold_key(self, key: Key, number: int) -> FoldKey:
        shaping = ("scale", "learn_relevance", *(("kernel",) if self.settings.select else ()))
        return number, frozenset(item for item in key if item[0] in shaping)

    def _folds(self, wanted: list[FoldKey]) -> list[EncodedFold]:
        if not self.control.has_memory(sum(f.nbytes for f in self._encoded.values()) / KEPT_SHARE):
            self._encoded = {key: self._encoded[key] for key in wanted if key in self._encoded}
        missing = [key for key in dict.fromkeys(wanted) if key not in self._encoded]
        here = replace(self.control, cluster=None, on_progress=None)
        self._encoded.update(zip(missing, here.jobs(self._encode, missing), strict=True))
        return [self._encoded[key] for key in wanted]

    def _encode(self, key: FoldKey, control: Control) -> EncodedFold:
        number, shaping = key
        settings = replace(self.settings, **dict(shaping))
        return EncodedFold.of(Fold.of(self.rows, self.folds == number, settings), control)

    def _report(self, settled: int, running: int, numbers: range, step: Progress) -> None:
        if self.control.on_progress:
            folds_run = numbers.start + step.share * len(numbers)
            done = min(settled + running * folds_run / self.k, self.expected)
            note = f"Best so far: {as_options(self.leader)}" if self.leader else ""
            # The first candidates also pay for encoding the folds; later ones are dropped early.
            share = math.sqrt(done / self.expected)
            self.control.on_progress(Progress(None, int(done), self.expected, note, share))


def _run_path(
    settings: Settings,
    metric: str,
    leader: FoldScores | None,
    item: tuple[EncodedFold, list[Choice]],
    control: Control,
) -> list[Outcome]:
    fold, path = item
    return fold.run(path, settings, metric, leader, replace(control, on_progress=None))


def _key(choice: Choice) -> Key:
    return frozenset(choice.items())
