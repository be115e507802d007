"""What only a process of its own can show: imports, pipes, signals and failed writes."""

import os
import resource
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

MODEL = "model.joblib"
SMALL = "x,label\n0,no\n2,yes\n"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def imports_of(svm, *args):
    python, *command = svm.command
    done = subprocess.run([python, "-X", "importtime", *command, *args], check=True, **PIPES)
    return {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}


def test_start_up_imports_only_what_the_job_needs(svm):
    heavy = {"scipy", "sklearn", "numba"}
    assert not imports_of(svm, "train", "--help") & (heavy | {"numpy", "pandas", "rich"})
    assert not imports_of(svm, "train", svm.sample("penguins"), "--kernel", "rbf") & heavy
    assert not imports_of(svm, "predict", MODEL, svm.sample("penguins")) & (
        heavy | {"joblib", "rich"}
    )


def test_version(svm):
    assert svm("--version").stdout == f"svm {version('svmcli')}\n"


def test_shell_completion(svm):
    words = {"_SVM_COMPLETE": "complete_bash", "COMP_WORDS": "svm train --ke", "COMP_CWORD": "2"}
    assert subprocess.run(svm.command, env=os.environ | words, **PIPES).stdout == "--kernel\n"


def test_a_row_on_an_open_pipe_is_answered_before_the_next(svm):
    svm("train", svm.file(SMALL))
    command = [*svm.command, "predict", MODEL]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=1, **PIPES) as process:
        process.stdin.write("x\n5\n")
        assert [process.stdout.readline() for _ in range(2)] == ["prediction\n", "yes\n"]
        process.stdin.write("-5\n")
        assert process.stdout.readline() == "no\n"


@pytest.mark.parametrize("command", ["predict", "evaluate", "--help"])
def test_a_closed_pipe_ends_quietly(svm, command):
    svm("train", svm.file(SMALL))
    with subprocess.Popen([*svm.command, command, MODEL, "data.csv"], **PIPES) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


def test_an_interrupt_ends_a_fit_that_never_returns(svm):
    svm("train", svm.file(SMALL))
    before = Path(MODEL).read_bytes()
    stuck = "import time\ndef forever(A, B):\n    print(flush=True)\n    time.sleep(600)\n"
    svm.file(stuck, "stuck.py")
    with subprocess.Popen(
        [*svm.command, "train", "data.csv", "--kernel", "stuck:forever"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **PIPES,
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert "Traceback" not in process.stderr.read()
    assert Path(MODEL).read_bytes() == before


def test_a_failed_write_leaves_the_earlier_model_and_no_litter(svm):
    svm("train", svm.file(SMALL))
    before = Path(MODEL).read_bytes()
    done = subprocess.run(
        [sys.executable, "-B", *svm.command[1:], "train", svm.sample("wine")],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        **PIPES,
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"Error: Cannot write {MODEL}")
    assert Path(MODEL).read_bytes() == before
    assert sorted(os.listdir()) == ["data.csv", MODEL]


@pytest.mark.parametrize("args", [["loss", MODEL, "data.csv"], ["--version"]])
def test_a_short_write_fails_without_a_buffer_too(svm, args):
    svm("train", svm.file(SMALL))
    with open("out.csv", "w") as out:
        done = subprocess.run(
            [sys.executable, "-B", *svm.command[1:], *args],
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5, 5)),
            **PIPES | {"stdout": out},
        )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


def test_a_terminated_save_leaves_no_temporary_file(svm):
    hook = "import os, signal\nos.fsync = lambda _: signal.raise_signal(signal.SIGTERM)\n"
    python, flag, start = svm.command
    done = subprocess.run([python, flag, hook + start, "train", svm.file(SMALL)], **PIPES)
    assert (done.returncode, os.listdir()) == (143, ["data.csv"])


@pytest.mark.parametrize(
    ("flags", "ours"),
    [("-c 4", "-C"), ("-g0.5", "--gamma"), ("-t 2", "--kernel"), ("-s 3", "--task")],
)
def test_libsvms_flags_are_answered_with_ours(svm, flags, ours):
    assert f"Here it is {ours}" in svm("train", *flags.split(), "data.csv", code=2).stderr


def test_running_out_of_memory_is_one_line(svm, monkeypatch):
    def exhausted(*args, **options):
        raise MemoryError

    monkeypatch.setattr("svmcli.api.training.train", exhausted)
    assert svm("train", svm.file(SMALL), code=1).stderr.startswith("Error: Out of memory.")


@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_an_interrupt_during_an_import_is_quiet(svm, module):
    """Also if the library reports it as a failed import, as compiled ones do."""
    hook = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def hook(event, details):
    if event == "import" and details[0] == {module!r}:
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError from None
sys.addaudithook(hook)
"""
    python, flag, start = svm.command
    done = subprocess.run([python, flag, hook + start, "train", svm.sample("iris")], **PIPES)
    assert (done.returncode, done.stderr) == (130, "")
