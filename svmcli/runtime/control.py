"""The budget of a fit (time, threads, memory), and the line on which it reports progress."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Event, Lock, Semaphore
from typing import Any, Protocol

from svmcli.errors import TooLargeError, notices
from svmcli.runtime.limits import available_cores, available_memory
from svmcli.runtime.threads import blas_limit, in_parallel

SURELY_THERE = 2**27  # bytes, for which nobody need ask the system
USUAL_TOL = 1e-4  # the gap that a fit is taken to be heading for
GATHERING = 0.4  # about the share of a fit's time that passes before its gap has a first digit


@dataclass(frozen=True)
class Progress:
    """Where a fit stands: the gap of a single problem, or how many of several are done."""

    gap: float | None = None
    done: int = 0
    total: int = 0
    note: str = ""  # what is worth knowing if the work is interrupted now
    share: float = 0.0  # of the work that is done, roughly
    quicker: str = ""  # an option that would take less time


class Cluster(Protocol):
    def memory_for_a_job(self, allowed: int | None) -> int | None:
        """A job's share of its worker's memory, and of what is allowed on one machine."""

    def results[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item], control: Control
    ) -> Iterator[Result]:
        """`work` of each item, done on the workers, in order."""


@dataclass(frozen=True)
class Control:
    deadline: float = math.inf  # on the clock of time.time, which other machines share
    threads: int = field(default_factory=available_cores)
    memory: int | None = None  # bytes
    cluster: Cluster | None = None  # where independent jobs run, if not on our own threads
    on_progress: Callable[[Progress], None] | None = None
    cancelled: tuple[Event, ...] = ()  # any of them ends the fit
    spare: Semaphore | None = None  # in a job: the threads that it and its siblings leave idle

    @property
    def expired(self) -> bool:
        return time.time() > self.deadline or any(event.is_set() for event in self.cancelled)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.time()

    @property
    def bytes_allowed(self) -> int:
        return self.memory or available_memory()

    def report(
        self,
        gap: float | None = None,
        done: int = 0,
        total: int = 0,
        note: str = "",
        share: float | None = None,
    ) -> None:
        """Unless it is given, the `share` of the work done is guessed from the count or the gap."""
        if not self.on_progress:
            return
        if share is None:
            share = done / total if total else _share_done(gap)
        self.on_progress(Progress(gap, done, total, note, share))

    def telling(self, change: Callable[[Progress], Progress]) -> Control:
        """The same, but each report is changed on its way."""
        listener = self.on_progress
        return replace(self, on_progress=listener and (lambda now: listener(change(now))))

    def for_stage(self, before: float, size: float) -> Control:
        """For a share `size` of the work, whose progress is reported as that of the whole."""
        return self.telling(lambda now: Progress(now.gap, share=before + size * now.share))

    def has_memory(self, needed: float) -> bool:
        return (self.memory is None and needed < SURELY_THERE) or needed <= self.bytes_allowed

    def require_memory(self, needed: float, job: str, remedy: str) -> None:
        if not self.has_memory(needed):
            raise TooLargeError(
                f"{job} needs about {needed / 1e6:,.0f} MB of memory, "
                f"but {self.bytes_allowed / 1e6:,.0f} MB is allowed. {remedy}"
            )

    def blas_threads(self, count: int) -> AbstractContextManager[object]:
        """Limit BLAS for a while. Jobs that run side by side stay at one thread each."""
        return nullcontext() if self.spare else blas_limit(count)

    def share[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Run the short pieces of one computation on our threads; results keep their order."""
        items = list(items)
        if self.threads == 1 or len(items) < 2:
            return [work(item) for item in items]
        return in_parallel(work, items, self.threads, self.spare or Semaphore(self.threads - 1))

    def jobs[Item, Result](
        self, job: Callable[[Item, Control], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Run whole, independent fits side by side, each with its share of the memory.

        A job for which that share is too little is run again afterwards, on its own.
        """
        items = list(items)
        if len(items) < 2:
            return [job(item, self) for item in items]
        tally = _Tally(len(items), self)
        if self.cluster:
            theirs = Control(self.deadline, 1, self.cluster.memory_for_a_job(self.memory))
            arriving = self.cluster.results(
                partial(_remote, job, theirs, _quiet.get()), items, self
            )
            results = [tally.finish(position, result) for position, result in enumerate(arriving)]
        else:
            results = self._on_threads(job, items, tally)
        for position, result in enumerate(results):
            if isinstance(result, TooLargeError):
                results[position] = job(items[position], replace(self, on_progress=None))
        return results

    def _on_threads(self, job: Any, items: list[Any], tally: _Tally) -> list[Any]:
        width = min(self.threads, len(items))
        spare = self.spare or Semaphore(self.threads - 1)
        abandoned = Event()  # of its own: whoever catches a job's error may carry on
        each = replace(
            self,
            memory=self.bytes_allowed // width or 1,
            cancelled=(*self.cancelled, abandoned),
            spare=spare,
        )

        def run(position: int) -> Any:
            own = replace(each, on_progress=self.on_progress and partial(tally.hear, position))
            return tally.finish(position, _attempt(job, items[position], own))

        with self.blas_threads(1):
            return in_parallel(run, list(range(len(items))), width, spare, abandoned)


def _share_done(gap: float | None) -> float:
    """A gap leaves 1 slowly, while the support vectors gather. Then each digit takes as long."""
    if gap is None or not gap < 1:
        return 0.0
    digits = math.log(max(gap, USUAL_TOL)) / math.log(USUAL_TOL)
    return GATHERING * math.sqrt(1 - gap) + (1 - GATHERING) * digits


def _attempt(job: Any, item: Any, control: Control) -> Any:
    try:
        return job(item, control)
    except TooLargeError as error:
        return TooLargeError(str(error))  # without the traceback, which holds the job's arrays


def _remote(job: Any, control: Control, quiet: bool, item: Any) -> Any:
    with quietly() if quiet else nullcontext(), control.blas_threads(1):
        return _attempt(job, item, control)


class _Tally:
    """Adds up the progress of jobs that run side by side."""

    def __init__(self, total: int, control: Control) -> None:
        self.total, self.control, self.done = total, control, 0
        self.running: dict[int, float] = {}
        self.lock = Lock()

    def hear(self, position: int, progress: Progress) -> None:
        with self.lock:
            self.running[position] = progress.share
            self._report()

    def finish[Result](self, position: int, result: Result) -> Result:
        with self.lock:
            self.running.pop(position, None)
            self.done += 1
            self._report()
        return result

    def _report(self) -> None:
        share = (self.done + sum(self.running.values())) / self.total
        self.control.report(done=self.done, total=self.total, share=share)


_quiet = ContextVar("quiet", default=False)
notices.addFilter(lambda record: hasattr(record, "always") or not _quiet.get())


@contextmanager
def quietly() -> Iterator[None]:
    """Drop the notices of this caller and of its jobs, such as those of a fold or a candidate.

    One that is given with `extra={"always": True}` still passes.
    """
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)
