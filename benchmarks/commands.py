"""Races of whole commands, from starting the process to its exit."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import svmcli
from benchmarks import sets
from benchmarks.fits import Table
from benchmarks.race import ROOT, Run, contender, memory, ratio, svm

JSON = "--format", "json"


def _row(job: str, ours: Run, peer: str, theirs: Run) -> list[str]:
    times = (
        f"{ours.seconds:.2f}",
        peer,
        f"{theirs.seconds:.2f}",
        ratio(theirs.seconds, ours.seconds),
    )
    return [job, *times, memory(ours, theirs)]


def commands() -> Table:
    yield ["Command", "Ours", "Fastest peer", "Theirs", "Ratio", "MB: ours / peer"]
    yield ["`svm --help`", f"{svm('--help', repeats=5).seconds:.2f}", "", "", "", ""]
    train, test = (ROOT / "sample_data" / f"breast_cancer.{half}.csv" for half in ("train", "test"))
    with TemporaryDirectory() as folder:
        mine, other, script = (
            Path(folder, "ours"),
            Path(folder, "theirs"),
            "pandas and scikit-learn",
        )
        for kernel in ("linear", "rbf"):
            ours = svm("train", train, "--kernel", kernel, "-o", mine, repeats=5)
            theirs = contender(
                "scripts", script="train", data=train, kernel=kernel, model=other, repeats=5
            )
            yield _row(f"train breast_cancer, {kernel}", ours, script, theirs)
            theirs = contender("scripts", script="predict", data=test, model=other, repeats=5)
            yield _row(
                f"predict breast_cancer, {kernel}",
                svm("predict", mine, test, repeats=5),
                script,
                theirs,
            )
        for name in ("letter", "shuttle"):
            ours = svm("train", sets.path(name), "--kernel", "rbf", "-C", 10, repeats=3)
            case = {"name": "SVC", "options": {"C": 10}, "train": sets.path(name), "repeats": 3}
            yield _row(
                f"train {name}, rbf", ours, script, contender("peers", peer="scikit-learn", **case)
            )
        file = sets.imdb_as_libsvm()
        peers = ("LIBLINEAR", "LinearSVC")
        runs = {
            p: contender("scripts", script="sparse", data=file, peer=p, repeats=3) for p in peers
        }
        fastest = min(runs, key=lambda peer: runs[peer].seconds)
        yield _row(
            "train imdb, LIBSVM file",
            svm("train", file, repeats=3),
            f"{fastest} from Python",
            runs[fastest],
        )
        first = svm(
            "train", sets.path("shuttle"), "--kernel", "rbf", "-C", 10, NUMBA_CACHE_DIR=folder
        )
        yield ["train shuttle, rbf, first run (compiles)", f"{first.seconds:.2f}", "", "", "", ""]


def tuning() -> Table:
    yield ["Set", "`svm tune`", "GridSearchCV", "Ratio", "Test accuracy: ours / peer"]
    grid = {"-C": range(-5, 16, 2), "--gamma": range(-15, 4, 2)}
    values = [
        x for flag, powers in grid.items() for x in (flag, ",".join(str(2.0**k) for k in powers))
    ]
    for name, patience in (("shuttle:3000", 100), ("letter", 6)):
        train, test = sets.path(name), sets.path(name, "test")
        with TemporaryDirectory() as folder:
            model = Path(folder, "model")
            ours = svm(
                "tune", train, "--kernel", "rbf", "--scale", "standard", *values, "-o", model
            )
            accuracy = (svmcli.load(model).predict(test) == pd.read_csv(test).iloc[:, -1]).mean()
        peer = contender(
            "scripts", script="grid", data=train, test=test, cap=patience * ours.seconds
        )
        scores = f"{accuracy:.4f} / " + ("-" if peer.stopped else f"{peer.figures['score']:.4f}")
        yield [
            name,
            f"{ours.seconds:.3g}",
            peer.show(peer.seconds),
            ratio(peer.seconds, ours.seconds, peer.stopped),
            scores,
        ]


def large() -> Table:
    yield ["Rows", "Way", "Seconds", "Peak MB", "Objective", "Gap", "Spark / ours"]
    ways = {"in memory": ["--memory", "20GB"], "streamed, `--memory 100MB`": ["--memory", "100MB"]}
    ways["`--cluster local`"] = ["--cluster", "local"]
    for millions in (1, 10):
        parts = sets.flights_in_parts(millions)
        runs = {way: svm("train", parts, *flags, *JSON) for way, flags in ways.items()}
        slowest = max(run.seconds for run in runs.values())
        spark = contender("scripts", script="spark", data=parts, cap=max(120, 3 * slowest))
        for way, run in runs.items():
            found = f"{run.figures['objective']:,.0f}", f"{run.figures['gap']:.0e}"
            times = ratio(spark.fit, run.seconds, spark.stopped)
            yield [
                f"{millions} million",
                way,
                f"{run.seconds:.3g}",
                f"{run.megabytes:.0f}",
                *found,
                times,
            ]
        objective = "" if spark.stopped else f"{spark.figures['objective']:,.0f}"
        yield [f"{millions} million", "Spark MLlib", spark.show(spark.fit), "", objective, "", ""]
