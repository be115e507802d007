"""Whether a table is held in memory or streamed, and the store for one that is streamed."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from svmcli.errors import notices
from svmcli.io.sources import Source, paths_of
from svmcli.runtime import Control
from svmcli.settings import ReadOptions, Settings
from svmcli.table import chunks
from svmcli.table.inference.suspects import warn_of_suspects
from svmcli.table.statistics import sample_of
from svmcli.training.large.cluster import ClusterStore
from svmcli.training.stores import DiskStore, Store

# Memory for each byte of a text table: at the least, and as a fit usually needs it.
LEAST_BYTES, USUAL_BYTES = 2, 10
# How much smaller than text such files tend to be.
PACKING = {".gz": 4, ".bz2": 5, ".xz": 5, ".parquet": 5, ".ods": 3}
SUSPECT_CELLS = 2**19  # of the sample in which a column that gives the label away is looked for


def why_not_streamed(source: Source, settings: Settings, cv: int | None = None) -> str:
    """What ties this fit to a table in memory; empty if nothing does."""
    whole = not settings.cell_size
    obstacles = (
        (not _text_size(source), "it is not in a file"),
        (cv, "--cv needs all its rows at once"),
        (settings.probability, "--probability needs all its rows at once"),
        (settings.select, "--select needs all its rows at once"),
        (settings.nu or settings.task == "one-class", "a nu form needs all its rows at once"),
        (whole and settings.kernel != "linear", "a kernel needs --cell-size for that"),
        (whole and settings.hard_margin, "--hard-margin needs all its rows at once"),
        (whole and settings.backend != "native", "that needs --backend native"),
        (whole and settings.loss == "squared-hinge", "that needs --loss hinge"),
        (whole and settings.penalty != "l2", "that needs --penalty l2"),
    )
    return next((reason for applies, reason in obstacles if applies), "")


def needs_streaming(source: Source, settings: Settings, control: Control) -> bool:
    """Whether to stream a table that can be. Cells go to a cluster as jobs, wherever they lie."""
    if control.cluster and not settings.cell_size:
        return True
    return not control.has_memory(USUAL_BYTES * _text_size(source))


def require_room_to_hold(source: Source, control: Control) -> None:
    needed = LEAST_BYTES * _text_size(source)
    control.require_memory(needed, "Holding this table", "Raise --memory, or use part of the rows.")


def _text_size(source: Source) -> int:
    files = [path for path in paths_of(source) if path.is_file()]
    return sum(path.stat().st_size * PACKING.get(path.suffix.lower(), 1) for path in files)


@contextmanager
def stored(
    source: Source, options: ReadOptions, settings: Settings, control: Control
) -> Iterator[Store]:
    """The table's typed rows, on disk or on the workers of a cluster."""
    chunks.plan(source, options, settings.task)
    remote = control.cluster and not settings.cell_size
    place = "on the cluster's workers" if remote else "in a temporary file, not in memory"
    notices.info(f"Keeping the table {place}.")
    store = ClusterStore(control) if remote else DiskStore(control)
    with closing(store), control.blas_threads(1):
        chunks.fill(store, source, options, settings.task)
        most = 1 + SUSPECT_CELLS // len(store.schema.columns)
        warn_of_suspects(sample_of(store.each, store.rows, most), options)
        yield store
