"""How the runtime's kernels are compiled, cached and called."""

import hashlib
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import DTypeLike, NDArray

from softgate.edge.imports import imported_names

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=tuple[NDArray[Any], ...])

_CACHE_LINE = 64  # bytes

# These let sums vectorise. "nnan" and "ninf" stay off: they would let the compiler drop the checks on readings.
_FAST_MATH = {"reassoc", "contract", "nsz"}


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "big")


class _CheckedFiles(IndexDataCacheFile):
    """Cache files with a checksum, since damaged machine code still unpickles and then kills the process."""

    def _dump(self, obj: Any) -> bytes:
        data: bytes = super()._dump(obj)
        return data + _checksum(data)

    def _load_data(self, name: str) -> Any:
        data = Path(self._data_path(name)).read_bytes()
        if _checksum(data[:-4]) != data[-4:]:
            raise ValueError(f"{name} is damaged")
        return pickle.loads(data)


class _MendingCache(FunctionCache):
    """Discards files that a power cut or a full disk has damaged. Numba's own cache would raise at every start."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # the kernel is compiled, and only the next start loses time
            super().save_overload(sig, data)


@cache
def source_digest(module: str) -> str:
    """Of a loaded module's source, and of every module of Softgate that it imports, however indirectly."""
    file = getattr(sys.modules.get(module), "__file__", None)
    source = Path(file).read_text(encoding="utf-8") if file else ""
    imported = sorted(imported_names(source, lazy=False) & sys.modules.keys() - {module})
    return hashlib.sha256("".join([source, *map(source_digest, imported)]).encode()).hexdigest()


def cached_njit(function: Function, **options: Any) -> Function:
    """`numba.njit(cache=True)`, with a cache that recovers from damage and is never stale."""
    # Numba keys its cache on a function's own file, so a kernel would outlive a change to another file's kernel or
    # constant. A digest of all that it can reach, in its cached name, closes that gap.
    function.__qualname__ += f"_{source_digest(function.__module__)[:8]}"
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # nowhere to write a cache, as on a read-only root file system
        compiled._cache = _MendingCache(function)
    return cast(Function, compiled)


def _compile(function: Function, **options: Any) -> Function:
    return cached_njit(function, error_model="numpy", fastmath=_FAST_MATH, no_cfunc_wrapper=True, **options)


def kernel(function: Function) -> Function:
    """Compile a step of the cycle. It cannot allocate, and so pays for no reference counting.

    Only compiled code may call it: a wrapper for Python would take longer to compile than the kernel does.
    """
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def routine(function: Function) -> Function:
    """A kernel that is too large to be compiled again into each of its callers."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def driver(function: Function) -> Function:
    """Compile a function that Python calls, and that calls kernels."""
    return _compile(function)


def long_driver(function: Function) -> Function:
    """A driver that releases the GIL. A control loop must not call one, since it may have to wait to get it back."""
    return _compile(function, nogil=True)


def handle_driver(function: Function) -> Function:
    """A driver over a `Handle`. It cannot allocate, or it would count a reference to every array in the record."""
    return _compile(function, _nrt=False)


def long_handle_driver(function: Function) -> Function:
    """The same, releasing the GIL as a `long_driver` does."""
    return _compile(function, _nrt=False, nogil=True)


def shared(function: Function) -> Function:
    """A rare step that Python runs as it stands, and that is compiled only into the native library."""
    return register_jitable(_nrt=False, error_model="numpy")(function)


def emitted(define: Callable[..., Any]) -> Callable[..., Any]:
    """A step that is written in LLVM IR. `define` takes its arguments' types, and its callers give their values."""
    return intrinsic(define)


def assign(target: NDArray[Any], source: NDArray[Any]) -> None:
    """`target[:] = source` for a shared step, on one axis. Numba's own may allocate."""
    target[:] = source


@overload(assign, jit_options={"_nrt": False})  # type: ignore[typeddict-unknown-key]
def _assign_in_a_loop(target: Any, source: Any) -> Callable[..., None]:
    def loop(target: Any, source: Any) -> None:
        for i in range(len(target)):
            target[i] = source[i]

    return loop


def aligned(record: Record) -> Record:
    """A copy whose arrays each begin at a cache line, so that no vector load spans two."""

    def placed(array: NDArray[Any]) -> NDArray[Any]:
        room = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
        own = room[-room.ctypes.data % _CACHE_LINE :][: array.nbytes].view(array.dtype).reshape(array.shape)
        own[...] = array
        return own

    return type(record)(*map(placed, record))


def plain(array: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """The array in the one layout that kernels take, C-contiguous and writable. Any other makes Numba recompile."""
    return np.require(array, dtype, ["C", "W", "A"])
