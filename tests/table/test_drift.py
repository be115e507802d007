from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svmcli.settings import ReadOptions, Settings
from svmcli.table.drift import watched
from svmcli.table.learning import learn_and_encode
from svmcli.table.reader import read_scoring, read_training

SAMPLES = Path(__file__).resolve().parents[2] / "sample_data"


def warnings_on(name, change, caplog):
    task = "regress" if name == "concrete" else "classify"
    data = read_training(SAMPLES / f"{name}.train.csv", ReadOptions(), task)
    encoder = learn_and_encode(data, Settings())[0]
    new = change(pd.read_csv(SAMPLES / f"{name}.test.csv"))
    caplog.clear()
    chunks = read_scoring(new, encoder.schema, ReadOptions(), labelled=False)
    assert sum(map(len, watched(encoder.profile, chunks))) == len(new)
    return caplog.text


@pytest.mark.parametrize("name", ["breast_cancer", "concrete", "iris", "penguins", "wine"])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows[:1],
        lambda rows: rows[:0],
        lambda rows: rows.sort_values(rows.columns[-1])[:12],
        lambda rows: rows.sort_values(rows.columns[2])[-12:],
    ],
)
def test_ordinary_rows_raise_no_alarm(name, change, caplog):
    assert not warnings_on(name, change, caplog)


def test_later_years_raise_no_alarm(caplog):
    assert not warnings_on("penguins", lambda rows: rows.assign(year=rows.year + 15), caplog)


@pytest.mark.parametrize(("factor", "word"), [(0.001, "smaller"), (2.2, "larger")])
def test_another_unit_is_named(factor, word, caplog):
    def change(rows):
        return rows.assign(body_mass_g=rows.body_mass_g * factor)

    assert f"far {word} than in training: 'body_mass_g'." in warnings_on("penguins", change, caplog)


def test_blank_columns_are_named(caplog):
    said = warnings_on("penguins", lambda rows: rows.assign(sex="", year=np.nan), caplog)
    assert "unlike in training: 'year', 'sex'." in said
