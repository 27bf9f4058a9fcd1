"""How the scenes' kernels are compiled. They let other threads run."""

from softgate.edge.jit import Function, cached_njit

_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def compiled(function: Function) -> Function:
    return cached_njit(function, nogil=True, error_model="numpy", fastmath=_FAST_MATH)
