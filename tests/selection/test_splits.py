"""Folds are seeded, shuffled and stratified, and keep groups whole."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from svmcli.errors import SvmError, UsageError
from svmcli.selection.splits import assign_folds
from svmcli.table.dataset import Dataset, Schema


def table(labels, classes="abcd", **columns):
    n = len(labels)
    empty = np.empty((n, 0))
    numbers = columns.pop("numbers", np.arange(n)[:, None] / 7)
    schema = Schema(classes=tuple(classes))
    return Dataset(schema, np.arange(1, n + 1), numbers, empty, labels=np.array(labels), **columns)


def spread(folds, k):
    return np.ptp(np.bincount(folds, minlength=k))


@given(st.lists(st.integers(0, 3), min_size=7), st.integers(2, 7), st.integers(0, 99))
def test_folds_differ_by_at_most_one_row_of_each_class(labels, k, seed):
    data = table(labels)
    folds = assign_folds(data, k, seed)
    assert spread(folds, k) <= 1
    assert all(spread(folds[data.labels == label], k) <= 1 for label in range(4))


@pytest.mark.parametrize(
    "data",
    [
        table([0] * 30 + [1] * 30),
        table(np.arange(60.0), classes=""),
        table([0] * 30 + [1] * 30, groups=np.arange(60) // 2),
    ],
)
def test_the_seed_decides_the_shuffle(data):
    assert (assign_folds(data, 5, 1) == assign_folds(data, 5, 1)).all()
    assert (assign_folds(data, 5, 1) != assign_folds(data, 5, 2)).mean() > 0.5


def test_the_choice_of_positive_class_leaves_the_folds_alone():
    data = table([0] * 13 + [1] * 9, "ab")
    assert (assign_folds(data, 5, 0) == assign_folds(data.with_classes("ba"), 5, 0)).all()


def test_every_regression_fold_spans_the_targets():
    targets = np.random.default_rng(0).permutation(100) * 1.0
    folds = assign_folds(table(targets, classes=""), 5, 0)
    for fold in range(5):
        assert sorted(targets[folds == fold] // 5) == list(range(20))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12))), st.integers(2, 5))
def test_a_group_is_never_split_and_no_fold_is_empty(rows, k):
    labels, groups = np.array(rows + [(0, group) for group in range(k)]).T
    folds = assign_folds(table(labels, groups=groups), k, 0)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(k))


def test_groups_of_a_rare_class_are_spread_over_the_folds():
    groups = np.arange(150) // 3
    data = table((groups < 5).astype(int), groups=groups)
    folds = assign_folds(data, 5, 0)
    assert np.bincount(folds[data.labels == 1]).tolist() == [3] * 5
    assert np.bincount(folds).tolist() == [30] * 5


def test_rows_without_weight_do_not_unbalance_the_folds():
    weights = (np.arange(60) % 3 == 0) * 1.0
    folds = assign_folds(table([0] * 60, weights=weights), 5, 0)
    assert np.bincount(folds, weights).tolist() == [4] * 5


def test_a_rare_class_is_named(caplog):
    assign_folds(table([0] * 20 + [1] * 20 + [2] * 3, ["cat", "dog", "newt"]), 5, 0)
    assert "'newt' (3)" in caplog.text
    assert "cat" not in caplog.text


def test_impossible_numbers_of_folds_are_refused():
    with pytest.raises(UsageError, match="at least 2"):
        assign_folds(table([0, 1] * 5), 1, 0)
    with pytest.raises(SvmError, match="5 groups, but there are only 3"):
        assign_folds(table([0, 1] * 6, groups=np.arange(12) % 3), 5, 0)


@pytest.mark.parametrize("columns", [1, 3, 300])
def test_copies_of_a_row_share_a_fold(columns, caplog):
    random = np.random.default_rng(0)
    original = random.integers(0, 100, 400)
    numbers = random.normal(size=(100, columns))
    numbers[::9, 1:] = np.nan
    with caplog.at_level("INFO", "svmcli"):
        folds = assign_folds(table(original % 2, numbers=numbers[original]), 5, 0)
    assert all(len(set(folds[original == row])) <= 1 for row in range(100))
    assert "in the same fold" in caplog.text and spread(folds, 5) < 40


@pytest.mark.parametrize("sizes", [[60], [3, 4, 5], [40, 30]])
def test_repeats_of_coarse_columns_are_dealt_singly(sizes, caplog):
    numbers = np.random.default_rng(0).integers(0, sizes, (1000, len(sizes))).astype(float)
    with caplog.at_level("INFO", "svmcli"):
        folds = assign_folds(table([0, 1] * 500, numbers=numbers), 5, 0)
    assert spread(folds, 5) == 0 and "natural" in caplog.text


def test_copies_are_found_in_text_and_sparse_rows():
    original = np.arange(60) % 20
    texts = np.array([f"note {row}" for row in original], object)
    matrix = sparse.csr_array(np.eye(20, 900)[original])
    for columns in ({"texts": (texts,)}, {"sparse": matrix}):
        data = table(original % 2, numbers=np.empty((60, 0)), **columns)
        data = replace(data, schema=replace(data.schema, sparse_width=900))
        assert (assign_folds(data, 5, 0).reshape(3, 20).std(axis=0) == 0).all()
