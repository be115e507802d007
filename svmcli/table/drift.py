"""Noticing that a column of new rows has gone blank, or changed its unit, since training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from svmcli.errors import notices
from svmcli.io.names import listing
from svmcli.kernels.features import Array
from svmcli.table.dataset import Dataset, Schema

TAIL = 0.01  # of a column's values at either end, which may be outliers
ROOM = 1.25  # the factor by which ordinary values pass the usual ones, as next year's date does
FEWEST_CELLS = 8  # that make a pattern, and not just an odd row
WATCHED_ROWS = 2000  # of each chunk


@dataclass(frozen=True, eq=False)
class Profile:
    """What the training columns were like. A change of unit shows in magnitudes, zeros aside."""

    filled: Array  # the share of cells with a value: numeric, then categorical, then text columns
    smallest: Array  # usual magnitude in each numeric column
    largest: Array

    @staticmethod
    def of(sample: Dataset) -> Profile:
        sizes = np.abs(sample.numbers.T)
        sizes[sizes == 0] = np.nan
        sizes.sort()  # gaps and zeros go last
        last = np.maximum((~np.isnan(sizes)).sum(axis=1) - 1, 0)
        skipped = (TAIL * last).astype(int)
        each = np.arange(len(sizes))
        smallest = np.nan_to_num(sizes[each, skipped] / ROOM)
        largest = np.nan_to_num(sizes[each, last - skipped] * ROOM, nan=np.finfo(float).max)
        return Profile(_filled_counts(sample) / len(sample), smallest, largest)


def watched(profile: Profile | None, chunks: Iterable[Dataset]) -> Iterator[Dataset]:
    """The same chunks. After the last, a warning names the columns that have drifted."""
    if profile is None:
        yield from chunks
        return
    rows = 0
    filled = np.zeros(len(profile.filled))
    counts = np.zeros((3, len(profile.largest)))
    for chunk in chunks:
        sample = chunk.take(slice(0, None, 1 + len(chunk) // WATCHED_ROWS))
        sizes = np.abs(sample.numbers)
        too_small = (sizes > 0) & (sizes < profile.smallest)
        counts += np.sum([sizes > 0, too_small, sizes > profile.largest], axis=1)
        rows, filled = rows + len(sample), filled + _filled_counts(sample)
        yield chunk
    if rows:
        _warn(chunk.schema, rows * profile.filled, filled, *counts)


def _warn(
    schema: Schema, expected: Array, filled: Array, sized: Array, small: Array, large: Array
) -> None:
    blank = (expected >= FEWEST_CELLS) & (filled < expected / 3)
    if names := list(compress(schema.numeric + schema.categorical + schema.text, blank)):
        notices.warning(
            f"Mostly empty here, unlike in training: {listing(names)}. "
            "The answers rest on filled gaps, so check the file."
        )
    for strange, word in ((small, "smaller"), (large, "larger")):
        drifted = (strange >= FEWEST_CELLS) & (strange > sized / 2)
        if names := list(compress(schema.numeric, drifted)):
            notices.warning(
                f"Most values are far {word} than in training: {listing(names)}. "
                "If the unit has changed, convert them, or the answers will be wrong."
            )


def _filled_counts(data: Dataset) -> Array:
    counts = (~np.isnan(data.numbers)).sum(axis=0).tolist()
    for codes, levels in zip(data.codes.T, data.schema.levels, strict=True):
        is_gap = codes == levels.index("") if "" in levels else False
        counts.append(len(data) - np.count_nonzero(is_gap))
    counts += [sum(bool(text.strip()) for text in texts) for texts in data.texts]
    return np.array(counts, float)
