"""Warnings about a training table that was read as it stands, but may not be what was meant."""

from itertools import compress

import numpy as np

from svmcli.errors import notices
from svmcli.io.names import complete, quoted
from svmcli.kernels.features import Array
from svmcli.settings import ReadOptions
from svmcli.table.dataset import Dataset
from svmcli.table.inference.kinds import could_be_ids

# With fewer rows, or fewer outside the largest class, a column may fit the labels by chance.
FEWEST_ROWS, FEWEST_OTHERS = 30, 10
TOY_COLUMNS, TOY_ROWS = 2, 100  # an example for teaching is separable by design
MOST_GIVEAWAYS = 3  # more such columns only mean that the problem is easy
ROWS_PER_LEVEL = 10
SCREENED_ROWS = 32  # of each of two classes; they rule out nearly every column at no cost
MOST_CHECKED = 100  # columns, on all rows
TOTALS_COLUMNS, TOTALS_ROWS = 5, 5  # columns compared, and the fewest rows above a total


def warn_of_suspects(data: Dataset, options: ReadOptions) -> None:
    if _ends_in_totals(data.numbers):
        notices.warning(
            "Row %s is the sum of the rows above it. If it is a total, remove it.", data.rows[-1]
        )
    if _starts_with_ids(data) and not options.numeric:
        notices.warning(
            "Column %s holds whole numbers that hardly ever repeat. If it is an identifier, "
            "use --ignore 1 or --id 1.",
            quoted(data.schema.numeric[0]),
        )
    if names := _giveaways(data):
        notices.warning(
            "The label can be told without error from %s alone. If that is not known when you "
            "predict, leave it out with --ignore.",
            " or ".join(map(quoted, names)),
        )


def _ends_in_totals(numbers: Array) -> bool:
    above = numbers[:-1, :TOTALS_COLUMNS]
    last = numbers[-1, :TOTALS_COLUMNS]
    if len(above) < TOTALS_ROWS or not (last > np.fmax.reduce(above, axis=0)).any():
        return False
    return bool((np.isclose(last, np.nansum(above, axis=0), rtol=1e-4) | np.isnan(last)).all())


def _starts_with_ids(data: Dataset) -> bool:
    """Without a name to go by, such a column may as well be a measurement, and so it is kept."""
    schema = data.schema
    if len(data) < FEWEST_ROWS or len(schema.columns) < 2 or not schema.numeric:
        return False
    headerless = schema.header == complete([""] * len(schema.header))
    return headerless and schema.numeric[0] == "x1" and could_be_ids(data.numbers[:, 0])


def _giveaways(data: Dataset) -> list[str]:
    """The columns that each decide the label, as one filled in after the event does."""
    schema, labels = data.schema, data.labels
    width = len(schema.numeric) + len(schema.categorical)
    toy = width <= TOY_COLUMNS and len(data) < TOY_ROWS
    if labels is None or len(data) < FEWEST_ROWS or width < 2 or toy:
        return []
    if not schema.classes:
        names = [schema.numeric[j] for j in _following(data.numbers, labels)]
    elif len(labels) - np.bincount(labels).max() >= FEWEST_OTHERS:
        names = [schema.numeric[j] for j in _separating(data.numbers, labels)]
        columns = zip(data.codes.T, schema.levels, strict=True)
        deciding = (_decides(codes, len(levels), labels) for codes, levels in columns)
        names += compress(schema.categorical, deciding)
    else:
        return []
    few = len(names) == 1 or (len(names) <= MOST_GIVEAWAYS and len(names) < width / 2)
    return names if few else []


def _separating(numbers: Array, labels: Array) -> list[int]:
    """The columns in which each class has a range to itself."""
    two_classes = np.argsort(np.bincount(labels))[-2:]
    rows = np.concatenate([np.flatnonzero(labels == c)[:SCREENED_ROWS] for c in two_classes])
    suspects = np.flatnonzero(_ranges_are_apart(numbers[rows], labels[rows]))
    return [j for j in suspects[:MOST_CHECKED] if _ranges_are_apart(numbers[:, [j]], labels)[0]]


def _ranges_are_apart(numbers: Array, labels: Array) -> Array:
    order = np.argsort(labels)
    starts = np.unique(labels[order], return_index=True)[1]
    numbers = np.nan_to_num(numbers[order], nan=np.inf)  # a gap can give a class away too
    lows, highs = np.minimum.reduceat(numbers, starts), np.maximum.reduceat(numbers, starts)
    apart: Array = np.sort(highs, axis=0)[:-1] < np.sort(lows, axis=0)[1:]
    return np.logical_and.reduce(apart)


def _decides(codes: Array, levels: int, labels: Array) -> bool:
    """Whether all rows of a level share their label, although the levels repeat often."""
    label_of = np.empty(levels, labels.dtype)
    label_of[codes] = labels
    return len(codes) >= ROWS_PER_LEVEL * levels and bool((label_of[codes] == labels).all())


def _following(numbers: Array, targets: Array) -> list[int]:
    """The columns that only rise or only fall with the target, as its logarithm would."""
    rows = np.unique(targets, return_index=True)[1]  # one for each value, in order
    if len(rows) < FEWEST_ROWS:
        return []
    screened = rows[:: max(1, len(rows) // SCREENED_ROWS)]
    suspects = np.flatnonzero(_is_monotone(numbers[screened]))
    return [j for j in suspects[:MOST_CHECKED] if _is_monotone(numbers[rows, j])]


def _is_monotone(numbers: Array) -> Array:
    steps = np.diff(numbers, axis=0)
    one_way = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    return one_way & ((steps != 0).mean(axis=0) > 0.5)
