import csv
import io
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svmcli.cli import output
from svmcli.cli.messages import printable
from svmcli.cli.tables import cell, percent

MODEL = "model.joblib"


def train_on(svm, labels, column="x"):
    text = io.StringIO()
    rows = [(10 * i + j, label) for i, label in enumerate(labels) for j in (0, 1)]
    csv.writer(text).writerows([(column, "label"), *rows])
    return svm("train", svm.file(text.getvalue()), "-C", 1000, "--header", terminal=True)


def test_formulas_are_escaped_but_signed_numbers_are_not(svm):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "-1", "+1", 'a,"b"']
    train_on(svm, labels)
    escaped = [row["prediction"] for row in svm.csv("predict", MODEL, "data.csv")][::2]
    assert escaped == ["'=1+1", "'@SUM(A1)", "'-2+3", *labels[3:]]
    plain = svm.csv("predict", MODEL, "data.csv", "--no-escape")
    assert [row["prediction"] for row in plain][::2] == labels
    assert [row["prediction"] for row in svm.json("predict", MODEL, "data.csv")][::2] == labels


def test_a_column_name_cannot_become_a_formula(svm):
    train_on(svm, ["a", "b"], column="=cmd")
    assert "'=cmd" in svm.csv("inspect-margin", MODEL, "--format", "csv")[0]


def test_users_text_stays_text_on_the_screen(svm):
    runs = [train_on(svm, ["[/b]", "\x1b[2J:smile:"], column="weight [kg]\x07")]
    for command in ("predict", "evaluate", "inspect-margin", "loss"):
        runs.append(svm(command, MODEL, "data.csv", terminal=True))
    runs.append(svm("predict", MODEL, "data.csv", "--format", "csv", terminal=True))
    assert "weight [kg]" in runs[0].stdout
    for done in runs:
        assert "[/b]" in done.stdout
        assert "\\x1b[2J:smile:" in done.stdout
        assert not {"\x1b", "\x07"} & set(done.stdout + done.stderr)


def test_a_pipe_gets_whole_values_without_colour(svm):
    name = "a_long_name_" * 12
    train_on(svm, ["a", "b"], column=name)
    text = svm("inspect-margin", MODEL).stdout
    assert f"\n{name} " in text
    assert "\x1b" not in text


def test_json_rows_are_exact_across_batches(capsys, monkeypatch):
    monkeypatch.setattr(output, "BATCH_CELLS", 2)
    chunks = [{"x": np.array(values)} for values in ([0.1 + 0.2, math.inf, 1e-320], [], [math.nan])]
    output.write_json_rows(chunks)
    assert [row["x"] for row in json.loads(capsys.readouterr().out)] == [
        0.1 + 0.2,
        None,
        1e-320,
        None,
    ]


@given(st.text())
def test_printable_text_holds_no_control_character(text):
    assert printable(text).isprintable()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-1700000001.0, "-1700000001"),
        (2 / 3, "0.666667"),
        (-0.0, "0"),
        (12345, "12,345"),
        (None, "-"),
    ],
)
def test_numbers_on_the_screen(value, text):
    assert cell(value) == text


def test_only_all_rows_are_a_hundred_percent():
    assert (percent(0.9999999), percent(1)) == ("99.99%", "100.00%")
