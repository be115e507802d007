"""Where a table's chunks wait between passes: in memory or on disk. `large.cluster` adds Dask."""

import pickle
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

from svmcli.errors import SvmError
from svmcli.runtime import Control
from svmcli.solvers.linear.blocks import added
from svmcli.table.dataset import Dataset, Schema

Work = Callable[[Any], Any]
Parse = Callable[[Path], Iterable[Any]]
THREAD_BYTES = 45 * 10**6  # about the most that a thread needs to parse or encode its chunk


class Store(ABC):
    schema: Schema  # these two are set by whoever fills it
    rows: int
    steps: tuple[Work, ...] = ()  # still to be applied to each chunk as it is kept

    def map(self, step: Work) -> None:
        """From now on, a chunk is what `step` makes of it."""
        self.steps += (step,)

    @abstractmethod
    def each(self, work: Work) -> Iterable[Any]:
        """`work` of each chunk, in the table's order."""

    def total(self, work: Work) -> Any:
        """Those results added up item by item, in a fixed order."""
        return added(self.each(work))

    @abstractmethod
    def keep(self) -> None:
        """Store the chunks as they now are, so that later passes need not repeat the steps."""

    @abstractmethod
    def close(self) -> None: ...

    def allow_for(self, result_bytes: int) -> None:  # noqa: B027
        """Stay within memory when the work on each chunk takes this much more."""

    def after_steps(self, *work: Work) -> Work:
        return partial(_in_turn, (*self.steps, *work))


def _in_turn(steps: tuple[Work, ...], chunk: Any) -> Any:
    for step in steps:
        chunk = step(chunk)
    return chunk


class MemoryStore(Store):
    """A table in memory is one chunk."""

    def __init__(self, data: Dataset) -> None:
        self.chunk: Any = data
        self.schema, self.rows = data.schema, len(data)

    def map(self, step: Work) -> None:
        self.chunk = step(self.chunk)

    def each(self, work: Work) -> Iterable[Any]:
        return [work(self.chunk)]

    def keep(self) -> None:
        pass

    def close(self) -> None:
        self.chunk = None


class DiskStore(Store):
    def __init__(self, control: Control) -> None:
        self.control, self.spool = control, Spool()
        self.places: list[int] = []
        self.allow_for(0)

    def allow_for(self, result_bytes: int) -> None:
        """More threads would need more memory, so only as many work as it has room for."""
        room = self.control.bytes_allowed // (THREAD_BYTES + result_bytes)
        self.control = replace(self.control, threads=max(1, min(self.control.threads, room)))

    def fill(self, parse: Parse, paths: list[Path]) -> None:
        by_file = self.control.share(lambda path: list(map(self.spool.put, parse(path))), paths)
        self.places, self.steps = [place for places in by_file for place in places], ()

    def each(self, work: Work) -> Iterator[Any]:
        work = self.after_steps(work)
        batch = 4 * self.control.threads
        for start in range(0, len(self.places), batch):
            places = self.places[start : start + batch]
            yield from self.control.share(lambda place: work(self.spool.get(place)), places)

    def keep(self) -> None:
        spool = Spool()
        try:
            places = list(self.each(spool.put))
        finally:
            self.spool.close()
            self.spool = spool
        self.places, self.steps = places, ()

    def close(self) -> None:
        self.spool.close()


class Spool:
    """Objects in a private file that has no name, so that even a kill leaves nothing behind."""

    def __init__(self) -> None:
        self.lock = Lock()
        with _naming_the_folder():
            self.file = tempfile.TemporaryFile()  # noqa: SIM115

    def put(self, item: Any) -> int:
        with self.lock, _naming_the_folder():
            place = self.file.seek(0, 2)
            pickle.dump(item, self.file, protocol=5)
            self.file.flush()
        return place

    def get(self, place: int) -> Any:
        with self.lock:
            self.file.seek(place)
            return pickle.load(self.file)

    def close(self) -> None:
        with suppress(OSError):  # a write that failed is tried again on closing
            self.file.close()


@contextmanager
def _naming_the_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SvmError(
            f"Cannot write to the temporary folder {tempfile.gettempdir()}: {error.strerror}. "
            "Free some space there, or name another folder in TMPDIR."
        ) from error
