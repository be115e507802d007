"""Which fold holds out each row: seeded, shuffled, stratified, with groups and copies together."""

import numpy as np

from svmcli.errors import SvmError, UsageError, notices
from svmcli.kernels.features import Array
from svmcli.selection.repeats import distinct_rows
from svmcli.table.dataset import Dataset

RARE_CLASSES_NAMED = 5


def assign_folds(data: Dataset, k: int, seed: int) -> Array:
    """Each row's fold, from 0 to k - 1."""
    if k < 2:
        raise UsageError(f"--cv needs at least 2 folds, not {k}.")
    units, counted = _units(data)
    noun = "row" if data.groups is None else "group"
    if (available := most_folds(data)) < k:
        raise SvmError(
            f"{k} folds need at least {k} {noun}s, but there are only {available}. "
            f"Use fewer folds (--cv) or more {noun}s."
        )
    random = np.random.default_rng(seed)
    if data.schema.classes:
        _name_rare_classes(data, units, counted, k, noun)
    if data.groups is not None:
        return _deal_groups(data, units, counted, k, random)
    firsts, copy_of = distinct_rows(data, k)
    if len(firsts) == len(data):
        return _deal_rows(data, counted, k, random)
    any_counted = np.bincount(copy_of, counted) > 0
    return _deal_rows(data.take(firsts), any_counted, k, random)[copy_of]


def most_folds(data: Dataset) -> int:
    units, counted = _units(data)
    return int(np.count_nonzero(np.bincount(units, counted)))


def _units(data: Dataset) -> tuple[Array, Array]:
    """For each row: its group, counted from 0, and whether it has any weight."""
    if data.groups is None:
        return np.arange(len(data)), data.row_weights > 0
    return np.unique(data.groups, return_inverse=True)[1], data.row_weights > 0


def _deal_rows(data: Dataset, counted: Array, k: int, random: np.random.Generator) -> Array:
    """Deal the rows like cards, in order of class or of regression target."""
    strata = np.zeros(len(data), np.intp) if data.labels is None else data.labels
    if data.schema.classes:  # by name, so that --positive leaves the folds as they are
        strata = np.array(data.schema.classes).argsort().argsort()[strata]
    order = np.lexsort((random.permutation(len(data)), strata, ~counted))
    hands = np.tile(np.arange(k), (-(-len(data) // k), 1))
    if not data.schema.classes:  # distinct targets leave the order nothing to chance
        hands = random.permuted(hands, axis=1)
    folds = np.empty(len(data), np.intp)
    folds[order] = hands.ravel()[: len(data)]
    return folds


def _deal_groups(
    data: Dataset, groups: Array, counted: Array, k: int, random: np.random.Generator
) -> Array:
    """Largest first, each group joins the fold that is most short of what it holds."""
    classes = np.asarray(data.labels) if data.schema.classes else np.zeros(len(data), np.intp)
    counts = np.zeros((groups.max() + 1, len(data.schema.classes) or 1))
    np.add.at(counts, (groups, classes), counted)
    sizes = counts.sum(axis=1)
    shares = np.column_stack([counts / np.maximum(counts.sum(axis=0), 1), sizes / sizes.sum()])
    filled = np.zeros((k, shares.shape[1]))
    folds = np.empty(len(sizes), np.intp)
    for group in np.lexsort((random.permutation(len(sizes)), -sizes)):
        folds[group] = (filled @ shares[group]).argmin()
        filled[folds[group]] += shares[group]
    return folds[groups]


def _name_rare_classes(data: Dataset, units: Array, counted: Array, k: int, noun: str) -> None:
    assert data.labels is not None
    names = data.schema.classes
    distinct = np.unique((units * len(names) + data.labels)[counted])
    counts = np.bincount(distinct % len(names), minlength=len(names))
    rare = sorted((count, name) for count, name in zip(counts, names, strict=True) if 0 < count < k)
    if not rare:
        return
    listed = [f"{name!r} ({count})" for count, name in rare[:RARE_CLASSES_NAMED]]
    if len(rare) > len(listed):
        listed.append(f"and {len(rare) - len(listed)} more")
    alone = f" A class with one {noun} is never learnt when held out." if rare[0][0] == 1 else ""
    notices.warning(
        f"Fewer {noun}s than the {k} folds in class {', '.join(listed)}, "
        f"so held-out figures for {'it' if len(rare) == 1 else 'them'} are rough.{alone}"
    )
