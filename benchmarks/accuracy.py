"""`svm tune` without flags against gradient boosting: test error, and seconds from the file."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import sets
from benchmarks.fits import Table
from benchmarks.race import Run, contender, svm

SETS = "spam satellite letter adult flights churn cells hpc dna diamonds ames concrete".split()  # noqa: SIM905
REGRESSION = ("diamonds", "ames", "concrete")


def _tuned(train: Path, test: Path, *flags: Any) -> tuple[Run, dict[str, Any]]:
    """The search, and the figures of its model on the test rows."""
    with TemporaryDirectory() as folder:
        model = Path(folder, "model")
        search = svm("tune", train, *flags, "-o", model, "--format", "json")
        figures = svm("evaluate", model, test, "--format", "json").figures
    return search, figures | {"error": figures.get("rmse") or 1 - figures["accuracy"]}


def _against(name: str, train: Path, test: Path, *peers: str) -> tuple[list[float], list[str]]:
    """Our error and each peer's; and those with their seconds, then what we chose."""
    regress = name in REGRESSION
    search, figures = _tuned(train, test, *(("--task", "regress") if regress else ()))
    runs = [contender("boosting", peer=p, train=train, test=test, regress=regress) for p in peers]
    errors = [figures["error"], *(run.figures["error"] for run in runs)]
    timed = zip(errors, [search, *runs], strict=True)
    cells = [f"{float(f'{error:.4g}'):,g} ({run.seconds:.1f})" for error, run in timed]
    return errors, [*cells, _family(search.figures["best"])]


def _family(best: dict[str, Any]) -> str:
    words = {
        "scale": "rank",
        "learn_relevance": "relevance",
        "loss": "squared",
        "cell_size": "cells",
    }
    return ", ".join([best["kernel"], *(word for name, word in words.items() if name in best)])


def accuracy() -> Table:
    yield ["Set", "`svm tune`", "CatBoost", "LightGBM", "Our model", "To CatBoost", "To LightGBM"]
    svm("tune", sets.path("hpc:1000"))  # the first run compiles
    ratios = []
    for name in SETS:
        files = sets.path(f"{name}:4000"), sets.head_of(sets.path(name, "test"), 5000)
        (ours, *theirs), cells = _against(name, *files, "CatBoost", "LightGBM")
        ratios.append([ours / error for error in theirs])
        yield [name, *cells, *(f"{ratio:.2f}" for ratio in ratios[-1])]
    means = (math.prod(column) ** (1 / len(SETS)) for column in zip(*ratios, strict=True))
    yield ["Geometric mean", "", "", "", "", *(f"**{mean:.3f}**" for mean in means)]


def accuracy_whole() -> Table:
    yield ["Set", "`svm tune`", "LightGBM", "Our model", "To LightGBM"]
    for name in ("letter", "adult", "diamonds", "flights"):
        (ours, theirs), cells = _against(name, sets.path(name), sets.path(name, "test"), "LightGBM")
        yield [name, *cells, f"{ours / theirs:.3f}"]


def ranking() -> Table:
    yield ["Set", "`svm tune --metric auc`", "Logistic regression"]
    for name in ("adult", "churn"):
        train, test = sets.path(f"{name}:4000"), sets.path(name, "test")
        search, figures = _tuned(train, test, "--metric", "auc")
        peer = contender("boosting", peer="logistic", train=train, test=test, regress=False)
        yield [name, f"{figures['auc']:.4f} ({search.seconds:.1f})", f"{peer.figures['auc']:.4f}"]


def _awkward(shape: str, rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    if shape == "text":  # each class favours some of 30,000 words with Zipf's frequencies
        labels = random.integers(0, 20, rows)
        words = random.zipf(1.2, (rows, 120)) % 30_000
        words[:, :4] = 100 + (labels[:, None] * 150 + random.integers(0, 400, (rows, 4)))
        return pd.DataFrame(
            {"text": [" ".join(f"w{w}" for w in row) for row in words], "label": labels}
        )
    classes, columns = {"classes": (100, 20), "wide": (2, 2000), "levels": (2, 10)}[shape]
    labels, centres = random.integers(0, classes, rows), random.normal(size=(classes, columns))
    centres *= {"classes": 1, "wide": 0.06, "levels": 0.3}[shape]
    frame = pd.DataFrame((centres[labels] + random.normal(size=(rows, columns))).round(3))
    if shape == "levels":
        shops = np.where(random.random(rows) < 0.8, labels, 1 - labels) + 2 * random.integers(
            0, 2500, rows
        )
        frame["shop"] = [f"s{shop}" for shop in shops]
    return frame.add_prefix("x").assign(label=[f"c{label}" for label in labels])


def tuning_shapes() -> Table:
    yield ["Made-up table", "Seconds", "Test error", "Untuned", "Our model"]
    cases = [
        ("100 classes, 10,000 x 20", "classes", 10_000, ()),
        ("2,000 x 2,000", "wide", 2000, ()),
        ("5,000 levels, 20,000 rows", "levels", 20_000, ()),
        ("Text of 20 classes, 11,000 rows", "text", 11_000, ("--text", "text")),
    ]
    for title, shape, rows, flags in cases:
        train, test = (sets.FOLDER / f"awkward-{shape}.{half}.csv" for half in ("train", "test"))
        if not test.exists():
            frame = _awkward(shape, rows + 2000)
            frame[:rows].to_csv(train, index=False)
            frame[rows:].to_csv(test, index=False)
        search, figures = _tuned(train, test, *flags)
        with TemporaryDirectory() as folder:
            svm("train", train, *flags, "-o", model := Path(folder, "model"))
            untuned = 1 - svm("evaluate", model, test, "--format", "json").figures["accuracy"]
        errors = f"{figures['error']:.4f}", f"{untuned:.4f}"
        yield [title, f"{search.seconds:.1f}", *errors, _family(search.figures["best"])]
