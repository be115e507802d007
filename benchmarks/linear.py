"""Linear fits of awkward shapes, and how well the solver is chosen."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import sets
from benchmarks.fits import Table, times, two_classes
from benchmarks.race import contender, memory

COSTS = [0.01, 1, 100]
# A set and the column to predict, if not its usual one.
SOLVER_CASES = [
    ("spam", None), ("churn", None), ("dna", None), ("satellite", None), ("letter:2000", None),
    ("diamonds:2000", "cut"), ("diamonds:20000", "clarity"), ("ames", "Neighborhood"),
    ("flights:5000", "carrier"), ("adult:5000", "occupation"), ("flights:100000", "origin"),
]  # fmt: skip


def _table(name: str, make: Callable[[np.random.Generator], pd.DataFrame]) -> Path:
    file = sets.FOLDER / f"made-up-{name}.csv"
    if not file.exists():
        sets.FOLDER.mkdir(parents=True, exist_ok=True)
        make(np.random.default_rng(7)).to_csv(file, index=False)
    return file


def _numbers(X: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(label=[f"c{y}" for y in labels])


def _centres(classes: int, rows: int = 10_000) -> Path:
    """Twenty columns: a standard normal centre for each class, plus unit noise."""

    def make(random: np.random.Generator) -> pd.DataFrame:
        y = np.arange(rows) % classes
        return _numbers(random.normal(size=(classes, 20))[y] + random.normal(size=(rows, 20)), y)

    return _table(f"centres-{classes}-{rows}", make)


def _square(size: int = 5000) -> Path:
    """Noise, of which the first 50 columns partly decide the label."""

    def make(random: np.random.Generator) -> pd.DataFrame:
        X = random.normal(size=(size, size))
        return _numbers(X, X[:, :50].sum(axis=1) + 3 * random.normal(size=size) > 0)

    return _table(f"square-{size}", make)


def _categories(rows: int = 80_000) -> Path:
    """22 columns of 3 to 60 unevenly used levels, each level with a random effect."""

    def make(random: np.random.Generator) -> pd.DataFrame:
        codes = random.zipf(1.3, (rows, 22)) % random.integers(3, 60, 22)
        scores = random.normal(size=(22, 60))[np.arange(22), codes].sum(axis=1)
        positive = scores + 2 * random.normal(size=rows) > np.median(scores)
        frame = pd.DataFrame(np.char.add("v", codes.astype(str))).add_prefix("x")
        return frame.assign(label=np.where(positive, "yes", "no"))

    return _table(f"categories-{rows}", make)


def _topics() -> Path:
    """The words of imdb in 20 classes: whichever random direction a review leans to most."""
    from sklearn.datasets import dump_svmlight_file, load_svmlight_file

    file, random = sets.FOLDER / "imdb.topics.svm", np.random.default_rng(7)
    if not file.exists():
        words, _ = load_svmlight_file(sets.imdb_as_libsvm())
        leanings = words @ random.normal(size=(words.shape[1], 20))
        leanings = (leanings - leanings.mean(axis=0)) / leanings.std(axis=0)
        labels = (leanings + 0.3 * random.normal(size=leanings.shape)).argmax(axis=1)
        dump_svmlight_file(words, labels, str(file), zero_based=False)
    return file


def multiclass(cap: float = 30) -> Table:
    yield ["Case", "Ours", "Gap", "LinearSVC", "Ratio", "Accuracy: ours / peer", "MB: ours / peer"]
    real = ("letter", "shuttle", "fashion_mnist:4000", "fashion_mnist")
    cases: list[tuple[str, Path, Path | None]] = [
        *((name, sets.path(name), sets.path(name, "test")) for name in real),
        *((f"{k:,} made-up classes", _centres(k), None) for k in (100, 300, 1000)),
        ("imdb, 20 made-up classes", _topics(), None),
    ]
    for name, train, test in cases:
        options = {"scale": "none"} if train.suffix == ".svm" else {}
        case = {"train": train, "test": test, "options": options, "compiled": True}
        ours = contender("ours", **case)
        if ours.fit < 3:  # the first run may have had to compile
            ours = contender("ours", **case)
        theirs = {"name": "LinearSVC", "options": {"multi_class": "crammer_singer"}}
        patience = max(cap, 2.1 * ours.fit)
        peer = contender(
            "peers", peer="scikit-learn", train=train, test=test, cap=patience, **theirs
        )
        scores = [
            f"{r.figures['score']:.4f}" if "score" in r.figures else "-" for r in (ours, peer)
        ]
        yield [name, *times(ours, peer), " / ".join(scores), memory(ours, peer)]


def shapes() -> Table:
    cases = [("5,000 x 5,000", _square()), ("80,000 x 22 categories", _categories())]
    yield from two_classes([(name, file, 1, None) for name, file in cases], cap=8)


def solvers() -> Table:
    """Processor seconds of the chosen solver and, in brackets, that as a multiple of our best."""
    yield ["Set", "Rows x columns x classes", *(f"C = {C}" for C in COSTS)]
    for name, target in SOLVER_CASES:
        found = contender("solvers", train=sets.path(name), target=target, costs=COSTS).figures
        cells = []
        for case in found["cases"]:
            (seconds, solver), (best, _) = case["chosen"], case["best"]
            cells.append(f"{seconds:.2g}, {solver} ({seconds / best:.1f}x)")
        shape = f"{found['rows']:,} x {found['columns']} x {found['classes']}"
        yield [f"{name}, {target}" if target else name, shape, *cells]
