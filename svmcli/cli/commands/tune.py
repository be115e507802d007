from typing import Annotated, Any

import svmcli
from svmcli.cli.budget import TrainingBudget
from svmcli.cli.fitting import fit_and_save
from svmcli.cli.help import KERNEL, MAIN, PROBLEM
from svmcli.cli.options.common import DEFAULT_MODEL, SaveTo, Showing
from svmcli.cli.options.groups import option
from svmcli.cli.options.reading import DataPaths, TrainingReading
from svmcli.cli.options.training import TrainingSettings, gamma_value, number
from svmcli.errors import UsageError
from svmcli.settings import Settings

Listed = list[str] | None

_KERNELS = option("--kernel", "LIST", "Search a grid of C and gamma for these kernels.", MAIN)
_COSTS = option("-C", "LIST", "Such as 1,10,100. In rbf's grid: 2^-5 to 2^15.", MAIN)
_GAMMAS = option("--gamma", "LIST", "In rbf's grid: 2^-15 to 2^3.", MAIN)
_METRIC = option(
    "--metric",
    "NAME",
    "accuracy (the default), balanced_accuracy, f1, auc or average_precision. "
    "For regression rmse (the default), mae or r2.",
    MAIN,
)
_FOLDS = option("--cv", "K", "The number of folds. Default: 5.", MAIN, min=2)
_DEGREES = option("--degree", "LIST", "Of the poly kernel. Default: 2,3.", KERNEL)
_CONSTANTS = option("--coef0", "LIST", "Default: 1 for poly, 0 for sigmoid.", KERNEL)
_LAMBDAS = option("--lambda", "LIST", "Search these in place of -C.", PROBLEM)
_NUS = option("--nu", "LIST", "Search the nu form with these shares.", PROBLEM)
_EPSILONS = option("--epsilon", "LIST", "The error that regression ignores.", PROBLEM)
_SCALE = option("--scale", "NAME", "auto, standard, minmax, rank or none.", PROBLEM)


def tune(
    data: DataPaths,
    *,
    output: SaveTo = DEFAULT_MODEL,
    kernel: Annotated[Listed, _KERNELS] = None,
    C: Annotated[Listed, _COSTS] = None,
    gamma: Annotated[Listed, _GAMMAS] = None,
    metric: Annotated[str | None, _METRIC] = None,
    cv: Annotated[int, _FOLDS] = 5,
    degree: Annotated[Listed, _DEGREES] = None,
    coef0: Annotated[Listed, _CONSTANTS] = None,
    lam: Annotated[Listed, _LAMBDAS] = None,
    nu: Annotated[Listed, _NUS] = None,
    epsilon: Annotated[Listed, _EPSILONS] = None,
    scale: Annotated[str | None, _SCALE] = None,
    settings: TrainingSettings,
    reading: TrainingReading,
    budget: TrainingBudget,
    showing: Showing,
) -> None:
    """Search for the most accurate model.

      svm tune data.csv
      svm tune data.csv --kernel rbf -C 1,10,100 --gamma 0.01,0.1 --metric auc

    Without lists it chooses the kernel, scaling, relevance, loss, C and gamma.
    With any, it tries every combination. A LIST has commas between its values.
    Candidates are scored by cross-validation, and the winner is refitted to all
    rows and saved.
    """
    lists = {
        "kernel": [name.strip() for name in _items(kernel)],
        "C": _numbers("-C", C),
        "gamma": [gamma_value(text.strip()) for text in _items(gamma)],
        "degree": _degrees(degree),
        "coef0": _numbers("--coef0", coef0),
        "lam": _numbers("--lambda", lam),
        "nu": _numbers("--nu", nu),
        "epsilon": _numbers("--epsilon", epsilon),
    }
    if settings.hard_margin:
        if C:
            raise UsageError("--hard-margin means -C inf. To compare the two, add inf to -C.")
        lists["C"] = [settings.C]
    values = {name: listed for name, listed in lists.items() if listed}
    # Only what the user set, since the search decides the rest.
    unset = vars(Settings(task=settings.task)) | {"task": None}
    fixed = {k: v for k, v in vars(settings).items() if k not in lists and v != unset[k]}
    fixed |= {"scale": scale} if scale else {}

    from svmcli.cli.views.tuning import show_tuning

    choices: dict[str, Any] = fixed | vars(reading) | {"values": values, "metric": metric, "cv": cv}
    fit_and_save(
        "Tuning",
        lambda control: svmcli.tune(data, control=control, **choices),
        show_tuning,
        data=data,
        output=output,
        reading=reading,
        budget=budget,
        showing=showing,
    )


def _items(given: Listed) -> list[str]:
    return [item for text in given or () for item in text.split(",")]


def _numbers(flag: str, given: Listed) -> list[Any]:
    return [number(flag, text) for text in _items(given)]


def _degrees(given: Listed) -> list[int]:
    degrees = _numbers("--degree", given)
    if not all(degree.is_integer() for degree in degrees):
        raise UsageError("--degree needs whole numbers, such as 2,3.")
    return [int(degree) for degree in degrees]
