"""Programs that take a case as JSON, and print their figures as JSON."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

TEST_ROWS = 10_000
SHORT = 1.0  # seconds
REPEATS: list[float] = []  # their seconds, which are no part of a whole command's


def _once(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def _best(work: Callable[[], Any], result: Any, seconds: float) -> tuple[Any, float]:
    """A short first run is mostly loading code, so everyone's is the best of three."""
    again = [_once(work)[1] for _ in range(2 if seconds < SHORT else 0)]
    REPEATS.extend(again)
    return result, min([seconds, *again])


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    return _best(work, *_once(work))


def capped(work: Callable[[], Any]) -> tuple[Any, float]:
    print("ready", flush=True)
    first = _once(work)
    print("done", flush=True)
    return _best(work, *first)


def answer(contender: Callable[..., dict[str, Any]]) -> None:
    figures = contender(**json.loads(sys.argv[1]))
    print(json.dumps(figures | {"repeats": sum(REPEATS)}, default=float))
