"""`svm tune`: race the user's grid or the default plan, then refit the winner to all rows."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from svmcli.errors import SvmError, notices
from svmcli.io.names import counted
from svmcli.kernels.features import Array
from svmcli.model.model import Model
from svmcli.runtime import Control, Progress, quietly
from svmcli.selection import grid
from svmcli.selection.calibration import calibrate
from svmcli.selection.grid import Choice, Values
from svmcli.selection.plan import Plan, allows_choice, best_of_each
from svmcli.selection.race import Candidate, Race
from svmcli.selection.splits import assign_folds
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset
from svmcli.training.classes import classes_to_fit, rows_that_count
from svmcli.training.encoding import encoded
from svmcli.training.fit import fit_model
from svmcli.training.sampling import even_rows

LEAST_REFIT_SECONDS = 20
# Standard errors behind the leader at which a candidate is dropped. The plan has close neighbours
# of each candidate, so it can afford to lose one.
GRID_CONFIDENCE, PLAN_CONFIDENCE = 2.5, 1.75
ROUNDS, FINAL_ROUNDS = 3, 2  # of steps from the best, and of those on all rows of a big table
EXPECTED, FINAL_EXPECTED = 50, 12  # candidates that those usually come to
FINALISTS = 3  # kinds of model: more rows may change their order
BIG_TABLE, SCREENED_ROWS = 6000, 5000
ENOUGH_HELD_OUT = 15_000  # rows of a big table, after which more folds change no decision
WHOLE_FIT_ROWS, CELL_SIZE = 60_000, 8000  # a larger table is fitted in cells
GAMMA_GROWTH = 0.2  # the best gamma rises about as this power of the rows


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
    data: Dataset,
    settings: Settings,
    values: Values,
    pinned: frozenset[str],
    metric: str,
    k: int,
    control: Control,
) -> Tuning:
    """Search the grid of `values` or, without any, all but the `pinned` fields of the settings."""
    allowance = max(control.deadline - time.time(), LEAST_REFIT_SECONDS)
    settings = replace(settings, kernel=grid.list_candidates(settings, values)[0]["kernel"])
    classes: tuple[str, ...] = ()
    if settings.task == "classify":
        classes = classes_to_fit(settings, data.schema.classes, data.class_totals())
    rows = rows_that_count(data, classes)
    folds = assign_folds(rows, k, settings.seed)
    if values:
        usual = grid.Usual.of(settings, encoded(rows, settings, control))
        race = Race(rows, folds, k, settings, metric, GRID_CONFIDENCE, control)
        untuned = _search_grid(race, grid.list_candidates(settings, values, usual), usual)
        candidates = sorted(race.ranking(), key=lambda c: not c.folds and c.settings != untuned)
    elif len(rows) <= BIG_TABLE:
        race = Race(rows, folds, k, settings, metric, PLAN_CONFIDENCE, control)
        _follow(Plan(rows, settings, pinned, metric, control), race)
        candidates = race.ranking()
    else:
        race, candidates = _search_big_table(rows, folds, k, settings, pinned, metric, control)
    _state_doubts(candidates, race, mention_edges=bool(values))
    tuning = partial(Tuning, metric=metric, folds=race.k, candidates=candidates)
    del race

    winner = replace(settings, **candidates[0].settings)
    note = f"Best: {grid.as_options(candidates[0].settings)}"
    control = control.telling(lambda progress: replace(progress, note=note))
    control = replace(control, deadline=time.time() + allowance)
    control.report()
    model = fit_model(data, winner, control)
    return tuning(calibrate(model, data, winner, control) if settings.probability else model)


def _search_grid(race: Race, choices: list[Choice], usual: grid.Usual) -> Choice:
    """The most usual candidates go first. Returns the very first."""
    notices.info(f"Trying {counted(len(choices), 'candidate')} in {race.k} folds.")
    race.enter(choices)
    batches = grid.batches(choices, usual)
    with quietly():
        for batch in batches:
            race.run(batch)
        race.finish()
    return batches[0][0]


def _follow(plan: Plan, race: Race) -> None:
    notices.info(f"Trying up to about {EXPECTED} candidates in {race.k} folds.")
    race.expected = EXPECTED
    with quietly():
        race.run(race.enter(plan.first()))
        race.run(race.enter(plan.opening()))
        for number in range(ROUNDS):
            if leader := race.leader:
                choices = plan.steps(leader) + plan.variants(leader)
                # The second kernel gets one round, since its opening may have missed its best.
                if number == 0 and (rivals := best_of_each(race.ranking(), "kernel")[1:]):
                    choices += plan.steps(rivals[0])
                race.run(race.enter(choices))
        race.finish()


def _search_big_table(
    rows: Dataset,
    folds: Array,
    k: int,
    settings: Settings,
    pinned: frozenset[str],
    metric: str,
    control: Control,
) -> tuple[Race, list[Candidate]]:
    """Follow the plan on a sample, then move the best gamma and C on all the rows."""
    index = even_rows(len(rows), rows.labels, len(rows.schema.classes), SCREENED_ROWS)
    plan = Plan(rows.take(index), settings, pinned, metric, control)
    growth = len(rows) / len(index)
    final_folds = min(k, math.ceil(k * ENOUGH_HELD_OUT / len(rows)))
    # A kernel fit takes about rows x the rows of a cell.
    cell_rows = len(rows) if len(rows) <= WHOLE_FIT_ROWS else CELL_SIZE
    final_work = FINAL_EXPECTED * final_folds * growth * (cell_rows / len(index)) ** 0.5
    split = EXPECTED * k / (EXPECTED * k + final_work)

    def for_all_rows(choice: Choice) -> Choice:
        in_cells = grid.in_order(choice | {"cell_size": CELL_SIZE})
        wanted = len(rows) > WHOLE_FIT_ROWS and "gamma" in choice and "cell_size" not in pinned
        return in_cells if wanted and allows_choice(settings, in_cells) else choice

    notices.info(f"Screening on {len(index):,} of the {len(rows):,} rows.")
    screening = control.telling(partial(_as_stage, 0, split, 0, FINAL_EXPECTED, ""))
    screen = Race(plan.sample, folds[index], k, settings, metric, PLAN_CONFIDENCE, screening)
    _follow(plan, screen)
    screened = [replace(c, settings=for_all_rows(c.settings)) for c in screen.ranking()]
    finalists = best_of_each(screened, "kernel", "scale")[:FINALISTS]
    note = f"Best so far: {grid.as_options(screened[0].settings)}"
    final = control.telling(partial(_as_stage, split, 1, screen.expected, 0, note))
    race = Race(rows, folds, final_folds, settings, metric, PLAN_CONFIDENCE, final)
    race.expected = FINAL_EXPECTED
    rise = grid.nearest_power(growth**GAMMA_GROWTH)
    with quietly():
        for choice in finalists:
            raised = choice | {"gamma": choice["gamma"] * rise} if "gamma" in choice else choice
            race.run(race.enter([raised]))
        for _ in range(FINAL_ROUNDS):
            if race.leader:
                race.run(race.enter(plan.steps(race.leader)))
        race.finish()
    return (race, race.ranking()) if race.leader else (screen, screened)


def _as_stage(
    start: float, end: float, before: int, after: int, note: str, progress: Progress
) -> Progress:
    """The progress of one stage as that of the whole search, given the candidates of the other."""
    return Progress(
        done=before + progress.done,
        total=before + progress.total + after,
        note=progress.note or note,
        share=start + (end - start) * progress.share,
    )


def _state_doubts(candidates: list[Candidate], race: Race, mention_edges: bool) -> None:
    winner = candidates[0]
    if race.refusals:
        first = next(iter(race.refusals.values()))
        notices.warning(f"{len(race.refusals)} of the candidates failed. The first: {first}")
    if not winner.folds:
        notices.warning("Time ran out before any candidate was scored, so the model is untuned.")
    elif winner.score is None:
        raise SvmError(
            f"The {race.metric} of these folds is undefined. "
            "Choose another --metric, or fewer folds with --cv."
        )
    elif race.control.expired:
        tried = counted(sum(candidate.folds > 0 for candidate in candidates), "candidate")
        notices.warning(f"Time ran out after {tried}. Keeping the best so far.")
    elif mention_edges:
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
