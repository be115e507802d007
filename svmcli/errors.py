"""What can go wrong, and the channel for what is merely worth saying."""

import logging
import shlex
from dataclasses import dataclass

# `info` says what was decided for the user; `warning` says what they should look into.
notices = logging.getLogger("svmcli")


class SvmError(ValueError):
    """Bad data, a bad model file or a failed write. The message says what to do."""

    exit_code = 1


class UsageError(SvmError):
    """Options that are out of range or cannot go together."""

    exit_code = 2


class TooLargeError(SvmError):
    """A job that would not fit in the memory allowed."""


@dataclass(frozen=True)
class Witness:
    """One of the rows whose weighted class means coincide."""

    row: int
    label: str
    weight: float


class NotSeparableError(SvmError):
    """No hard margin exists. The witness is empty if one might, but below rounding."""

    exit_code = 3

    def __init__(self, message: str, witness: tuple[Witness, ...] = ()) -> None:
        super().__init__(message)
        self.witness = witness


def missing_extra(purpose: str, package: str) -> SvmError:
    return SvmError(
        f"{purpose} needs {package}. Install it with: pip install {shlex.quote(package)}"
    )
