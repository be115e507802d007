"""Columns that training names, and ordinary tables about which it says nothing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SAMPLES = sorted((Path(__file__).parents[2] / "sample_data").glob("*.csv"))
RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 3, 200)
NOISE = pd.DataFrame(RNG.normal(size=(200, 3)) + LABELS[:, None], columns=list("abc"))


@pytest.mark.parametrize(
    "leak",
    [
        np.array([5, 1, 3])[LABELS] + RNG.random(200),
        np.array(list("uvwxyz"))[2 * LABELS + RNG.integers(0, 2, 200)],
        np.where(LABELS == 0, np.nan, LABELS),
    ],
    ids=["ranges", "categories", "gaps"],
)
def test_a_column_that_decides_the_class_is_named(read, leak):
    read(NOISE.assign(leak=leak, label=LABELS))
    assert "from 'leak' alone" in read.notices
    read.caplog.clear()
    read(NOISE.assign(leak=leak, label=[*LABELS[:-1], (LABELS[-1] + 1) % 3]))
    assert "alone" not in read.notices


def test_a_column_that_follows_the_target_is_named(read):
    target = NOISE.a + RNG.normal(size=200) / 10
    read(NOISE.assign(leak=np.exp(-target), y=target), "regress")
    assert "from 'leak' alone" in read.notices


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_nothing_is_suspect_in_the_samples(read, path):
    read(path, "regress" if "concrete" in path.name else "classify")
    assert not [record for record in read.caplog.records if record.levelname == "WARNING"]


def test_an_unnamed_first_column_like_an_id_is_named(read):
    frame = NOISE.assign(label=LABELS)
    read(frame.to_csv(header=False, index=False))
    assert "identifier" not in read.notices
    read(frame.set_axis(RNG.permutation(10**6)[:200]).to_csv(header=False))
    assert "'x1'" in read.notices and "--ignore 1" in read.notices


@pytest.mark.parametrize(
    ("header", "first", "rival"),
    [
        ("sick,a,rooms", "ny", "sick"),
        ("letter,a,rooms", "abcde", "letter"),
        ("a,b,c", "12345", None),
    ],
)
def test_a_column_as_likely_to_be_the_target_is_named(read, header, first, rival):
    read(header + "".join(f"\n{first[i % len(first)]},{i}.5,{i % 3}" for i in range(60)))
    assert (f"As likely a target: {rival!r}" in read.notices) == ("As likely" in read.notices)
    assert ("As likely" in read.notices) == bool(rival)


def test_a_number_named_like_a_target_is_named(read):
    read("sale_price,rooms,depth\n1,2,3\n4,5,6\n", "regress")
    assert "As likely a target: 'sale_price'" in read.notices


def test_prose_is_text_only_if_there_is_nothing_else(read):
    rows = [f"{i},user{i},the tea was number {i},{i % 2}\n" for i in range(20)]
    assert read("id,who,review,label\n" + "".join(rows)).schema.text == ("review",)
    assert read("age,who,review,label\n" + "".join(rows)).schema.columns == ("age",)
