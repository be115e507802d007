"""The options that state the problem to solve."""

import math
from typing import Annotated, Any

from svmcli.cli.help import COLUMNS, DECISION, KERNEL, MAIN, PROBLEM, SOLVER
from svmcli.cli.options.groups import Group, option
from svmcli.errors import UsageError
from svmcli.settings import Settings


def number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        searchable = "," in text and flag in ("-C", "--gamma")
        hint = " To try several values, use `svm tune`." if searchable else ""
        raise UsageError(f"{flag} needs a number, not {text!r}.{hint}") from None


def gamma_value(text: str) -> Any:
    return text if text.isalpha() else number("--gamma", text)


def _by_class(flag: str, entries: tuple[str, ...]) -> dict[str, float]:
    pairs = [entry.rpartition("=") for entry in entries]
    if not all(name for name, _, _ in pairs):
        word = "`balanced` or " if flag == "--class-weight" else ""
        raise UsageError(f"{flag} takes {word}CLASS=NUMBER, such as yes=3.")
    return {name: number(flag, value) for name, _, value in pairs}


def _settings(hard_margin: bool = False, no_bias: bool = False, **given: Any) -> Settings:
    if "C" in given:
        given["C"] = number("-C", given["C"])
    if hard_margin and given.setdefault("C", math.inf) != math.inf:
        raise UsageError("--hard-margin means -C inf. Give only one of the two.")
    if "gamma" in given:
        given["gamma"] = gamma_value(given["gamma"])
    if weights := given.get("class_weight"):
        balanced = weights == ("balanced",)
        given["class_weight"] = "balanced" if balanced else _by_class("--class-weight", weights)
    if costs := given.get("miss_cost"):
        given["miss_cost"] = _by_class("--miss-cost", costs)
    return Settings(bias=not no_bias, **given)


# name: type, flag, value, heading, help
_OPTIONS: dict[str, tuple[Any, str, str | None, str, str]] = {
    "kernel": (str, "--kernel", "NAME", MAIN,
        "linear (the default) draws a flat boundary and rbf a curved one. "
        "Also laplace, poly, sigmoid, precomputed or module:function."),
    "C": (str, "-C", "COST", MAIN,
        "The cost of a margin violation: larger fits the rows more closely. Default: 1."),
    "gamma": (str, "--gamma", "VALUE", KERNEL,
        "A number, scale (the default) or auto. Larger bends more."),
    "degree": (int, "--degree", "N", KERNEL, "Of the poly kernel. Default: 3."),
    "coef0": (float, "--coef0", "VALUE", KERNEL,
        "The constant in poly (default: 1) and sigmoid (0)."),
    "learn_relevance": (bool, "--learn-relevance", None, KERNEL,
        "Learn how much each column counts in the kernel, and refit."),
    "cell_size": (int, "--cell-size", "ROWS", KERNEL,
        "For large tables: split the space into cells of at most this many rows, and fit each."),
    "expand": (int, "--expand", "N", KERNEL,
        "Add all products of numeric columns up to degree N."),
    "ngrams": (int, "--ngrams", "N", COLUMNS,
        "In a --text column, also count runs of up to N words."),
    "select": (int, "--select", "K", COLUMNS, "Keep only the K most useful columns."),
    "miss_cost": (list[str], "--miss-cost", "CLASS=K", DECISION,
        "Missing a row of this class costs K, and one of another class 1."),
    "threshold": (float, "--threshold", "P", DECISION,
        "Predict the positive class from this probability up."),
    "recall": (float, "--recall", "SHARE", DECISION,
        "Choose the threshold that finds this share of the positive class."),
    "precision": (float, "--precision", "SHARE", DECISION,
        "Choose the threshold at which this share of positive answers is right."),
    "task": (str, "--task", "NAME", PROBLEM, "classify (the default), regress or one-class."),
    "normal": (str, "--normal", "CLASS", PROBLEM,
        "For --task one-class: learn from the rows of this class only."),
    "scale": (str, "--scale", "NAME", PROBLEM,
        "auto (the default), standard, minmax, rank or none."),
    "probability": (bool, "--probability", None, DECISION, "Also fit calibrated probabilities."),
    "positive": (str, "--positive", "CLASS", DECISION,
        "The positive one of two classes. Default: the second."),
    "class_weight": (list[str], "--class-weight", "SPEC", PROBLEM,
        "balanced, or CLASS=WEIGHT. Repeat for more classes."),
    "hard_margin": (bool, "--hard-margin", None, PROBLEM, "Allow no violation; same as -C inf."),
    "lam": (float, "--lambda", "L", PROBLEM, "Minimise mean loss + L |w|^2, in place of -C."),
    "nu": (float, "--nu", "SHARE", PROBLEM,
        "Use the nu form: at most this share of rows violates the margin."),
    "epsilon": (float, "--epsilon", "VALUE", PROBLEM,
        "The error that regression ignores. Default: a tenth of the target's deviation."),
    "multiclass": (str, "--multiclass", "NAME", PROBLEM,
        "weston-watkins (the default if linear), ovo (otherwise), ovr or crammer-singer."),
    "delta": (float, "--delta", "VALUE", PROBLEM,
        "The margin of weston-watkins and crammer-singer. Default: 1."),
    "no_bias": (bool, "--no-bias", None, PROBLEM, "Scores are w.x alone."),
    "loss": (str, "--loss", "NAME", PROBLEM, "hinge (the default) or squared-hinge."),
    "penalty": (str, "--penalty", "NAME", PROBLEM, "l2 (the default), or l1 for sparse weights."),
    "backend": (str, "--backend", "NAME", SOLVER,
        "native (the default), sgd, libsvm or liblinear."),
    "tol": (float, "--tol", "GAP", SOLVER, "The relative duality gap to reach. Default: 1e-4."),
    "seed": (int, "--seed", "N", SOLVER, "For folds and sampling. Default: 0."),
    "epochs": (int, "--epochs", "N", SOLVER, "sgd: passes over the rows."),
    "learning_rate": (float, "--learning-rate", "RATE", SOLVER, "sgd: the step size."),
    "batch_size": (int, "--batch-size", "N", SOLVER, "sgd: rows in each step."),
}  # fmt: skip

TrainingSettings = Annotated[
    Settings,
    Group(
        _settings,
        **{
            name: (kind, option(flag, value, text, heading))
            for name, (kind, flag, value, heading, text) in _OPTIONS.items()
        },
    ),
]
