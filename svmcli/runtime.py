"""The budget of a fit (time, threads, memory) and the line on which it reports progress."""

import math
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from threading import Event
from typing import Any, TypeVar

from svmcli.errors import TooLargeError

Item = TypeVar("Item")
Result = TypeVar("Result")
SURELY_THERE = 2**27  # bytes, for which nobody need ask the system


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def available_memory() -> int:
    """The machine's memory, or the container's where that is less."""
    import psutil

    total = psutil.virtual_memory().total
    try:
        with open("/sys/fs/cgroup/memory.max") as limit:
            return min(total, int(limit.read()))
    except (OSError, ValueError):
        return total


@dataclass(frozen=True)
class Progress:
    """Where a fit stands: the gap of a single problem, or how many of several are done."""

    gap: float | None = None
    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Control:
    deadline: float = math.inf  # on the clock of time.time, which other machines share
    threads: int = field(default_factory=available_cores)
    memory: int | None = None  # bytes
    cluster: Executor | None = None  # where independent jobs run, if not on our own threads
    on_progress: Callable[[Progress], None] | None = None
    cancelled: tuple[Event, ...] = ()  # any of them ends the fit
    nested: bool = False

    @property
    def expired(self) -> bool:
        return time.time() > self.deadline or any(event.is_set() for event in self.cancelled)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.time()

    @property
    def bytes_allowed(self) -> int:
        return self.memory or available_memory()

    def report(self, gap: float | None = None, done: int = 0, total: int = 0) -> None:
        if self.on_progress:
            self.on_progress(Progress(gap, done, total))

    def has_memory(self, needed: float) -> bool:
        return (self.memory is None and needed < SURELY_THERE) or needed <= self.bytes_allowed

    def require_memory(self, needed: float, job: str, remedy: str) -> None:
        if not self.has_memory(needed):
            raise TooLargeError(
                f"{job} needs about {needed / 1e6:,.0f} MB of memory, "
                f"but {self.bytes_allowed / 1e6:,.0f} MB is allowed. {remedy}"
            )

    def blas_threads(self, count: int) -> AbstractContextManager[object]:
        """Limit BLAS for a while. The limit is the process's, so a side-by-side job leaves it."""
        return nullcontext() if self.nested else _blas().limit(limits=count)

    def share(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run the short pieces of one computation on our threads; results keep their order."""
        first, *others = items
        if self.threads == 1 or not others:
            return [work(item) for item in (first, *others)]
        if len(others) >= self.threads:
            return list(_pool(self.threads).map(work, (first, *others)))
        # Doing one piece here saves waking a thread, which is most of a small piece's time.
        pending = [_pool(self.threads).submit(work, item) for item in others]
        return [work(first), *(future.result() for future in pending)]

    def jobs(self, job: Callable[[Item, "Control"], Result], items: Iterable[Item]) -> list[Result]:
        """Run whole, independent fits side by side, each with its share of the budget."""
        items = list(items)
        if len(items) == 1:
            return [job(items[0], self)]
        if self.cluster:
            return self._collect(self.cluster, job, items, Control(self.deadline, 1, nested=True))
        width = max(1, min(self.threads, len(items)))
        abandoned = Event()  # of its own: whoever catches a job's error may carry on
        part = replace(
            self,
            threads=self.threads // width,
            memory=self.memory and self.memory // width,
            on_progress=None,
            cancelled=(*self.cancelled, abandoned),
            nested=self.nested or width > 1,
        )
        if width == 1:
            return self._counted((job(item, part) for item in items), len(items))
        with self.blas_threads(1), ThreadPoolExecutor(width) as pool:
            try:
                return self._collect(pool, job, items, part)
            except BaseException:
                abandoned.set()
                pool.shutdown(cancel_futures=True)
                raise

    def _collect(
        self,
        executor: Executor,
        job: Callable[[Item, "Control"], Result],
        items: list[Item],
        part: "Control",
    ) -> list[Result]:
        pending = [executor.submit(job, item, part) for item in items]
        return self._counted((future.result() for future in pending), len(items))

    def _counted(self, results: Iterable[Result], total: int) -> list[Result]:
        finished = []
        for result in results:
            finished.append(result)
            self.report(done=len(finished), total=total)
        return finished


def bands(count: int, height: int, threads: int) -> list[slice]:
    """Equal slices of at most `height`, as many as keeps every thread equally busy."""
    pieces = math.ceil(count / height / threads) * threads
    size = math.ceil(count / pieces) if count else 1
    return [slice(start, start + size) for start in range(0, count, size)]


@cache
def _blas() -> Any:
    """Finding the libraries takes milliseconds. NumPy's is the one that we compute with."""
    import numpy  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of our threads
