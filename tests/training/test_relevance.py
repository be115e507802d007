"""Relevance against finite differences, and mean distances against all pairs."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import blobs, examples
from scipy import sparse
from scipy.spatial.distance import cdist

import svmcli
from svmcli.kernels.features import Features
from svmcli.kernels.gamma import mean_distances, usual_gamma
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.training.machines import fit_machine
from svmcli.training.relevance import learn_relevance


@pytest.mark.parametrize("seed", range(5))
def test_gamma_scale_is_one_over_the_mean_distance(seed):
    random = np.random.default_rng(seed)
    numbers = random.integers(-3, 4, (40, 3)) + np.array([0, 0.5, 1.7e9])
    codes = random.integers([-1, 2], [2, 6], (40, 2)).astype(np.int32)
    rest = random.integers(-2, 3, (40, 5)) * (random.random((40, 5)) < 0.4)
    features = Features(numbers, codes, 6, sparse.csr_array(rest, dtype=float))
    weights = random.integers(1, 4, 40)
    copies = features.to_dense().repeat(weights, 0)
    gamma = usual_gamma(Settings(kernel="laplace"), features, 1.0 * weights)
    assert 1 / gamma == approx(cdist(copies, copies, "cityblock").mean())


@pytest.mark.parametrize("classes", [2, 3])
def test_relevance_is_the_root_mean_square_slope(classes):
    X, y = blobs(90, 4, classes)
    X[:, 3] = 7
    data, settings = examples(X, y), Settings(kernel="laplace")
    machine = fit_machine(data, settings, Control())
    judged = np.array([np.isin(y, pair) for pair in machine.rule.pairs]).T

    def steepness(step):
        up, down = (machine.scores(Features.of(X + move)) for move in (step, -step))
        return np.linalg.norm((up - down)[judged])

    expected = np.array([steepness(step) for step in 1e-6 * np.eye(4)])
    relevance = learn_relevance(data, settings, Control())
    assert relevance / relevance.sum() == approx(expected / expected.sum(), abs=0.005)
    as_sparse = examples(sparse.csr_array(X), y)
    assert learn_relevance(as_sparse, settings, Control()) == approx(relevance)
    distances = mean_distances(data.features, np.ones(90))
    assert relevance @ distances == approx(distances.sum())


def table(rows, seed):
    """The class depends on a threshold in `x` and on `kind`; the other columns are noise."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(size=(rows, 4)), columns=["x", "n1", "n2", "n3"])
    frame["kind"], frame["tint"] = random.choice(list("abc"), (2, rows))
    return frame.assign(label=(frame.x > 0.7) != (frame.kind == "a"))


@pytest.mark.parametrize("kernel", ["laplace", "rbf", "poly"])
@pytest.mark.parametrize("scale", ["standard", "rank"])
def test_the_columns_that_matter_count_most(kernel, scale, tmp_path):
    rows, options = table(500, 0), {"kernel": kernel, "scale": scale, "C": 4}
    model = svmcli.train(rows, learn_relevance=True, **options).model
    relevance = dict(zip(model.encoder.feature_names, model.machine.relevance, strict=True))
    of_x, *of_noise = model.machine.relevance[:4]
    assert of_x > 2 * max(of_noise) and relevance["kind=a"] > 2 * relevance["tint=a"]
    svmcli.save(model, tmp_path / "model")
    report = svmcli.loss(svmcli.load(tmp_path / "model"), rows)
    assert report.totals()["objective"] == approx(model.machine.certificate.objective, rel=1e-6)
    new, plain = table(2000, 1), svmcli.train(rows, **options).model
    assert svmcli.evaluate(model, new)["accuracy"] > svmcli.evaluate(plain, new)["accuracy"]


def test_ranks_are_stretched_at_a_threshold():
    model = svmcli.train(table(1500, 0), kernel="laplace", scale="rank", learn_relevance=True).model
    probes = np.array([0.2, 0.3, 0.65, 0.75])[:, None].repeat(4, 1)
    far, near = np.diff(model.encoder.dense_features(probes, np.arange(4))[:, 0])[::2]
    assert near > 2 * far > 0


def test_relevance_is_learnt_inside_each_fold():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 300))).add_prefix("g")
    fit = svmcli.train(
        noise.assign(label=np.arange(100) % 2), kernel="laplace", learn_relevance=True, cv=5
    )
    assert fit.cv["accuracy"] < 0.65


@pytest.mark.parametrize("task", ["classify", "regress", "one-class"])
def test_constant_columns_alone_leave_relevance_even(task):
    rows = pd.DataFrame({"a": [3.0] * 12, "label": [0, 1] * 6})
    fit = svmcli.train(rows, task=task, kernel="rbf", scale="rank", learn_relevance=True)
    assert fit.model.machine.relevance.tolist() == [1]
