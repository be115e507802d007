"""The native backend: our own solvers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from svmcli.kernels.definitions import Kernel
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.choose import Solver
from svmcli.training.backends import hard_margin
from svmcli.training.formulations import fit_of, terms_of
from svmcli.training.kernel_checks import require_digits
from svmcli.training.subproblems import Subproblem, SubproblemFit


def fit(
    subproblem: Subproblem, settings: Settings, kernel: Kernel, control: Control, small: bool
) -> SubproblemFit:
    one_of_many = settings.multiclass in ("ovo", "ovr")
    solver = Solver(subproblem.source, kernel, small, control, one_of_many)
    if settings.hard_margin:
        return fit_of(subproblem, settings, *hard_margin.solve(subproblem, settings, solver))
    terms = terms_of(subproblem, settings, settings.C or 1.0)
    if settings.penalty == "l1":
        solution = solver.solve_l1(terms)
    else:
        solution = solver.solve(terms, settings.tol if kernel.definite else None)
    if solution.weights is None:
        coefficients = terms.coefficients(solution.alpha, len(subproblem.index))
        require_digits(kernel, subproblem.source, coefficients, terms.scale)
    return fit_of(subproblem, settings, terms, solution)


def path(
    subproblem: Subproblem,
    settings: Settings,
    kernel: Kernel,
    control: Control,
    costs: Sequence[float],
) -> Iterator[SubproblemFit]:
    """A rough fit for each rising cost, each starting from the last."""
    subproblem, fitted = subproblem.loaded(), None
    solver = Solver(subproblem.source, kernel, False, control, one_of_many=True)
    for cost in costs:
        if fitted is None or not (fitted.saturated and fitted.finished):
            terms = terms_of(subproblem, settings, cost)
            fitted = fit_of(subproblem, replace(settings, C=cost), terms, solver.solve(terms, None))
        yield fitted
