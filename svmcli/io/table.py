"""What the typing rules need of a table, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from svmcli.errors import SvmError
from svmcli.io.cells import Words
from svmcli.kernels.features import Array

MAX_COLUMNS = 1_000_000

Split = tuple[Array, dict[int, Words]]


class Block(Protocol):
    """Some rows of a table."""

    def __len__(self) -> int: ...

    def split(self, numeric: Sequence[int], textual: Sequence[int]) -> Split:
        """A matrix of the `numeric` columns, and the words of the `textual` ones.

        A numeric column that is also textual, or whose cells are not all plain numbers, is among
        the words instead, and its place in the matrix is left for the caller to fill.
        """

    def text(self, column: int) -> Sequence[str]: ...

    def may_hold(self, character: str) -> bool:
        """A quick look. False only if no cell has it."""

    def padded(self, columns: Sequence[int]) -> list[int]:
        """Those of these columns in which a cell starts with a needless zero, as 007 does."""

    def place(self, row: int) -> str:
        """Where a row is, for a message: "data.csv, line 7"."""


@dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...]  # "" for a column without a name
    head: Block  # the first rows, from which the rest is recognised
    rest: Iterator[Block]
    delimiter: str = ""
    live: bool = False  # on a pipe, where the head is whatever happened to arrive first
    notes: tuple[str, ...] = ()  # on what was unusual
    categorical: frozenset[int] = frozenset()  # columns that the format itself calls so
    index: frozenset[int] = frozenset()  # columns that hold a saved pandas index
    from_folders: frozenset[int] = frozenset()  # columns given by key=value in the file's path
    again: Callable[[], Iterator[Block]] | None = None  # all blocks, from a second reading

    def blocks(self) -> Iterator[Block]:
        yield self.head
        yield from self.rest


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise SvmError(
            f"{name} has more than the limit of {MAX_COLUMNS:,} columns. "
            "Write data this wide in the LIBSVM sparse format."
        )
