"""The list of commands, and the one place where errors become exit codes."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from svmcli.cli.commands.evaluate import evaluate
from svmcli.cli.commands.explain import explain
from svmcli.cli.commands.export import export
from svmcli.cli.commands.inspect_margin import inspect_margin
from svmcli.cli.commands.loss import loss
from svmcli.cli.commands.plot import plot
from svmcli.cli.commands.predict import predict
from svmcli.cli.commands.train import train
from svmcli.cli.commands.tune import tune
from svmcli.cli.help import Command, Commands
from svmcli.cli.messages import say, showing_notices
from svmcli.cli.options.groups import with_groups
from svmcli.errors import SvmError, UsageError

LIBSVM_FLAGS = {
    "-s": "--task classify, regress or one-class, and --nu for the nu forms",
    "-t": "--kernel linear, poly, rbf, sigmoid or precomputed",
    "-c": "-C",
    "-g": "--gamma",
    "-d": "--degree",
    "-r": "--coef0",
    "-n": "--nu",
    "-p": "--epsilon",
    "-e": "--tol",
    "-m": "--memory",
    "-b": "--probability",
    "-w": "--class-weight CLASS=WEIGHT",
    "-v": "--cv",
}


class _Command(Command):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # Typer does not export its error for an unknown option
            flag = getattr(error, "option_name", None)
            if flag not in LIBSVM_FLAGS:
                raise
            raise UsageError(f"{flag} is LIBSVM's flag. Here it is {LIBSVM_FLAGS[flag]}.") from None


class _Guarded(Commands):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _exit_codes():  # --help and --install-completion do their work here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _exit_codes(), showing_notices():
            super().invoke(ctx)


app = typer.Typer(
    cls=_Guarded,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"svm {version('svmcli')}")
        raise typer.Exit


@app.callback()
def svm(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train and understand a support vector machine.

      svm train data.csv
      svm evaluate model.joblib test.csv
      svm predict model.joblib new.csv

    `svm COMMAND --help` has examples and options for each command.
    """


@contextmanager
def _exit_codes() -> Iterator[None]:
    try:
        try:
            yield
        except typer.Exit:
            sys.stdout.flush()
            raise
        sys.stdout.flush()
    except SvmError as error:
        _fail(str(error), error.exit_code)
    except MemoryError:
        _fail("Out of memory. Use fewer rows or columns, or train with --memory SIZE.")
    except OSError as error:
        if _is_closed_pipe(error):
            _discard_output()
            raise typer.Exit from None
        _fail(f"{error.filename or 'Reading or writing failed'}: {error.strerror or error}.")


def _is_closed_pipe(error: OSError) -> bool:
    on_windows = os.name == "nt" and error.errno == errno.EINVAL and not error.filename
    return on_windows or isinstance(error, BrokenPipeError)


def _discard_output() -> None:
    """Drop what cannot be written, or Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, code: int = 1) -> None:
    _discard_output()
    say(f"Error: {message}")
    raise typer.Exit(code)


for _command in (train, predict, evaluate, explain, inspect_margin, loss, tune, plot, export):
    _name = _command.__name__.replace("_", "-")
    app.command(_name, cls=_Command)(with_groups(_command))
