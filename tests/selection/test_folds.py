"""Out-of-fold scores come from fits that never saw the row."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svmcli.errors import SvmError
from svmcli.model.decision_rule import DecisionRule
from svmcli.runtime import Control
from svmcli.selection.folds import Fold, out_of_fold, widen
from svmcli.selection.judging import EncodedFold
from svmcli.selection.splits import assign_folds
from svmcli.settings import ReadOptions, Settings
from svmcli.table.reader import read_training
from svmcli.training.fit import fit_model

SAMPLES = Path(__file__).parents[2] / "sample_data"
SCHEMES = ["weston-watkins", "ovo", "ovr"]


def held_out_scores(source, k=5, options=None, **choices):
    settings = Settings(**choices)
    data = read_training(source, options or ReadOptions(), settings.task)
    model = fit_model(data, settings, Control())
    data = data.with_classes(model.schema.classes)
    return model, data, out_of_fold(model, data, settings, k, Control())


def mixed_table():
    rng = np.random.default_rng(0)
    label = np.arange(60) % 2
    return pd.DataFrame(
        {
            "size": np.where(rng.random(60) < 0.2, np.nan, rng.normal(label, 1)),
            "mass": rng.normal(label, 1),
            "colour": rng.choice(["red", "blue"], 60),
            "note": [f"{rng.choice(['good', 'bad'])} {rng.choice(['cat', 'dog'])}" for _ in label],
            "label": label,
        }
    )


def spoiled(table, rows):
    """With these rows far off, in a new category and with new words."""
    table = table.copy()
    table.loc[rows, ["size", "mass", "colour", "note"]] = [1e6, -1e6, "green", "good good newt"]
    table.loc[rows, "size"] += np.flatnonzero(rows)  # or they would be copies, and share a fold
    return table


def test_scores_equal_those_of_a_scikit_learn_pipeline_on_the_same_folds():
    source = SAMPLES / "breast_cancer.train.csv"
    _, data, scores = held_out_scores(source, kernel="rbf", scale="standard", C=3)
    expected = cross_val_predict(
        make_pipeline(StandardScaler(), SVC(C=3, tol=1e-8)),
        data.numbers,
        data.labels,
        cv=PredefinedSplit(assign_folds(data, 5, 0)),
        method="decision_function",
    )
    assert scores[:, 0] == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("scale", ["auto", "standard", "minmax"])
def test_no_held_out_row_influences_its_own_fold(scale):
    """Spoil all of a fold but one row: any leak into the preprocessing would move that row."""
    choices = {"options": ReadOptions(text=("note",)), "kernel": "rbf", "scale": scale}
    _, data, before = held_out_scores(mixed_table(), **choices)
    folds = assign_folds(data, 5, 0)
    watched = np.flatnonzero(np.isnan(data.numbers[:, 0]))[0]  # its gap takes the median
    mates = (folds == folds[watched]) & (np.arange(60) != watched)
    _, _, after = held_out_scores(spoiled(mixed_table(), mates), **choices)
    assert after[watched] == pytest.approx(before[watched], abs=1e-12)
    assert np.abs(after - before)[folds != folds[watched]].mean() > 0.1


def test_no_held_out_row_influences_what_a_search_trains_on():
    held_out, options = np.arange(60) < 12, ReadOptions(text=("note",))
    settings = Settings(kernel="laplace", scale="rank", learn_relevance=True)
    clean, dirty = (
        EncodedFold.of(Fold.of(read_training(table, options), held_out, settings), Control())
        for table in (mixed_table(), spoiled(mixed_table(), held_out))
    )
    assert (clean.examples.features.to_dense() == dirty.examples.features.to_dense()).all()
    assert (clean.examples.relevance == dirty.examples.relevance).all()
    assert dirty.features.dense.max() > 1e5


def test_noise_cross_validates_at_chance():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2000))).add_prefix("g")
    model, data, scores = held_out_scores(table.assign(label=np.arange(100) % 2))
    assert (model.machine.rule.predict(model.score_rows(data)) == data.labels).all()
    assert (model.machine.rule.predict(scores) == data.labels).mean() == pytest.approx(
        0.5, abs=0.17
    )


def test_groups_expose_a_model_that_only_recognises_subjects():
    rng = np.random.default_rng(0)
    subject = np.arange(240) // 4
    table = pd.DataFrame(rng.normal(size=(60, 8))[subject] + rng.normal(0, 0.01, (240, 8)))
    table = table.add_prefix("v").assign(subject=subject, label=subject % 2)

    def accuracy(options):
        model, data, scores = held_out_scores(table, options=options, kernel="rbf", C=100)
        return (model.machine.rule.predict(scores) == data.labels).mean()

    assert accuracy(ReadOptions(ignore=("subject",))) > 0.95
    assert accuracy(ReadOptions(group="subject")) < 0.7


@pytest.mark.parametrize("multiclass", SCHEMES)
@pytest.mark.parametrize("common", ["bc", "acd"])
def test_a_class_of_one_row_is_named_and_counts_as_missed(multiclass, common, caplog):
    label = [name for name in common for _ in range(20)] + ["alone"]
    angle = np.array([*np.repeat(np.arange(len(common)), 20), len(common)]) * np.pi / 2
    table = pd.DataFrame({"u": 3 * np.cos(angle), "v": 3 * np.sin(angle), "label": label})
    model, data, scores = held_out_scores(table, multiclass=multiclass, class_weight={"alone": 2})
    right = model.machine.rule.predict(scores) == data.labels
    assert right.tolist() == [True] * (len(label) - 1) + [False]
    assert model.machine.rule.losses(scores, data.labels)[-1] >= 2
    assert "'alone' (1)" in caplog.text


@pytest.mark.parametrize("multiclass", SCHEMES)
@pytest.mark.parametrize("known", [[1, 3], [0, 2, 4], [1, 2, 3, 4]])
def test_widened_scores_give_the_same_predictions(multiclass, known):
    narrow = DecisionRule.of(Settings(multiclass=multiclass), len(known))
    wide, known = DecisionRule(multiclass, 5), np.array(known)
    scores = np.random.default_rng(0).normal(0, 2, (300, narrow.n_functions))
    assert (wide.predict(widen(scores, known, wide)) == known[narrow.predict(scores)]).all()


def test_a_fold_left_with_one_class_is_explained():
    table = pd.DataFrame({"x": np.arange(11) / 2, "label": ["usual"] * 10 + ["odd"]})
    with pytest.raises(SvmError, match="only the class 'usual'"):
        held_out_scores(table)


def test_the_positive_class_only_turns_the_sign():
    source = SAMPLES / "breast_cancer.train.csv"
    _, _, usual = held_out_scores(source)
    _, _, turned = held_out_scores(source, positive="benign")
    assert turned == pytest.approx(-usual, abs=1e-4)


def test_a_precomputed_kernel_folds_by_rows_and_columns():
    points = np.random.default_rng(0).normal(size=(40, 3))
    label = (points.sum(axis=1) > 0).astype(int)
    _, _, linear = held_out_scores(pd.DataFrame(points).add_prefix("v").assign(label=label))
    gram = pd.DataFrame(points @ points.T).add_prefix("k").assign(label=label)
    assert held_out_scores(gram, kernel="precomputed")[2] == pytest.approx(linear, abs=1e-3)


def test_threads_do_not_change_the_scores():
    model, data, scores = held_out_scores(SAMPLES / "wine.train.csv", kernel="rbf")
    settings = replace(model.settings, gamma="scale")
    assert out_of_fold(model, data, settings, 5, Control(threads=1)) == pytest.approx(scores)
