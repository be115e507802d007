"""Kernel fits in cells: against the whole fit and landmarks, and on millions of rows."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import sets
from benchmarks.fits import Table
from benchmarks.race import Run, contender, ratio, svm

JSON = "--format", "json"
CELLS = "--cell-size", 5000


def _train(data: Any, *options: Any) -> tuple[Run, float]:
    """A whole command, and its model's error on the held-out flights."""
    with TemporaryDirectory() as folder:
        model = Path(folder, "model")
        run = svm("train", data, "--kernel", "rbf", *options, "-o", model, *JSON)
        scored = svm("evaluate", model, sets.path("flights", "test"), *JSON)
    return run, 1 - scored.figures["accuracy"]


def cells(name: str = "flights") -> Table:
    yield ["Model", "Test error", "Fit seconds", "Against cells", "Peak MB"]
    train, test = sets.path(name), sets.path(name, "test")
    _train(sets.path("flights:10000"), *CELLS)  # compiles, if this is the first run
    in_cells = None
    for label, options in (("`--cell-size 5000`", CELLS), ("Whole fit", ())):
        run, error = _train(train, *options)
        seconds = run.figures["seconds"]["fit"]
        in_cells = in_cells or seconds
        times = ratio(seconds, in_cells) if not options else ""
        yield [label, f"{error:.4f}", f"{seconds:.3g}", times, f"{run.megabytes:.0f}"]
    for landmarks in (500, 1000):
        peer = contender("nystroem", train=train, test=test, landmarks=landmarks, cap=90)
        yield [
            f"Nystroem with {landmarks:,} landmarks, LinearSVC",
            "-" if peer.stopped else f"{peer.figures['error']:.4f}",
            peer.show(peer.fit),
            ratio(peer.fit, in_cells, peer.stopped),
            "-" if peer.stopped else f"{peer.megabytes:.0f}",
        ]


def millions() -> Table:
    """The larger tables repeat the training rows with jitter, so their errors say little."""
    yield ["Rows", "Options", "Seconds", "Peak MB", "Cells", "Support vectors", "Gap"]
    cases = (
        ("100,000", sets.path("flights:100000"), ()),
        ("1 million", sets.flights_in_parts(1), ()),
        ("1 million", sets.flights_in_parts(1), ("--cluster", "local")),
        ("3 million", sets.flights_in_parts(3), ("--memory", "1GB")),
    )
    for rows, data, options in cases:
        run = svm("train", data, "--kernel", "rbf", *CELLS, *options, *JSON)
        yield [
            rows,
            f"`{' '.join(options)}`" if options else "",
            f"{run.seconds:.3g}",
            f"{run.megabytes:.0f}",
            f"{run.figures['cells']:,}",
            f"{run.figures['n_support']:,}",
            f"{run.figures['gap']:.0e}",
        ]
