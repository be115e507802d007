"""Notices and errors, on standard error."""

import logging
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

from svmcli.errors import notices


def printable(text: str) -> str:
    """The text with control characters spelt out, so that a terminal cannot act on them."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(message: str) -> None:
    lines = [printable(line) for line in message.split("\n")]
    if sys.stderr.isatty():
        wrapper = textwrap.TextWrapper(
            shutil.get_terminal_size().columns,
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines = [wrapper.fill(line) for line in lines]
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def say_if_waiting(data: str | None) -> None:
    if data == "-" and sys.stdin.isatty():
        say("Reading from the terminal: type a header line, then rows. Ctrl-D ends.")


class _Once(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message not in self.said:
            self.said.add(message)
            say(f"Warning: {message}" if record.levelno >= logging.WARNING else message)


@contextmanager
def showing_notices() -> Iterator[None]:
    handler, level = _Once(), notices.level
    notices.addHandler(handler)
    notices.setLevel(logging.INFO)
    try:
        yield
    finally:
        notices.removeHandler(handler)
        notices.setLevel(level)
