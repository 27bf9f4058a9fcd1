"""From the lowered functions to a target's object files: C entry points, optimisation and machine code."""

from collections.abc import Iterator

import llvmlite.binding as llvm
from llvmlite import ir

from softgate.components.native.interface import EXPORTED, HOT, Function
from softgate.components.native.lowering import SELF_CONTAINED, body_of
from softgate.components.native.targets import Level, Target, processor_level_ir
from softgate.edge.model.dense import define_layer

_ATTRIBUTES = f"nounwind {SELF_CONTAINED}"


def _c_type(kind: str, target: Target) -> str:
    return {"pointer": "ptr", "size": f"i{target.pointer_bits}", "int": "i32", "word": "i64"}.get(kind, kind)


def _widened(kind: str, target: Target) -> str:
    """The instruction that makes it what Numba takes."""
    if kind in ("pointer", "int"):
        return "ptrtoint" if kind == "pointer" else "sext"
    return "zext" if _c_type(kind, target) == "i32" else "bitcast"


def _parameters(function: Function, target: Target) -> str:
    return ", ".join(f"{_c_type(kind, target)} %a{i}" for i, kind in enumerate(function.takes.split()))


def _entry(symbol: str, name: str, function: Function, target: Target) -> str:
    """Numba returns a result through a pointer, and a status. No kernel raises, unless it is built to check bounds."""
    takes, returns = function.takes.split(), _c_type(function.returns, target)
    own = ["double" if kind == "double" else "i64" for kind in takes]
    result = "double" if returns == "double" else "i64"
    narrowed = {"ptr": "inttoptr", "i32": "trunc"}.get(returns, "bitcast")
    lines = [
        f"declare i32 @{body_of(name)}(ptr, ptr, {', '.join(own)})",
        f"define {'hidden' if name.startswith('softgate.') else ''} {returns} @{symbol}",
        f"({_parameters(function, target)}) {_ATTRIBUTES} {{",
        "%result = alloca i64",
        "%error = alloca ptr",
        *(
            f"%b{i} = {_widened(kind, target)} {_c_type(kind, target)} %a{i} to {own[i]}"
            for i, kind in enumerate(takes)
        ),
        f"%status = call i32 @{body_of(name)}(ptr %result, ptr %error, ",
        ", ".join(f"{kind} %b{i}" for i, kind in enumerate(own)) + ")",
        "%raised = icmp sgt i32 %status, 0",
        "br i1 %raised, label %stop, label %done",
        "stop:\ncall void @llvm.trap()\nunreachable\ndone:",
    ]
    if returns == "void":
        return "\n".join([*lines, "ret void\n}"])
    tail = [f"%wide = load {result}, ptr %result", f"%value = {narrowed} {result} %wide to {returns}"]
    return "\n".join([*lines, *tail, f"ret {returns} %value\n}}"])


def _symbol(name: str, level: int) -> str:
    return f"softgate_{name}_level_{level}"


def _dispatcher(name: str, target: Target) -> str:
    """A gate's first word is its level."""
    parameters, levels = _parameters(HOT[name], target), range(len(target.levels))
    cases = " ".join(f"i64 {level}, label %level{level}" for level in levels)
    return "\n".join(
        [
            *(f"declare hidden void @{_symbol(name, level)}({parameters})" for level in levels),
            f"define void @softgate.{name}({parameters}) {_ATTRIBUTES} {{",
            "%gate = inttoptr i64 %a0 to ptr\n%level = load i64, ptr %gate",
            f"switch i64 %level, label %level0 [{cases}]",
            *(f"level{at}:\ncall void @{_symbol(name, at)}({parameters})\nret void" for at in levels),
            "}",
        ]
    )


def machine_for(target: Target, level: Level) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=level.cpu,
        features=level.features,
        opt=3,
        reloc="static" if target.is_microcontroller else "pic",
        codemodel="small",
    )


def _optimised(
    bitcode: bytes, parts: list[str], kept: list[str], target: Target, level: Level, quick: bool
) -> llvm.ModuleRef:
    machine, module = machine_for(target, level), llvm.parse_bitcode(bitcode)
    if target.is_microcontroller:  # a kernel with several callers is kept once
        module = llvm.parse_assembly(str(module).replace("alwaysinline", ""))
    pointer = (
        f"define i64 @softgate.pointer_bytes() alwaysinline nounwind {{ ret i64 {target.pointer_bits // 8} }}"
    )
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    layers = ir.Module()
    for copies in (1, 2):
        define_layer(layers, copies, level.lanes).attributes.add("nounwind")
    for text in (*parts, pointer, str(layers)):
        part = llvm.parse_assembly(f"{text}\ndeclare void @llvm.trap()")
        part.triple, part.data_layout = module.triple, module.data_layout
        module.link_in(part)
    for each in (*module.functions, *module.global_variables):
        if not each.is_declaration and each.name not in kept:
            each.linkage = llvm.Linkage.internal
    for each in module.functions if target.is_microcontroller else ():
        if not each.is_declaration and not each.name.startswith("softgate.dense"):
            each.add_function_attribute("optsize")
            each.add_function_attribute("minsize")
    tuning = llvm.create_pipeline_tuning_options(speed_level=3 if quick else 2)
    tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = quick
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    module.verify()
    return module


def modules_for(bitcode: bytes, target: Target) -> Iterator[tuple[str, Level, llvm.ModuleRef]]:
    """Each object's name, the level that it is for, and its optimised code."""
    symbols = [f"softgate_{name}" for name in EXPORTED]
    common = [
        _entry(symbol, symbol, each, target) for symbol, each in zip(symbols, EXPORTED.values(), strict=True)
    ]
    common += [processor_level_ir(target), *(_dispatcher(name, target) for name in HOT)]
    hot = [{_symbol(name, at): name for name in HOT} for at in range(len(target.levels))]
    entries = [
        [_entry(symbol, f"softgate.{name}", HOT[name], target) for symbol, name in own.items()] for own in hot
    ]
    if target.is_microcontroller:  # in one object, what both need lies in flash once
        common += entries.pop()
    yield "softgate", target.levels[0], _optimised(bitcode, common, symbols, target, target.levels[0], False)
    for at, (level, own, parts) in enumerate(zip(target.levels, hot, entries, strict=False)):
        yield f"level_{at}", level, _optimised(bitcode, parts, list(own), target, level, True)
