"""Races of the fit alone. Each function yields a table's header, then its rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import sets
from benchmarks.race import Run, contender, geometric_mean, memory, ratio, svm

Table = Iterator[list[str]]
REGRESS = {"task": "regress", "epsilon": 0.1}


def fastest(runs: list[Run]) -> Run:
    return min(runs, key=lambda run: (run.stopped, run.fit))


def linear() -> Table:
    yield from two_classes(
        [
            ("adult", sets.path("adult"), 100, None),
            ("flights", sets.path("flights"), 1, None),
            ("fashion_mnist", sets.path("fashion_mnist"), 1, "shirt"),
        ],
        cap=45,
    )


def two_classes(cases: list[tuple[str, Path, float, str | None]], cap: float) -> Table:
    peers, ratios = ["LIBLINEAR", "LinearSVC", "ReHLine", "Snap ML"], []
    yield ["Case", "Objective", "Ours (gap)", *peers, "Ratio", "MB: ours / peer"]
    for name, file, C, against in cases:
        case = {"train": file, "test": None, "against": against}
        ours = contender("ours", options={"C": C}, **case)
        best, runs = ours.figures["objective"], []
        for peer in peers:
            options = {"C": C} | (
                {"loss": "hinge", "max_iter": 10_000} if peer == "LinearSVC" else {}
            )
            runs.append(
                contender("peers", peer=peer, name="LinearSVC", options=options, cap=cap, **case)
            )
        excess = [run.figures.get("objective", np.inf) / best - 1 for run in runs]
        close = [
            run for run, above in zip(runs, excess, strict=True) if above <= max(1e-3, min(excess))
        ]
        rival = fastest(close)
        ratios.append(rival.fit / ours.fit)
        yield [
            f"{name}{f', {against} or not' if against else ''}, C = {C}",
            f"{best:,.1f}",
            f"{ours.fit:.3g} ({ours.figures['gap']:.0e})",
            *(
                r.show(r.fit) + f" ({e:+.2%})" * (not r.stopped)
                for r, e in zip(runs, excess, strict=True)
            ),
            ratio(rival.fit, ours.fit, rival.stopped),
            memory(ours, rival),
        ]
    yield ["Geometric mean", *[""] * 6, geometric_mean(ratios), ""]


def _duel(
    case: dict[str, Any],
    options: dict[str, Any],
    name: str,
    theirs: dict[str, Any],
    patience: float,
) -> tuple[Run, Run]:
    """Ours, and scikit-learn for `patience` times as long: from five seconds to ten minutes."""
    ours = contender("ours", options=options, **case)
    cap = np.clip(patience * ours.fit, 5, 600)
    return ours, contender("peers", peer="scikit-learn", name=name, options=theirs, cap=cap, **case)


def times(ours: Run, peer: Run) -> list[str]:
    gap = f"{ours.figures['gap']:.0e}" if ours.figures["gap"] is not None else ""
    return [f"{ours.fit:.3g}", gap, peer.show(peer.fit), ratio(peer.fit, ours.fit, peer.stopped)]


def formulations() -> Table:
    rbf, hinge = {"kernel": "rbf"}, {"loss": "hinge"}
    balanced, poly = {"class_weight": "balanced"}, {"kernel": "poly", "coef0": 1}
    joint, nu = {"multiclass": "weston-watkins", "C": 10}, {"task": "regress", "nu": 0.5, "C": 1}
    outliers = {"task": "one-class", "nu": 0.1}
    cases: list[tuple[str, str, dict[str, Any], str, dict[str, Any]]] = [
        ("Weston-Watkins, RBF", "letter", rbf | joint, "SVC", {"C": 10}),
        ("One-vs-rest, linear", "letter", {"multiclass": "ovr"}, "LinearSVC", hinge),
        ("Class weights, RBF", "adult:10000", rbf | balanced, "SVC", balanced),
        ("Polynomial", "adult:10000", poly, "SVC", poly),
        ("Sigmoid", "adult:10000", {"kernel": "sigmoid"}, "SVC", {"kernel": "sigmoid"}),
        ("Hard margin, RBF", "satellite", rbf | {"C": np.inf}, "SVC", {"C": 1e10}),
        ("Nu classification, RBF", "adult:10000", rbf | {"nu": 0.4}, "NuSVC", {"nu": 0.4}),
        ("Epsilon regression, RBF", "diamonds:10000", rbf | REGRESS | {"C": 1}, "SVR", {}),
        (
            "Epsilon regression, linear",
            "diamonds",
            REGRESS | {"C": 1},
            "LinearSVR",
            {"epsilon": 0.1},
        ),
        ("Nu regression, RBF", "diamonds:10000", rbf | nu, "NuSVR", {}),
        ("One-class, RBF", "shuttle:20000", rbf | outliers, "OneClassSVM", {"nu": 0.1}),
        ("Squared hinge", "flights", {"loss": "squared-hinge"}, "LinearSVC", {}),
        ("L1 penalty", "adult", {"penalty": "l1"}, "LinearSVC", {"penalty": "l1"}),
    ]
    yield ["Formulation", "Set", "Counterpart", "Ours", "Gap", "Theirs", "Ratio"]
    for title, name, options, counterpart, theirs in cases:
        duel = _duel({"train": sets.path(name), "test": None}, options, counterpart, theirs, 3)
        yield [title, name, counterpart, *times(*duel)]


def _made_up(kind: str, rows: int) -> str:
    """Twenty columns around three centres for each class, with 2% of the labels random."""
    file, random = sets.FOLDER / f"made-up-{kind}-{rows}.csv", np.random.default_rng(7)
    if not file.exists():
        classes = 50 if kind == "classes" else 2
        centre = random.integers(0, 3 * classes, rows)
        X = 0.7 * random.normal(size=(3 * classes, 20))[centre] + random.normal(size=(rows, 20))
        noisy = random.random(rows) < (1 if kind == "noise" else 0.02)
        frame = pd.DataFrame(X.round(4)).add_prefix("x")
        frame["label"] = np.where(noisy, random.integers(0, classes, rows), centre % classes)
        (frame.iloc[np.arange(rows) % (rows // 10)] if kind == "duplicates" else frame).to_csv(
            file, index=False
        )
    return str(file)


def sweep() -> Table:
    """Seconds to fit from Python, and in brackets of the whole command, on data never tuned to."""
    sizes = (1000, 10_000, 100_000)
    cases: list[tuple[str, dict[str, Any]]] = [
        *(
            ("plain", {"kernel": k, "C": C})
            for k in ("linear", "rbf")
            for C in (0.01, 1, 100, 10_000)
        ),
        ("plain", {"kernel": "poly", "coef0": 1}),
        *(
            (kind, {"kernel": k})
            for kind in ("classes", "duplicates", "noise")
            for k in ("linear", "rbf")
        ),
    ]
    yield ["Data", "Options", *(f"{rows:,} rows" for rows in sizes)]
    for kind, options in cases:
        flags = [f"{'-C' if key == 'C' else f'--{key}'} {value}" for key, value in options.items()]
        cells = []
        for rows in sizes:
            file = _made_up(kind, rows)
            ours = contender("ours", train=file, test=None, options=options, cap=20)
            cells.append(ours.show(ours.fit))
            if ours.fit < 3:
                cells[-1] += f" ({svm('train', file, *' '.join(flags).split()).seconds:.2g})"
        yield [kind, f"`{' '.join(flags)}`", *cells]
