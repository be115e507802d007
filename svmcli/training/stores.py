"""Where the chunks of a large table wait between passes."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from threading import Lock
from typing import Any, Protocol

from svmcli.runtime import Control
from svmcli.solvers.linear.blocks import added

Work = Callable[[Any], Any]


class Store(Protocol):
    def fill(self, parse: Callable[[Path], Iterable[Any]], paths: list[Path]) -> None: ...

    def convert(self, work: Work) -> None:
        """Replace each chunk with what `work` makes of it."""

    def each(self, work: Work) -> Iterable[Any]:
        """`work` of each chunk, in the table's order."""

    def total(self, work: Work) -> Any:
        """Those results added up, in a fixed order."""

    def close(self) -> None: ...


class DiskStore:
    """In a private file that has no name, so that even a kill leaves nothing behind."""

    def __init__(self, control: Control) -> None:
        self.control, self.lock = control, Lock()
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.places: list[int] = []

    def fill(self, parse: Callable[[Path], Iterable[Any]], paths: list[Path]) -> None:
        by_part = self.control.share(lambda path: [self._put(c) for c in parse(path)], paths)
        self.places = [place for places in by_part for place in places]

    def convert(self, work: Work) -> None:
        converted = DiskStore(self.control)
        places = list(self.each(lambda chunk: converted._put(work(chunk))))
        self.close()
        self.file, self.places = converted.file, places

    def each(self, work: Work) -> Iterator[Any]:
        batch = 4 * self.control.threads
        for start in range(0, len(self.places), batch):
            places = self.places[start : start + batch]
            yield from self.control.share(lambda place: work(self._get(place)), places)

    def total(self, work: Work) -> Any:
        return added(self.each(work))

    def close(self) -> None:
        self.file.close()

    def _put(self, chunk: Any) -> int:
        with self.lock:
            place = self.file.seek(0, 2)
            pickle.dump(chunk, self.file, protocol=5)
        return place

    def _get(self, place: int) -> Any:
        with self.lock:
            self.file.seek(place)
            return pickle.load(self.file)
