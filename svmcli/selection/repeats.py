"""Rows that repeat exactly: copies, which must share a fold, or a result of coarse columns."""

import numpy as np

from svmcli.errors import notices
from svmcli.io.cells import Words
from svmcli.io.names import counted
from svmcli.kernels.features import Array, Features
from svmcli.kernels.fingerprints import fingerprints
from svmcli.table.dataset import Dataset

NATURAL_SHARE = 0.2  # of the repeats: if chance alone gives this many, they are natural
MOST_COARSE_COLUMNS = 200


def distinct_rows(data: Dataset, k: int) -> tuple[Array, Array]:
    """The rows to deal into k folds, and for every row the one of those that it follows."""
    everyone = np.arange(len(data))
    _, firsts, copy_of = np.unique(
        fingerprints(_cells(data)), return_index=True, return_inverse=True
    )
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
    return len(data) - len(np.unique(fingerprints(Features.of(shuffled))))


def _cells(data: Dataset) -> Features:
    """The rows as they are in the file. Each different text counts as a level."""
    codes = [data.codes, *(Words.of(texts.tolist()).codes for texts in data.texts)]
    return Features(data.numbers, np.column_stack(codes), sparse=data.sparse)
