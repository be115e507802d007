"""Flips 5% of a table's labels and counts how many `svm loss` ranks worst, with and without --cv.

    python benchmarks/label_audit.py DATA.csv [-C 100] [--gamma 0.1]

The label is the last column. The model has an RBF kernel.
"""

import argparse

import numpy as np
import pandas as pd

import svmcli

FLIPPED_SHARE = 0.05
SEEDS = range(5)
FOLDS = 5


def flip(table: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A copy in which some rows have another class, drawn evenly, and those rows' numbers."""
    random = np.random.default_rng(seed)
    codes, classes = pd.factorize(table.iloc[:, -1])
    rows = random.choice(len(table), round(FLIPPED_SHARE * len(table)), replace=False)
    codes[rows] = (codes[rows] + random.integers(1, len(classes), len(rows))) % len(classes)
    return table.assign(**{table.columns[-1]: classes[codes]}), rows + 1


def audit(table: pd.DataFrame, seed: int, cost: float, gamma: float | str) -> dict[str, float]:
    noisy, flipped = flip(table, seed)
    fit = svmcli.train(noisy, target=table.columns[-1], kernel="rbf", C=cost, gamma=gamma)
    figures = {"flipped": len(flipped)}
    for name, cv in (("training loss", None), (f"--cv {FOLDS}", FOLDS)):
        worst = svmcli.loss(fit.model, noisy, cv=cv).worst(2 * len(flipped))["row"]
        found = np.isin(worst, flipped)
        figures[f"{name}: in the worst 5%"] = found[: len(flipped)].sum()
        figures[f"{name}: in the worst 10%"] = found.sum()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("-C", type=float, default=1.0)
    parser.add_argument("--gamma", type=float, default=None)
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.data)
    runs = [audit(table, seed, arguments.C, arguments.gamma or "scale") for seed in SEEDS]
    print(f"{len(table):,} rows, {len(runs)} draws of wrong labels")
    print(pd.DataFrame(runs).agg(["mean", "min", "max"]).T.round(1))


if __name__ == "__main__":
    main()
