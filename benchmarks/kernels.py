"""Races of kernel fits. Each function yields a table's header, then its rows."""

import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import sets
from benchmarks.fits import REGRESS, Table, fastest
from benchmarks.race import Run, command, contender, geometric_mean, memory, ratio, svm

# Holds our own loops and NumPy's to AVX2. The peers cannot be held, and keep their own best.
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "OPENBLAS_CORETYPE": "Haswell"}
LARGE = [
    ("letter", 10), ("shuttle", 10), ("adult", 1), ("flights:40000", 1),
    ("fashion_mnist:20000", 10), ("fashion_mnist", 10), ("diamonds", 1),
]  # fmt: skip
MID_SIZED = [
    ("spam", 10), ("satellite", 10), ("dna", 10), ("adult:10000", 1), ("diamonds:10000", 1),
    ("fashion_mnist:4000", 10), ("fashion_mnist:10000", 10), ("adult", 100),
]  # fmt: skip
MANY_CLASSES = [(300, 6000), (1000, 10_000)]
LAPLACE = [("spam", 0.05), ("letter:8000", 0.1), ("adult:8000", 0.1), ("dna", 0.01)]
NOISY_ROWS = 3000
PEER_CAP = 25  # seconds, outside the main table


def _ours(variables: dict[str, str], cap: float = 3600, **case: Any) -> Run:
    program = sys.executable, "-m", "benchmarks.contenders.ours", json.dumps(case, default=str)
    return command(*program, cap=cap, repeats=1, **variables)


@cache
def _compile() -> None:
    """Run every compiled loop for both processors, so that no race includes compiling."""
    for variables in ({}, AVX2):
        for name, options in (("shuttle", {}), ("adult:1000", {"C": 1e6, "bias": False})):
            case = {"train": sets.path(name), "test": sets.path(name, "test")}
            _ours(variables, options={"kernel": "rbf"} | options, **case)


def _rbf_race(train: Path, test: Path | None, C: float, cap: float) -> tuple[Run, Run, list[Run]]:
    """Ours, ours on AVX2, and the peers. scikit-learn is stopped once intelex has beaten it."""
    _compile()
    regress = train.name.startswith("diamonds")
    options = {"kernel": "rbf", "C": C} | (REGRESS if regress else {})
    ours, held = (_ours(each, options=options, train=train, test=test) for each in ({}, AVX2))
    case = {"name": "SVR" if regress else "SVC", "options": {"C": C}, "train": train, "test": test}
    intelex = contender("peers", peer="intelex", cap=cap, **case)
    plain = contender("peers", peer="scikit-learn", cap=max(2, intelex.fit), **case)
    return ours, held, [intelex, plain]


def _predictions(ours: Run, peers: list[Run]) -> tuple[float, list[str]]:
    """The ratio of the times, and cells for the times, that ratio and the scores."""
    mine, finished = ours.figures, [peer.figures for peer in peers if not peer.stopped]
    if not finished:
        return np.nan, [f"{mine['predict']:.2g} / -", "", f"{mine['score']:.4f} / -"]
    theirs = min(finished, key=lambda figures: figures["predict"])
    return theirs["predict"] / mine["predict"], [
        f"{mine['predict']:.2g} / {theirs['predict']:.2g}",
        ratio(theirs["predict"], mine["predict"]),
        f"{mine['score']:.4f} / {theirs['score']:.4f}",
    ]


def kernel() -> Table:
    yield [
        "Case", "Fit: ours", "intelex", "scikit-learn", "Ratio", "Ours on AVX2", "Ratio",
        "Predict: ours / peer", "Ratio", "Score: ours / peer", "MB: ours / peer",
    ]  # fmt: skip
    ratios = []
    for name, C in LARGE:
        ours, held, peers = _rbf_race(sets.path(name), sets.path(name, "test"), C, cap=120)
        peer, (predict, cells) = fastest(peers), _predictions(ours, peers)
        ratios.append((peer.fit / ours.fit, peer.fit / held.fit, predict))
        yield [
            f"{name}, C = {C}",
            *(run.show(run.fit) for run in (ours, *peers)),
            ratio(peer.fit, ours.fit),
            held.show(held.fit),
            ratio(peer.fit, held.fit),
            *cells,
            memory(ours, peer),
        ]
    fit, held_fit, predict_mean = (geometric_mean(list(each)) for each in zip(*ratios, strict=True))
    yield ["Geometric mean", "", "", "", fit, "", held_fit, "", predict_mean, "", ""]


def _made_up(name: str, X: np.ndarray, labels: np.ndarray) -> Path:
    file = sets.FOLDER / f"made-up-{name}.csv"
    pd.DataFrame(X.round(4)).add_prefix("x").assign(label=labels).to_csv(file, index=False)
    return file


def _many_classes(classes: int, rows: int) -> Path:
    """Centres from a standard normal in 20 columns, plus unit noise."""
    random, y = np.random.default_rng(0), np.arange(rows) % classes
    X = random.normal(size=(classes, 20))[y] + random.normal(size=(rows, 20))
    return _made_up(f"{classes}-classes", X, np.char.add("c", y.astype(str)))


def kernel_shapes() -> Table:
    """A peer's whole command is its process: pandas, the fit and saving the model."""
    yield [
        "Case", "Fit: ours", "On AVX2", "Fastest peer", "Ratio",
        "Command: ours", "Fastest peer", "Ratio", "MB: ours / peer",
    ]  # fmt: skip
    cases = [(name, sets.path(name), C) for name, C in MID_SIZED]
    cases += [(f"{k} classes, {rows} rows", _many_classes(k, rows), 1) for k, rows in MANY_CLASSES]
    for name, train, C in cases:
        ours, held, peers = _rbf_race(train, None, C, PEER_CAP)
        flags = ["--task", "regress", "--epsilon", 0.1] if name.startswith("diamonds") else []
        whole = svm("train", train, "--kernel", "rbf", "--scale", "standard", "-C", C, *flags)
        peer, script = fastest(peers), min(peers, key=lambda run: (run.stopped, run.seconds))
        yield [
            f"{name}, C = {C}",
            *(run.show(run.fit) for run in (ours, held, peer)),
            ratio(peer.fit, ours.fit, peer.stopped),
            *(run.show(run.seconds) for run in (whole, script)),
            ratio(script.seconds, whole.seconds, script.stopped),
            memory(whole, script),
        ]


def laplace() -> Table:
    yield [
        "Case", "Fit: ours", "On AVX2", "scikit-learn", "Ratio",
        "Predict: ours / peer", "Ratio", "Score: ours / peer", "MB: ours / peer",
    ]  # fmt: skip
    _compile()
    for name, gamma in LAPLACE:
        files = {"train": sets.path(name), "test": sets.path(name, "test")}
        options = {"kernel": "laplace", "C": 10, "gamma": gamma}
        ours, held = (_ours(each, options=options, **files) for each in ({}, AVX2))
        peer = contender("laplace", C=10, gamma=gamma, cap=PEER_CAP, **files)
        yield [
            f"{name}, gamma = {gamma}",
            *(run.show(run.fit) for run in (ours, held, peer)),
            ratio(peer.fit, ours.fit, peer.stopped),
            *_predictions(ours, [peer])[1],
            memory(ours, peer),
        ]


def large_cost() -> Table:
    """Seconds (and gap) for RBF fits of a noisy wave in two columns, with or without idle ones."""
    forms: dict[str, dict[str, Any]] = {
        "Two classes": {},
        "No bias": {"bias": False},
        "Weston-Watkins, three classes": {"multiclass": "weston-watkins"},
        "Nu regression": {"task": "regress", "nu": 0.5},
    }
    shapes = [(NOISY_ROWS // 2, 2, 1e4), (NOISY_ROWS, 2, 1e6), (NOISY_ROWS, 5, 1e6)]
    yield ["Formulation", *(f"{rows:,} x {columns}, C = {C:,.0f}" for rows, columns, C in shapes)]
    _compile()
    for title, options in forms.items():
        cells = []
        for rows, columns, C in shapes:
            random = np.random.default_rng(0)
            X = random.normal(size=(rows, columns))
            y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.7 * random.normal(size=rows)
            if "task" not in options:
                y = np.digitize(y, [-0.6, 0.6] if "multiclass" in options else [0])
            case = {"train": _made_up("wave", X, y), "test": None}
            run = _ours({}, cap=12, options={"kernel": "rbf", "C": C} | options, **case)
            cells.append(
                run.show(run.fit) + ("" if run.stopped else f" ({run.figures['gap']:.0e})")
            )
        yield [title, *cells]
