import logging

import pytest

from svmcli.errors import SvmError
from svmcli.settings import ReadOptions
from svmcli.table.dataset import Dataset
from svmcli.table.reader import read_scoring, read_training


class Reader:
    """Reads text or bytes through a file, as training and scoring do."""

    def __init__(self, folder, caplog):
        self.folder, self.caplog = folder, caplog

    def file(self, content, name="data.csv"):
        if not isinstance(content, str | bytes):
            return content
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def __call__(self, content, task="classify", **options):
        return read_training(self.file(content), ReadOptions(**options), task)

    def score(self, content, schema, labelled=False, **options):
        chunks = read_scoring(self.file(content), schema, ReadOptions(**options), labelled=labelled)
        return Dataset.concat(chunks)

    def error(self, content, schema=None, **options):
        with pytest.raises(SvmError) as caught:
            self.score(content, schema, **options) if schema else self(content, **options)
        return str(caught.value)

    @property
    def notices(self):
        return "\n".join(self.caplog.messages)

    @staticmethod
    def plain(data):
        """Each row as a list of its numbers, categories and label."""
        schema = data.schema
        rows = [[None if x != x else x for x in row] for row in data.numbers.tolist()]
        for row, codes in zip(rows, data.codes, strict=True):
            row += [
                (*levels, None)[code] for levels, code in zip(schema.levels, codes, strict=True)
            ]
        for row, label in zip(rows, () if data.labels is None else data.labels, strict=False):
            row.append(schema.classes[label] if schema.classes else label)
        return rows


@pytest.fixture
def read(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("svmcli"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("svmcli"), "propagate", False)
    caplog.set_level(logging.INFO, "svmcli")
    return Reader(tmp_path, caplog)


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few hundred lines take the path of a large one."""

    def shrink(size=200, compiled=False):
        monkeypatch.setattr("svmcli.io.lines.READ_BYTES", size)
        monkeypatch.setattr("svmcli.io.csv.bulk.ROWS_TO_KNOW_LENGTH", 1)
        monkeypatch.setattr("svmcli.io.libsvm.COMPILED_CHARACTERS", 0 if compiled else 2**60)

    return shrink
