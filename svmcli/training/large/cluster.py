"""Dask: it schedules, moves data and redoes a lost worker's tasks, so all of ours are pure."""

import logging
import pickle
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from svmcli.errors import SvmError, missing_extra
from svmcli.runtime import Control, available_cores, available_memory
from svmcli.solvers.linear.blocks import added
from svmcli.training.stores import Parse, Store, Work

PATIENCE = 10  # seconds to wait for a scheduler, and then for a worker
CHECK_SECONDS = 0.5  # between looks at whether any worker is left
FETCH_SECONDS = 120  # for a finished result to arrive
QUIET_ABOUT_SIZE = {"distributed.admin.large-graph-warning-threshold": "1TB"}
# A worker moves its chunks to disk as they near its limit. Python's own memory is not counted.
DATA_ALONE_COUNTS = {
    f"distributed.worker.memory.{step}": False for step in ("spill", "pause", "terminate")
}
# Dask has a worker hand each freed array back to the system, which makes our passes twice as slow.
REUSE_MEMORY = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**25,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**24,
}


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client

    def memory_for_a_job(self, allowed: int | None) -> int | None:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        shares = [w["memory_limit"] // w["nthreads"] for w in workers if w["memory_limit"]]
        jobs_by_host = Counter[str]()
        for worker in workers:
            jobs_by_host[worker["host"]] += worker["nthreads"]
        if allowed:
            shares.append(allowed // max(jobs_by_host.values(), default=1))
        return min(shares, default=None)

    def submit(self, work: Work, items: Iterable[Any]) -> list[Any]:
        """Futures, whose results stay on the workers. An item may be such a future."""
        return [self.client.submit(work, item, pure=False) for item in items]

    def results(self, work: Work, items: Iterable[Any], control: Control) -> Iterator[Any]:
        for future in self.submit(work, items):
            yield self._result(future, control)

    def _result(self, future: Any, control: Control) -> Any:
        """Dask itself would wait for ever once no worker is left."""
        last_seen = time.monotonic()
        while True:
            try:
                future.exception(timeout=CHECK_SECONDS)  # waits for it, but fetches nothing
                return future.result(timeout=FETCH_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
            if self.client.nthreads():
                last_seen = time.monotonic()
            elif control.expired or time.monotonic() - last_seen > PATIENCE:
                raise SvmError("The cluster lost all its workers. Start some, and run this again.")


@contextmanager
def connect(
    address: str, threads: int | None = None, memory: int | None = None
) -> Iterator[Cluster]:
    """`local` starts a worker process for each thread, on loopback and without a dashboard."""
    try:
        import dask
        import distributed
    except ImportError:
        raise missing_extra("--cluster", "dask[distributed]") from None
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(QUIET_ABOUT_SIZE))
        scheduler: Any = address
        if address == "local":
            workers = threads or available_cores()
            stack.enter_context(dask.config.set(DATA_ALONE_COUNTS | REUSE_MEMORY))
            scheduler = distributed.LocalCluster(
                n_workers=workers,
                memory_limit=(memory or available_memory()) // workers,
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


class ClusterStore(Store):
    """Each file's chunks stay on the worker that read them."""

    def __init__(self, control: Control) -> None:
        assert isinstance(control.cluster, Cluster)
        self.cluster, self.control = control.cluster, control
        self.files: list[Any] = []

    def fill(self, parse: Parse, paths: list[Path]) -> None:
        absolute = [path.absolute() for path in paths]
        self.files, self.steps = self.cluster.submit(partial(_parsed, parse), absolute), ()

    def keep(self) -> None:
        self.files = self.cluster.submit(partial(_converted, self.after_steps()), self.files)
        self.steps = ()

    def each(self, work: Work) -> Iterator[Any]:
        for results in self._by_file(_each, work):
            yield from results

    def total(self, work: Work) -> Any:
        return added(self._by_file(_total, work))

    def _by_file(self, combine: Any, work: Work) -> Iterator[Any]:
        task = partial(combine, self.after_steps(work))
        return self.cluster.results(task, self.files, self.control)

    def close(self) -> None:
        self.files.clear()


@dataclass(frozen=True)
class _Held:
    """One file's chunks. Dask asks for their size, to keep a worker within its memory."""

    chunks: list[Any]

    def __sizeof__(self) -> int:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(self.chunks, protocol=5, buffer_callback=arrays.append)
        return len(rest) + sum(array.raw().nbytes for array in arrays)


def _parsed(parse: Parse, path: Path) -> _Held:
    return _Held(list(parse(path)))


def _converted(work: Work, held: _Held) -> _Held:
    return _Held(_each(work, held))


def _each(work: Work, held: _Held) -> list[Any]:
    return [work(chunk) for chunk in held.chunks]


def _total(work: Work, held: _Held) -> Any:
    return added(map(work, held.chunks))
