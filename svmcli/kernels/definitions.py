"""Kernel functions, defined as in scikit-learn."""

import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array, Features
from svmcli.settings import Settings

KernelFunction = Callable[[Array, Array], Array]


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
    ) -> "Kernel":
        gamma = 1.0 if isinstance(settings.gamma, str) else settings.gamma
        coef0 = settings.coef0 or 0.0
        return Kernel(settings.kernel, gamma, settings.degree, coef0, function, relevance=relevance)

    @property
    def has_formula(self) -> bool:
        return self.name in ("linear", "poly", "rbf", "sigmoid")

    def matrix(self, left: Features, right: Features) -> Array:
        """The kernel value of each left row with each right row, in float64."""
        if self.name == "precomputed":
            return left.dense[:, right.codes[:, 0]]
        if not self.has_formula:
            return self._custom(left, right)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.name != "rbf":
                return self._of_products(left.inner(right))
            origin = right.dense.mean(axis=0) if len(right) else np.zeros(right.dense.shape[1])
            left, right = left.shifted(origin), right.shifted(origin)
            distances = left.squared_norms()[:, None] + right.squared_norms()
            distances -= 2 * left.inner(right)
            return np.exp(-self.gamma * np.maximum(distances, 0))

    def diagonal(self, rows: Features) -> Array:
        """The kernel value of each row with itself."""
        if self.name == "rbf":
            return np.ones(len(rows))
        if self.has_formula:
            with np.errstate(over="ignore"):
                return self._of_products(rows.squared_norms())
        tiles = (rows.take(slice(start, start + 128)) for start in range(0, len(rows), 128))
        return np.concatenate([self.matrix(tile, tile).diagonal() for tile in tiles])

    def _of_products(self, products: Array) -> Array:
        if self.name == "linear":
            return products
        argument = self.gamma * products + self.coef0
        return argument**self.degree if self.name == "poly" else np.tanh(argument)

    def _custom(self, left: Features, right: Features) -> Array:
        if self.function is None:
            raise SvmError(
                "This model uses a custom kernel, and a model file never imports code. "
                f"If you trust that kernel, name it again: --kernel {self.name}"
            )
        try:
            values = np.array(self.function(left.to_dense(), right.to_dense()), float)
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
