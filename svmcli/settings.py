"""What the user asked for: the model to fit, and how to read the table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from svmcli.errors import UsageError

Task = Literal["classify", "regress", "one-class"]
Scheme = Literal["weston-watkins", "crammer-singer", "ovo", "ovr"]
Scale = Literal["auto", "standard", "minmax", "rank", "none"]
Backend = Literal["native", "sgd", "libsvm", "liblinear"]
Loss = Literal["hinge", "squared-hinge"]
Penalty = Literal["l2", "l1"]

KERNELS = ("linear", "poly", "rbf", "laplace", "sigmoid", "precomputed")
KERNELS_THAT_USE = {
    "gamma": ("rbf", "laplace", "poly", "sigmoid"),
    "degree": ("poly",),
    "coef0": ("poly", "sigmoid"),
}


@dataclass(frozen=True)
class Settings:
    """The problem to solve. None means "choose for me"; a fitted model holds what was chosen."""

    task: Task = "classify"
    kernel: str = ""  # one of KERNELS, or module:function; left empty, the task's usual one
    gamma: float | Literal["scale", "auto"] = "scale"
    degree: int = 3
    coef0: float | None = None
    learn_relevance: bool = False
    cell_size: int | None = None
    C: float | None = None  # infinity is the hard margin
    lam: float | None = None
    nu: float | None = None
    epsilon: float | None = None
    multiclass: Scheme | None = None
    delta: float = 1.0
    bias: bool = True
    loss: Loss | None = None  # the hinge, unless a threshold needs the squared one
    penalty: Penalty = "l2"
    class_weight: Literal["balanced"] | dict[str, float] | None = None
    positive: str | None = None
    normal: str | None = None  # the class that a one-class model is fitted to
    scale: Scale = "auto"
    expand: int = 1
    ngrams: int = 1
    select: int | None = None
    probability: bool = False
    miss_cost: dict[str, float] | None = None
    threshold: float | None = None
    recall: float | None = None
    precision: float | None = None
    backend: Backend = "native"
    tol: float = 1e-4
    seed: int = 0
    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        if not self.kernel:  # a flat boundary cannot enclose the normal rows
            object.__setattr__(self, "kernel", "rbf" if self.task == "one-class" else "linear")
        if self.miss_cost or self.threshold is not None or self.recall or self.precision:
            object.__setattr__(self, "probability", True)
        _one_of("--task", self.task, get_args(Task))
        _one_of("--scale", self.scale, get_args(Scale))
        _one_of("--backend", self.backend, get_args(Backend))
        if self.loss is not None:
            _one_of("--loss", self.loss, get_args(Loss))
        _one_of("--penalty", self.penalty, get_args(Penalty))
        if self.multiclass is not None:
            _one_of("--multiclass", self.multiclass, get_args(Scheme))
        if not self.custom_kernel:
            _one_of("--kernel", self.kernel, (*KERNELS, "module:function"))
        if self.gamma is None or isinstance(self.gamma, str):
            _one_of("--gamma", self.gamma, ("scale", "auto"), "a number")
        else:
            _within("--gamma", self.gamma, 1e-300, 1e300)
        if not self.hard_margin:
            _within("-C", self.C, 1e-30, 1e30)
        _within("--lambda", self.lam, 1e-30, 1e30)
        _within("--nu", self.nu, 1e-9, 1)
        _within("--epsilon", self.epsilon, 0, 1e100)
        _within("--delta", self.delta, 1e-9, 1e9)
        _within("--degree", self.degree, 1, 100)
        _within("--coef0", self.coef0, -1e30, 1e30)
        _within("--expand", self.expand, 1, 20)
        _within("--ngrams", self.ngrams, 1, 5)
        _within("--select", self.select, 1, 1e9)
        _within("--cell-size", self.cell_size, 2, 1e12)
        _within("--threshold", self.threshold, 0, 1)
        _within("--recall", self.recall, 1e-6, 1)
        _within("--precision", self.precision, 1e-6, 1)
        for cost in (self.miss_cost or {}).values():
            _within("--miss-cost", cost, 1e-9, 1e9)
        _within("--tol", self.tol, 1e-12, 0.5)
        _within("--seed", self.seed, 0, 2**32 - 1)
        _within("--epochs", self.epochs, 1, 1e9)
        _within("--learning-rate", self.learning_rate, 1e-30, 1e30)
        _within("--batch-size", self.batch_size, 1, 1e12)
        if isinstance(self.class_weight, dict):
            for weight in self.class_weight.values():
                _within("--class-weight", weight, 0, 1e30)
        elif self.class_weight is not None:
            _one_of("--class-weight", self.class_weight, ("balanced",), "CLASS=WEIGHT")

    @property
    def hard_margin(self) -> bool:
        return math.inf == self.C

    @property
    def has_cost(self) -> bool:
        """Whether a finite C is part of the problem. Outside regression, nu takes its place."""
        return not self.hard_margin and (self.task == "regress" or not self.nu)

    @property
    def custom_kernel(self) -> bool:
        return ":" in self.kernel


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. None means "recognise it"."""

    target: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    header: bool | None = None
    ignore: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    sheet: str | None = None
    na: tuple[str, ...] = ()
    na_label: Literal["class", "drop"] | None = None
    spellings: Literal["merge", "keep"] | None = None


def split_choices(choices: Mapping[str, Any]) -> tuple[Settings, ReadOptions]:
    reading = {field.name for field in fields(ReadOptions)}
    return (
        Settings(**{name: value for name, value in choices.items() if name not in reading}),
        ReadOptions(**{name: value for name, value in choices.items() if name in reading}),
    )


def _one_of(option: str, value: str, choices: tuple[str, ...], *others: str) -> None:
    if value not in choices:
        raise UsageError(
            f"{option} cannot be {value!r}. Choose from: {', '.join(choices + others)}."
        )


def _within(option: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise UsageError(f"{option} must be between {low:g} and {high:g}, not {value:g}.")
