"""The C library under AddressSanitizer and UBSan, on x86-64.

It needs a Clang whose LLVM is no older than llvmlite's, such as Debian's clang-22 with libclang-rt-22-dev. CLANG names
it. The library is no C, and all its arrays lie in two blocks, so two things are added that the sanitizers alone would
miss: every index is checked against its own array, and each operation whose result can be undefined is also done in C.
"""

import os
import re
import subprocess
from pathlib import Path

import llvmlite.binding as llvm

from softgate.components.native.library import lowered
from softgate.components.native.objects import modules_for
from softgate.components.native.targets import X86_64
from tests.components.native.players import PROGRAMS

CLANG = os.environ.get("CLANG", "clang-22")
_HEADER = Path(__file__).parents[1] / "components/native/files"
_OPERATIONS = {"add nsw": "+", "sub nsw": "-", "mul nsw": "*", "sdiv": "/", "srem": "%", "ashr": ">>"}
_IN_C = "".join(
    f"void ub_{name.split()[0]}(long a, long b) {{ volatile long c = a {sign} b; }}\n"
    for name, sign in _OPERATIONS.items()
) + "".join(f"void ub_{kind}({kind} a) {{ volatile long c = (long)a; }}\n" for kind in ("double", "float"))


def _with_checks(text: str) -> str:
    for name in _OPERATIONS:
        call = f"call void @ub_{name.split()[0]}(i64 \\1, i64 \\2)"
        text = re.sub(rf"(?m)^  \S+ = {name} i64 (\S+), ([^\s,]+).*", f"  {call}\n\\g<0>", text)
    text = re.sub(
        r"(?m)^  \S+ = fptosi (double|float) (\S+) to i64.*", "  call void @ub_\\1(\\1 \\2)\n\\g<0>", text
    )
    declared = [f"declare void @ub_{name.split()[0]}(i64, i64)" for name in _OPERATIONS]
    return "\n".join([text, *declared, "declare void @ub_double(double)", "declare void @ub_float(float)"])


def build_sanitized(program: str, folder: Path) -> Path:
    fuzzer = ",fuzzer" if program == "fuzz" else ""
    flags = [
        "-O2",
        "-g",
        "-fsanitize=address,undefined,float-cast-overflow" + fuzzer,
        "-fno-sanitize-recover=all",
    ]
    flags += ["-fno-sanitize-coverage=trace-cmp"] * bool(fuzzer)  # an input is no copy of what is compared
    (folder / "ub.c").write_text(_IN_C)
    module = llvm.parse_assembly(_with_checks(str(llvm.parse_bitcode(lowered(check_bounds=True)))))
    for each in module.functions:
        if not each.is_declaration:
            each.add_function_attribute("sanitize_address")
    sources = [folder / "ub.c", PROGRAMS / f"{program}.c"]
    for name, _, own in modules_for(module.as_bitcode(), X86_64._replace(levels=X86_64.levels[1:2])):
        for each in own.functions:
            if each.name.startswith("softgate.dense"):
                each.add_function_attribute("sanitize_address")
        sources.append(folder / f"{name}.bc")
        sources[-1].write_bytes(own.as_bitcode())
    out = folder / program
    subprocess.run(
        [
            CLANG,
            *flags,
            "-march=x86-64-v3",
            "-Wno-override-module",
            "-I",
            _HEADER,
            *sources,
            "-lm",
            "-o",
            out,
        ],
        check=True,
    )
    return out
