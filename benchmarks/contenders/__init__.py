"""Programs that take a case as JSON, and print their figures as JSON."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

TEST_ROWS = 10_000


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def capped(work: Callable[[], Any]) -> tuple[Any, float]:
    print("ready", flush=True)
    result = timed(work)
    print("done", flush=True)
    return result


def answer(contender: Callable[..., dict[str, Any]]) -> None:
    print(json.dumps(contender(**json.loads(sys.argv[1])), default=float))
