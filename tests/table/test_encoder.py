from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import rankdata
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

from svmcli.errors import SvmError
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.table.dataset import Dataset, Schema
from svmcli.table.learning import learn_and_encode


def learn(data, scale):
    return learn_and_encode(data.with_weight(), Settings(scale=scale))[0]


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
        learn_and_encode(dataset(numbers), Settings(scale=scale))[1].dense, expected, atol=1e-9
    )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_weight_k_equals_k_copies(seed, scale):
    numbers, weights = gappy(seed, 12), np.random.default_rng(seed).integers(0, 4, 12)
    copied = learn(dataset(numbers.repeat(weights, 0)), scale)
    for unit in (1.0, 0.1):
        weighted = learn(dataset(numbers, weights=weights * unit), scale)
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
    assert learn(dataset(numbers), "auto").scale == scale


@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_constant_and_empty_columns_become_zero(scale):
    assert not learn_and_encode(dataset([[0.1, 2e5, np.nan]] * 7), Settings(scale=scale))[
        1
    ].dense.any()


def test_a_large_offset_costs_no_digits():
    features = learn_and_encode(dataset([[1.7e15], [1.7e15 + 2]]), Settings(scale="auto"))[1]
    assert features.dense.tolist() == [[-1], [1]]


def test_only_the_given_rows_teach_it(read):
    data = read("x,c,label\n1,u,a\n3,w,b\n,,a\n900,v,b\n")
    encoder = learn(data.take(slice(3)), "none")
    assert encoder.feature_names == ["x", "c=(gap)", "c=u", "c=w"]
    expected = [[1, 0, 1, 0], [3, 0, 0, 1], [2, 1, 0, 0], [900, 0, 0, 0]]
    assert encoder.encode(data).to_dense().tolist() == expected


@pytest.mark.parametrize("expand", [1, 2, 3])
def test_weights_in_file_units_give_the_same_scores(expand):
    numbers = np.nan_to_num(gappy())
    encoder, features = learn_and_encode(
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
        learn_and_encode(dataset([[1], [1e90]]), Settings(scale="none", expand=4))
    with pytest.raises(SvmError, match="--kernel poly"):
        learn_and_encode(dataset(np.eye(6)), Settings(scale="none", expand=20))


def test_decode_gives_the_files_values_in_its_order(read):
    data = read("c,x,t,label\nu,0.3,Good film,a\nv,1700000000.1,bad,b\nu,0,,b\n", text=("t",))
    encoder, features = learn_and_encode(data, Settings(scale="standard"))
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
    encoder, features = learn_and_encode(data, Settings(scale="auto"))
    assert encoder.feature_names == [f"t:{term}" for term in expected.get_feature_names_out()]
    for result in (features, encoder.encode(data)):
        assert_allclose(result.to_dense(), expected.transform(data.texts[0]).toarray())


def test_sparse_stays_sparse_unless_centred():
    matrix = np.diag([5.0, -40, 0, 2])
    encoder, features = learn_and_encode(sparse_dataset(matrix), Settings(scale="auto"))
    assert encoder.scale == "maxabs"
    assert features.sparse.toarray().tolist() == np.sign(matrix).tolist()
    assert encoder.decode(features) == matrix.tolist()
    assert encoder.in_file_units(np.ones((1, 4)), np.zeros(1))[0].tolist() == [[0.2, 0.025, 1, 0.5]]
    assert learn(sparse_dataset(matrix / 4), "auto").scale == "none"
    centred = learn_and_encode(sparse_dataset(matrix), Settings(scale="minmax"))[1]
    assert centred.dense[:, 0].tolist() == [1, -1, -1, -1]


def test_centring_a_huge_sparse_table_is_refused():
    data = dataset(np.empty((10**5, 0)), sparse=sparse.eye_array(10**5, 10**7, format="csr"))
    with pytest.raises(SvmError, match="--scale auto"):
        learn(data, "standard")


@pytest.mark.parametrize("scale", ["auto", "standard", "minmax", "rank"])
@pytest.mark.parametrize(
    "values", [(0.3, 0.1 + 0.2), (1e17, 1e17 + 16), (1.0, 1 - 3e-15), (0.0, 0.1 + 0.2 - 0.3)]
)
def test_a_column_constant_up_to_rounding_is_not_magnified(values, scale):
    encoder = learn(dataset(np.column_stack([values * 3, 100 * np.arange(6)])), scale)
    assert encoder.spread[0] == 1


@pytest.mark.parametrize("values", [(1.7e15, 1.7e15 + 1), (1.6e-19, 3.2e-19), (5.0, 5.000001)])
def test_small_true_differences_are_scaled(values):
    assert_allclose(learn(dataset(np.array([values]).T), "minmax").spread, np.diff(values) / 2)


def test_rank_is_the_mean_of_standard_score_and_standardised_rank():
    column = np.random.default_rng(0).integers(0, 12, 500) ** 3.0
    features = learn_and_encode(dataset(column[:, None]), Settings(scale="rank"))[1]
    both = StandardScaler().fit_transform(np.column_stack([column, rankdata(column)]))
    assert_allclose(features.dense[:, 0], both.mean(axis=1), atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_rank_rises_strictly_has_an_inverse_and_obeys_weights(seed):
    random = np.random.default_rng(seed)
    numbers = np.column_stack([random.lognormal(0, 2, 90), random.integers(0, 2, 90), np.ones(90)])
    weights = random.integers(0, 4, 90)
    encoder = learn(dataset(numbers, weights=1.0 * weights), "rank")
    probes = np.linspace(-50, 500, 999)[:, None].repeat(3, 1)
    dense = encoder.encode(dataset(probes)).dense
    assert (np.diff(dense, axis=0) > 0).all()
    assert_allclose(encoder.unscaled(dense), probes, atol=1e-9)
    copied = learn(dataset(numbers.repeat(weights, 0)), "rank")
    assert_allclose(copied.encode(dataset(probes)).dense, dense, atol=1e-9)


def texts(*cells):
    data = dataset(np.empty((len(cells), 0)), texts=(np.array(cells, object),))
    return replace(data, schema=Schema(text=("t",), header=("t",)))


@pytest.mark.parametrize("word", ["मीठा", "தமிழ்", "ভালো", "مَرْحَبًا", "שָׁלוֹם", "น้ำ", "naïve"])
def test_words_keep_their_combining_marks(word):
    assert learn(texts(f"({word}), {word}!"), "auto").vocabulary == (word,)


def test_an_accent_is_the_same_however_it_is_stored():
    assert learn(texts("caf\u00e9", "cafe\u0301"), "auto").vocabulary == ("café",)


def test_ngrams_are_the_runs_that_several_rows_hold():
    data = texts("not good at all", "not good", "very good")
    encoder, features = learn_and_encode(data, Settings(ngrams=2))
    assert encoder.vocabulary == ("all", "at", "good", "not", "not good", "very")
    assert_allclose(encoder.encode(data).to_dense(), features.to_dense())


def test_each_feature_knows_its_column_and_deviation():
    schema = Schema(("a",), ("c",), (("u", "v", "w"),), ("t",), header=("t", "c", "a"))
    data = replace(
        texts("red cat", "red dog", "old dog", "old red"),
        schema=schema,
        numbers=np.array([[1.0], [2], [4], [4]]),
        codes=np.array([[0], [0], [0], [2]], np.int32),
    )
    encoder, features = learn_and_encode(data, Settings())
    assert encoder.feature_columns.tolist() == [2, 1, 1, 0, 0, 0, 0]
    assert_allclose(encoder.deviations, features.to_dense().std(axis=0))
    assert_allclose(encoder.means, features.to_dense().mean(axis=0))


def test_the_rare_values_of_a_column_of_mostly_zeros_get_half_the_ranks():
    column = np.append(np.zeros(950), np.arange(1, 51) ** 3.0)
    ranks = learn(dataset(column[:, None]), "rank").ranks[0]
    assert len(set(ranks)) > 16
    assert (ranks[-1] - ranks[0]) / (ranks[1] - ranks[0]) == pytest.approx(3, rel=0.15)


def test_a_full_sparse_table_stays_sparse_if_memory_is_short():
    data = sparse_dataset(np.random.default_rng(0).normal(size=(100, 10)))
    _, dense = learn_and_encode(data, Settings())
    _, kept = learn_and_encode(data, Settings(), Control(memory=20_000))
    assert dense.sparse is None and kept.sparse is not None
    assert_allclose(kept.to_dense(), dense.to_dense())
