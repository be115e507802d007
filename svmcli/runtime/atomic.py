"""Writing a file so that it is either whole or as it was before."""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from svmcli.errors import SvmError

PathName = str | os.PathLike[str]


def check_destination(path: PathName, inputs: Iterable[PathName] = ()) -> None:
    """Refuse, before any work, a path that cannot be written or is one of the inputs."""
    target = Path(os.path.realpath(path))
    if target.exists():
        if not target.is_file():
            raise SvmError(f"{path} is not a regular file. Name a file with -o.")
        if any(os.path.exists(source) and target.samefile(source) for source in inputs):
            raise SvmError(f"{path} is also the input. Name another file with -o.")
        if not os.access(target, os.W_OK):
            raise SvmError(f"{path} is read-only. Name another file with -o.")
    if not target.parent.is_dir():
        raise SvmError(f"The folder of {path} does not exist. Create it, or change -o.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise SvmError(f"The folder of {path} is read-only. Name another place with -o.")


def write_atomically(path: PathName, write: Callable[[BinaryIO], object]) -> None:
    """Let `write` fill a temporary file, which then takes the place of `path`."""
    check_destination(path)
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".svm-{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise SvmError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file there is intact."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)
