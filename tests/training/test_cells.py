"""A fit in cells is an exact SVM in each cell, whatever the table is like."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.sparse import random_array
from sklearn.svm import SVC, SVR

import svmcli
from svmcli.errors import SvmError, UsageError
from svmcli.kernels.features import Features
from svmcli.model.file.container import save
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.training.examples import Examples
from svmcli.training.large.partition import grow
from svmcli.training.machines import fit_machine, fit_path


def waves(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3)) * [2, 1, 0.5]
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=rows)


def examples_of(X, y, weights=None):
    classes = tuple(map(str, range(y.max() + 1))) if y.dtype.kind == "i" else ()
    return Examples(Features.of(X), y, weights, np.arange(1, len(y) + 1), classes)


def frame_of(X, y):
    return pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=y)


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_each_cell_is_libsvms_fit_to_its_rows(task, kernel):
    X, y = waves()
    y = y if task == "regress" else (y > 0).astype(np.intp)
    weights, new = np.random.default_rng(1).uniform(0.5, 2, len(y)), waves(200, 2)[0]
    options = {"kernel": kernel, "C": 2.0, "gamma": 0.5, "tol": 1e-7}
    options |= {"epsilon": 0.1} if task == "regress" else {}
    settings = Settings(task=task, cell_size=130, **options)
    machine = fit_machine(examples_of(X, y, weights), settings, Control())
    cells, new_cells = (machine.cells.route(Features.of(rows)) for rows in (X, new))
    assert np.bincount(cells).tolist() == [120] * 5
    scores = machine.scores(Features.of(new))[:, 0]
    for cell in range(5):
        peer = (SVR if task == "regress" else SVC)(**options)
        peer.fit(X[cells == cell], y[cells == cell], weights[cells == cell])
        score = peer.predict if task == "regress" else peer.decision_function
        assert scores[new_cells == cell] == approx(score(new[new_cells == cell]), abs=0.01)
    objective = machine.penalty + machine.cost(machine.scores(Features.of(X)), y, weights)
    assert machine.certificate.objective == approx(objective)
    assert machine.certificate.gap <= 1e-7 and (np.diff(machine.support.rows) > 0).all()


@pytest.mark.parametrize(
    "options",
    [{}, {"multiclass": "ovr"}, {"bias": False}, {"loss": "squared-hinge"}, {"kernel": "laplace"}],
)
def test_cells_that_lack_classes_or_hold_only_one(options):
    X, _ = waves()
    y = np.digitize(X[:, 0], [-2, -0.3, 0, 2.5])
    settings = replace(Settings(kernel="rbf", C=10, cell_size=60), **options)
    machine = fit_machine(examples_of(X, y), settings, Control())
    cells, scores = machine.cells.route(Features.of(X)), machine.scores(Features.of(X))
    held = {(cell, label) for cell, label in zip(cells, y, strict=True)}
    assert 1 in np.bincount([cell for cell, _ in held])
    assert set(zip(cells, machine.rule.predict(scores), strict=True)) <= held
    assert machine.certificate.converged
    assert machine.certificate.objective == approx(machine.penalty + machine.cost(scores, y))


def skewed_tables():
    rng = np.random.default_rng(0)
    plain = rng.normal(size=(3000, 2))
    sentinels = np.where(rng.random(plain.shape) < 0.01, 1e15, plain)
    codes = rng.integers(0, 30, (3000, 2), dtype=np.int32) + np.array([0, 30], np.int32)
    return {
        "equal rows": Features.of(np.where(np.arange(3000)[:, None] < 2990, 0.1, plain)),
        "sentinels": Features.of(sentinels),
        "timestamps": Features.of(plain.round(1) * 1000 + 1.7e9),
        "categories": Features(np.empty((3000, 0)), codes, 60),
        "sparse": Features.of(random_array((3000, 500), density=0.004, rng=rng)),
    }


@pytest.mark.parametrize("name", skewed_tables())
def test_only_equal_rows_overfill_a_cell_and_rows_stay_in_theirs(name):
    features = skewed_tables()[name]
    partition, cells = grow(features, 100, None)
    assert sorted(np.concatenate(cells)) == list(range(3000)) and len(cells) <= 70
    for cell, rows in enumerate(cells):
        own = features.take(rows)
        assert (partition.route(own) == cell).all()
        assert len(rows) <= 100 or len(np.unique(own.to_dense(), axis=0)) == 1


def test_the_cuts_ignore_row_order_and_irrelevant_columns():
    X, _ = waves(5000)
    forward, backward = (grow(Features.of(rows), 700, None)[0] for rows in (X, X[::-1]))
    assert forward.thresholds == approx(backward.thresholds)
    assert not grow(Features.of(X), 700, np.array([0.0, 1, 1]))[0].directions[:, 0].any()


def test_thousands_of_equal_rows_and_categories_only():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("pqrs"), (4000, 3)), columns=["a", "b", "c"])
    frame[:3000] = "p"
    frame["label"] = np.where((frame.a == "q") ^ (rng.random(4000) < 0.1), "yes", "no")
    model = svmcli.train(frame, kernel="rbf", cell_size=200).model
    assert model.machine.certificate.converged
    assert (model.predict(frame) == np.where(frame.a == "q", "yes", "no")).mean() > 0.99


def test_a_path_of_costs_matches_single_fits():
    X, y = waves()
    examples, costs = examples_of(X, (y > 0).astype(np.intp)), [0.5, 8.0]
    settings = Settings(kernel="rbf", cell_size=200)
    for cost, machine in zip(costs, fit_path(examples, settings, costs, Control()), strict=True):
        single = fit_machine(examples, replace(settings, C=cost), Control())
        assert machine.certificate.objective == approx(single.certificate.objective, rel=0.01)
        assert (machine.n_cells, machine.costs[0]) == (3, cost)


def test_a_saved_model_scores_alike_and_a_broken_tree_is_refused(tmp_path):
    X, y = waves()
    frame, path = frame_of(X, y > 0), tmp_path / "model.joblib"
    fit = svmcli.train(frame, kernel="rbf", cell_size=150, probability=True, cv=3)
    assert fit.cv["accuracy"] > 0.8
    save(fit.model, path)
    assert svmcli.load(path).predict_proba(frame) == approx(fit.model.predict_proba(frame))
    machine = fit.model.machine
    loop = replace(machine.cells, children=np.where(machine.cells.children == 1, 0, 2))
    with pytest.raises(SvmError, match="bad cells"):
        save(replace(fit.model, machine=replace(machine, cells=loop)), path)


@pytest.mark.parametrize(
    "options",
    [
        {"cell_size": 50, "nu": 0.5},
        {"cell_size": 50, "multiclass": "weston-watkins"},
        {"cell_size": 50, "kernel": "precomputed"},
        {"learn_relevance": True},
        {"recall": 0.9, "threshold": 0.2},
        {"task": "regress", "miss_cost": {"a": 2}},
        {"kernel": "precomputed", "scale": "rank"},
    ],
)
def test_options_that_cannot_go_together_are_named(options):
    with pytest.raises(UsageError, match=list(options)[-1].replace("_", "-")):
        svmcli.train(frame_of(*waves(20)), **options)


def test_a_long_whole_fit_suggests_cells(monkeypatch, caplog):
    monkeypatch.setattr("svmcli.api.advice.SUGGESTED_CELL_SIZE", 100)
    monkeypatch.setattr("svmcli.api.advice.LONG_FIT_ROWS", 500)
    with caplog.at_level("INFO", "svmcli"):
        X, y = waves()
        assert svmcli.train(frame_of(X, y > 0), kernel="rbf").model.machine.cells is None
    assert "--cell-size 100" in caplog.text


def test_relevance_shapes_the_cells():
    X, y = waves(1500)
    frame = frame_of(X * [1, 1, 30], y).assign(label=X[:, 1] > 0.3)
    options = {"kernel": "laplace", "scale": "rank", "learn_relevance": True, "cell_size": 800}
    model = svmcli.train(frame, **options).model
    assert np.abs(model.machine.cells.directions[0]).argmax() == 1
    report = svmcli.loss(model, frame)
    list(report.samples())
    assert report.totals()["objective"] == approx(model.machine.certificate.objective)


def test_cells_that_time_did_not_reach_give_their_most_common_class():
    X, y = waves()
    labels = (y > 1).astype(np.intp)
    settings, features = Settings(kernel="rbf", cell_size=100), Features.of(X)
    machine = fit_machine(examples_of(X, labels), settings, Control(deadline=0))
    cells, scores = machine.cells.route(features), machine.scores(features)
    majority = 2 * np.bincount(cells, labels) >= np.bincount(cells)
    assert (machine.rule.predict(scores) == majority[cells]).all()
    assert machine.certificate.objective == approx(machine.cost(scores, labels))
    assert machine.learnt_nothing
