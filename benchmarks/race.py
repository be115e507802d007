"""Runs one contender at a time in a process of its own, with a cap on its time."""

import json
import math
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from typing import Any

ROOT = Path(__file__).parent.parent
SVM = str(Path(sys.executable).with_name("svm"))
SNAPML_PYTHON = Path(sys.prefix, "snapml", "bin", "python")  # the Makefile sets it up
# A child's peak memory starts from its parent's, so a bare interpreter stands in between.
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:])
seconds, kilobytes = time.perf_counter() - started, resource.getrusage(-1).ru_maxrss
open("usage", "w").write(str([seconds, kilobytes * 1024 / 1e6]))
sys.exit(status)
"""


@dataclass
class Run:
    seconds: float  # of the whole process, or the cap if it was stopped
    megabytes: float  # peak of its largest process
    stopped: bool
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def fit(self) -> float:
        return self.seconds if self.stopped else self.figures["fit"]

    def show(self, seconds: float) -> str:
        return f"> {seconds:.0f}" if self.stopped else f"{seconds:.3g}"


def command(*arguments: Any, cap: float = 3600, repeats: int = 1, **variables: str) -> Run:
    """The median of some runs. A contender prints `ready` when its clock and the cap start."""
    with TemporaryDirectory() as folder:
        runs = [_once(list(map(str, arguments)), cap, folder, variables) for _ in range(repeats)]
    return sorted(runs, key=lambda run: run.seconds)[repeats // 2]


def svm(*arguments: Any, **options: Any) -> Run:
    return command(SVM, *arguments, **options)


def contender(module: str, *, cap: float = 3600, repeats: int = 1, **case: Any) -> Run:
    python = SNAPML_PYTHON if case.get("peer") == "Snap ML" else sys.executable
    program = python, "-m", f"benchmarks.contenders.{module}", json.dumps(case, default=str)
    return command(*program, cap=cap, repeats=repeats)


def _once(arguments: list[str], cap: float, folder: str, variables: dict[str, str]) -> Run:
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    log, last = Path(folder, "log"), ""
    with log.open("w") as errors:
        process = subprocess.Popen(
            [sys.executable, "-S", "-c", METER, *arguments], cwd=folder,
            env=environment, text=True, process_group=0,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors,
        )  # fmt: skip
    assert process.stdout
    timer = Timer(cap, os.killpg, (process.pid, signal.SIGKILL))
    try:
        for line in process.stdout:
            if line == "ready\n":
                timer.start()
            elif line == "done\n":
                timer.cancel()
            else:
                last += line
    except KeyboardInterrupt:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    finally:
        timer.cancel()
    if process.wait() == -signal.SIGKILL:
        return Run(cap, math.nan, stopped=True)
    if process.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{log.read_text()[-3000:]}")
    printed = json.loads(last[last.find("{") :]) if last.endswith("}\n") else {}
    seconds, megabytes = json.loads(Path(folder, "usage").read_text())
    return Run(seconds - printed.get("repeats", 0), megabytes, False, printed)


def memory(*runs: Run) -> str:
    return " / ".join("-" if run.stopped else f"{run.megabytes:.0f}" for run in runs)


def ratio(theirs: float, ours: float, at_least: bool = False) -> str:
    return f"**{'> ' * at_least}{theirs / ours:.1f}x**"


def geometric_mean(ratios: list[float]) -> str:
    return f"**{math.prod(ratios) ** (1 / len(ratios)):.1f}x**"
