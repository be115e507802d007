import numpy as np
import pytest
from pytest import approx
from reference import blobs, examples, optimum

from svmcli.errors import NotSeparableError
from svmcli.runtime import Control
from svmcli.settings import Settings
from svmcli.training.machines import fit_machine


def hard(X, y, **options):
    return fit_machine(examples(X, y), Settings(C=np.inf, **options), Control())


def banded(rows, classes=2):
    """Classes in stripes along a tilted direction, with a thin clear band between them."""
    X = np.random.default_rng(0).uniform(0, classes, (rows, 3))
    place = X[:, 0] + 0.1 * X[:, 1] - 0.1
    kept = (np.abs(place - place.round()) > 0.02) & (place > 0) & (place < classes)
    return X[kept], place[kept].astype(int)


@pytest.mark.parametrize(
    ("rows", "classes", "options"),
    [
        (80, 2, {}),
        (10_000, 2, {}),
        (90, 3, {}),
        (90, 3, {"multiclass": "ovo"}),
        (90, 3, {"multiclass": "ovr", "kernel": "rbf", "gamma": 1.0}),
        (70, 3, {"multiclass": "weston-watkins", "kernel": "rbf", "gamma": 1.0}),
        (1000, 2, {"kernel": "rbf", "gamma": 0.003}),
        (80, 2, {"kernel": "poly", "gamma": 1.0, "degree": 2, "coef0": 1.0}),
    ],
)
def test_it_is_the_constrained_optimum(rows, classes, options):
    X, y = banded(rows, classes)
    machine = hard(X, y, **options)
    best = optimum(X, y, Settings(C=np.inf, **options))
    assert machine.certificate.converged
    assert machine.certificate.objective == approx(best, rel=1e-4)
    assert machine.penalty == approx(machine.certificate.objective)
    assert machine.rule.shortfalls(machine.scores(examples(X, y).features), y).max() < 1e-7


@pytest.mark.parametrize(("rows", "classes"), [(40, 2), (20_000, 2), (90, 3)])
def test_the_witness_is_a_point_in_two_hulls(rows, classes):
    X, y = blobs(rows, 4, classes, apart=0.3)
    with pytest.raises(NotSeparableError) as refusal:
        hard(X + 1e6, y)
    witness = refusal.value.witness
    sides = [[w for w in witness if w.label == name] for name in {w.label for w in witness}]
    one, other = (sum(w.weight * np.append(X[w.row - 1], 1) for w in side) for side in sides)
    assert len(witness) <= 4 + 2
    assert one == approx(other, abs=1e-6) and one[-1] == approx(1)


def test_a_kernel_has_witnesses_too():
    X, y = blobs(60, 2, apart=0.1)
    with pytest.raises(NotSeparableError) as refusal:
        hard(X, y, kernel="poly", degree=2, coef0=1.0)
    assert 2 < len(refusal.value.witness) <= 7  # five products and two more


def test_equal_rows_defeat_every_kernel():
    X, y = blobs(30)
    X[7] = X[2]
    with pytest.raises(NotSeparableError, match="equal") as refusal:
        hard(X, y, kernel="rbf")
    assert [w.row for w in refusal.value.witness] == [3, 8]


@pytest.mark.parametrize("last", [(1.7e15, 1), (1.7e15 + 1, 0)])
def test_rows_that_differ_beside_a_huge_cell_are_no_witness(last):
    with pytest.raises(NotSeparableError, match="rounding") as refusal:
        hard(np.array([(0, 0), (1.7e15, 0), last]), np.array([0, 0, 1]))
    assert not refusal.value.witness


def test_a_margin_below_rounding_is_called_that():
    X, y = np.array([[0.0], [1.0], [1 + 1e-11], [2.0]]), np.array([0, 0, 1, 1])
    with pytest.raises(NotSeparableError, match="rounding"):
        hard(X, y, kernel="rbf")


@pytest.mark.parametrize("name", ["outlier_far", "ring"])
def test_the_command_exits_3_and_writes_nothing(svm, name, tmp_path):
    report = svm.raw(svm.worked(name), "--hard-margin", code=3)
    assert report["separable"] is False and 3 <= len(report["witness"]) <= 4
    assert not list(tmp_path.iterdir())


def test_known_margins(svm):
    assert svm.raw(svm.worked("outlier_near"), "-C", "inf")["weights"][0] == approx(
        [1.50839527, -0.78172309]
    )
    widths = svm.json("train", svm.sample("breast_cancer"), "--hard-margin")["margin_width_scaled"]
    assert widths == approx([0.0105375], rel=1e-4)


@pytest.mark.parametrize(
    "lift", ["--expand 2", "--kernel rbf", "--kernel poly --degree 2 --coef0 1"]
)
def test_lifting_separates_the_ring(svm, lift):
    svm("train", svm.worked("ring"), "--hard-margin", *lift.split())
    assert svm.json("loss", "model.joblib", svm.worked("ring"))["total_loss"] < 1e-6
