import csv
import dataclasses
import io
import math
import textwrap
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import typer
from pytest import approx

import svmcli
from svmcli.cli.app import app
from svmcli.settings import ReadOptions, Settings
from svmcli.training.fit import fit_model

MODEL = "model.joblib"
SMALL = "a,b,label\n1.5,1.5,yes\n2,1.5,yes\n0.5,0.5,no\n0.25,0.5,no\n"


def test_the_textbook_example_without_flags(svm):
    fit = svm.json("train", svm.worked("eleven_points"))
    assert fit["weights"] == [approx([1, -2 / 3], abs=1e-6)]
    assert fit["bias"] == approx([-2 / 3], abs=1e-6)
    assert fit["margin_width"] == fit["margin_width_scaled"] == approx([6 / 13**0.5])
    assert (fit["classes"], fit["features"], fit["n_support"]) == (["-1", "1"], ["x1", "x2"], 3)
    assert fit["objective"] == approx(13 / 18)
    assert fit["converged"] and fit["gap"] < 1e-6
    assert set(fit["seconds"]) == {"read", "fit"}


def test_the_screen_names_the_equation_the_file_and_the_next_command(svm):
    done = svm("train", svm.worked("eleven_points"), "-o", "my model.joblib", terminal=True)
    assert "f(x) = 1 x1 - 0.666667 x2 - 0.666667" in done.stdout
    assert "on training rows" in done.stdout
    assert "Scaling: none" in done.stderr
    assert "svm evaluate 'my model.joblib'" in done.stderr


@pytest.mark.parametrize("name", ["breast_cancer", "penguins", "wine"])
@pytest.mark.parametrize("terminal", [True, False])
def test_training_fits_one_screen(svm, name, terminal):
    done = svm("train", svm.sample(name), terminal=terminal)
    lines = done.stdout.splitlines()
    notices = [line for notice in done.stderr.splitlines() for line in textwrap.wrap(notice, 80)]
    assert len(lines + notices) <= 23
    assert max(map(len, lines)) <= 80


def test_shown_weights_score_the_unscaled_row(svm):
    fit = svm.json("train", svm.worked("two_clusters"), "--scale", "standard")
    (w,), (b,) = fit["weights"], fit["bias"]
    (answer,) = svm.csv("predict", MODEL, "--point", "3,-1", "--scores")
    assert float(answer["score"]) == approx(3 * w[0] - w[1] + b)
    assert fit["margin_width"] == approx([2 / math.hypot(*w)])
    assert fit["margin_width_scaled"] == approx([2 / math.hypot(*fit["weights_scaled"][0])])


def test_a_joint_scheme_has_a_margin_for_each_pair(svm):
    fit = svm.json("train", svm.sample("iris"), "--delta", 2, "--scale", "standard")
    w = np.array(fit["weights"])
    gaps = [np.linalg.norm(w[i] - w[j]) for i, j in [(0, 1), (0, 2), (1, 2)]]
    assert fit["margin_width"] == approx([4 / gap for gap in gaps])


def test_positive_flips_the_sign_but_classes_stay_sorted(svm):
    usual = svm.json("train", svm.file(SMALL))
    flipped = svm.json("train", "data.csv", "--positive", "no")
    assert usual["classes"] == flipped["classes"] == ["no", "yes"]
    assert (usual["positive"], flipped["positive"]) == ("yes", "no")
    assert flipped["weights"][0] == approx([-w for w in usual["weights"][0]], abs=1e-6)


def test_csv_keys_name_the_features(svm):
    rows = svm.csv("train", svm.worked("eleven_points"), "--format", "csv")
    values = {row["key"]: row["value"] for row in rows}
    assert float(values["weights.score.x2"]) == approx(-2 / 3, abs=1e-6)
    assert values["converged"] == "true"


def test_cross_validated_figures_stand_beside_training_ones(svm):
    options = ["train", svm.sample("iris"), "--kernel", "rbf", "--gamma", 200, "--cv", 3]
    fit = svm.json(*options)
    assert fit["training"]["accuracy"] == 1
    assert fit["cv"]["accuracy"] < 0.9
    assert fit["cv"].keys() == svm.json("evaluate", MODEL, svm.sample("iris")).keys()
    assert "cross-validated 95% interval training rows" in " ".join(svm(*options).stdout.split())


def test_no_hard_margin_shows_the_witness_and_saves_nothing(svm):
    data = svm.file("x,label\n0,a\n1,b\n4,a\n")
    result = svm.json("train", data, "--hard-margin", code=3)
    assert result["separable"] is False
    weights = {entry["row"]: entry["weight"] for entry in result["witness"]}
    assert weights == approx({1: 0.75, 2: 1, 3: 0.25})
    assert "0.75" in svm("train", data, "-C", "inf", code=3).stdout
    table = svm("train", data, "--hard-margin", "--format", "csv", code=3).stdout
    assert next(csv.reader(io.StringIO(table))) == ["row", "label", "weight"]
    assert not Path(MODEL).exists()


def test_the_time_limit_saves_the_model_and_exits_4(svm, monkeypatch):
    looks = count()
    monkeypatch.setattr(svmcli.Control, "expired", property(lambda _: next(looks) > 3))
    done = svm("train", svm.sample("breast_cancer"), "--time-limit", 600, code=4)
    assert "duality gap" in done.stderr
    assert svmcli.load(MODEL).machine.certificate.stopped_early


def test_sgd_shows_its_history(svm):
    options = ["train", svm.sample("iris"), "--backend", "sgd", "--epochs", 7]
    assert len(svm.json(*options)["history"]) == 7
    assert "By epoch" in svm(*options).stdout


def test_class_weights_are_parsed(svm):
    fit = svm.json("train", svm.file(SMALL), "--class-weight", "yes=3", "--class-weight", "no=2")
    assert fit["settings"]["class_weight"] == {"yes": 3, "no": 2}


@pytest.mark.parametrize(
    "options",
    [
        "-C nan",
        "-C -1",
        "-C 2 --hard-margin",
        "--gamma wide",
        "--gamma 1,5",
        "--class-weight 3",
        "--time-limit 0",
        "--time-limit nan",
        "--threads 0",
        "--memory lots",
        "--cv 1",
        "--top 2 --all",
        "--format xml",
        "--unknown",
    ],
)
def test_a_bad_command_line_exits_2(svm, options):
    done = svm("train", svm.file(SMALL), *options.split(), code=2)
    assert options.split()[0] in done.stderr
    assert not Path(MODEL).exists()


@pytest.mark.parametrize("output", ["data.csv", "link", "notes.txt", ".", "missing/model.joblib"])
def test_only_a_model_is_overwritten(svm, output):
    Path("link").symlink_to(svm.file(SMALL))
    svm.file("precious", "notes.txt")
    message = svm("train", "data.csv", "-o", output, code=1).stderr
    assert message.count("\n") == 1  # refused before the table was read
    assert (Path("data.csv").read_text(), Path("notes.txt").read_text()) == (SMALL, "precious")


def test_every_setting_has_an_option():
    options = {parameter.name for parameter in typer.main.get_command(app).commands["train"].params}
    names = {field.name for kind in (Settings, ReadOptions) for field in dataclasses.fields(kind)}
    assert names - options == {"bias"}  # spelt --no-bias


def test_a_table_beyond_the_memory_budget_is_streamed(svm):
    rows = np.random.default_rng(0).normal(size=(9000, 2)).round(4)
    data = svm.file("a,b,label\n" + "".join(f"{a},{b},{int(a + b > 0)}\n" for a, b in rows))
    streamed = svm.json("train", data, "--memory", "1MB")
    assert streamed["training"] is None
    assert streamed["objective"] == approx(svm.json("train", data)["objective"], rel=2e-4)
    assert "Support vectors" in svm("train", data, "--memory", "1MB").stdout
    assert "--cv" in svm("train", data, "--memory", "1MB", "--cv", 3, code=1).stderr


def test_a_large_kernel_model_says_that_its_accuracy_is_of_a_sample(svm, monkeypatch):
    monkeypatch.setattr("svmcli.api.training.CHEAP_KERNEL_VALUES", 0)
    monkeypatch.setattr("svmcli.api.training.TRAINING_SAMPLE", 50)
    assert "on 50 training rows" in svm("train", svm.sample("iris"), "--kernel", "rbf").stdout


def test_solver_noise_is_shown_as_zero(svm):
    screen = svm("train", svm.worked("ring"), "--expand", 2, "--hard-margin").stdout
    assert "f(x) = 1.33333 x2 + 0.666667 x1^2 + 1.33333 x2^2 - 1.66667" in screen


def test_a_model_without_weights_has_no_margin(svm):
    assert "none: every weight is 0" in svm("train", svm.worked("ring")).stdout
    assert "none: |w|^2" in svm("train", svm.worked("ring"), "--kernel", "sigmoid").stdout


def test_a_small_weight_on_a_large_column_is_not_noise(svm):
    screen = svm("train", svm.file("x,label\n0,a\n2e12,b\n"), "--scale", "none").stdout
    assert "f(x) = 1e-12 x - 1" in screen


def test_the_weights_of_a_tiny_cost_are_not_noise(svm):
    assert "f(x) = 2e-11 x" in svm("train", svm.file("x,label\n-1,a\n1,b\n"), "-C", 1e-11).stdout


def test_l1_counts_the_features_it_uses(svm):
    options = ["train", svm.sample("breast_cancer"), "--penalty", "l1"]
    used = np.count_nonzero(svm.json(*options)["weights"])
    assert f"Features used    {used} of 30" in svm(*options).stdout


def test_the_next_command_repeats_the_encoding(svm):
    done = svm("train", svm.file(SMALL), "--encoding", "cp1252")
    assert done.stderr.endswith("TEST_DATA --encoding cp1252\n")


def test_a_kernel_option_without_its_kernel_is_warned_of(svm):
    assert "--gamma has no effect" in svm("train", svm.file(SMALL), "--gamma", 2).stderr
    assert "no effect" not in svm("train", "data.csv", "--gamma", 2, "--kernel", "rbf").stderr


@pytest.mark.parametrize("option", ["--cv=3", "--probability"])
def test_folds_cut_short_by_the_time_limit_exit_4(svm, monkeypatch, option):
    def then_time_runs_out(*arguments):
        model = fit_model(*arguments)
        monkeypatch.setattr("svmcli.runtime.Control.expired", True)
        return model

    monkeypatch.setattr("svmcli.training.fit.fit_model", then_time_runs_out)
    svm("train", svm.sample("iris"), option, "--time-limit", 600, code=4)
    assert svmcli.load(MODEL).machine.certificate.converged
