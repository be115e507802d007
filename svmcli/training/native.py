"""The native backend: our own solvers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from svmcli.kernels.definitions import Kernel
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.solvers.choose import Solver
from svmcli.solvers.linear.linear_problem import LinearProblem
from svmcli.training import hard_margin
from svmcli.training.formulations import piece_of, terms_of
from svmcli.training.kernel_checks import require_digits
from svmcli.training.subproblems import Part, Piece


def fit(part: Part, settings: Settings, kernel: Kernel, control: Control, small: bool) -> Piece:
    solver = Solver(part.source, kernel, small, control)
    if settings.hard_margin:
        return piece_of(part, settings, *hard_margin.solve(part, settings, solver))
    terms = terms_of(part, settings, settings.C or 1.0)
    if settings.penalty == "l1":
        from svmcli.solvers.linear.linear_programs import solve_l1

        solution = solve_l1(LinearProblem(part.source, terms), control)
    else:
        solution = solver.solve(terms, settings.tol if kernel.definite else None)
    if solution.weights is None:
        coefficients = terms.coefficients(solution.alpha, len(part.index))
        require_digits(kernel, part.source, coefficients, terms.scale)
    return piece_of(part, settings, terms, solution)


def path(
    part: Part, settings: Settings, kernel: Kernel, control: Control, costs: Sequence[float]
) -> Iterator[Piece]:
    """A rough piece for each rising cost, each starting from the last."""
    part, piece = part.loaded(), None
    solver = Solver(part.source, kernel, False, control)
    for cost in costs:
        if piece is None or not (piece.saturated and piece.finished):
            terms = terms_of(part, settings, cost)
            piece = piece_of(part, replace(settings, C=cost), terms, solver.solve(terms, None))
        yield piece
