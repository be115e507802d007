"""Part by part gives the schema, the encoder and the rows of reading the table whole."""

import pickle
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from svmcli.errors import SvmError
from svmcli.runtime import Control
from svmcli.settings import ReadOptions, Settings
from svmcli.table import chunks as chunked
from svmcli.table.dataset import Dataset
from svmcli.table.learning import learn_and_encode, learn_encoder
from svmcli.table.reader import paths_of
from svmcli.training.stores import DiskStore


def sent(thing):
    return pickle.loads(pickle.dumps(thing))


def write_parts(folder, seed):
    rng, rows = np.random.default_rng(seed), 3000 + seed
    frame = pd.DataFrame(
        {
            "skewed": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(0, 20, rows)),
            "sorted": np.sort(rng.normal(size=rows)),
            "tied": np.arange(rows) % 2,
            "nothing": np.nan,
            "c": [*rng.choice(["u", "v", ""], rows - 2), "late", "U"],
            "n": rng.integers(0, 4, rows),
            "label": rng.choice(["1", "2", "3", ""], rows),
        }
    )
    frame[:1000].to_csv(folder / "part0.csv", index=False)
    frame[:0].to_csv(folder / "part1.csv", index=False)
    frame[1000:2000].to_parquet(folder / "part2.parquet", index=False)
    frame[2000:].iloc[:, ::-1].to_csv(folder / "part3.csv.gz", index=False)
    return folder / "part*"


@pytest.mark.parametrize(
    ("seed", "weight", "task"), [(0, None, "classify"), (1, "n", "classify"), (2, None, "regress")]
)
def test_equals_the_whole_table(read, small_blocks, monkeypatch, seed, weight, task):
    small_blocks(5000)
    monkeypatch.setattr(chunked, "CHUNK_CELLS", 2000)
    source, options = write_parts(read.folder, seed), {"weight": weight, "spellings": "merge"}
    plan = sent(chunked.plan(source, ReadOptions(**options), task))
    chunks = [sent(chunk) for path in paths_of(source) for chunk in chunked.parse_part(plan, path)]
    assert len(chunks) > 6
    load = chunked.loader_of(plan, lambda f: map(sent, map(sent(f), chunks)))
    rows = list(map(sent(load), chunks))
    encoder = learn_encoder(rows[0].schema, lambda f: map(sent, map(sent(f), rows)), Settings())

    whole = read(source, task, **options)
    expected, joined = learn_and_encode(whole, Settings())[0], Dataset.concat(rows)
    assert (encoder.schema, encoder.scale) == (expected.schema, expected.scale)
    assert encoder.medians.tolist() == expected.medians.tolist()
    assert_allclose([encoder.center, encoder.spread], [expected.center, expected.spread])
    assert read.plain(joined) == read.plain(whole)
    assert joined.rows.tolist() == whole.rows.tolist()
    assert load.rows == len(whole)


def test_a_missing_or_different_part_is_named(read):
    plan = chunked.plan(read.file("a,label\n1,x\n2,y\n"), ReadOptions())
    for path in (read.folder / "gone.csv", read.file("a,b,label\n1,2,x\n", "other.csv")):
        with pytest.raises(SvmError, match=path.name):
            list(chunked.parse_part(plan, path))


@pytest.mark.parametrize("late", [["007"], list("uvwxyz") * 30])
def test_later_rows_change_a_kind_as_they_do_in_memory(read, small_blocks, late):
    small_blocks()
    read.file("c,x,label\n" + "1,1,a\n2,2,b\n" * 200, "part1.csv")
    read.file("x,C,label\n" + "".join(f"1,{cell},a\n" for cell in late), "part2.csv")
    source = read.folder / "part*.csv"
    with closing(DiskStore(Control())) as store:
        chunked.fill(store, source, ReadOptions())
    assert store.schema.categorical == ("c",)
    assert store.schema == read(source).schema


def test_a_table_that_is_partly_piped_is_not_streamed(tmp_path):
    (tmp_path / "a.csv").write_text("x,label\n1,a\n2,b\n")
    with pytest.raises(chunked.NotStreamableError):
        chunked.plan([tmp_path / "a.csv", "-"], ReadOptions())
