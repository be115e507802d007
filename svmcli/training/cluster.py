"""Dask: it schedules, moves data and redoes a lost worker's tasks, so all of ours are pure."""

import logging
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from svmcli.errors import SvmError, missing_extra
from svmcli.runtime import available_cores
from svmcli.solvers.linear.blocks import added
from svmcli.training.stores import Work

PATIENCE = 10  # seconds to wait for a scheduler, and then for a worker


class Cluster(Executor):
    def __init__(self, client: Any) -> None:
        self.client = client

    def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return self.client.submit(function, *arguments, pure=False, **keywords)


@contextmanager
def connect(address: str, threads: int | None = None) -> Iterator[Cluster]:
    """`local` starts a worker process for each thread, on loopback and without a dashboard."""
    try:
        import dask
        import distributed
    except ImportError:
        raise missing_extra("--cluster", "dask[distributed]") from None
    with ExitStack() as stack:
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        )
        scheduler: Any = address
        if address == "local":
            scheduler = distributed.LocalCluster(
                n_workers=threads or available_cores(),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(scheduler)
        try:
            client = distributed.Client(scheduler, timeout=PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SvmError(
                f"Cannot reach a Dask scheduler at {address}. Check the address, such as "
                "tcp://host:8786, and that `dask scheduler` is running there."
            ) from error
        stack.enter_context(client)
        _check_workers(client, address)
        if address == "local":  # Ctrl-C reaches them too, but it is for us to end them
            client.run(_ignore_interrupts)
        try:
            yield Cluster(client)
        except distributed.KilledWorker as error:
            raise SvmError(
                "A task ended every worker that tried it, most likely for want of memory. "
                "Split the table into smaller parts, or give the workers more."
            ) from error
        except distributed.client.FutureCancelledError as error:
            raise SvmError(f"The scheduler at {address} was lost. Run the fit again.") from error


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise SvmError(f"The cluster has no workers. Start one: dask worker {address}") from None
    ours = version("svmcli")
    for worker, theirs in client.run(version, "svmcli", on_error="return").items():
        if theirs != ours:
            found = f"svmcli {theirs}" if isinstance(theirs, str) else "no svmcli"
            raise SvmError(f"Worker {worker} has {found}. Install version {ours} on every worker.")


class ClusterStore:
    """Each part's chunks stay on the worker that read them."""

    def __init__(self, cluster: Executor) -> None:
        self.cluster = cluster
        self.parts: list[Any] = []

    def fill(self, parse: Callable[[Path], Iterable[Any]], paths: list[Path]) -> None:
        self.parts = [self.cluster.submit(_parsed, parse, path.absolute()) for path in paths]

    def convert(self, work: Work) -> None:
        self.parts = [self.cluster.submit(_each, work, part) for part in self.parts]

    def each(self, work: Work) -> Iterator[Any]:
        for future in [self.cluster.submit(_each, work, part) for part in self.parts]:
            yield from future.result()

    def total(self, work: Work) -> Any:
        futures = [self.cluster.submit(_total, work, part) for part in self.parts]
        return added(future.result() for future in futures)

    def close(self) -> None:
        self.parts.clear()


def _parsed(parse: Callable[[Path], Iterable[Any]], path: Path) -> list[Any]:
    return list(parse(path))


def _each(work: Work, chunks: list[Any]) -> list[Any]:
    return [work(chunk) for chunk in chunks]


def _total(work: Work, chunks: list[Any]) -> Any:
    return added(map(work, chunks))
