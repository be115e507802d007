import hashlib
import json
import pickle
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import svmcli
from svmcli.errors import SvmError
from svmcli.model.file.container import load, save
from svmcli.reports.margin import describe
from svmcli.reports.support import support_vectors

SAMPLES = Path(__file__).resolve().parents[2] / "sample_data"
FORMAT_1 = Path(__file__).parent / "format_1"
ANSWERS = json.loads((FORMAT_1 / "answers.json").read_text("utf-8"))  # as release 0.1.0 gave them
FIXTURE = FORMAT_1 / "calibrated_kernel.joblib"  # penguins, --kernel rbf --probability
PENGUINS = SAMPLES / "penguins.test.csv"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.joblib"


def reseal(path, header, arrays):
    """Write a file whose checksum is right, whatever it holds."""
    text = json.dumps(header)
    checksum = hashlib.sha256(text.encode() + arrays).hexdigest()
    content = {"kind": "svmcli model", "sha256": checksum, "header": text, "arrays": arrays}
    path.write_bytes(pickle.dumps(content, protocol=4))


def opened():
    content = joblib.load(FIXTURE)
    return json.loads(content["header"]), content["arrays"]


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, (*path, key))


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("kind", ANSWERS)
def test_a_model_of_format_1_opens_whole(kind, saved_again, scratch):
    expected, model = ANSWERS[kind], load(FORMAT_1 / f"{kind}.joblib")
    if saved_again:
        save(model, scratch)
        model = load(scratch)
    data = FORMAT_1 / expected["data"]
    assert model.predict(data).tolist() == approx(expected["predictions"])
    assert model.decision_function(data) == approx(np.array(expected["scores"]), abs=1e-9)
    if "probabilities" in expected:
        assert model.predict_proba(data) == approx(np.array(expected["probabilities"]), abs=1e-9)
    summary = describe(model)
    assert summary["objective"] == expected["objective"]
    assert summary["n_support"] == expected["n_support"]
    vectors = support_vectors(model, np.arange(len(expected["support_rows"])))
    assert vectors["row"].tolist() == expected["support_rows"]
    assert expected["support_values"] in (None, vectors["values"])


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("x,c,label\n1,u,a\n,v,b\n30,,a\n4,u,c\n", {"expand": 2, "class_weight": {"a": 2}}),
        ("x,label\n0,a\n2,b\n", {"C": float("inf"), "kernel": "poly"}),
        ("x,label\n0,0.5\n2,1.5\n3,7.25\n", {"task": "regress", "kernel": "rbf"}),
        ("x,label\n0,a\n2,b\n", {"backend": "sgd"}),
        ("1 3:50 900:1\n-1 7:20\n", {"kernel": "rbf"}),
        ("t,label\ngood film,a\ngood play,a\nbad film,b\nbad play,b\n", {"text": ("t",)}),
        ("1 3:50 900000:1\n-1 7:20\n", {}),
        (
            "x,label\n0,a\n2,b\n9,a\n",
            {"kernel": "laplace", "scale": "rank", "learn_relevance": True},
        ),
        ("k1,k2,label\n2,1,a\n1,3,b\n", {"kernel": "precomputed"}),
    ],
)
def test_a_saved_model_comes_back_exactly(svm, text, choices):
    data = svm.file(text, "data")
    model = svmcli.train(data, **choices).model
    save(model, "model.joblib")
    loaded = load("model.joblib")
    assert (loaded.settings, loaded.schema) == (model.settings, model.schema)
    assert loaded.machine.certificate == replace(model.machine.certificate, iterations=())
    assert np.array_equal(loaded.decision_function(data), model.decision_function(data))
    assert {type(value) for value in joblib.load("model.joblib").values()} == {str, bytes}


@pytest.mark.parametrize("opening", [b"", b"\x80\x04\x8c\x0csvmcli model\x94"])
def test_loading_runs_no_code(svm, opening):
    Path("model.joblib").write_bytes(opening + b"cos\nmkdir\n(Vmarker\ntR.")
    assert svm("inspect-margin", "model.joblib", code=1).stderr.count("\n") == 1
    assert not Path("marker").exists()


def test_each_kind_of_bad_file_is_named(svm):
    header, arrays = opened()
    reseal(Path("newer"), header | {"format": 3}, arrays)
    Path("cut").write_bytes(FIXTURE.read_bytes()[:500])
    joblib.dump({"some": "thing"}, "foreign")
    words = {"newer": "newer version", "cut": "damaged", "foreign": "not an svm", "no": "No such"}
    for name, expected in words.items():
        with pytest.raises(SvmError, match=expected):
            load(name)


def test_saving_keeps_permissions_and_links(svm):
    model = load(FIXTURE)
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    save(model, "link")
    assert Path("link").is_symlink()
    assert stat.S_IMODE(Path("real").stat().st_mode) == 0o600
    assert load("real").classes == model.classes


@settings(max_examples=400)
@given(
    st.one_of(st.integers(0, 130), st.integers(0, 20_000)), st.integers(0, 9), st.binary(max_size=9)
)
def test_any_bytes_give_the_same_model_or_a_clear_error(scratch, start, removed, added):
    content = FIXTURE.read_bytes()
    scratch.write_bytes(content[:start] + added + content[start + removed :])
    try:
        model = load(scratch)
    except SvmError as error:
        assert str(scratch) in str(error)
    else:
        assert np.array_equal(model.machine.bias, load(FIXTURE).machine.bias)


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    10**30,
    0.5,
    "",
    "inf",
    "<i8",
    "<f8",
    "O",
    [],
    [3],
    ["a"],
    {},
]


@settings(max_examples=400)
@given(st.data())
def test_any_header_gives_a_working_model_or_a_clear_error(scratch, data):
    header, arrays = opened()
    *path, last = data.draw(st.sampled_from(list(places(header))[1:]))
    parent = header
    for key in path:
        parent = parent[key]
    parent[last] = data.draw(st.sampled_from(ODD_VALUES))
    reseal(scratch, header, arrays)
    with suppress(SvmError):
        model = load(scratch)
        assert len(describe(model)["bias"]) == 3
        assert len(support_vectors(model, np.arange(2))["row"]) == 2
        assert np.isfinite(model.decision_function(PENGUINS)).all()
