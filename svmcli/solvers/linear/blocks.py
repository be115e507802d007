"""A linear problem as blocks of rows, which may be in memory, on disk or on other machines."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from svmcli.runtime import Control
from svmcli.solvers.linear.linear_problem import LinearProblem

Pass = Callable[[int, LinearProblem], Any]  # of a key that identifies the block, and the block
BLOCK_TERMS = 2**16  # so that a pass works in cache


class Blocks(Protocol):
    def each(self, work: Pass) -> Iterable[Any]:
        """The result for each block, in order."""

    def total(self, work: Pass) -> Any:
        """Those results added up."""


@dataclass(frozen=True, eq=False)
class BlocksInMemory:
    blocks: list[LinearProblem]
    control: Control

    def each(self, work: Pass) -> list[Any]:
        return self.control.share(lambda item: work(*item), enumerate(self.blocks))

    def total(self, work: Pass) -> Any:
        return added(self.each(work))


def added(results: Iterable[Sequence[Any]]) -> list[Any]:
    """Item by item, into the first result. Empty results add nothing."""
    parts = filter(None, results)
    totals = list(next(parts, ()))
    for part in parts:
        for position, value in enumerate(part):
            totals[position] += value
    return totals
