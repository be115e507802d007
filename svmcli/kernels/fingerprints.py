"""64 bits for each row: the same for equal rows, and practically never for different ones."""

import numpy as np

from svmcli.kernels.features import Array, Features
from svmcli.runtime import bands

TILE_CELLS = 2**18


def fingerprints(rows: Features) -> Array:
    """The numbers' bits are hashed, since in a sum of floats a huge cell hides a small one."""
    hashes = _hashed(rows.dense) + _mixed(_hashed(rows.codes))
    if (sparse := rows.sparse) is not None:
        cells = _mixed(_bits(sparse.data) + _mixed(sparse.indices.astype(np.uint64) + 1))
        totals = np.append(np.uint64(0), np.where(sparse.data, cells, 0).cumsum())
        hashes += np.diff(totals[sparse.indptr])
    return hashes


def _hashed(table: Array) -> Array:
    salts = _mixed(np.arange(1, table.shape[1] + 1, dtype=np.uint64))
    tiles = bands(len(table), 1 + TILE_CELLS // (1 + table.shape[1]))
    return np.concatenate([_mixed(_bits(table[tile]) + salts).sum(axis=1) for tile in tiles])


def _bits(values: Array) -> Array:
    """Equal for equal numbers, 0 and -0 included, and for all gaps."""
    return np.nan_to_num(values + 0.0, nan=np.finfo(float).max).view(np.uint64)


def _mixed(bits: Array) -> Array:
    """Multiplications and shifts that let every bit affect every other."""
    for multiplier in (0x9E3779B97F4A7C15, 0xD1B54A32D192ED03):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(multiplier)
    return bits ^ (bits >> np.uint64(32))
