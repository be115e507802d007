"""docs/commands.md is the commands' own help. Run this file to write it again."""

import io
import os
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
import typer

from svmcli.cli.app import app

PAGE = Path(__file__).resolve().parents[2] / "docs" / "commands.md"
COMMANDS = list(typer.main.get_command(app).commands)
OPENING = """# Commands

This page is the output of `--help`. `python tests/cli/test_reference.py` writes it.
Output keys and exit codes are in [scripting.md](scripting.md).
"""


def help_of(*command):
    with mock.patch.dict(os.environ, COLUMNS="80"), redirect_stdout(io.StringIO()) as text:
        app([*command, "--help"], prog_name="svm", standalone_mode=False)
    return text.getvalue()


def reference():
    sections = [f"\n## svm {name}\n\n```text\n{help_of(name)}```\n" for name in COMMANDS]
    return OPENING + "".join(sections)


def test_the_page_is_current():
    assert PAGE.read_text() == reference(), "run: python tests/cli/test_reference.py"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_opens_with_an_example_and_fits_the_screen(name):
    lines = help_of(name).splitlines()
    assert lines[4].startswith(f"  svm {name} ")
    assert max(map(len, lines)) <= 80


def test_a_beginner_sees_five_options_first():
    main = help_of("train").split("Main options:\n")[1].split("\n\n")[0]
    flags = [line.split()[0] for line in main.splitlines() if line.startswith("  -")]
    assert flags == ["--cv", "-o,", "--target", "--kernel", "-C"]


if __name__ == "__main__":
    PAGE.write_text(reference())
