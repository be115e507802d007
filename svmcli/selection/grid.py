"""The candidates of a search: the user's lists of values, and default ranges for the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from svmcli.errors import UsageError
from svmcli.settings import KERNELS_THAT_USE, Settings
from svmcli.training.backends.abilities import check
from svmcli.training.defaults import resolve
from svmcli.training.examples import Examples

Choice = dict[str, Any]  # the values that one candidate gives to fields of Settings
Values = Mapping[str, Sequence[Any]]

SEARCHABLE = ("kernel", "degree", "coef0", "epsilon", "nu", "lam", "C", "gamma")
# The order in which a choice is written: what the default search also decides, then the numbers.
_KINDS = ("kernel", "scale", "learn_relevance", "loss", "multiclass", "class_weight", "cell_size")
FIELDS = (*_KINDS, *SEARCHABLE[1:])
FLAGS = {"C": "-C", "lam": "--lambda"}
MOST_CANDIDATES = 10_000

# The grid of Hsu, Chang and Lin's practical guide.
COSTS = 2.0 ** np.arange(-5, 16, 2)
GAMMAS = 2.0 ** np.arange(-15, 4, 2)
GAMMA_ROOM = (2.0**-11, 2.0**1)  # that grid slides until gamma=scale lies in here
COST_ROOM = (1e-25, 1e25)  # keeps a scaled range within what -C allows
OUTLIER_SHARES = [0.01, 0.03, 0.1, 0.2]


@dataclass(frozen=True)
class Usual:
    """The values that `svm train` would take."""

    C: float = 1.0
    gamma: float = 1.0
    laplace_gamma: float = 1.0

    @staticmethod
    def of(settings: Settings, examples: Examples) -> Usual:
        rbf, laplace = (
            resolve(Settings(settings.task, kernel, loss=settings.loss), examples)
            for kernel in ("rbf", "laplace")
        )
        return Usual(rbf.C or 1.0, float(rbf.gamma), float(laplace.gamma))

    def doublings_to(self, choice: Choice, names: Sequence[str]) -> float:
        """How far a candidate is from an RBF kernel with these values."""
        gamma = self.laplace_gamma if choice["kernel"] == "laplace" else self.gamma
        usual = {"C": self.C, "gamma": gamma}
        numbers = [name for name in names if not isinstance(choice.get(name, ""), str)]
        away = sum(abs(math.log2(choice[name] / usual[name])) for name in numbers)
        return away + {"rbf": 0, "laplace": 0, "linear": 3}.get(choice["kernel"], 4)


def list_candidates(settings: Settings, values: Values, usual: Usual | None = None) -> list[Choice]:
    """Simplest first, since ties go to the earlier."""
    _refuse_unsearchable(settings, values)
    candidates: list[Choice] = []
    kernels = values.get("kernel") or _default_kernels(settings, values)
    for kernel in dict.fromkeys(kernels):
        ranges = _ranges(settings, values, kernel, usual or Usual())
        if len(candidates) + math.prod(map(len, ranges.values())) > MOST_CANDIDATES:
            raise UsageError(f"That is over {MOST_CANDIDATES:,} candidates. Give shorter lists.")
        candidates += [dict(zip(ranges, row, strict=True)) for row in product(*ranges.values())]
    if idle := values.keys() - {name for choice in candidates for name in choice}:
        name = min(idle)
        raise UsageError(f"--{name} means nothing to --kernel {','.join(kernels)}. Leave it out.")
    for choice in candidates:
        check(replace(settings, **choice))
    return candidates


def batches(choices: list[Choice], usual: Usual) -> list[list[Choice]]:
    """The most usual candidate alone, then ever more paths along C, the oddest last."""
    first = min(choices, key=lambda choice: usual.doublings_to(choice, ("gamma", "C")))
    paths: dict[Any, list[Choice]] = {}
    for choice in sorted(choices, key=lambda choice: usual.doublings_to(choice, ("gamma",))):
        if choice is not first:
            paths.setdefault(tuple((choice | {"C": None}).items()), []).append(choice)
    result, waiting, size = [[first]], list(paths.values()), 2
    while waiting:
        result.append([choice for path in waiting[:size] for choice in path])
        waiting, size = waiting[size:], 2 * size
    return result


def in_order(choice: Choice) -> Choice:
    return {name: choice[name] for name in FIELDS if name in choice}


def as_options(choice: Choice) -> str:
    """Exact, so that `svm train` with these options gives the same model."""
    words = []
    for name, value in choice.items():
        words.append(FLAGS.get(name, f"--{name.replace('_', '-')}"))
        if value is not True:
            words.append(str(value).removesuffix(".0"))
    return " ".join(words)


def _refuse_unsearchable(settings: Settings, values: Values) -> None:
    if settings.task == "one-class" and settings.normal is None:
        raise UsageError(
            "Tuning a one-class model needs labelled rows to score it by. Name their normal class "
            "with --normal, or use `svm train` with --nu as the share of outliers."
        )
    if "precomputed" in (kernels := set(values.get("kernel", ()))) and len(kernels) > 1:
        raise UsageError("--kernel precomputed reads the table another way, so it must be alone.")
    for name, listed in values.items():
        if name not in SEARCHABLE or not len(listed):
            raise UsageError(f"Give one value or more for any of: {', '.join(SEARCHABLE)}.")


def _default_kernels(settings: Settings, values: Values) -> list[str]:
    """Those that the other options allow."""
    allowed, refusals = [], []
    curved = ("rbf", "laplace")
    for kernel in curved if settings.task == "one-class" else ("linear", *curved, "poly"):
        try:
            check(replace(settings, kernel=kernel))
            allowed.append(kernel)
        except UsageError as refusal:
            refusals.append(refusal)
    if not allowed:
        raise refusals[0]
    return allowed


def _ranges(settings: Settings, values: Values, kernel: str, usual: Usual) -> dict[str, list[Any]]:
    given = {name: [getattr(settings, name)] for name in ("epsilon", "nu", "lam", "C")}
    given = {name: listed for name, listed in given.items() if listed != [None]}
    given |= {name: list(listed) for name, listed in values.items()}
    defaults: dict[str, list[Any]] = {
        "degree": [2, 3],
        "coef0": [1.0 if kernel == "poly" else 0.0],  # 1 keeps the terms of lower degree
        "gamma": _gammas(kernel, settings.task, usual),
    }
    nu_replaces_cost = "nu" in given and settings.task == "classify"
    if settings.task == "one-class":
        defaults["nu"] = OUTLIER_SHARES
    elif "lam" not in given and not nu_replaces_cost:
        defaults["C"] = _costs(kernel, settings.task, usual)
    ranges = defaults | given | {"kernel": [kernel]}
    unused = {name for name, kernels in KERNELS_THAT_USE.items() if kernel not in kernels}
    return {
        name: sorted(set(ranges[name]), key=lambda value: (isinstance(value, str), value))
        for name in SEARCHABLE
        if name in ranges and name not in unused
    }


def _costs(kernel: str, task: str, usual: Usual) -> list[float]:
    costs, unit = COSTS, usual.C
    if kernel == "linear":  # its kernel values are about 1 / gamma, where the others' are about 1
        unit *= usual.gamma
    elif kernel == "laplace":
        costs = COSTS[2:7]
    else:  # on these problems each further step would take several times as long, for little
        costs = costs[:-3] if kernel == "poly" else costs
        costs = costs[:-2] if task == "regress" else costs
    return (costs * nearest_power(np.clip(unit, *COST_ROOM))).tolist()


def _gammas(kernel: str, task: str, usual: Usual) -> list[float]:
    if kernel == "laplace" or (kernel == "rbf" and task == "one-class"):
        gamma = usual.laplace_gamma if kernel == "laplace" else usual.gamma
        return [nearest_power(gamma) * 2.0**power for power in range(-3, 4)]
    if kernel == "rbf":
        return (GAMMAS * nearest_power(usual.gamma / np.clip(usual.gamma, *GAMMA_ROOM))).tolist()
    steps = [1 / 4, 1] if kernel == "poly" else [1 / 64, 1 / 16, 1 / 4, 1]
    return [nearest_power(usual.gamma) * step for step in steps]


def nearest_power(value: float) -> float:
    """Of two, which prints and types exactly."""
    return 2.0 ** round(math.log2(value))
