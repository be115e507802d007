"""The entry point. It imports next to nothing, so that Ctrl-C is in hand from the start."""

import gc
import os
import signal
import sys

INTERRUPTED = 130


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True  # a library that is loading may turn the exception into another
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    gc.set_threshold(200_000)  # collections during Numba's imports would take a tenth of a second
    try:
        _prepare_streams()
        from svmcli.cli.app import app

        app(prog_name="svm")
    finally:
        if interrupted:
            os._exit(INTERRUPTED)  # an orderly exit would wait for the solver's threads
        gc.freeze()  # spares a last collection over everything that pandas imported


def _prepare_streams() -> None:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by whoever started us
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
