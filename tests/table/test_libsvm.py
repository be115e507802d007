import io

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from svmcli.table.reader import read_point

TEXT = "+1 1:0.5 3:2\n-1 2:-1e-2\n"


@pytest.fixture(params=[False, True], ids=["numpy", "compiled"], autouse=True)
def either_parser(request, small_blocks):
    small_blocks(2000, compiled=request.param)


@pytest.mark.parametrize("zero_based", [False, True])
def test_equals_scikit_learn_to_the_last_bit(read, zero_based):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 30)) * 10.0 ** rng.integers(-8, 8, (200, 30))
    values = np.where(rng.random(values.shape) < 0.5, values.round(5), values)
    file = io.BytesIO()
    matrix = values * (rng.random(values.shape) < 0.1)
    dump_svmlight_file(matrix, np.arange(200) % 3, file, zero_based=zero_based)
    expected, labels = load_svmlight_file(io.BytesIO(file.getvalue()))
    data = read(file.getvalue())
    for result in (data, read.score(file.getvalue(), data.schema, labelled=True)):
        assert np.array_equal(result.sparse.toarray(), expected.toarray())
        assert np.array_equal(result.labels, labels)


def test_comments_empty_rows_query_ids_and_any_order(read):
    data = read("# about\n1\n\n2 qid:7 3:1\t1:4 # note\n")
    assert data.sparse.toarray().tolist() == [[0, 0, 0], [4, 0, 1]]
    assert data.rows.tolist() == [1, 2]


@pytest.mark.parametrize(
    "bad",
    [
        "1 2:x",
        "1 2",
        "1 2:",
        "1 2:.",
        "1 2:-",
        "1 2:3:4",
        "1 1.5:2",
        "1 2:1 2:3",
        "1 -1:2",
        "1 2:nan",
        "1 2:1e200",
        "1 2:1_0",
        "1 99999999:1",
        "1,2 1:1",
    ],
)
def test_a_bad_line_is_named(read, bad):
    assert "line 3" in read.error(TEXT + bad + "\n" + TEXT)


def test_a_test_file_may_have_fewer_or_more_columns(read):
    schema = read(TEXT).schema
    assert read.score("1 1:7\n", schema).sparse.toarray().tolist() == [[7, 0, 0]]
    assert read.score("3:1 9:5\n", schema).sparse.toarray().tolist() == [[0, 0, 1]]
    assert "1 value past index 3" in read.notices


def test_index_0_may_be_missing_from_the_training_half(read):
    assert read.score("1 0:7 1:2\n", read(TEXT).schema).sparse.toarray().tolist() == [[2, 0, 0]]
    assert "1 value at index 0" in read.notices


def test_sparse_and_dense_rows_suit_either_model(read):
    schema, row = read(TEXT).schema, [[1.0, 0, 2]]
    for source in ("1,0,2\n", np.array(row), sparse.csr_array(row)):
        assert read.score(source, schema).sparse.toarray().tolist() == row
    for point in ("1,0,2", "1:1 3:2"):
        assert read_point(point, schema).sparse.toarray().tolist() == row
    dense = read("a,b,c,label\n1,2,3,x\n4,5,6,y\n").schema
    assert read.score("1:1 3:2\n", dense).numbers.tolist() == row


def test_regression(read):
    assert read("0.5 1:1\n-2 2:1\n", "regress").labels.tolist() == [0.5, -2]


def test_the_serial_numbers_of_a_precomputed_kernel_are_not_a_column(read):
    assert "--kernel precomputed" in read.error("1 0:1 1:4 2:6\n-1 0:2 1:6 2:18\n")
