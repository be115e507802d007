"""The entry point. It imports next to nothing, so that Ctrl-C is in hand from the start."""

import gc
import os
import signal
import sys


def main() -> None:
    heard: list[int] = []

    def interrupt(number: int, _: object) -> None:
        heard.append(number)  # a library that is loading may turn the exception into another
        raise KeyboardInterrupt

    # Termination unwinds as Ctrl-C does, so that temporary files are removed.
    for number in signal.Signals:
        stops = number.name in ("SIGINT", "SIGTERM", "SIGHUP")
        if stops and signal.getsignal(number) in (signal.default_int_handler, signal.SIG_DFL):
            signal.signal(number, interrupt)
    gc.set_threshold(200_000)  # collections during Numba's imports would take a tenth of a second
    try:
        _prepare_streams()
        from svmcli.cli.app import app

        app(prog_name="svm", windows_expand_args=False)  # a quoted glob is ours to expand
    finally:
        if heard:  # an orderly exit would wait for the solver's threads
            os._exit(128 + heard[0])  # the shell's code for that signal
        gc.freeze()  # spares a last collection over everything that pandas imported


def _prepare_streams() -> None:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by whoever started us
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r+", closefd=False))
    # Under PYTHONUNBUFFERED, Python's own stream drops what a short write leaves. A buffer retries.
    sys.stdout = os.fdopen(
        sys.stdout.fileno(), "w", encoding="utf-8", errors="backslashreplace", closefd=False
    )
