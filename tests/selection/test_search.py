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
from svmcli.selection import search
from svmcli.selection.grid import Usual, list_candidates
from svmcli.selection.judging import EncodedFold, FoldScores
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
    positive = data.schema.classes[1] if source == CANCER else None
    tuning = svmcli.tune(source, values=SMALL, metric=metric, positive=positive)
    assert tuning.score == pytest.approx(peer.best_score_, abs=1e-3)
    results = peer.cv_results_
    for entry in tuning.candidates:
        place = results["params"].index({f"svc__{n}": entry.settings[n] for n in ("C", "gamma")})
        theirs = [results[f"split{fold}_test_score"][place] for fold in range(entry.folds)]
        assert entry.score == pytest.approx(np.mean(theirs), abs=0.01)


def test_hopeless_candidates_are_dropped_and_ranked_last():
    candidates = svmcli.tune(CANCER, values=SMALL).candidates
    assert candidates[0].folds == 5
    assert {entry.folds for entry in candidates if entry.settings["C"] == 0.01} == {1}
    behind = [entry.behind for entry in candidates if entry.folds]
    assert behind == sorted(behind) and behind[0] == 0


def test_only_a_clear_lead_beats_a_candidate():
    def beaten(blocks, rival):
        ours, theirs = (FoldScores((np.mean(b),), (tuple(b),)) for b in (blocks, rival))
        return ours.beaten_by(theirs, 2.5)

    level = np.linspace(0.5, 0.9, 10)
    assert beaten(level, level + 0.01)
    assert not beaten(level, level[::-1] + 0.01)
    assert not beaten(level, level)
    assert not beaten(level[:3], level[:3] + 0.1)


def test_a_path_goes_on_while_c_is_too_small_to_matter():
    values = {"kernel": ["rbf"], "gamma": [1e-5, 0.01, 0.03]}
    candidates = svmcli.tune(CANCER, values=values).candidates
    assert max(entry.score or 0 for entry in candidates if entry.settings["gamma"] == 1e-5) > 0.93


@pytest.mark.parametrize("values", [SMALL, {}])
def test_threads_do_not_change_the_result(values):
    one, many = (svmcli.tune(WINE, values=values, control=Control(threads=n)) for n in (1, 7))
    assert one.candidates == many.candidates


def test_the_kernel_is_searched_and_ties_go_to_the_simplest():
    points = np.random.default_rng(0).normal(size=(150, 2))
    table = pd.DataFrame(points, columns=["u", "v"])
    values = {"C": [1, 100], "gamma": [0.5]}
    ring = svmcli.tune(table.assign(label=np.hypot(*points.T) > 1.2), values=values)
    assert ring.best["kernel"] in ("rbf", "laplace", "poly")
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


def tune_until(scorings, monkeypatch, values):
    """On a clock that moves only when a candidate is scored on a fold."""
    now, judge = [time.time()], EncodedFold._judge

    def ticking(*arguments):
        now[0] += 1
        return judge(*arguments)

    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(EncodedFold, "_judge", ticking)
    control = Control(deadline=now[0] + scorings - 0.5, threads=1)
    return svmcli.tune(CANCER, values=values, control=control)


@pytest.mark.parametrize("values", [{}, {"kernel": ["rbf"]}])
@pytest.mark.parametrize("scorings", [5, 8, 21, 40])
def test_a_winner_under_a_time_limit_ran_on_every_fold(scorings, values, monkeypatch, caplog):
    tuning = tune_until(scorings, monkeypatch, values)
    assert tuning.candidates[0].folds == 5 and tuning.score > 0.95
    assert tuning.model.machine.certificate.converged
    assert "Time ran out after" in caplog.text


def test_the_first_candidate_is_what_train_would_fit(monkeypatch):
    tuning = tune_until(5, monkeypatch, {})
    assert tuning.best == {"kernel": "linear", "C": 1}
    assert tuning.score == pytest.approx(svmcli.train(CANCER, cv=5).cv["accuracy"], abs=1e-3)


@pytest.mark.parametrize("values", [SMALL, {}])
def test_progress_counts_from_the_start_and_names_the_best_so_far(values):
    seen = []
    svmcli.tune(WINE, values=values, control=Control(threads=1, on_progress=seen.append))
    racing = [progress for progress in seen if progress.note.startswith("Best so far: --kernel")]
    done = [progress.done for progress in racing]
    assert seen[0].done == 0 and seen[0].total >= 9
    assert done == sorted(done) and done[0] < done[-1] <= racing[-1].total


@pytest.mark.parametrize(
    ("values", "usual"),
    [({}, {"kernel": "linear", "C": 1}), (SMALL, {"kernel": "rbf", "C": 1, "gamma": 0.03})],
)
def test_with_no_time_at_all_the_model_has_the_usual_values(values, usual, caplog):
    tuning = svmcli.tune(CANCER, values=values, control=Control(deadline=0))
    assert (tuning.best, tuning.score) == (usual, None)
    assert "untuned" in caplog.text


def test_the_default_grid_is_the_libsvm_guides():
    candidates = list_candidates(Settings(), {"kernel": ["rbf"]}, Usual(gamma=0.1))
    expected = {(2.0**c, 2.0**g) for c in range(-5, 16, 2) for g in range(-15, 4, 2)}
    assert {(choice["C"], choice["gamma"]) for choice in candidates} == expected


@pytest.mark.parametrize("usual", [1e-12, 1e-5, 1e4])
def test_the_gamma_range_follows_the_data(usual):
    candidates = list_candidates(Settings(), {"kernel": ["rbf"]}, Usual(gamma=usual))
    gammas = [choice["gamma"] for choice in candidates]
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


def chequerboard(rows, seed=0):
    """Two of eight columns decide the class."""
    X = np.random.default_rng(seed).uniform(-1, 1, (rows, 8))
    return pd.DataFrame(X).add_prefix("c").assign(label=X[:, 0] * X[:, 1] > 0)


def test_the_default_search_finds_relevance_and_train_repeats_its_winner():
    rows = chequerboard(500)
    tuning = svmcli.tune(rows)
    assert tuning.best["learn_relevance"]
    assert svmcli.evaluate(tuning.model, chequerboard(2000, 1))["accuracy"] > 0.94
    again = svmcli.train(rows, cv=5, **tuning.best)
    assert again.model.machine.certificate == tuning.model.machine.certificate
    assert again.cv["accuracy"] == pytest.approx(tuning.score, abs=0.005)


def test_what_the_user_set_is_not_searched():
    candidates = svmcli.tune(WINE, scale="minmax", loss="hinge").candidates
    assert not any(entry.settings.keys() & {"scale", "loss"} for entry in candidates)
    assert {entry.settings["kernel"] for entry in candidates} == {"linear", "rbf", "laplace"}


def test_a_ranking_is_searched_with_the_squared_hinge():
    candidates = svmcli.tune(CANCER, metric="auc").candidates
    assert sum("loss" in entry.settings for entry in candidates) > len(candidates) / 2


def test_a_big_table_is_screened_on_a_sample_and_fitted_in_cells(monkeypatch, caplog):
    sizes = {"BIG_TABLE": 400, "SCREENED_ROWS": 300, "WHOLE_FIT_ROWS": 1000, "CELL_SIZE": 600}
    for name, size in (sizes | {"ENOUGH_HELD_OUT": 500}).items():
        monkeypatch.setattr(search, name, size)
    with caplog.at_level("INFO", "svmcli"):
        tuning = svmcli.tune(chequerboard(1500))
    assert "Screening on 300 of the 1,500 rows" in caplog.text
    assert (tuning.folds, tuning.best["cell_size"], tuning.model.machine.n_cells) == (2, 600, 3)
    assert svmcli.evaluate(tuning.model, chequerboard(2000, 1))["accuracy"] > 0.94


def test_a_miss_cost_is_what_the_search_lowers():
    tuning = svmcli.tune(CANCER, values=SMALL, miss_cost={"malignant": 9})
    assert tuning.metric == "cost" and 0 < tuning.score < 0.2
    assert tuning.model.calibration.threshold == pytest.approx(0.1)


def test_f1_of_a_large_majority_is_not_taken_for_granted():
    rows = chequerboard(100).assign(label=["ill"] * 10 + ["well"] * 90)
    with pytest.raises(ValueError, match="--positive"):
        svmcli.tune(rows, metric="f1")


def test_a_one_class_model_is_tuned_on_ordinary_labels():
    tuning = svmcli.tune(CANCER, task="one-class", normal="benign", values={"nu": [0.02, 0.1]})
    assert tuning.metric == "balanced_accuracy" and tuning.score > 0.85
    again = svmcli.train(CANCER, task="one-class", normal="benign", **tuning.best)
    assert again.model.machine.certificate == tuning.model.machine.certificate
