"""Whether a kernel can be trained on these rows at all, and whether a gap can be proved."""

from dataclasses import replace

import numpy as np

from svmcli.errors import SvmError, notices
from svmcli.kernels.definitions import Kernel
from svmcli.kernels.features import Array, Features
from svmcli.solvers.choose import SMALL_KERNEL

SAMPLE = 300  # rows, of a table too large to check whole


class PrecisionError(SvmError):
    """Numbers too large to compute with. Whoever knows the columns' names adds the culprit's."""


def checked(kernel: Kernel, rows: Features) -> Kernel:
    if kernel.name == "linear" or kernel.is_radial:
        return kernel
    if kernel.has_formula:
        if not np.abs(kernel.diagonal(rows)).max() < 1e100:
            raise PrecisionError(f"The {kernel.name} kernel's values overflow.")
        definite = kernel.name == "poly" and kernel.coef0 >= 0
    else:
        definite = _sample_is_definite(kernel, rows)
    if not definite:
        notices.warning(
            f"The {kernel.name} kernel is indefinite (not positive semi-definite), so the fit "
            "may be a local optimum and no duality gap can be given."
        )
    return replace(kernel, definite=definite)


def require_digits(kernel: Kernel, rows: Features, coefficients: Array, scale: float) -> None:
    """Refuse a model whose scores, of about `scale`, are what is left of far larger terms."""
    lengths = np.sqrt(np.abs(kernel.diagonal(rows)))
    largest_terms = np.linalg.norm(coefficients * lengths[:, None]) * np.median(lengths)
    if np.finfo(float).eps * largest_terms > 1e-3 * scale:
        raise PrecisionError("Rounding errors swamp this kernel's values.")


def _sample_is_definite(kernel: Kernel, rows: Features) -> bool:
    if len(rows) > SMALL_KERNEL:
        rows = rows.take(np.random.default_rng(0).choice(len(rows), SAMPLE, replace=False))
    matrix = kernel.matrix(rows, rows)
    if not np.isfinite(matrix).all():
        raise SvmError(f"The {kernel.name} kernel has values that are not finite.")
    if (difference := np.abs(matrix - matrix.T).max()) > 1e-5 * np.abs(matrix).max():
        raise SvmError(
            f"The {kernel.name} kernel is not symmetric: K(a, b) and K(b, a) differ by up to "
            f"{difference:.3g}. An SVM needs them equal; use their mean."
        )
    eigenvalues = np.linalg.eigvalsh(matrix)
    return bool(eigenvalues[0] >= -1e-12 * eigenvalues[-1])
