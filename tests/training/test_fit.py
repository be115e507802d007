"""Faults that SVM tools are known for, and values from algebra or a QP solver."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import blobs, examples

import svmcli
from svmcli.errors import SvmError
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.training.machines import fit_machine

MODEL = "model.joblib"


@pytest.mark.parametrize(
    ("name", "options", "best", "tolerance"),
    [
        ("iris", "--multiclass ovr", 84.693279, 1e-6),
        ("iris", "--multiclass weston-watkins --kernel rbf --gamma 0.25", 18.218555, 1e-6),
        ("iris", "--multiclass crammer-singer --no-bias --backend liblinear", 42.415954, 1e-2),
        ("iris", "--backend sgd", 15.236978, 0.02),
        ("breast_cancer", "--loss squared-hinge", 26.272260, 1e-6),
        ("breast_cancer", "--penalty l1", 31.086116, 1e-6),
        ("breast_cancer", "--backend libsvm --kernel rbf --gamma 0.05", 52.871772, 1e-3),
        ("breast_cancer", "--backend sgd", 23.065491, 0.02),
        ("concrete", "--task regress -C 1 --epsilon 0.5", 6515.382077, 1e-6),
    ],
)
def test_optima_of_the_samples(svm, name, options, best, tolerance):
    fit = svm.json("train", svm.sample(name), "--scale", "standard", *options.split())
    assert fit["objective"] == approx(best, rel=tolerance)
    assert svm.json("loss", MODEL, svm.sample(name))["objective"] == approx(fit["objective"])


@pytest.mark.parametrize("rows", [40, 20_000])
def test_a_large_offset_costs_no_digits(rows):
    X, y = blobs(rows)
    X = X.round(3)
    near, far = (fit_machine(examples(X + at, y), Settings(), Control()) for at in (0, 1.7e9))
    assert far.certificate.converged
    assert far.weights == approx(near.weights, rel=5e-3)


def test_a_huge_constant_column_ends_right_or_named(svm):
    data = svm.file("big,x,label\n200000,0,a\n200000,1,b\n")
    svm("train", data, "--scale", "none", "--kernel", "poly", "--gamma", 1)
    assert [float(r["score"]) for r in svm.csv("predict", MODEL, data, "--scores")] == approx(
        [-1, 1], abs=1e-3
    )
    data = svm.file("big,x,label\n2e12,0,a\n2e12,1,b\n")
    assert (
        "'big'"
        in svm("train", data, "--scale", "none", "--kernel", "poly", "--gamma", 1, code=1).stderr
    )


def test_an_overflowing_kernel_names_the_column(svm):
    data = svm.file("x,label\n1000000,a\n1000003,b\n1000001,a\n")
    options = ["--scale", "none", "--kernel", "poly", "--degree", 30, "--gamma", 1]
    assert "'x'" in svm("train", data, *options, code=1).stderr
    assert not Path(MODEL).exists()


def test_an_indefinite_kernel_claims_no_gap(svm):
    data = svm.file("x,label\n1,a\n2,b\n")
    assert "indefinite" in svm("train", data, "--kernel", "sigmoid").stderr
    fit = svm.json("train", data, "--kernel", "sigmoid")
    assert (fit["gap"], fit["converged"]) == (None, None)


def test_an_unscaled_rbf_is_warned_of(svm):
    X, y = blobs(60, 2)
    pd.DataFrame({"small": X[:, 0], "huge": X[:, 1] * 1e6, "label": y}).to_csv(
        "data.csv", index=False
    )
    message = svm(
        "train", "data.csv", "--kernel", "rbf", "--scale", "none", "--gamma", "auto"
    ).stderr
    assert "support vector" in message and "'huge'" in message


@pytest.mark.parametrize("options", [{}, {"C": 1e-3}, {"multiclass": "ovo"}, {"kernel": "rbf"}])
def test_row_order_and_class_names_do_not_matter(options):
    X, y = blobs(90, classes=3)
    probe = np.random.default_rng(0).normal(size=(500, 3))
    predictions = []
    for order, names in ((slice(None), "abc"), (slice(None, None, -1), "cab")):
        frame = pd.DataFrame(X, columns=["p", "q", "r"]).assign(label=np.array(list(names))[y])
        model = svmcli.train(frame.iloc[order], **options).model
        predictions.append([names.index(name) for name in model.predict(probe)])
    assert predictions[0] == predictions[1]


@pytest.mark.parametrize(
    "options", ["", "--scale standard", "--kernel rbf --scale standard", "--lambda 1"]
)
def test_weight_k_is_k_copies(svm, options):
    weighted = svm.file("x,n,label\n9,0,1\n-1,3,-1\n1,3,1\n3,1,-1\n", "weighted.csv")
    copied = svm.file("x,label\n" + "-1,-1\n" * 3 + "1,1\n" * 3 + "3,-1\n")
    plain = svm.json("train", copied, *options.split())
    fit = svm.json("train", weighted, "--weight", "n", *options.split())
    assert (fit["objective"], fit["bias"]) == (
        approx(plain["objective"]),
        approx(plain["bias"], abs=1e-7),
    )
    assert [v["row"] for v in svm.json("inspect-margin", MODEL)["support_vectors"]] == [2, 3, 4]
    if not options:
        assert (fit["weights"][0], fit["objective"]) == (approx([1]), approx(4.5))


def test_class_weights(svm):
    data = svm.file("x,label\n-1,a\n1,b\n3,a\n9,c\n")
    fit = svm.json("train", data, "--class-weight", "c=0", "--class-weight", "b=2")
    assert fit["classes"] == ["a", "b"]
    two = svm.file("x,label\n-1,a\n1,b\n3,a\n")
    balanced = svm.json("train", two, "--class-weight", "balanced")
    assert balanced["objective"] == approx(
        svm.json("train", two, "--class-weight", "b=2", "-C", 0.75)["objective"]
    )
    assert "'d'" in svm("train", data, "--class-weight", "d=0", code=1).stderr


def test_an_impossible_nu_states_the_largest(svm):
    data = svm.file("x,label\n" + "".join(f"{i % 11},{int(i < 10)}\n" for i in range(100)))
    assert "0.2" in svm("train", data, "--nu", 0.5, code=1).stderr


def test_the_unit_of_a_regression_target_does_not_matter():
    X = blobs(80)[0]
    frame = pd.DataFrame(X, columns=["p", "q", "r"]).assign(target=np.sin(X[:, 0]) + X[:, 1])
    small = svmcli.train(frame, task="regress", kernel="rbf").model
    large = svmcli.train(
        frame.assign(target=1e9 + 1e6 * frame.target), task="regress", kernel="rbf"
    ).model
    assert (large.predict(X) - 1e9) / 1e6 == approx(small.predict(X), abs=1e-6)


def test_most_rows_on_the_margin():
    """Labels that the columns hardly explain put the whole majority class exactly on it."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(30_000, 5)), (random.random(30_000) < 0.25).astype(int)
    machine = fit_machine(examples(X, y), Settings(), Control())
    assert machine.certificate.converged
    assert machine.certificate.objective == approx(2 * y.sum(), rel=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"kernel": "rbf"}, {"kernel": "rbf", "multiclass": "weston-watkins"}]
)
@pytest.mark.parametrize("rows", [90, 9000])
def test_no_time_still_gives_a_model_and_a_true_gap(rows, options):
    data = examples(*blobs(rows, classes=3))
    found = fit_machine(data, Settings(**options), Control(deadline=0)).certificate
    assert found.stopped_early and not found.converged and 1e-4 < found.gap <= 1


@pytest.mark.parametrize("rows", [50, 900])
def test_custom_and_precomputed_kernels_match_the_formula(rows):
    X, y = blobs(rows, classes=3)

    def gaussian(A, B):
        return np.exp(-0.5 * ((A[:, None] - B) ** 2).sum(axis=2))

    probe = X[:20] + 0.1
    usual = fit_machine(examples(X, y), Settings(kernel="rbf", gamma=0.5), Control())
    custom = fit_machine(
        examples(X, y), Settings(kernel="m:f"), Control(), kernel_function=gaussian
    )
    given = fit_machine(examples(gaussian(X, X), y), Settings(kernel="precomputed"), Control())
    for machine, matrix in ((custom, probe), (given, gaussian(probe, X))):
        assert machine.certificate.objective == approx(usual.certificate.objective, rel=1e-4)
        expected = usual.scores(examples(probe, None).features)
        assert machine.scores(examples(matrix, None).features) == approx(expected, abs=5e-3)


def test_bad_custom_kernels_are_named(caplog):
    data, settings = examples(*blobs(40)), Settings(kernel="m:f")
    with pytest.raises(SvmError, match="not symmetric"):
        fit_machine(data, settings, Control(), kernel_function=lambda A, B: A @ (B + 1).T)
    with pytest.raises(SvmError, match="40 x 40"):
        fit_machine(data, settings, Control(), kernel_function=lambda A, B: A)
    with caplog.at_level(logging.WARNING, "svmcli"):
        machine = fit_machine(
            data, settings, Control(), kernel_function=lambda A, B: np.sin(A @ B.T)
        )
    assert machine.certificate.gap is None and "positive semi-definite" in caplog.text


def test_a_tiny_cost_converges(svm):
    assert svm.json("train", svm.sample("penguins"), "-C", 1e-12)["converged"]
