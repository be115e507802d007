"""The race finds what an exhaustive search finds, with less work."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import svmcli
from svmcli.errors import UsageError
from svmcli.runtime import Control
from svmcli.selection.grid import list_candidates
from svmcli.selection.race import Heat, Marks
from svmcli.selection.splits import assign_folds
from svmcli.settings import ReadOptions, Settings
from svmcli.table.reader import read_training

SAMPLES = Path(__file__).parents[2] / "sample_data"
WINE, CANCER = SAMPLES / "wine.train.csv", SAMPLES / "breast_cancer.train.csv"
SMALL = {"kernel": ["rbf"], "C": [0.01, 1, 100], "gamma": [0.001, 0.03, 1]}


@pytest.mark.parametrize(
    ("source", "metric", "scoring"),
    [(WINE, "accuracy", "accuracy"), (CANCER, "f1", "f1"), (CANCER, "auc", "roc_auc")],
)
def test_the_scores_are_those_of_an_exhaustive_search(source, metric, scoring):
    data = read_training(source, ReadOptions())
    peer = GridSearchCV(
        make_pipeline(StandardScaler(), SVC(break_ties=True)),
        {"svc__C": SMALL["C"], "svc__gamma": SMALL["gamma"]},
        scoring=scoring,
        cv=PredefinedSplit(assign_folds(data, 5, 0)),
    ).fit(data.numbers, data.labels)
    tuning = svmcli.tune(source, values=SMALL, metric=metric)
    assert tuning.score == pytest.approx(peer.best_score_, abs=1e-3)
    results = peer.cv_results_
    for entry in tuning.candidates:
        place = results["params"].index({f"svc__{n}": entry.settings[n] for n in ("C", "gamma")})
        theirs = [results[f"split{fold}_test_score"][place] for fold in range(entry.folds)]
        assert entry.score == pytest.approx(np.mean(theirs), abs=0.01)


def test_hopeless_candidates_are_dropped_and_ranked_last():
    candidates = svmcli.tune(CANCER, values=SMALL).candidates
    folds = [entry.folds for entry in candidates]
    assert folds == sorted(folds, reverse=True)
    assert folds[0] == 5
    assert {entry.folds for entry in candidates if entry.settings["C"] == 0.01} == {1}


def test_only_a_clear_lead_beats_a_candidate():
    def marks(blocks):
        return Marks((np.mean(blocks),), tuple(blocks))

    level = np.linspace(0.5, 0.9, 10)
    assert marks(level).beaten_by(marks(level + 0.01))
    assert not marks(level).beaten_by(marks(level[::-1] + 0.01))
    assert not marks(level).beaten_by(marks(level))
    assert not marks(level[:3]).beaten_by(marks(level[:3] + 0.1))


def test_a_path_goes_on_while_c_is_too_small_to_matter():
    values = {"kernel": ["rbf"], "gamma": [1e-5, 0.01, 0.03]}
    candidates = svmcli.tune(CANCER, values=values).candidates
    assert max(entry.score or 0 for entry in candidates if entry.settings["gamma"] == 1e-5) > 0.93


def test_threads_do_not_change_the_result():
    one, two = (svmcli.tune(WINE, values=SMALL, control=Control(threads=n)) for n in (1, 2))
    assert one.candidates == two.candidates


def test_the_kernel_is_searched_and_ties_go_to_the_simplest():
    points = np.random.default_rng(0).normal(size=(150, 2))
    table = pd.DataFrame(points, columns=["u", "v"])
    values = {"C": [1, 100], "gamma": [0.5]}
    ring = svmcli.tune(table.assign(label=np.hypot(*points.T) > 1.2), values=values)
    assert ring.best["kernel"] in ("rbf", "poly")
    assert ring.model.settings.kernel == ring.best["kernel"]
    apart = table.assign(u=table["u"] / 4 + np.sign(table["u"]), label=table["u"] > 0)
    assert svmcli.tune(apart, values=values).best == {"kernel": "linear", "C": 1}


def test_regression_does_not_depend_on_the_targets_unit():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 120)
    table = pd.DataFrame({"x": x, "target": np.sin(x) + rng.normal(0, 0.1, 120)})
    small, large = (
        svmcli.tune(rows, task="regress", kernel="rbf", values={"gamma": [0.01, 1]})
        for rows in (table, table.assign(target=table["target"] * 1024))
    )
    assert (small.metric, small.best["gamma"]) == ("rmse", 1)
    assert small.score == pytest.approx(0.1, abs=0.03)
    assert large.score == pytest.approx(1024 * small.score, rel=0.01)


def test_a_candidate_that_cannot_be_fitted_is_reported_and_the_rest_go_on(caplog):
    tuning = svmcli.tune(CANCER, kernel="linear", values={"nu": [0.1, 0.99]})
    assert tuning.best == {"kernel": "linear", "nu": 0.1}
    assert tuning.candidates[-1].score is None
    assert "1 of the candidates failed" in caplog.text


def tune_until(marks_allowed, monkeypatch, values):
    """On a clock that moves only when a candidate is scored."""
    now, score = [time.time()], Heat._marks

    def ticking(*arguments):
        now[0] += 1
        return score(*arguments)

    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(Heat, "_marks", ticking)
    control = Control(deadline=now[0] + marks_allowed - 0.5, threads=1)
    return svmcli.tune(CANCER, values=values, control=control)


def test_when_time_runs_out_the_best_so_far_is_refitted(monkeypatch, caplog):
    tuning = tune_until(5, monkeypatch, {"kernel": ["rbf"], "C": [1, 2], "gamma": [0.03]})
    assert [entry.folds for entry in tuning.candidates] == [2, 2]
    assert tuning.model.machine.certificate.converged
    assert "after 2 of 5 folds" in caplog.text


def test_the_first_candidate_tried_is_a_good_one(monkeypatch):
    tuning = tune_until(1, monkeypatch, {})
    assert sum(entry.folds for entry in tuning.candidates) == 1
    assert tuning.score > 0.93


def test_progress_only_moves_forward():
    seen = []
    svmcli.tune(WINE, values=SMALL, control=Control(on_progress=seen.append))
    done = [progress.done for progress in seen if progress.total == 9 * 5]
    assert done == sorted(done)
    assert done[0] < 9 < done[-1] <= 9 * 5


def test_with_no_time_at_all_the_model_has_the_usual_values(caplog):
    tuning = svmcli.tune(CANCER, control=Control(deadline=0))
    assert (tuning.best, tuning.score) == ({"kernel": "rbf", "C": 0.5, "gamma": 2**-5}, None)
    assert "untuned" in caplog.text


def test_the_default_grid_is_the_libsvm_guides():
    candidates = list_candidates(Settings(), {"kernel": ["rbf"]}, usual_gamma=0.1)
    expected = {(2.0**c, 2.0**g) for c in range(-5, 16, 2) for g in range(-15, 4, 2)}
    assert {(choice["C"], choice["gamma"]) for choice in candidates} == expected


@pytest.mark.parametrize("usual", [1e-12, 1e-5, 1e4])
def test_the_gamma_range_follows_the_data(usual):
    gammas = [c["gamma"] for c in list_candidates(Settings(), {"kernel": ["rbf"]}, usual)]
    assert min(gammas) < usual / 8 < usual * 2 < max(gammas)


def test_kernels_that_the_backend_lacks_are_not_tried():
    assert {c["kernel"] for c in list_candidates(Settings(backend="sgd"), {})} == {"linear"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"kernel": ["linear"], "gamma": [1]}, "--gamma means nothing"),
        ({"C": [1, -1]}, "-C must be between"),
        ({"C": []}, "one value or more"),
        ({"C": range(1, 1000), "gamma": range(1, 1000)}, "10,000 candidates"),
    ],
)
def test_bad_lists_are_refused(values, message):
    with pytest.raises(UsageError, match=message):
        list_candidates(Settings(), values)
