"""The candidates of a search: the user's lists of values, and default ranges for the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from svmcli.errors import UsageError
from svmcli.settings import Settings
from svmcli.training.backends import check

Choice = dict[str, Any]  # the values that one candidate gives to fields of Settings
Values = Mapping[str, Sequence[Any]]

SEARCHABLE = ("kernel", "degree", "coef0", "epsilon", "nu", "lam", "C", "gamma")
MOST_CANDIDATES = 10_000

# The grid of Hsu, Chang and Lin's practical guide.
COSTS = 2.0 ** np.arange(-5, 16, 2)
GAMMAS = 2.0 ** np.arange(-15, 4, 2)
GAMMA_ROOM = (2.0**-11, 2.0**1)  # that grid slides until gamma=scale lies in here
COST_ROOM = (1e-25, 1e25)  # keeps a scaled range within what -C allows

KERNEL_FIELDS = {
    "rbf": ("gamma",),
    "poly": ("degree", "coef0", "gamma"),
    "sigmoid": ("coef0", "gamma"),
}


def list_candidates(
    settings: Settings, values: Values, usual_gamma: float = 1.0, usual_cost: float = 1.0
) -> list[Choice]:
    """Simplest first, since ties go to the earlier. The `usual` values are what `train` takes."""
    _refuse_unsearchable(settings, values)
    candidates: list[Choice] = []
    kernels = values.get("kernel") or _default_kernels(settings, values)
    for kernel in dict.fromkeys(kernels):
        ranges = _ranges(settings, values, kernel, usual_gamma, usual_cost)
        if len(candidates) + math.prod(map(len, ranges.values())) > MOST_CANDIDATES:
            raise UsageError(f"That is over {MOST_CANDIDATES:,} candidates. Give shorter lists.")
        candidates += [dict(zip(ranges, row, strict=True)) for row in product(*ranges.values())]
    for name in values.keys() - {name for choice in candidates for name in choice}:
        raise UsageError(f"--{name} means nothing to --kernel {','.join(kernels)}. Leave it out.")
    for choice in candidates:
        check(replace(settings, **choice))
    return candidates


def _refuse_unsearchable(settings: Settings, values: Values) -> None:
    if settings.task == "one-class":
        raise UsageError(
            "A one-class model has no labels to score candidates by. "
            "Use `svm train --task one-class`, with --nu as the share of outliers."
        )
    if "precomputed" in (kernels := set(values.get("kernel", ()))) and len(kernels) > 1:
        raise UsageError("--kernel precomputed reads the table another way, so it must be alone.")
    for name, listed in values.items():
        if name not in SEARCHABLE or not len(listed):
            raise UsageError(f"Give one value or more for any of: {', '.join(SEARCHABLE)}.")


def _default_kernels(settings: Settings, values: Values) -> list[str]:
    """Those that the other options allow."""
    allowed, refusals = [], []
    for kernel in ("linear", "rbf", "poly"):
        try:
            check(replace(settings, kernel=kernel))
            allowed.append(kernel)
        except UsageError as refusal:
            refusals.append(refusal)
    if not allowed:
        raise refusals[0]
    return allowed


def _ranges(
    settings: Settings, values: Values, kernel: str, usual_gamma: float, usual_cost: float
) -> dict[str, list[Any]]:
    given = {name: [getattr(settings, name)] for name in ("epsilon", "nu", "lam", "C")}
    given = {name: listed for name, listed in given.items() if listed != [None]}
    given |= {name: list(listed) for name, listed in values.items()}
    defaults: dict[str, list[Any]] = {
        "degree": [2, 3],
        "coef0": [1.0 if kernel == "poly" else 0.0],  # 1 keeps the terms of lower degree
        "gamma": _gammas(kernel, usual_gamma),
    }
    nu_replaces_cost = "nu" in given and settings.task == "classify"
    if "lam" not in given and not nu_replaces_cost:
        defaults["C"] = _costs(kernel, settings.task, usual_gamma, usual_cost)
    ranges = defaults | given | {"kernel": [kernel]}
    unused = set().union(*KERNEL_FIELDS.values()).difference(KERNEL_FIELDS.get(kernel, ()))
    return {
        name: sorted(set(ranges[name]), key=lambda value: (isinstance(value, str), value))
        for name in SEARCHABLE
        if name in ranges and name not in unused
    }


def _costs(kernel: str, task: str, usual_gamma: float, usual: float) -> list[float]:
    costs = COSTS
    if kernel == "linear":  # its kernel values are about 1 / gamma, where the others' are about 1
        usual *= usual_gamma
    else:  # on these problems each further step would take several times as long, for little
        costs = COSTS[: len(COSTS) - 3 * (kernel == "poly") - 2 * (task == "regress")]
    return (costs * _rounded(np.clip(usual, *COST_ROOM))).tolist()


def _gammas(kernel: str, usual: float) -> list[float]:
    if kernel == "rbf":
        return (GAMMAS * _rounded(usual / np.clip(usual, *GAMMA_ROOM))).tolist()
    steps = [1 / 4, 1] if kernel == "poly" else [1 / 64, 1 / 16, 1 / 4, 1]
    return [_rounded(usual) * step for step in steps]


def _rounded(value: float) -> float:
    """The nearest power of two, which prints and types exactly."""
    return 2.0 ** round(math.log2(value))
