"""Rows that repeat exactly: copies, which must share a fold, or a result of coarse columns."""

import numpy as np

from svmcli.errors import notices
from svmcli.io.cells import Words
from svmcli.io.names import counted
from svmcli.kernels.features import Array
from svmcli.table.dataset import Dataset

NATURAL_SHARE = 0.2  # of the repeats: if chance alone gives this many, they are natural
MOST_COARSE_COLUMNS = 200
TILE_CELLS = 2**18


def distinct_rows(data: Dataset, k: int) -> tuple[Array, Array]:
    """The rows to deal into k folds, and for every row the one of those that it follows."""
    everyone = np.arange(len(data))
    _, firsts, copy_of = np.unique(_fingerprints(data), return_index=True, return_inverse=True)
    repeats = len(data) - len(firsts)
    if not repeats:
        return everyone, everyone
    rows = counted(repeats, "repeated row")
    if len(firsts) < 2 * k or _repeats_by_chance(data) >= NATURAL_SHARE * repeats:
        notices.info(f"Dealt {rows} into folds singly: with columns this coarse, that is natural.")
        return everyone, everyone
    notices.info(f"Kept {rows} in the same fold as the original.")
    order = firsts.argsort()
    return firsts[order], order.argsort()[copy_of]


def _repeats_by_chance(data: Dataset) -> int:
    """How many rows repeat once each column is shuffled on its own."""
    width = data.numbers.shape[1] + data.codes.shape[1] + data.schema.sparse_width
    if data.texts or width > MOST_COARSE_COLUMNS:
        return 0
    numbers = data.numbers if data.sparse is None else data.sparse.toarray()
    columns = np.column_stack([numbers, data.codes])
    if width == 1:  # shuffling changes nothing, so go by the digits
        return len(data) if np.array_equal(columns.round(2), columns, equal_nan=True) else 0
    shuffled = np.random.default_rng(0).permuted(columns, axis=0)
    return len(data) - len(np.unique(_hashed(shuffled)))


def _fingerprints(data: Dataset) -> Array:
    columns = [data.codes, *(Words.of(texts.tolist()).codes for texts in data.texts)]
    if data.sparse is not None:
        cells = _mixed(_bits(data.sparse.data) + _mixed(data.sparse.indices.astype(np.uint64) + 1))
        totals = np.append(np.uint64(0), np.where(data.sparse.data, cells, 0).cumsum())
        return np.diff(totals[data.sparse.indptr])
    return _hashed(data.numbers) + _mixed(_hashed(np.column_stack(columns)))


def _hashed(table: Array) -> Array:
    """64 bits for each row, which two different rows practically never share."""
    salts = _mixed(np.arange(1, table.shape[1] + 1, dtype=np.uint64))
    height = max(1, TILE_CELLS // max(table.shape[1], 1))
    tiles = (table[start : start + height] for start in range(0, len(table), height))
    return np.concatenate([_mixed(_bits(tile) + salts).sum(axis=1) for tile in tiles])


def _bits(values: Array) -> Array:
    """Equal for equal numbers, 0 and -0 included, and for all gaps."""
    return np.nan_to_num(values + 0.0, nan=np.finfo(float).max).view(np.uint64)


def _mixed(bits: Array) -> Array:
    """Multiplications and shifts that let every bit affect every other."""
    for multiplier in (0x9E3779B97F4A7C15, 0xD1B54A32D192ED03):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(multiplier)
    return bits ^ (bits >> np.uint64(32))
