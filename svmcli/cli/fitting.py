"""What `train` and `tune` share: check the output, fit, save, show and name the next command."""

import math
import os
import shlex
import sys
from collections.abc import Callable
from typing import Any

import typer

from svmcli.cli.budget import Budget
from svmcli.cli.messages import say, say_if_waiting
from svmcli.cli.output import Output, write_json
from svmcli.cli.tables import show_line, show_table
from svmcli.errors import NotSeparableError, SvmError
from svmcli.runtime import Control
from svmcli.settings import ReadOptions, Settings

STOPPED_EARLY = 4
WITNESSES_SHOWN = 15


def fit_and_save(
    doing: str,
    work: Callable[[Control], Any],
    show: Callable[[Any, Output], None],
    *,
    data: list[str],
    output: str,
    reading: ReadOptions,
    budget: Budget,
    showing: Output,
) -> Any:
    """`work` gives a result with a `model`, and `show` writes that result."""
    from svmcli.model.file.container import check_overwrite, save
    from svmcli.table.reader import paths_of

    check_overwrite(output, paths_of(data))
    say_if_waiting(data[0])
    try:
        result = budget.run(work, doing)
    except NotSeparableError as error:
        _show_witness(error, showing)
        raise
    if result.model.machine.learnt_nothing:
        raise SvmError(
            f"The fit was stopped before it had learnt anything, so {output} was not written. "
            "Allow more --time-limit."
        )
    replaced = os.path.exists(output) and os.path.getsize(output) > 0
    save(result.model, output)
    show(result, showing)
    sys.stdout.flush()
    saved = f"{output}, replacing the earlier model" if replaced else output
    say(f"Saved {saved}. Next: {_next_command(output, result.model.settings, reading)}")
    certificate = result.model.machine.certificate
    if certificate.stopped_early:
        gap = "" if certificate.gap is None else f" with a duality gap of {certificate.gap:.2g}"
        unscaled = result.model.encoder.scale == "none"
        remedy = f"Try {'--scale standard or ' if unscaled else ''}a -C nearer to 1"
        if budget.time_limit < math.inf:
            remedy = "Allow more --time-limit"
        say(f"Warning: the fit stopped short of the optimum{gap}. {remedy}.")
        raise typer.Exit(STOPPED_EARLY)
    return result


def _next_command(model: str, settings: Settings, reading: ReadOptions) -> str:
    """With the options that a model file does not remember."""
    labelled = settings.task != "one-class"
    words = ["evaluate", model, "TEST_DATA"] if labelled else ["predict", model, "NEW_DATA"]
    if settings.custom_kernel:
        words += ["--kernel", settings.kernel]
    if reading.encoding != ReadOptions.encoding:
        words += ["--encoding", reading.encoding]
    return shlex.join(["svm", *words])


def _show_witness(error: NotSeparableError, showing: Output) -> None:
    header, witness = ("row", "label", "weight"), [vars(entry) for entry in error.witness]
    if showing.format == "json":
        write_json({"separable": False, "witness": witness})
    elif showing.format == "csv":
        showing.write_csv([{name: [entry[name] for entry in witness] for name in header}])
    elif witness:
        show_line()
        show_line("With these weights, the classes' rows average to the same point:", "bold")
        shown = sorted(witness, key=lambda entry: -entry["weight"])[
            : showing.limit(WITNESSES_SHOWN)
        ]
        rows = sorted((entry["label"], entry["row"], entry["weight"]) for entry in shown)
        show_table(("label", "row", "weight"), rows, more=len(witness) - len(shown))
        show_line()
