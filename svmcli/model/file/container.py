"""The model file: a joblib file of text and bytes only, which cannot run code when loaded."""

import hashlib
import io
import json
import os
import pickle
import pickletools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn

from svmcli.errors import SvmError, UsageError, notices
from svmcli.kernels.definitions import import_kernel
from svmcli.model.file.migration import from_format_1
from svmcli.model.file.model_fields import MODEL, check_model
from svmcli.model.model import Model
from svmcli.runtime.atomic import PathName, check_destination, write_atomically

FORMAT = 2
KIND = "svmcli model"
OPENING_BYTES = 64  # KIND lies within these
# All that a flat dict of text and bytes needs. Others could nest or allocate without bound.
OPCODES = {"PROTO", "FRAME", "EMPTY_DICT", "MARK", "MEMOIZE", "SETITEMS", "STOP"}
OPCODES |= {"SHORT_BINUNICODE", "BINUNICODE", "SHORT_BINBYTES", "BINBYTES", "BINBYTES8"}
MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError)


def check_overwrite(path: PathName, inputs: Iterable[PathName] = ()) -> None:
    """Refuse a place where a model cannot go, or would replace anything but a model."""
    check_destination(path, inputs)
    if os.path.exists(path):
        with open(path, "rb") as file:
            opening = file.read(OPENING_BYTES)
        if opening and not _is_ours(opening):
            raise SvmError(f"{path} exists and is not a model. Name another file with -o.")


def save(model: Model, path: PathName) -> None:
    """Write the model. The file at `path` is whole at every moment."""
    import joblib

    check_overwrite(path)
    written = bytearray()
    header = json.dumps({"format": FORMAT, "model": MODEL.write(model, written)})
    arrays = bytes(written)
    del written  # a large model is about to be held once more, for the check
    try:
        _model_of(json.loads(header), arrays)
    except MALFORMED as error:
        raise SvmError(
            f"This model could not be loaded again ({error}), so it was not saved."
        ) from error
    content = {
        "kind": KIND,
        "sha256": _checksum(header, arrays),
        "header": header,
        "arrays": arrays,
    }
    write_atomically(path, lambda file: joblib.dump(content, file, protocol=4))


def load(path: PathName, kernel: str | None = None) -> Model:
    """Read a model. A custom kernel is imported only if `kernel` names it."""
    try:
        with open(path, "rb") as file:
            opening = file.read(OPENING_BYTES)
            if not _is_ours(opening):
                raise SvmError(f"{path} is not an svm model. `svm train DATA` writes one.")
            content = opening + file.read()
    except OSError as error:
        raise SvmError(
            f"Cannot read the model {path}: {error.strerror}. `svm train DATA` writes one."
        ) from error
    try:
        header, arrays = _open_envelope(content)
        model = _model_of(header, arrays) if header["format"] <= FORMAT else None
    except (*MALFORMED, pickle.UnpicklingError) as error:
        raise SvmError(f"{path} is damaged. Copy it again, or train again.") from error
    if model is None:
        raise SvmError(f"{path} was written by a newer version of svm. Upgrade, or train again.")
    return model if kernel is None else _with_kernel(model, kernel)


class _NoCode(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("a model file holds no code")


def _is_ours(opening: bytes) -> bool:
    return opening.startswith(pickle.PROTO) and KIND.encode() in opening


def _open_envelope(content: bytes) -> tuple[Any, bytes]:
    if not all(opcode.name in OPCODES for opcode, _, _ in pickletools.genops(content)):
        raise ValueError("more than text and bytes")
    envelope = _NoCode(io.BytesIO(content)).load()
    header, arrays = envelope["header"], envelope["arrays"]
    if not isinstance(header, str) or envelope["sha256"] != _checksum(header, arrays):
        raise ValueError("wrong checksum")
    return json.loads(header), arrays


def _model_of(header: Any, arrays: bytes) -> Model:
    if header["format"] == 1:
        from_format_1(header["model"])
    model: Model = MODEL.read(header["model"], arrays)
    check_model(model)
    return model


def _checksum(header: str, arrays: bytes) -> str:
    digest = hashlib.sha256(header.encode())
    digest.update(arrays)
    return digest.hexdigest()


def _with_kernel(model: Model, name: str) -> Model:
    trained = model.settings.kernel
    if not model.settings.custom_kernel:
        if name == trained:
            return model
        raise UsageError(f"This model has the {trained} kernel built in. Leave out --kernel.")
    if ":" not in name:
        raise UsageError(f"This model was trained with --kernel {trained}, not {name}.")
    if name != trained:
        notices.warning(f"The model was trained with {trained}; {name} must be the same function.")
    settings = replace(model.settings, kernel=name)
    machine = replace(model.machine, settings=settings, kernel_function=import_kernel(name))
    return replace(model, machine=machine)
