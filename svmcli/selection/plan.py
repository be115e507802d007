"""The default search: a few good guesses in each family of models, then steps from the best.

What is tried depends on the table and on earlier scores, never on the clock.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from svmcli.kernels.gamma import usual_gamma
from svmcli.runtime import Control
from svmcli.selection.grid import Choice, in_order, nearest_power
from svmcli.selection.judging import OF_RANKINGS
from svmcli.selection.race import Candidate
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset
from svmcli.training.backends.abilities import allows
from svmcli.training.encoding import encoded
from svmcli.training.examples import Examples, Totals

# Kernel, whether with ranks, whether with relevance; then gamma and the values of C, as multiples
# of their usual ones. On real tables the best settings lie along this falling diagonal.
OPENING = (
    ("laplace", True, True, 1, (4, 1, 16)),
    ("laplace", True, True, 1 / 4, (4, 16)),
    ("laplace", True, True, 4, (1, 4)),
    ("laplace", True, False, 1, (1, 4)),
    ("rbf", True, True, 1 / 4, (4, 16)),
    ("rbf", True, True, 1, (1, 4, 16)),
    ("rbf", False, False, 1 / 4, (1, 4)),
    ("rbf", False, False, 1, (1, 4)),
)
LINEAR_COSTS = (1 / 64, 1 / 8)
STEPS = ((1, 1 / 4), (1, 4), (2, 1), (2, 1 / 2), (1 / 2, 1), (1 / 2, 2))  # factors of gamma and C
LARGEST_COST = {"linear": 16, "rbf": 256, "laplace": 256}  # beyond, fits are slow and gain little
TUBE = 1 / 20  # of the target's deviation: narrower than that of `svm train`, and more accurate
WORDY = 2000  # sparse columns, from which no kernel repays its time


@dataclass(eq=False)
class Plan:
    sample: Dataset
    settings: Settings
    pinned: frozenset[str]  # the fields that the user set
    metric: str
    control: Control
    _examples: dict[str, Examples] = field(default_factory=dict)
    _gammas: dict[tuple[str, str], float] = field(default_factory=dict)

    def first(self) -> list[Choice]:
        """What `svm train` would fit, and the likeliest winner: sound under any time limit."""
        untuned = {"kernel": "linear"} | ({"C": 1.0} if self.settings.task == "classify" else {})
        return self._allowed([untuned]) + self.opening()[:1]

    def opening(self) -> list[Choice]:
        sparse = self._encoded("").features.sparse
        linear = self._usual("linear")
        if sparse is not None and sparse.shape[1] > WORDY:
            linear = self._unless_pinned(linear, "loss", "squared-hinge")
            if len(self.sample.schema.classes) > 2:
                linear = self._unless_pinned(linear, "multiclass", "ovr")
            if choices := self._allowed([self._at(linear, 1, C) for C in (1, 1 / 4, 4)]):
                return choices
        choices = []
        for kernel, ranks, relevance, gamma, costs in OPENING:
            usual = self._usual(kernel, ranks, relevance)
            choices += [self._at(usual, gamma, C) for C in costs]
        return self._allowed(choices + [self._at(linear, 1, C) for C in (*LINEAR_COSTS, 1)])

    def steps(self, choice: Choice) -> list[Choice]:
        """Its neighbours in gamma and C."""
        choice = {"C": self._usual_cost(choice)} | choice
        moves = STEPS if "gamma" in choice else STEPS[:2]
        largest = LARGEST_COST[choice["kernel"]] * self._usual_cost(choice)
        neighbours = (self._at(choice, gamma, C) for gamma, C in moves)
        return self._allowed([each for each in neighbours if each["C"] <= largest])

    def variants(self, choice: Choice) -> list[Choice]:
        """The same with one other decision reversed."""
        return self._allowed(list(self._variants({"C": self._usual_cost(choice)} | choice)))

    def _variants(self, choice: Choice) -> Iterator[Choice]:
        if self._has_numbers:
            yield self._reversed(choice, "scale", "rank")
        yield self._reversed(choice, "learn_relevance", True)
        yield self._reversed(choice, "loss", "squared-hinge")
        if self.metric in ("balanced_accuracy", "f1") and self.settings.task == "classify":
            yield self._reversed(choice, "class_weight", "balanced")
        if "epsilon" in choice:
            yield from (choice | {"epsilon": choice["epsilon"] * factor} for factor in (1 / 4, 4))

    def _reversed(self, choice: Choice, name: str, value: Any) -> Choice:
        """With or without this value, and with gamma and C as far from their usual ones."""
        other = {key: item for key, item in choice.items() if key != name}
        if name not in choice:
            other = self._unless_pinned(other, name, value)
        gamma = self._usual_gamma(other) / self._usual_gamma(choice) if "gamma" in choice else 1
        return self._at(other, gamma, self._usual_cost(other) / self._usual_cost(choice))

    def _usual(self, kernel: str, ranks: bool = False, relevance: bool = False) -> Choice:
        choice: Choice = {"kernel": kernel}
        if ranks and self._has_numbers:
            choice = self._unless_pinned(choice, "scale", "rank")
        if relevance:
            choice = self._unless_pinned(choice, "learn_relevance", True)
        # The hinge only learns which side a row is on, so it ranks noisy rows poorly.
        if self.metric in OF_RANKINGS or self.settings.probability:
            squared = self._unless_pinned(choice, "loss", "squared-hinge")
            choice = squared if self._allowed([squared]) else choice
        if self.metric == "balanced_accuracy":
            choice = self._unless_pinned(choice, "class_weight", "balanced")
        if kernel != "linear":
            choice["gamma"] = self._usual_gamma(choice)
            if self.settings.task == "regress":
                choice = self._unless_pinned(choice, "epsilon", nearest_power(TUBE * self._unit))
        return choice | {"C": self._usual_cost(choice)}

    def _usual_gamma(self, choice: Choice) -> float:
        key = choice["kernel"], choice.get("scale", "")
        if key not in self._gammas:
            examples = self._encoded(key[1])
            gamma = usual_gamma(Settings(kernel=key[0]), examples.features, examples.row_weights)
            self._gammas[key] = nearest_power(gamma)
        return self._gammas[key]

    def _usual_cost(self, choice: Choice) -> float:
        """A squared loss has the target's unit twice, as the penalty does, so C has none."""
        squared = choice.get("loss", self.settings.loss) == "squared-hinge"
        return 1.0 if squared or self.settings.task != "regress" else nearest_power(self._unit)

    @property
    def _unit(self) -> float:
        return Totals.of(self._encoded("")).deviation

    @property
    def _has_numbers(self) -> bool:
        return self._encoded("").features.dense.shape[1] > 0

    def _encoded(self, scale: str) -> Examples:
        if scale not in self._examples:
            changes: dict[str, Any] = {"scale": scale} if scale else {}
            settings = replace(self.settings, **changes)
            self._examples[scale] = encoded(self.sample, settings, self.control)
        return self._examples[scale]

    def _unless_pinned(self, choice: Choice, name: str, value: Any) -> Choice:
        return choice if name in self.pinned else choice | {name: value}

    @staticmethod
    def _at(choice: Choice, gamma: float, C: float) -> Choice:
        scaled = {"gamma": choice["gamma"] * gamma} if "gamma" in choice else {}
        return choice | scaled | {"C": choice["C"] * C}

    def _allowed(self, choices: list[Choice]) -> list[Choice]:
        return [in_order(choice) for choice in choices if allows_choice(self.settings, choice)]


def allows_choice(settings: Settings, choice: Choice) -> bool:
    try:
        return allows(replace(settings, **choice))
    except ValueError:  # out of range, with a target in extreme units
        return False


def best_of_each(ranked: list[Candidate], *fields: str) -> list[Choice]:
    """The best candidate for each combination of these fields, from the best down."""
    best: dict[tuple[Any, ...], Choice] = {}
    for candidate in ranked:
        if candidate.behind is not None:
            best.setdefault(tuple(map(candidate.settings.get, fields)), candidate.settings)
    return list(best.values())
