"""The examples on the pages about Python, pictures and export run as written."""

import re
import shlex
import shutil

import pytest


@pytest.mark.parametrize("page", ["python.md", "plots.md", "export.md"])
def test_examples_run(svm, page):
    shutil.copytree(svm.data, "sample_data")
    text = (svm.data.parent / "docs" / page).read_text("utf-8")
    blocks, names = re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL), {}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                svm(*shlex.split(line)[1:])
