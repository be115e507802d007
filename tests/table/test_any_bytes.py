"""Seeded properties: any bytes give a result or a clear error, whichever way they are cut."""

import gzip
import os
import random

import numpy as np
import pytest

from svmcli.errors import SvmError
from svmcli.settings import Settings
from svmcli.table.learning import learn_and_encode

pytestmark = pytest.mark.filterwarnings("error")

CASES = int(os.environ.get("FUZZ_CASES", 400))
MIXED = "id,a,b,c,label\n" + "".join(
    f"{i},{i % 5}.5,{i % 3},{'uvw'[i % 3]},{'ny'[i % 2]}\n" for i in range(12)
)
GAPPY = MIXED.replace("1.5", "").replace(",2,", ",NA,").replace("v", '"DNA"').replace("w", "")
SPARSE = "+1 1:0.5 3:2\n-1 2:-1e-2\n" * 4
PIECES = [
    *',,,;\t| \n\n\n\r""#:-+.%$()_0019eé\0\ufeff\u2028\x1c',
    *[
        "NA",
        "nan",
        "inf",
        "1e400",
        "1e99",
        "True",
        ",,,,\n",
        "sep=;\n",
        "label",
        "a",
        "PAR1",
        "\n\n",
    ],
]


def mutated(rng, text, first=0):
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        at = rng.randint(min(first, len(text)), len(text))
        text = text[:at] + rng.choice(["", *PIECES]) + text[at + rng.choice([0, 0, 1, 3, 40]) :]
    return text


def any_bytes(rng):
    kind = rng.random()
    if kind < 0.05:
        return rng.choice([b"", b"\x1f\x8b", b"PAR1\x15"]) + rng.randbytes(rng.randrange(40))
    if kind < 0.3:
        return "".join(rng.choices(PIECES, k=rng.randrange(25))).encode()
    content = mutated(rng, rng.choice([MIXED, MIXED, MIXED[15:], MIXED[:45], SPARSE])).encode()
    return gzip.compress(content, mtime=0)[: rng.randrange(200)] if kind > 0.95 else content


def test_a_result_or_a_clear_error(read):
    rng, schemas, results = random.Random(0), [read(MIXED).schema, read(SPARSE).schema], 0
    for _ in range(CASES):
        content = any_bytes(rng)
        for schema in (None, *schemas):
            task = rng.choice(["classify", "classify", "regress", "one-class"])
            header = rng.choice([None, None, None, True, False])
            try:
                if schema:
                    data = read.score(content, schema, rng.random() < 0.5, header=header)
                else:
                    data = read(content, task, header=header)
                features = learn_and_encode(data, Settings(scale="auto"))[1] if len(data) else None
            except SvmError as error:
                assert "\n" not in str(error)
            else:
                assert features is None or np.isfinite(features.dense).all(), content
                results += 1
    assert results > CASES / 10


@pytest.mark.parametrize(
    ("text", "first"),
    [(MIXED, 15), (GAPPY, 15), (GAPPY.replace(",", "\t"), 15), (SPARSE, 13)],
    ids=["csv", "gaps", "tsv", "libsvm"],
)
def test_neither_the_block_size_nor_the_tokeniser_changes_an_answer(
    read, small_blocks, text, first
):
    rng, schema = random.Random(1), read(text).schema

    def outcome(content, size, compiled):
        small_blocks(size, compiled)
        try:
            data = read.score(content, schema, labelled=True, decimal=".")
        except SvmError:
            return None
        return (
            data.rows.tolist(),
            read.plain(data),
            data.sparse is None or data.sparse.toarray().tolist(),
        )

    for _ in range(CASES // 4):
        content = mutated(rng, text, first)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("svmcli.io.csv.bulk.load", lambda *_: None)
            expected = outcome(content, 2**20, False)
        assert outcome(content, 2**20, False) == expected, content
        assert outcome(content, rng.randint(1, 60), False) == expected, content
        assert outcome(content, rng.randint(60, 200), True) == expected, content
