"""Dataclasses as JSON values plus one run of array bytes, and back with every type checked."""

import math
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

ARRAY_TYPES = ("<f8", "<i4", "<i8")


def pack(value: Any, arrays: list[Any]) -> Any:
    """Appends the value's arrays to `arrays`; the result refers to them by their offset."""
    if is_dataclass(value):
        return {field.name: pack(getattr(value, field.name), arrays) for field in fields(value)}
    if isinstance(value, np.ndarray):
        kind = "<f8" if value.dtype.kind == "f" else "<i4" if value.itemsize <= 4 else "<i8"
        offset = sum(map(len, arrays))
        arrays.append(value.astype(kind, copy=False).tobytes())
        return {"type": kind, "shape": value.shape, "offset": offset}
    if hasattr(value, "indptr"):
        parts = {name: pack(getattr(value, name), arrays) for name in ("data", "indices", "indptr")}
        return {**parts, "shape": [int(size) for size in value.shape]}
    if isinstance(value, tuple):
        return [item if type(item) is str else pack(item, arrays) for item in value]
    if isinstance(value, dict):
        return {key: pack(item, arrays) for key, item in value.items()}
    if isinstance(value, np.generic):
        value = value.item()
    return "inf" if value == math.inf else value


def unpack(kind: Any, value: Any, arrays: bytes) -> Any:
    """A value of the annotated type `kind`. Raises ValueError, TypeError or KeyError if not."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _first_that_fits(arguments, value, arrays)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        members = _exactly(dict, value).items()
        return kind(**{name: unpack(hints[name], item, arrays) for name, item in members})
    if kind == NDArray[Any]:
        return _array(value, arrays)
    if kind is Any:  # the annotation of a sparse matrix
        return _sparse(value, arrays)
    if origin is tuple:
        return tuple(unpack(arguments[0], item, arrays) for item in _exactly(list, value))
    if origin is dict:
        members = _exactly(dict, value).items()
        return {key: unpack(arguments[1], item, arrays) for key, item in members}
    if origin is Literal:
        return arguments[arguments.index(value)]
    if kind is float and (type(value) is int or value == "inf"):
        return float(value)
    return _exactly(kind, value)


def _first_that_fits(kinds: tuple[Any, ...], value: Any, arrays: bytes) -> Any:
    if value is None and NoneType in kinds:
        return None
    for kind in kinds[:-1]:
        try:
            return unpack(kind, value, arrays)
        except (TypeError, ValueError):
            continue
    return unpack(kinds[-1], value, arrays)


def _exactly(kind: Any, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError(f"{type(value).__name__} in place of {kind}")
    return value


def _array(value: Any, arrays: bytes) -> Any:
    shape = unpack(tuple[int, ...], value["shape"], arrays)
    if value["type"] not in ARRAY_TYPES or len(shape) not in (1, 2) or min(shape) < 0:
        raise ValueError("unknown kind of array")
    flat = np.frombuffer(arrays, value["type"], math.prod(shape), value["offset"])
    return flat.reshape(shape).copy()  # aligned and writable, as compiled code expects


def _sparse(value: Any, arrays: bytes) -> Any:
    from scipy.sparse import csr_array

    data, indices, starts = (_array(value[name], arrays) for name in ("data", "indices", "indptr"))
    if indices.dtype.kind != "i" or starts.dtype.kind != "i" or (np.diff(starts) < 0).any():
        raise ValueError("bad sparse indices")
    shape = unpack(tuple[int, ...], value["shape"], arrays)
    matrix = csr_array((data, indices, starts), shape, float)
    matrix.check_format(full_check=True)
    return matrix
