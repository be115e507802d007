"""How our loops are compiled: on first use, cached on disk, and free of the GIL."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event

from svmcli.errors import notices

# Helpers of a compiled loop allocate nothing, so they need not count references to its arrays.
_INLINED: dict[str, Any] = {"error_model": "numpy", "forceinline": True, "_nrt": False}
inlined: Callable[[Callable[..., Any]], Any] = njit(**_INLINED)


def compiled(function: Callable[..., Any]) -> Any:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # no folder to keep a cache in
        notices.warning("No folder can keep compiled code. Set NUMBA_CACHE_DIR to a writable one.")
        return njit(function, **options)


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("svmcli."):
            notices.info("Compiling for this machine: a few seconds, on first use only.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
