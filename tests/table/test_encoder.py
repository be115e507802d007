from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

from svmcli.errors import SvmError
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.encoder import Encoder


def dataset(numbers, **fields):
    numbers = np.array(numbers, float)
    schema = Schema(numeric=tuple("abcdef"[: numbers.shape[1]]))
    codes = np.empty((len(numbers), 0), np.int32)
    return Dataset(schema, np.arange(len(numbers)) + 1, numbers, codes, **fields)


def sparse_dataset(matrix):
    data = dataset(np.empty((len(matrix), 0)), sparse=sparse.csr_array(matrix))
    return replace(data, schema=Schema(sparse_width=matrix.shape[1]))


def gappy(seed=0, rows=50):
    rng = np.random.default_rng(seed)
    numbers = (rng.normal(size=(rows, 3)) * [1, 30, 0.01] + [0, 100, 5]).round(3)
    return np.where(rng.random(numbers.shape) < 0.2, np.nan, numbers)


@pytest.mark.parametrize(
    ("scale", "scaler"), [("standard", StandardScaler()), ("minmax", MinMaxScaler((-1, 1)))]
)
def test_equals_scikit_learn(scale, scaler, monkeypatch):
    monkeypatch.setattr("svmcli.table.statistics.TILE_CELLS", 1)
    numbers = gappy(rows=300)
    expected = scaler.fit_transform(SimpleImputer(strategy="median").fit_transform(numbers))
    assert_allclose(
        Encoder.fit_encode(dataset(numbers), Settings(scale=scale))[1].dense, expected, atol=1e-9
    )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_weight_k_equals_k_copies(seed, scale):
    numbers, weights = gappy(seed, 12), np.random.default_rng(seed).integers(0, 4, 12)
    copied = Encoder.fit(dataset(numbers.repeat(weights, 0)), scale)
    for unit in (1.0, 0.1):
        weighted = Encoder.fit(dataset(numbers, weights=weights * unit), scale)
        for name in ("medians", "center", "spread"):
            assert_allclose(getattr(weighted, name), getattr(copied, name), atol=1e-12)


@pytest.mark.parametrize(
    ("numbers", "scale"),
    [
        ([[1, 7], [-10, 7]], "none"),
        ([[0], [0.5]], "none"),
        ([[1], [11]], "standard"),
        ([[0], [0.4]], "standard"),
    ],
)
def test_auto(numbers, scale):
    assert Encoder.fit(dataset(numbers), "auto").scale == scale


@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_constant_and_empty_columns_become_zero(scale):
    assert not Encoder.fit_encode(dataset([[0.1, 2e5, np.nan]] * 7), Settings(scale=scale))[
        1
    ].dense.any()


def test_a_large_offset_costs_no_digits():
    features = Encoder.fit_encode(dataset([[1.7e15], [1.7e15 + 2]]), Settings(scale="auto"))[1]
    assert features.dense.tolist() == [[-1], [1]]


def test_only_the_given_rows_teach_it(read):
    data = read("x,c,label\n1,u,a\n3,w,b\n,,a\n900,v,b\n")
    encoder = Encoder.fit(data.take(slice(3)), "none")
    assert encoder.feature_names == ["x", "c=(gap)", "c=u", "c=w"]
    expected = [[1, 0, 1, 0], [3, 0, 0, 1], [2, 1, 0, 0], [900, 0, 0, 0]]
    assert encoder.encode(data).to_dense().tolist() == expected


@pytest.mark.parametrize("expand", [1, 2, 3])
def test_weights_in_file_units_give_the_same_scores(expand):
    numbers = np.nan_to_num(gappy())
    encoder, features = Encoder.fit_encode(
        dataset(numbers), Settings(scale="standard", expand=expand)
    )
    weights, bias = np.random.default_rng(1).normal(size=(2, features.width)), np.array([1.0, -2])
    plain, constant = encoder.in_file_units(weights, bias)
    products = PolynomialFeatures(expand, include_bias=False).fit(numbers)
    assert_allclose(products.transform(numbers) @ plain.T + constant, features.dot(weights) + bias)
    names = products.get_feature_names_out(["a", "b", "c"])
    assert encoder.feature_names == [name.replace(" ", "*") for name in names]


def test_overflow_and_too_many_products_are_plain_errors():
    with pytest.raises(SvmError, match=r"Row 2: 'a\^2'"):
        Encoder.fit_encode(dataset([[1], [1e90]]), Settings(scale="none", expand=4))
    with pytest.raises(SvmError, match="--kernel poly"):
        Encoder.fit_encode(dataset(np.eye(6)), Settings(scale="none", expand=20))


def test_decode_gives_the_files_values_in_its_order(read):
    data = read("c,x,t,label\nu,0.3,Good film,a\nv,1700000000.1,bad,b\nu,0,,b\n", text=("t",))
    encoder, features = Encoder.fit_encode(data, Settings(scale="standard"))
    assert encoder.decode(features) == [
        ["u", 0.3, "film good"],
        ["v", 1700000000.1, "bad"],
        ["u", 0, ""],
    ]


def test_text_equals_scikit_learn_on_copied_rows(read):
    data = read(
        "t,n,label\nthe cat the hat,2,a\nA dog,1,b\nthe end,3,b\nunheard,0,a\n",
        text=("t",),
        weight="n",
    )
    expected = TfidfVectorizer().fit(data.texts[0].repeat([2, 1, 3, 0]))
    encoder, features = Encoder.fit_encode(data, Settings(scale="auto"))
    assert encoder.feature_names == [f"t:{term}" for term in expected.get_feature_names_out()]
    for result in (features, encoder.encode(data)):
        assert_allclose(result.to_dense(), expected.transform(data.texts[0]).toarray())


def test_sparse_stays_sparse_unless_centred():
    matrix = np.diag([5.0, -40, 0, 2])
    encoder, features = Encoder.fit_encode(sparse_dataset(matrix), Settings(scale="auto"))
    assert encoder.scale == "maxabs"
    assert features.sparse.toarray().tolist() == np.sign(matrix).tolist()
    assert encoder.decode(features) == matrix.tolist()
    assert encoder.in_file_units(np.ones((1, 4)), np.zeros(1))[0].tolist() == [[0.2, 0.025, 1, 0.5]]
    assert Encoder.fit(sparse_dataset(matrix / 4), "auto").scale == "none"
    centred = Encoder.fit_encode(sparse_dataset(matrix), Settings(scale="minmax"))[1]
    assert centred.dense[:, 0].tolist() == [1, -1, -1, -1]


def test_centring_a_huge_sparse_table_is_refused():
    data = dataset(np.empty((10**5, 0)), sparse=sparse.eye_array(10**5, 10**7, format="csr"))
    with pytest.raises(SvmError, match="--scale auto"):
        Encoder.fit(data, "standard")
