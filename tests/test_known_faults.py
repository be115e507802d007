"""Faults of other SVM tools and traps of our libraries, where no one module's tests cover them."""

import inspect
import re
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import svmcli

MODEL = "model.joblib"


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def noise(rows, columns=2, classes="ab", seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return table.assign(label=np.resize(list(classes), rows))


@pytest.mark.parametrize("low", [1000, 1_700_000_000])
def test_the_bias_is_free_and_keeps_its_digits(svm, low):
    fit = svm.raw(svm.file(f"x,label\n{low},-1\n{low + 2},1\n"))
    assert (fit["weights"], fit["bias"]) == ([approx([1])], approx([-low - 1], abs=1e-3))


def test_a_score_that_overflows_never_becomes_a_label(svm):
    svm("train", svm.worked("ring"), "--kernel", "poly", "--degree", 6)
    done = svm("predict", MODEL, stdin="x1,x2\n1e90,1\n", code=1)
    assert "Row 1" in done.stderr
    assert not re.search("inner|outer", done.stdout)


def test_a_model_with_one_answer_is_warned_of(svm):
    assert "answers 'outer' for every" in svm("train", svm.worked("ring")).stderr
    assert "Warning" not in svm("train", svm.worked("two_clusters")).stderr


def test_tied_votes_do_not_follow_the_names_of_the_classes():
    table, probe = noise(40, classes="abcde"), noise(600, seed=1)
    renaming = dict(zip("abcde", "edcba", strict=True))
    model, renamed = (
        svmcli.train(rows, kernel="rbf", C=10).model
        for rows in (table, table.replace({"label": renaming}))
    )
    votes = np.sort((model.machine.rule.duels(model.decision_function(probe)) > 0).sum(axis=2))
    assert (votes[:, -1] == votes[:, -2]).sum() > 10
    assert [renaming[name] for name in model.predict(probe)] == renamed.predict(probe).tolist()


def test_a_wide_table_needs_no_square_of_its_columns():
    table = noise(60, 20_000)
    assert peak_bytes(lambda: svmcli.train(table)) < 20_000**2 * 8 / 10


def test_scoring_never_holds_all_rows_against_all_support_vectors():
    model = svmcli.train(noise(500), kernel="rbf").model
    few, many = (noise(rows).to_numpy()[:, :2].astype(float) for rows in (40_000, 160_000))
    model.predict(few)
    growth = peak_bytes(lambda: model.predict(many)) - peak_bytes(lambda: model.predict(few))
    assert model.machine.support.count > 400
    assert growth / (len(many) - len(few)) < 100  # bytes a row; its kernel values take thousands


def test_a_letter_is_never_taken_for_the_separator(svm):
    svm("train", svm.file("extra,label\nbox,a\naxe,b\n"))
    answers = svm.csv("predict", MODEL, svm.file("extra\naxe\nbox\n"))
    assert [answer["prediction"] for answer in answers] == ["b", "a"]


def test_help_keeps_its_brackets_and_answers_to_h(svm):
    assert "Usage: svm loss [MODEL] DATA" in svm("loss", "-h").stdout


def test_typers_private_click_is_not_imported():
    sources = Path(svmcli.__file__).parent.rglob("*.py")
    click = re.compile(r"^\s*(from|import) .*\b_?click\b", re.MULTILINE)
    assert not [path for path in sources if click.search(path.read_text("utf-8"))]


def test_numpy_scalars_among_the_settings_are_saved(svm):
    settings = {"C": np.float64(2), "gamma": np.float64(0.5), "degree": np.int64(2)}
    svmcli.save(svmcli.train(svm.worked("ring"), kernel="poly", **settings).model, MODEL)
    assert settings.items() <= vars(svmcli.load(MODEL).settings).items()


def test_loops_compile_where_no_cache_can_be_written():
    from svmcli.kernels.jit import compiled

    names = {"__name__": "fileless"}
    exec("def twice(x):\n    return 2 * x", names)  # without a file, it has no cache folder
    assert compiled(names["twice"])(21) == 42


def test_read_only_rows_are_not_compiled_for_again():
    from numba.core import event

    rows, labels = np.random.default_rng(0).normal(size=(1500, 3)), np.arange(1500) % 2
    svmcli.SVC().fit(rows, labels).predict(rows)
    rows.flags.writeable = labels.flags.writeable = False
    with event.install_recorder("numba:compiler_lock") as compiler:
        svmcli.SVC().fit(rows, labels).predict(rows)
    assert not compiler.buffer


def test_libsvm_gives_margins_not_votes_and_uses_nothing_deprecated(svm):
    data, options = svm.sample("iris"), {"kernel": "rbf", "probability": True}
    with warnings.catch_warnings(action="error"):
        theirs = svmcli.train(data, backend="libsvm", **options).model
    ours = svmcli.train(data, **options).model
    assert theirs.decision_function(data) == approx(ours.decision_function(data), abs=0.02)


@pytest.mark.parametrize("name", ["train", "tune", "predict", "evaluate", "explain", "loss", "Fit"])
def test_an_editor_can_read_each_signature(name):
    """That evaluates the annotations, and fails on a name that only a type checker imports."""
    assert inspect.signature(getattr(svmcli, name)).parameters
