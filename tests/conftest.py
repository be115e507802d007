"""The `svm` fixture runs the command in a temporary folder."""

import csv
import io
import json
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from svmcli.cli.app import app

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Screen(io.TextIOWrapper):
    def __init__(self, terminal):
        super().__init__(io.BytesIO(), encoding="utf-8", newline="", write_through=True)
        self.terminal = terminal

    def isatty(self):
        return self.terminal

    def text(self):
        return self.buffer.getvalue().decode()


class Svm:
    data = Path(__file__).resolve().parent.parent / "sample_data"
    # For tests that need a process of their own: signals, open pipes, imports.
    command = (sys.executable, "-c", "from svmcli.cli.main import main; main()")

    def __call__(self, *args, code=0, stdin="", terminal=False):
        """Run in this process. With `terminal`, standard output is 80 columns without colour."""
        args = [str(arg) for arg in args]
        out, err = Screen(terminal), Screen(False)
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as piped:
            piped.buffer.write(stdin if isinstance(stdin, bytes) else stdin.encode())
            piped.seek(0)
            with (
                mock.patch("sys.stdin", piped),
                mock.patch.dict("os.environ", COLUMNS="80", TERM="dumb"),
                redirect_stdout(out),
                redirect_stderr(err),
                pytest.raises(SystemExit) as stop,
            ):
                app(args, prog_name="svm")
        assert stop.value.code == code, err.text()
        return subprocess.CompletedProcess(args, code, out.text(), err.text())

    def json(self, *args, **options):
        return json.loads(self(*args, "--format", "json", **options).stdout)

    def csv(self, *args, **options):
        return list(csv.DictReader(io.StringIO(self(*args, **options).stdout, newline="")))

    def raw(self, data, *args, **options):
        """Train without scaling."""
        return self.json("train", data, "--scale", "none", *args, **options)

    def worked(self, name):
        return self.data / f"{name}.csv"

    def sample(self, name, part="train"):
        return self.data / f"{name}.{part}.csv"

    def file(self, text, name="data.csv"):
        Path(name).write_text(text, encoding="utf-8", newline="")
        return name


@pytest.fixture
def svm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Svm()
