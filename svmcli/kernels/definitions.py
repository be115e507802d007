"""Kernel functions, defined as in scikit-learn."""

import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array, Features
from svmcli.kernels.packing import Packing
from svmcli.runtime import bands
from svmcli.settings import Settings

KernelFunction = Callable[[Array, Array], Array]
LEAST_EXPONENT = -900  # a radial kernel is 0 below 2 to this power: subnormal numbers are slow


@dataclass(frozen=True, eq=False)
class Kernel:
    """A precomputed kernel reads column `codes[j, 0]` of the left rows for right row j."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: KernelFunction | None = None
    definite: bool = True  # positive semi-definite, as far as was checked
    relevance: Array | None = None  # what each feature is multiplied by

    @staticmethod
    def of(
        settings: Settings, function: KernelFunction | None = None, relevance: Array | None = None
    ) -> Kernel:
        gamma = 1.0 if isinstance(settings.gamma, str) else settings.gamma
        coef0 = settings.coef0 or 0.0
        return Kernel(settings.kernel, gamma, settings.degree, coef0, function, relevance=relevance)

    @property
    def has_formula(self) -> bool:
        return self.name in ("linear", "poly", "rbf", "laplace", "sigmoid")

    @property
    def is_radial(self) -> bool:
        """Whether its values fall from 1 towards 0 with the distance between two rows."""
        return self.name in ("rbf", "laplace")

    def numpy_cost(self, rows: Features) -> float:
        """The time of one value in `matrix`, as a multiple of that for a few numbers under RBF."""
        passes = rows.cells / max(len(rows), 1) if self.name == "laplace" else rows.codes.shape[1]
        return 1 + passes / 5

    def matrix(self, left: Features, right: Features) -> Array:
        """The kernel value of each left row with each right row, in float64."""
        if self.name == "precomputed":
            if not left.dense.shape[1]:  # a model's support vectors keep only their columns
                return right.dense[:, left.codes[:, 0]].T
            return left.dense[:, right.codes[:, 0]]
        if not self.has_formula:
            return self._custom(left, right)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.name == "linear":
                return left.inner(right)
            packing = Packing(self, right)
            return self._of_arguments(packing.arguments(packing.pack(left), packing.pack(right)))

    def diagonal(self, rows: Features) -> Array:
        """The kernel value of each row with itself."""
        if self.is_radial:
            return np.ones(len(rows))
        with np.errstate(over="ignore"):
            if self.name == "linear":
                return rows.squared_norms()
            if self.has_formula:
                packing = Packing(self, rows)
                return self._of_arguments(packing.own_products(packing.pack(rows)))
        tiles = map(rows.take, bands(len(rows), 128))
        return np.concatenate([self.matrix(tile, tile).diagonal() for tile in tiles])

    def require_function(self) -> KernelFunction:
        if self.function is None:
            raise SvmError(
                "This model uses a custom kernel, and a model file never imports code. "
                f"If you trust that kernel, name it again: --kernel {self.name}"
            )
        return self.function

    def _of_arguments(self, arguments: Array) -> Array:
        """The kernel's values, written over its arguments."""
        if self.name == "poly":
            arguments **= self.degree
        elif self.name == "sigmoid":
            np.tanh(arguments, out=arguments)
        else:
            np.exp2(np.clip(arguments, LEAST_EXPONENT, 0, out=arguments), out=arguments)
            arguments -= 2.0**LEAST_EXPONENT
        return arguments

    def _custom(self, left: Features, right: Features) -> Array:
        function = self.require_function()
        try:
            values = np.array(function(left.to_dense(), right.to_dense()), float)
        except Exception as error:
            raise SvmError(f"The kernel {self.name} failed: {error!r}") from error
        if values.shape != (len(left), len(right)):
            raise SvmError(
                f"Given {len(left)} and {len(right)} rows, the kernel {self.name} must return a "
                f"{len(left)} x {len(right)} matrix, not one of shape {values.shape}."
            )
        return values


def import_kernel(name: str) -> KernelFunction:
    """The function that `module:function` names. Only for a name that the user gave."""
    module, _, function = name.partition(":")
    if (here := os.getcwd()) not in sys.path:
        sys.path.append(here)  # last, so that a file here shadows no library
    try:
        return getattr(importlib.import_module(module), function)
    except Exception as error:
        raise SvmError(
            f"Cannot import the kernel {name}: {error}. Put its module here or on PYTHONPATH."
        ) from error
