"""What each backend can do, so that a bad combination is refused before any work."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

from svmcli.errors import UsageError
from svmcli.settings import KERNELS_THAT_USE, Backend, Scheme, Settings


@dataclass(frozen=True)
class Ability:
    option: str
    asked: Callable[[Settings], object]
    backends: tuple[Backend, ...]


ABILITIES = (
    Ability("--task one-class", lambda s: s.task == "one-class", ("native", "libsvm")),
    Ability("--kernel", lambda s: s.kernel != "linear", ("native", "libsvm")),
    Ability("--hard-margin", lambda s: s.hard_margin, ("native",)),
    Ability("--nu", lambda s: s.nu, ("native", "libsvm")),
    Ability("--task regress", lambda s: s.task == "regress", ("native", "libsvm", "liblinear")),
    Ability("--no-bias", lambda s: not s.bias, ("native", "sgd", "liblinear")),
    Ability(
        "--multiclass weston-watkins", lambda s: s.multiclass == "weston-watkins", ("native", "sgd")
    ),
    Ability(
        "--multiclass crammer-singer",
        lambda s: s.multiclass == "crammer-singer",
        ("liblinear", "sgd"),
    ),
    Ability("--loss squared-hinge", lambda s: _squared(s), ("native", "liblinear")),
    Ability("--penalty l1 with the hinge", lambda s: _l1(s) and not _squared(s), ("native",)),
    Ability(
        "--penalty l1 with --loss squared-hinge", lambda s: _l1(s) and _squared(s), ("liblinear",)
    ),
    Ability("--learn-relevance", lambda s: s.learn_relevance, ("native", "libsvm")),
    Ability("--cell-size", lambda s: s.cell_size, ("native", "libsvm")),
    Ability("--epochs", lambda s: s.epochs, ("sgd",)),
    Ability("--learning-rate", lambda s: s.learning_rate, ("sgd",)),
    Ability("--batch-size", lambda s: s.batch_size, ("sgd",)),
)
INTERRUPTIBLE: tuple[Backend, ...] = ("native", "sgd")  # they can stop at a time limit

Choice = Callable[[Settings], object]
CHOICES: dict[str, Choice] = {
    "-C": lambda s: s.C is not None and not s.hard_margin,
    "--lambda": lambda s: s.lam,
    "--epsilon": lambda s: s.epsilon is not None,
    "--task classify": lambda s: s.task == "classify",
    "--multiclass": lambda s: s.multiclass,
    "--delta": lambda s: s.delta != 1,
    "--class-weight": lambda s: s.class_weight,
    "--positive": lambda s: s.positive is not None,
    "--miss-cost": lambda s: s.miss_cost,
    "--threshold": lambda s: s.threshold is not None,
    "--recall": lambda s: s.recall,
    "--precision": lambda s: s.precision,
    "--probability": lambda s: s.probability,
    "--kernel module:function": lambda s: s.custom_kernel,
    "--penalty l1": lambda s: _l1(s),
    "--kernel precomputed": lambda s: s.kernel == "precomputed",
    "--expand": lambda s: s.expand > 1,
    "--scale": lambda s: s.scale in ("standard", "minmax", "rank"),
    **{ability.option: ability.asked for ability in ABILITIES},
}
# Those that imply --probability come before it, so that the refusal names what was typed.
_OF_CLASSES = (
    "--multiclass, --delta, --class-weight, --positive, --hard-margin, "
    "--miss-cost, --threshold, --recall, --precision, --probability"
)
_JOINT = "--multiclass weston-watkins, --multiclass crammer-singer"
# An option, those that it excludes, and why.
CONFLICTS = (
    ("--lambda", "-C, --hard-margin", "both set the cost of a violation"),
    ("--task regress", _OF_CLASSES, "regression has no classes"),
    ("--task one-class", _OF_CLASSES, "that needs two classes or more"),
    ("--task one-class", "-C, --lambda", "--nu sets the share of outliers"),
    ("--task one-class", "--no-bias, --loss squared-hinge, --penalty l1", "it has no such form"),
    ("--epsilon", "--task classify, --task one-class", "it is the tube of --task regress"),
    ("--nu", "--epsilon", "nu finds the tube's width by itself"),
    ("--nu", "--hard-margin, --no-bias, --loss squared-hinge, --penalty l1", "it has no such form"),
    ("--nu", f"{_JOINT}, --delta", "nu needs --multiclass ovo or ovr"),
    ("--hard-margin", "--loss squared-hinge, --class-weight", "a hard margin has no loss"),
    ("--hard-margin", "--penalty l1", "a hard margin minimises |w|^2; use a large -C"),
    ("--penalty l1", "--kernel", "only linear weights can be sparse"),
    ("--multiclass crammer-singer", "--loss squared-hinge, --penalty l1", "no backend has both"),
    ("--kernel precomputed", "--expand, --scale", "kernel values must stay as they are"),
    ("--miss-cost", "--threshold, --recall, --precision", "each of them sets the threshold"),
    ("--threshold", "--recall, --precision", "each of them sets the threshold"),
    ("--recall", "--precision", "each of them sets the threshold"),
    ("--cell-size", "--kernel precomputed, --kernel module:function", "it needs a built-in kernel"),
    ("--cell-size", "--task one-class, --nu", "a share of all rows cannot be met cell by cell"),
    ("--cell-size", _JOINT, "a cell may lack a class, so use --multiclass ovo or ovr"),
    ("--cell-size", "--penalty l1", "a cell is kept as support vectors, not as weights"),
)


def check(settings: Settings) -> None:
    for option, excluded, reason in CONFLICTS:
        for other in excluded.split(", "):
            if CHOICES[option](settings) and CHOICES[other](settings):
                raise UsageError(f"{option} cannot go with {other}: {reason}.")
    if settings.normal is not None and settings.task != "one-class":
        raise UsageError("--normal needs --task one-class.")
    if settings.learn_relevance and settings.kernel not in KERNELS_THAT_USE["gamma"]:
        raise UsageError("--learn-relevance needs --kernel laplace, rbf, poly or sigmoid.")
    if settings.nu and settings.task == "classify" and (settings.C or settings.lam):
        raise UsageError("--nu cannot go with -C or --lambda: in classification it replaces them.")
    if settings.task == "regress" and _l1(settings) and _squared(settings):
        raise UsageError(
            "No backend has --task regress with --penalty l1 and --loss squared-hinge."
        )
    if settings.hard_margin and settings.kernel == "sigmoid":
        raise UsageError("--hard-margin cannot go with --kernel sigmoid, which is indefinite.")
    asked = [ability for ability in ABILITIES if ability.asked(settings)]
    able = [name for name in get_args(Backend) if all(name in each.backends for each in asked)]
    if not able:
        raise UsageError(f"No backend can do {' together with '.join(a.option for a in asked)}.")
    for ability in asked:
        if settings.backend not in ability.backends:
            raise UsageError(
                f"The {settings.backend} backend cannot do {ability.option}. "
                f"Use --backend {able[0]}."
            )
    scheme = settings.multiclass or default_scheme(settings)
    if settings.delta != 1 and scheme in ("ovo", "ovr"):
        raise UsageError(
            f"--delta needs {_JOINT.replace(',', ' or')}; the scheme here is {scheme}."
        )


def allows(settings: Settings) -> bool:
    try:
        check(settings)
    except UsageError:
        return False
    return True


def default_scheme(settings: Settings) -> Scheme:
    if settings.backend == "liblinear":
        return "ovr"
    pairwise = settings.kernel != "linear" or settings.nu or settings.backend == "libsvm"
    return "ovo" if pairwise or settings.cell_size else "weston-watkins"


def _squared(settings: Settings) -> bool:
    return settings.loss == "squared-hinge"


def _l1(settings: Settings) -> bool:
    return settings.penalty == "l1"
