"""The library's functions as LLVM IR that is tied to no processor.

    python -m softgate.components.native.lowering OUT

Numba optimises each function for this machine as soon as it is lowered. This takes the functions before that, which
leaves Numba unable to run any, and so needs a process of its own with an empty cache.
"""

import re
import sys
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core import cgutils, codegen

from softgate.components.native.interface import EXPORTED, HOT, Function

SELF_CONTAINED = (
    '"no-builtin-memset" "no-builtin-memcpy" "no-builtin-memmove" "no-builtin-strlen" "no-builtin-wcslen"'
)
"""Or LLVM would turn loops into calls to the C library."""
_RARE = re.compile(
    r"_take_frame|_end_block|_follow_rotations|advance_blind|catch_up|alarms5reset|alarms6report|stepping5_skip|loading7lay_out"
)


def body_of(name: str) -> str:
    return f"body.{name}"


def _lower(function: Function) -> str:
    """Returns the name that Numba gives it."""
    kinds = {"double": types.float64, "void": types.void}
    returns, *takes = (kinds.get(each, types.int64) for each in (function.returns, *function.takes.split()))
    options: Any = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(returns(*takes), error_model="numpy", **options)(function.code)
    return compiled.overloads[tuple(takes)].fndesc.mangled_name


def lower_library() -> llvm.ModuleRef:
    whole = llvm.parse_assembly("")

    def collect(library: Any, source: Any) -> None:
        text = cgutils.normalize_ir_text(str(source)).replace("\n{\n", f" nounwind {SELF_CONTAINED}\n{{\n")
        module = llvm.parse_assembly(text)
        for each in (*module.functions, *module.global_variables):
            if not each.is_declaration and each.linkage in (llvm.Linkage.external, llvm.Linkage.linkonce_odr):
                each.linkage = llvm.Linkage.weak_odr
        whole.link_in(module)

    numbas: Any = codegen
    numbas.JITCodeLibrary.add_ir_module = collect
    numbas.JITCodeLibrary.finalize = lambda library: setattr(library, "_finalized", True)
    numbas.JITCPUCodegen.set_env = lambda *_: None
    functions = {f"softgate_{name}": each for name, each in EXPORTED.items()}
    functions |= {f"softgate.{name}": each for name, each in HOT.items()}
    for name, lowered in {name: _lower(each) for name, each in functions.items()}.items():
        whole.get_function(lowered).name = body_of(name)
    for each in whole.functions:
        if _RARE.search(each.name):
            each.add_function_attribute("noinline")
    return whole


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(lower_library().as_bitcode())
