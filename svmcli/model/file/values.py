"""The kinds of value in a model file: each is written as JSON, and checked when read back.

Arrays go into one run of bytes beside the JSON. A value that is not of its kind raises ValueError,
TypeError or KeyError.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.kernels.features import Array

ARRAY_TYPES = ("<f8", "<i4", "<i8")
LONG_ARRAY, MOST_CELLS = 2**17, 2**32


@dataclass(frozen=True)
class Kind:
    write: Callable[[Any, bytearray], Any]  # appends the value's arrays to the bytes
    read: Callable[[Any, bytes], Any]
    attribute: str | None = None  # its name in the code, where that differs from the file's


def held_as(attribute: str, kind: Kind) -> Kind:
    return replace(kind, attribute=attribute)


def record(build: Callable[..., Any], /, **fields: Kind) -> Kind:
    """An object with these keys in the file, and `build(**attributes)` in the code."""
    attributes = {key: kind.attribute or key for key, kind in fields.items()}

    def write(value: Any, arrays: bytearray) -> Any:
        return {key: fields[key].write(getattr(value, attributes[key]), arrays) for key in fields}

    def read(saved: Any, arrays: bytes) -> Any:
        require("keys", _exactly(dict, saved).keys() == fields.keys())
        return build(**{attributes[key]: fields[key].read(saved[key], arrays) for key in fields})

    return Kind(write, read)


def list_of(kind: Kind) -> Kind:
    return Kind(
        lambda items, arrays: [kind.write(item, arrays) for item in items],
        lambda saved, arrays: tuple(kind.read(item, arrays) for item in _exactly(list, saved)),
    )


def by_name(kind: Kind) -> Kind:
    return Kind(
        lambda items, arrays: {name: kind.write(item, arrays) for name, item in items.items()},
        lambda saved, arrays: {
            name: kind.read(item, arrays) for name, item in _exactly(dict, saved).items()
        },
    )


def optional(kind: Kind, *words: str) -> Kind:
    """Also null, or one of these words."""

    def passing(convert: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def converted(value: Any, arrays: Any) -> Any:
            is_word = isinstance(value, str) and value in words
            return value if value is None or is_word else convert(value, arrays)

        return converted

    return Kind(passing(kind.write), passing(kind.read))


def _plain(kind: type) -> Kind:
    return Kind(lambda value, _: kind(value), lambda saved, _: _exactly(kind, saved))


def _exactly(kind: type, saved: Any) -> Any:
    if type(saved) is not kind:
        raise TypeError(f"{type(saved).__name__} in place of {kind.__name__}")
    return saved


def _write_number(value: float, _: bytearray) -> float | str:
    return "inf" if value == math.inf else float(value)


def _read_number(saved: Any, _: bytes) -> float:
    return float(saved) if type(saved) is int or saved == "inf" else _exactly(float, saved)


def _write_array(array: Array, arrays: bytearray) -> Any:
    kind = "<f8" if array.dtype.kind == "f" else "<i4" if array.itemsize <= 4 else "<i8"
    saved: dict[str, Any] = {"type": kind, "shape": array.shape}
    if array.size > LONG_ARRAY and 10 * np.count_nonzero(array) < array.size:
        positions = np.flatnonzero(array)  # a sparse table's weights may be millions of zeros
        saved["positions"] = _write_array(positions, arrays)
        array = array.ravel()[positions]
    saved["offset"] = len(arrays)
    arrays.extend(np.ascontiguousarray(array, kind).ravel().data)
    return saved


def _read_array(saved: Any, arrays: bytes) -> Array:
    shape = list_of(INTEGER).read(saved["shape"], arrays)
    if saved["type"] not in ARRAY_TYPES or len(shape) not in (1, 2) or min(shape) < 0:
        raise ValueError("unknown kind of array")
    if "positions" not in saved:
        flat = np.frombuffer(arrays, saved["type"], math.prod(shape), saved["offset"])
        return flat.reshape(shape).copy()  # aligned and writable, as compiled code expects
    require("array size", math.prod(shape) <= MOST_CELLS)
    positions = _read_array(saved["positions"], arrays)
    flat = np.zeros(math.prod(shape), saved["type"])
    flat[positions] = np.frombuffer(arrays, saved["type"], len(positions), saved["offset"])
    return flat.reshape(shape)


def _sparse_matrix(data: Array, indices: Array, indptr: Array, shape: tuple[int, ...]) -> Any:
    from scipy.sparse import csr_array

    if indices.dtype.kind != "i" or indptr.dtype.kind != "i" or (np.diff(indptr) < 0).any():
        raise ValueError("bad sparse indices")
    matrix = csr_array((data, indices, indptr), shape, float)
    matrix.check_format(full_check=True)
    return matrix


TEXT, INTEGER, FLAG = _plain(str), _plain(int), _plain(bool)
TEXTS = list_of(TEXT)
NUMBER = Kind(_write_number, _read_number)
ARRAY = Kind(_write_array, _read_array)
SPARSE = record(_sparse_matrix, data=ARRAY, indices=ARRAY, indptr=ARRAY, shape=list_of(INTEGER))


def require(part: str, holds: object) -> None:
    if not holds:
        raise ValueError(f"bad {part}")


def require_numbers(part: str, values: Array, *shape: int) -> None:
    require(part, values.shape == shape and values.dtype.kind == "f" and np.isfinite(values).all())


def require_indices(part: str, values: Array, end: float, *shape: int) -> None:
    require(part, values.shape == shape and values.dtype.kind == "i")
    require(part, ((values >= 0) & (values < end)).all())
