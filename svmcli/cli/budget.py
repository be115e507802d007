"""Runs long work within the user's limits, with a progress line and a Ctrl-C that always works."""

import logging
import math
import os
import re
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from threading import Event, Thread
from typing import Annotated, Any

from svmcli.cli.help import BUDGET
from svmcli.cli.messages import say
from svmcli.cli.options.groups import Group, option
from svmcli.errors import UsageError, notices
from svmcli.runtime import Control, Progress, available_cores

QUIET_SECONDS = 1.0  # work that ends sooner shows no progress
ESTIMATE_SECONDS = 3.0  # of a stage, before its pace says anything
FIRST_LINE_SECONDS = 10.0  # when standard error is not a terminal
MOST_SECONDS_BETWEEN_LINES = 300.0
LONG_SECONDS = 30.0  # work that will take this long is worth advice
SETBACK = 0.4  # a share of the work that falls by more belongs to a new stage
CLEANUP_SECONDS = 0.4  # what interrupted work gets to remove its temporary files


@dataclass(frozen=True)
class Budget:
    time_limit: float = math.inf
    threads: int | None = None
    memory: str | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        if not self.time_limit > 0:
            raise UsageError(f"--time-limit must be above 0 seconds, not {self.time_limit:g}.")

    @contextmanager
    def control(self) -> Iterator[Control]:
        """The limits, in force while the block runs."""
        cores = available_cores()
        control = Control(
            deadline=time.time() + self.time_limit,
            threads=min(self.threads or cores, cores),
            memory=None if self.memory is None else _bytes(self.memory),
        )
        with ExitStack() as stack:
            if control.threads < (os.cpu_count() or 1):  # BLAS knows nothing of a quota
                stack.enter_context(control.blas_threads(control.threads))
            if self.cluster:
                from svmcli.training.large.cluster import connect

                spawns = self.cluster == "local" and os.name == "posix"
                with _interrupt_held() if spawns else nullcontext():
                    cluster = stack.enter_context(
                        connect(self.cluster, control.threads, control.memory)
                    )
                control = replace(control, cluster=cluster)
            yield control

    def run[Result](self, work: Callable[[Control], Result], doing: str = "Training") -> Result:
        """Do the work on another thread: this one can then hear Ctrl-C during a compiled call."""
        outcome: Future[Result] = Future()
        latest, cancelled = deque([Progress()], maxlen=1), Event()

        def attempt(control: Control) -> None:
            try:
                outcome.set_result(work(control))
            except BaseException as error:
                outcome.set_exception(error)

        with self.control() as control:
            control = replace(control, on_progress=latest.append, cancelled=(cancelled,))
            Thread(target=attempt, args=(control,), daemon=True).start()
            try:
                _watch(outcome, latest, doing)
            except KeyboardInterrupt:
                logging.disable()  # or the work would say that its time ran out
                cancelled.set()
                if latest[0].note:
                    say(latest[0].note)
                wait([outcome], CLEANUP_SECONDS)
                raise
            return outcome.result()


@contextmanager
def _interrupt_held() -> Iterator[None]:
    """Ctrl-C waits for the end of the block, and never reaches a process started in it."""
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # started later, it would lift the mask
    heard = Event()
    handler = signal.signal(signal.SIGINT, lambda *_: heard.set())
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        signal.signal(signal.SIGINT, handler)
    if heard.is_set():
        signal.raise_signal(signal.SIGINT)


def _watch(outcome: Future[Any], latest: deque[Progress], doing: str) -> None:
    """A live line on a terminal; elsewhere a line now and then, ever more seldom."""
    clock = Clock()
    next_line = FIRST_LINE_SECONDS
    advised = False
    with ExitStack() as stack:
        status = None
        while not wait([outcome], 0.1).done:
            progress, seconds = latest[0], clock.seconds()
            left = clock.seconds_left(progress)
            line = f"{doing}, {_duration(seconds)}{_standing(progress, left)}"
            if not sys.stderr.isatty():
                if seconds > next_line:
                    say(line)
                    next_line += min(next_line, MOST_SECONDS_BETWEEN_LINES)
            elif seconds > QUIET_SECONDS:
                from rich.console import Console

                status = status or stack.enter_context(Console(stderr=True).status(line))
                status.update(line)
            if progress.quicker and not advised and seconds + (left or 0) > LONG_SECONDS:
                notices.info(progress.quicker)
                advised = True


class Clock:
    """Estimates the time to go from the pace of the present stage, such as a fit or its folds."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self.now = now
        self.started = self.stage_started = now()
        self.total, self.share = 0, 0.0

    def seconds(self) -> float:
        return self.now() - self.started

    def seconds_left(self, progress: Progress) -> float | None:
        began_again = progress.share < self.share - SETBACK
        counts_other_things = bool(progress.total) != bool(self.total)
        if progress == Progress() or began_again or counts_other_things:
            self.stage_started, self.share = self.now(), 0.0
        self.total = progress.total
        self.share = max(self.share, progress.share)
        spent = self.now() - self.stage_started
        if spent < ESTIMATE_SECONDS or not 0 < self.share < 1:
            return None
        return spent * (1 - self.share) / self.share


def _standing(progress: Progress, left: float | None) -> str:
    text = f", {progress.done:,} of {progress.total:,} done" if progress.total else ""
    if progress.gap is not None:
        text += f", duality gap {progress.gap:.1e}"
    if left is not None:
        text += f", roughly {_duration(left, digits=1)} to go"
    return text


def _duration(seconds: float, digits: int = 3) -> str:
    amount, unit = seconds, "s"
    if seconds >= 2 * 3600:
        amount, unit = seconds / 3600, "h"
    elif seconds >= 2 * 60:
        amount, unit = seconds / 60, "min"
    return f"{max(1, float(f'{amount:.{digits}g}')):,.0f} {unit}"


def _bytes(size: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)(i?)b?", size.lower())
    if match:
        amount, prefix, binary = match.groups()
        count = float(amount) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
        if count >= 1e6:
            return int(count)
    raise UsageError(f"--memory needs a size of 1MB or more, such as 500MB or 4GB, not {size!r}.")


_THREADS = (int, option("--threads", "N", "Use at most N cores. Default: all.", BUDGET, min=1))

ScoringBudget = Annotated[Budget, Group(Budget, threads=_THREADS)]
TrainingBudget = Annotated[
    Budget,
    Group(
        Budget,
        time_limit=(
            float,
            option("--time-limit", "SECONDS", "Then keep the best model so far.", BUDGET),
        ),
        threads=_THREADS,
        memory=(
            str,
            option("--memory", "SIZE", "Such as 500MB. A larger table is streamed.", BUDGET),
        ),
        cluster=(
            str,
            option("--cluster", "ADDRESS", "A Dask scheduler, or local to start one.", BUDGET),
        ),
    ),
]
