"""The explicit polynomial columns of --expand."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from svmcli.errors import SvmError
from svmcli.kernels.features import Array
from svmcli.runtime import Control

Product = tuple[int, ...]  # the columns multiplied, in rising order

MAX_PRODUCTS = 100_000


def list_products(width: int, degree: int) -> list[Product]:
    """The columns themselves, then their products by rising degree."""
    if degree > 1 and math.comb(width + degree, degree) > MAX_PRODUCTS:
        raise SvmError(
            f"--expand {degree} on {width:,} numeric columns would make more than "
            f"{MAX_PRODUCTS:,} columns. Use --kernel poly --degree {degree} --coef0 1 instead."
        )
    return [
        product
        for power in range(1, degree + 1)
        for product in combinations_with_replacement(range(width), power)
    ]


def name_product(product: Product, names: Sequence[str]) -> str:
    powers = Counter(product).items()
    return "*".join(names[column] + (f"^{power}" if power > 1 else "") for column, power in powers)


def require_room(rows: int, products: list[Product], control: Control) -> None:
    control.require_memory(16 * rows * len(products), "--expand", "Use --kernel poly instead.")


def multiply(numbers: Array, products: list[Product]) -> Array:
    require_room(len(numbers), products, Control())
    columns = np.ones((len(products) + 1, len(numbers)))  # the last is the empty product
    place = {product: position for position, product in enumerate(products)}
    for column, product in zip(columns, products, strict=False):
        np.multiply(columns[place.get(product[:-1], -1)], numbers[:, product[-1]], out=column)
    return np.ascontiguousarray(columns[:-1].T)


def unscale(
    weights: Array, products: list[Product], center: Array, spread: Array
) -> tuple[Array, Array]:
    """Rewrite a polynomial in (x - center) / spread as one in x: its weights and its constant."""
    place = {product: position for position, product in enumerate(products)}
    result = np.zeros((len(weights), len(products) + 1))
    for position, product in enumerate(products):
        terms: dict[Product, float] = {(): 1.0}
        for column in product:
            terms, earlier = defaultdict(float), terms
            for term, factor in earlier.items():
                terms[(*term, column)] += factor / spread[column]
                terms[term] -= factor * center[column] / spread[column]
        targets = [place.get(term, -1) for term in terms]
        result[:, targets] += np.outer(weights[:, position], list(terms.values()))
    return result[:, :-1], result[:, -1]
