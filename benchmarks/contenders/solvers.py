"""One linear problem for each C, given to the solver that is chosen and to each that we have."""

import math
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.contenders import answer
from svmcli.kernels.definitions import Kernel
from svmcli.model.decision_rule import DecisionRule
from svmcli.runtime import Control
from svmcli.settings import ReadOptions, Settings
from svmcli.solvers import choose
from svmcli.solvers.certificate import Solution
from svmcli.solvers.kernel.driver import KernelSolver
from svmcli.table.reader import read_training
from svmcli.training import subproblems
from svmcli.training.encoding import encoded
from svmcli.training.formulations import terms_of

TOL, LINEAR = 1e-4, Kernel("linear")
PATIENCE = 1.2  # times the chosen solver's seconds; a rival that needs more cannot be the best


def run(train: str, target: str | None, costs: list[float]) -> dict[str, Any]:
    settings = Settings(scale="standard", multiclass="weston-watkins")
    data = read_training(train, ReadOptions(target=target), "classify")
    examples = encoded(data, settings, Control())
    rule, rows = DecisionRule.of(settings, len(examples.classes)), examples.features
    (whole,) = subproblems.split(examples, rule, np.ones(rule.n_classes))

    def chosen(C: float, control: Control) -> Solution:
        solver = choose.Solver(rows, LINEAR, False, control, one_of_many=True)
        return solver.solve(terms_of(whole, settings, C), TOL)

    def descent(C: float, control: Control) -> Solution:
        with mock.patch.object(choose, "_newton_seconds", return_value=math.inf):
            return chosen(C, control)

    def newton(C: float, control: Control) -> Solution:
        with mock.patch.object(choose, "EASY_FIT", math.inf):
            return chosen(C, control)

    def smo(C: float, control: Control) -> Solution:
        with control.blas_threads(1):
            return KernelSolver(LINEAR, rows, control).solve(terms_of(whole, settings, C), TOL)

    for solver in descent, smo:  # loading and compiling are not part of any solver's time
        _seconds(solver, costs[0], cap=0.3)
    cases = []
    for C in costs:
        ours, name = _seconds(chosen, C, cap=20)
        rivals = [descent, smo]
        if rule.n_functions * min(rows.width, len(rows)) < 3000:  # or one step outlasts the cap
            rivals.append(newton)
        others = [_seconds(rival, C, cap=min(PATIENCE * ours, 20)) for rival in rivals]
        cases.append({"C": C, "chosen": (ours, name), "best": min((ours, name), *others)})
    return {"rows": len(rows), "columns": rows.width, "classes": rule.n_classes, "cases": cases}


def _seconds(solver: Callable[..., Solution], C: float, cap: float) -> tuple[float, str]:
    """Processor seconds on one thread, and the solver's name; infinite if it missed the gap."""
    started = time.process_time()
    solution = solver(C, Control(deadline=time.time() + cap, threads=1))
    return time.process_time() - started if solution.gap <= TOL else math.inf, solution.solver


if __name__ == "__main__":
    answer(run)
