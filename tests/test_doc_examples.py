"""The manual's examples run as written, and print what it shows.

In a `console` block, each line under a `$ svm` command must be in its output. A command
that is meant to fail ends in a comment such as `# exits 3`.
"""

import re
import shlex
import shutil
from itertools import takewhile

import pytest

PAGES = [
    "README.md",
    *(f"docs/{name}.md" for name in ("tutorial", "decisions", "python", "plots", "export")),
]


def comparable(line):
    """Without what depends on rounding: the gap's digits, and so the columns' widths."""
    return re.sub(r"gap \S+", "gap", line).split()


def run(svm, line):
    """Up to any pipe or redirection."""
    words = takewhile(lambda word: word not in ("|", ">"), shlex.split(line, comments=True)[1:])
    exits = re.search(r"# exits (\d+)", line)
    done = svm(*words, code=int(exits[1]) if exits else 0, terminal=True)
    return done.stderr + done.stdout


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(svm, page):
    shutil.copytree(svm.data, "sample_data")
    text = (svm.data.parent / page).read_text("utf-8")
    if "import onnxruntime" in text:
        pytest.importorskip("onnxruntime")
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        output = None
        for line in code.replace("\\\n", "").splitlines() if language in ("sh", "console") else ():
            if (command := line.removeprefix("$ ")).startswith("svm "):
                output = run(svm, command)
            elif line.startswith("$ "):
                output = None
            elif language == "console" and output is not None and line.strip(" ."):
                # Notices are wrapped on a terminal, so a shown line may be part of one.
                assert " ".join(comparable(line)) in " ".join(comparable(output)), output
