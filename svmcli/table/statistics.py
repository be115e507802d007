"""Weighted statistics of a table, in a form that adds up over its chunks."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from svmcli.kernels.features import Array
from svmcli.runtime import bands
from svmcli.table.dataset import Dataset

# Applies a function to each chunk of a table, in order.
Sweep = Callable[[Callable[[Any], Any]], Iterable[Any]]

TILE_CELLS = 2**17
HISTOGRAM_CELLS = 2**13
ROUNDING = 1e-13  # relative: what a few hundred float64 operations lose
HALF = 1e-12  # a share of the weight this close to one half is one half


@dataclass(frozen=True)
class Summary:
    """Of each numeric column, gaps aside; and the weight at each level. No row has weight 0."""

    rows: int
    total: float
    weight: Array
    mean: Array
    squares: Array  # of the deviations from the mean
    low: Array
    high: Array
    levels: tuple[Array, ...] = ()

    @staticmethod
    def of(data: Dataset) -> Summary:
        return reduce(add, map(_summarise, _tiles(data)))

    def __add__(self, other: Summary) -> Summary:
        return Summary(
            self.rows + other.rows,
            self.total + other.total,
            *pooled(self, other),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            tuple(map(add, self.levels, other.levels, strict=False)),
        )

    def filled(self, medians: Array) -> Summary:
        """As if each gap held its column's median."""
        gaps = np.maximum(self.total - self.weight, 0)
        no_levels = tuple(0 * weights for weights in self.levels)
        return self + Summary(0, 0, gaps, medians, np.zeros(len(gaps)), medians, medians, no_levels)

    @property
    def varies(self) -> Array:
        """Whether each column's values differ by more than rounding errors."""
        span = self.high - self.low
        largest = np.maximum(-self.low, self.high)
        # Whole numbers are exact, so large ids and timestamps may differ in their last digits.
        noise = np.maximum(np.minimum(ROUNDING * largest, 0.5), np.spacing(largest))
        # What cancellation leaves of a zero is tiny, and has only a few significant bits.
        mantissas = np.frexp(np.nan_to_num([self.low, self.high]))[0]
        cancelled = (largest < 10 * ROUNDING) & (mantissas * 2**8 % 1 == 0).all(axis=0)
        return (span > noise) & ~cancelled

    @property
    def deviation(self) -> Array:
        return np.where(self.varies, np.sqrt(self.squares / (self.total or 1)), 0)


def pooled(one: Any, other: Any) -> tuple[Array, Array, Array]:
    """The `weight`, `mean` and `squares` of two sets of rows together, by Chan's formula."""
    weight = one.weight + other.weight
    step = other.mean - one.mean
    share = other.weight / np.where(weight > 0, weight, 1)
    squares = one.squares + other.squares + step**2 * one.weight * share
    return weight, one.mean + step * share, squares


def sample_of(sweep: Sweep, rows: int, most: int) -> Dataset:
    """Evenly spaced rows of a table with so many, about `most` at the most."""
    samples = list(sweep(partial(Dataset.every, step=math.ceil(rows / most) or 1)))
    return samples[0] if len(samples) == 1 else Dataset.concat(samples)


def _tiles(data: Dataset) -> Iterable[Dataset]:
    """Pieces whose temporary arrays stay in cache. At least one, even if it is empty."""
    height = max(64, TILE_CELLS // max(data.numbers.shape[1], 1))
    return map(data.take, bands(len(data) or 1, height))


def _summarise(data: Dataset) -> Summary:
    numbers, weights = data.numbers, data.row_weights
    low = np.fmin.reduce(numbers, axis=0, initial=np.inf)
    high = np.fmax.reduce(numbers, axis=0, initial=-np.inf)
    weight = np.full(len(low), weights.sum())
    if any_gap := (gaps := np.isnan(numbers)).any():
        numbers = np.where(gaps, 0, numbers)
        weight = weights @ ~gaps
    mean = weights @ numbers / np.where(weight > 0, weight, 1)
    deviations = numbers - mean
    if any_gap:
        deviations[gaps] = 0
    squares = weights @ np.square(deviations, out=deviations)
    levels = tuple(
        np.bincount(codes + 1, data.weights, len(names) + 1)[1:]
        for codes, names in zip(data.codes.T, data.schema.levels, strict=True)
    )
    return Summary(len(data), weights.sum(), weight, mean, squares, low, high, levels)


def medians(sweep: Sweep, summary: Summary, chunks: int) -> Array:
    """Each numeric column's weighted median, or 0 if it is all gaps."""
    if chunks > 1:
        return _medians_by_narrowing(sweep, summary)
    (found,) = sweep(_medians_by_sorting)
    return found


def _medians_by_sorting(data: Dataset) -> Array:
    numbers, weights = data.numbers, data.row_weights
    medians = np.zeros(numbers.shape[1])
    if not len(numbers):
        return medians
    for columns in bands(len(medians), max(8, TILE_CELLS // len(numbers))):
        tile = numbers[:, columns].copy().T.copy()  # two copies that stay in cache beat one
        if data.weights is None:
            tile.sort()  # gaps go last
            count = len(numbers) - np.isnan(tile).sum(axis=1)
            lower, upper = (count - 1) // 2, count // 2
        else:
            order = tile.argsort()
            tile = np.take_along_axis(tile, order, 1)
            reached = np.where(np.isnan(tile), 0, weights[order]).cumsum(axis=1)
            lower, upper = _middle(reached, reached[:, -1])
        each = np.arange(len(tile))
        medians[columns] = (tile[each, lower] + tile[each, upper]) / 2
    return np.nan_to_num(medians)


def _medians_by_narrowing(sweep: Sweep, summary: Summary) -> Array:
    """In flat memory: each sweep narrows them to one bin of a histogram."""
    low, high = (np.where(summary.weight > 0, end, 0) for end in (summary.low, summary.high))
    bins = int(np.clip(HISTOGRAM_CELLS // max(len(low), 1), 32, 1024))
    while len(columns := np.flatnonzero(low < high)):
        count = partial(_histogram, columns, low[columns], high[columns], bins)
        weight, least, most = reduce(_add_histograms, sweep(partial(_in_tiles, count)))
        lower, upper = _middle(weight.cumsum(axis=1), summary.weight[columns])
        each = np.arange(len(columns))
        between = (most[each, lower] + least[each, upper]) / 2
        low[columns] = np.where(lower == upper, least[each, lower], between)
        high[columns] = np.where(lower == upper, most[each, lower], between)
    return low


def _middle(reached: Array, total: Array) -> tuple[Array, Array]:
    """Where the running weight first reaches one half, and where it first passes it."""
    half = total[:, None] / 2
    return (reached >= half * (1 - HALF)).argmax(1), (reached > half * (1 + HALF)).argmax(1)


def _histogram(
    columns: Array, low: Array, high: Array, bins: int, data: Dataset
) -> tuple[Array, ...]:
    """Weight, least and greatest value of each bin. Bin 0 holds all that is below `low`."""
    numbers, weights = data.numbers, data.row_weights
    numbers = numbers[:, columns]
    size = len(columns) * (bins + 2)
    row, column = np.nonzero((numbers >= low) & (numbers <= high))
    values = numbers[row, column]
    share = (values - low[column]) / (high - low)[column]
    cells = column * (bins + 2) + (share * bins).astype(np.intp) + 1
    weight = np.bincount(cells, weights[row], size).astype(float)
    weight[:: bins + 2] = weights @ (numbers < low)
    least, most = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(least, cells, values)
    np.maximum.at(most, cells, values)
    return tuple(part.reshape(len(columns), -1) for part in (weight, least, most))


def _in_tiles(count: Callable[[Dataset], Any], data: Dataset) -> tuple[Array, ...]:
    return reduce(_add_histograms, map(count, _tiles(data)))


def _add_histograms(one: tuple[Array, ...], other: tuple[Array, ...]) -> tuple[Array, ...]:
    return one[0] + other[0], np.minimum(one[1], other[1]), np.maximum(one[2], other[2])
