"""The processors that the library is built for, and the code that differs between them."""

import platform
from typing import NamedTuple

from softgate.edge.errors import InputError


class Level(NamedTuple):
    """The step and the forecast are built for each level of a target. `softgate_open` picks one."""

    cpu: str
    lanes: int
    """Floats in a vector."""
    features: str = ""


class Target(NamedTuple):
    triple: str
    levels: tuple[Level, ...]
    """The plainest first."""
    pointer_bits: int = 64

    @property
    def is_microcontroller(self) -> bool:
        return self.pointer_bits == 32


_NO_GATHERS = (
    "+prefer-no-gather,+prefer-no-scatter"  # over a handful of sensors, they are slower than plain loads
)
X86_64 = Target(
    "x86_64-unknown-linux-gnu",
    (
        Level("x86-64", 4),
        Level("x86-64-v3", 8, _NO_GATHERS),
        Level("x86-64-v4", 16, f"-prefer-256-bit,{_NO_GATHERS}"),
    ),
)
AARCH64 = Target("aarch64-unknown-linux-gnu", (Level("generic", 4, "+neon"),))
CORTEX_M7 = Target("thumbv7em-unknown-none-eabihf", (Level("cortex-m7", 1),), 32)


def find_target(triple: str | None) -> Target:
    """By a triple in any usual spelling. None stands for this machine."""
    given = triple or f"{platform.machine()}-{platform.system()}"
    processor, *system = given.lower().replace("x86-64", "x86_64").split("-")
    if not set(system) - {"unknown", "pc", "none", "linux", "gnu", "musl", "elf"}:
        if processor in ("x86_64", "amd64"):
            return X86_64
        if processor in ("aarch64", "arm64"):
            return AARCH64
    bare = not set(system) - {"unknown", "none", "eabi", "eabihf"}
    if given.lower() == "cortex-m7" or (
        processor in ("thumbv7em", "armv7em", "arm") and "none" in system and bare
    ):
        return CORTEX_M7
    raise InputError(
        f"The library cannot be built for {given}. With --target, name one of {X86_64.triple}, {AARCH64.triple} "
        f"and {CORTEX_M7.triple} (a Cortex-M7)."
    )


# Machine code, since LLVM's assembler is at hand only for the machine that exports.
_CPUID = bytes.fromhex(
    "53"  # push rbx
    "89f8"  # mov eax, edi
    "31c9"  # xor ecx, ecx
    "0fa2"  # cpuid
    "8906 895e04 894e08"  # store eax, ebx and ecx at rsi
    "5b c3"  # pop rbx; ret
)


def _bits(*places: int) -> int:
    return sum(1 << place for place in places)


def _all_set(name: str, value: str, mask: int) -> str:
    return f"%{name}.masked = and i64 {value}, {mask}\n%{name} = icmp eq i64 %{name}.masked, {mask}"


def _asked(name: str, leaf: int, register: int) -> str:
    return f"""call void @softgate.cpuid(i32 {leaf}, ptr %registers)
%{name}.at = getelementptr i32, ptr %registers, i32 {register}
%{name}.low = load i32, ptr %{name}.at
%{name} = zext i32 %{name}.low to i64"""


def processor_level_ir(target: Target) -> str:
    """On x86-64, the highest level that both the processor and the operating system support."""
    if len(target.levels) == 1:
        return "define i64 @softgate.processor_level() nounwind { ret i64 0 }"
    code = ", ".join(f"i8 {byte}" for byte in _CPUID)
    return f"""
define internal void @softgate.cpuid(i32, ptr) naked noinline optnone nounwind prologue [{len(_CPUID)} x i8] [{code}] {{
unreachable
}}
declare i64 @llvm.x86.xgetbv(i32)
define i64 @softgate.processor_level() noinline nounwind "target-features"="+xsave" {{
%registers = alloca [3 x i32]
{_asked("leaves", 0, 0)}
{_asked("first", 1, 2)}
{_all_set("avx", "%first", _bits(0, 9, 12, 13, 19, 20, 22, 23, 27, 28, 29))} ; SSE3 to SSE4.2, FMA, OSXSAVE, AVX
%seventh.known = icmp uge i64 %leaves, 7
%worth = and i1 %avx, %seventh.known
br i1 %worth, label %further, label %plain
plain:
ret i64 0
further:
{_asked("seventh", 7, 1)}
{_asked("extended", 0x80000001 - (1 << 32), 2)}
%saved = call i64 @llvm.x86.xgetbv(i32 0)
{_all_set("avx2", "%seventh", _bits(3, 5, 8))}
{_all_set("lzcnt", "%extended", _bits(5))}
{_all_set("ymm", "%saved", _bits(1, 2))}
{_all_set("avx512", "%seventh", _bits(16, 17, 28, 30, 31))}
{_all_set("zmm", "%saved", _bits(5, 6, 7))}
%v3.known = and i1 %avx2, %lzcnt
%v3 = and i1 %v3.known, %ymm
%v4 = and i1 %avx512, %zmm
%high = select i1 %v4, i64 2, i64 1
%level = select i1 %v3, i64 %high, i64 0
ret i64 %level
}}"""
