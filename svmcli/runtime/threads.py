"""One pool of threads, and one limit on those of BLAS.

A computation that is allowed N threads has its caller's and N - 1 spare ones. Whichever of its jobs
has work to give away borrows those that are spare at that moment.
"""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from threading import Event, Lock, Semaphore, get_ident
from typing import Any


def in_parallel[Item, Result](
    work: Callable[[Item], Result],
    items: list[Item],
    width: int,
    spare: Semaphore,
    abandoned: Event | None = None,
) -> list[Result]:
    """Take items from a queue, on this thread and on spare ones, `width` at a time at most."""
    queue = _Queue(work, items, abandoned or Event())
    helpers: list[Future[None]] = []
    try:
        while queue.waiting:
            while len(queue.waiting) > 1 and len(helpers) < width - 1 and spare.acquire(False):
                helpers.append(_pool().submit(copy_context().run, queue.help_out, spare))
            queue.do_next()
        if helpers:
            spare.release()  # while it waits, this thread is spare too
            wait(helpers)
            spare.acquire()
    except KeyboardInterrupt as interrupt:
        queue.fail(interrupt)
        raise
    if queue.errors:
        raise queue.errors[0]
    return queue.results


class _Queue:
    def __init__(self, work: Callable[[Any], Any], items: list[Any], abandoned: Event) -> None:
        self.work = work
        self.waiting = deque(enumerate(items))
        self.abandoned = abandoned
        self.results: list[Any] = [None] * len(items)
        self.errors: list[BaseException] = []

    def do_next(self) -> None:
        try:
            position, item = self.waiting.popleft()
        except IndexError:  # another thread took the last
            return
        try:
            self.results[position] = self.work(item)
        except BaseException as error:
            self.fail(error)

    def help_out(self, spare: Semaphore) -> None:
        while self.waiting:
            self.do_next()
        spare.release()

    def fail(self, error: BaseException) -> None:
        self.errors.append(error)
        self.waiting.clear()
        self.abandoned.set()


def bands(count: int, height: int, threads: int = 1) -> list[slice]:
    """Equal slices of at most `height`, as many as keeps every thread equally busy."""
    pieces = math.ceil(count / height / threads) * threads
    size = math.ceil(count / pieces) if count else 1
    return [slice(start, start + size) for start in range(0, count, size)]


class _BlasLimit:
    """The process has one limit. It is the least that any thread now asks for, or the host's."""

    def __init__(self) -> None:
        self.asked: dict[int, int] = {}
        self.hosts: Any = None  # restores the limits of the host program
        self.lock = Lock()

    @contextmanager
    def __call__(self, count: int) -> Iterator[None]:
        before = self.asked.get(get_ident())
        self._ask(count)
        try:
            yield
        finally:
            self._ask(before)

    def _ask(self, count: int | None) -> None:
        with self.lock:
            earlier = min(self.asked.values(), default=None)
            self.asked.pop(get_ident(), None)
            if count:
                self.asked[get_ident()] = count
            least = min(self.asked.values(), default=None)
            if least == earlier:
                return
            if least is None:
                self.hosts.restore_original_limits()
            elif earlier is None:
                self.hosts = _blas().limit(limits=least)
            else:
                _blas().limit(limits=least)
            # threadpoolctl obeys no other thread until the one that set a limit leaves a block.
            with _blas().limit():
                pass


blas_limit = _BlasLimit()


@cache
def _blas() -> Any:
    """Finding the libraries takes milliseconds. NumPy's is the one that we compute with."""
    import numpy  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool() -> ThreadPoolExecutor:
    """It starts a thread only when none is idle; each computation keeps to its own number."""
    return ThreadPoolExecutor(sys.maxsize)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of our threads
