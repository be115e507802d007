"""How our loops are compiled: on first use, cached on disk, and free of the GIL."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import njit
from numba.core import caching, event, serialize
from numba.core.runtime import rtsys

from svmcli.errors import SvmError, notices
from svmcli.runtime.atomic import write_atomically

# Our loops allocate nothing, so they need not count references to arrays. That counting, and
# entry points that nothing calls, would be half of the time that compiling takes.
_LEAN: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inlined(function: Callable[..., Any], **options: Any) -> Any:
    """A helper of compiled loops, which Python cannot call."""
    options |= {"forceinline": True, "no_cpython_wrapper": True}
    return njit(function, **_LEAN, **options)


def compiled(function: Callable[..., Any]) -> Any:
    loop: Any = njit(function, nogil=True, **_LEAN)
    try:
        loop._cache = _CheckedCache(function)
    except RuntimeError:  # no folder to keep a cache in
        notices.warning("No folder can keep compiled code. Set NUMBA_CACHE_DIR to a writable one.")
    return loop


class _CheckedCache(caching.FunctionCache):
    """A file for each signature, which starts with a checksum of its code and of our sources.

    Numba's own files are trusted even when damaged, or when a callee in another file has changed.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._file(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, _, code = content.partition(b"\n")
        if checksum != _checksum(code):
            return None
        # Numba would load its whole compiler here, which takes longer than most fits.
        rtsys.initialize(context)
        return self._impl.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not self._impl.check_cachable(result):
            return
        code = serialize.dumps(self._impl.reduce(result))
        content = _checksum(code) + b"\n" + code
        with suppress(SvmError):  # on a full disk, the next run compiles again
            write_atomically(self._file(signature, result.codegen), lambda f: f.write(content))

    def _file(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        return Path(self.cache_path, f"{self._impl.filename_base}.{variant[:16]}.nbc")


def _checksum(code: bytes) -> bytes:
    return hashlib.sha256(_sources() + code).hexdigest().encode()


@cache
def _sources() -> bytes:
    """A digest of Numba's version, this folder, and every other file of ours that is compiled."""
    digest = hashlib.sha256(numba.__version__.encode())
    here = Path(__file__).parent
    for file in sorted(here.parent.rglob("*.py")):
        text = file.read_bytes()
        if file.parent == here or b"kernels.jit import" in text:
            digest.update(text)
    return digest.digest()


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("svmcli."):
            message = "Compiling for this machine: a few seconds, on first use only."
            notices.info(message, extra={"always": True})

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
