import contextlib
import json
import random
import struct
from pathlib import Path

import pytest
from spirv.assembler import HEADING, assemble, kernel

import ndrange as nd
from ndrange.compiler.link import link_library
from ndrange.frontends.spirv import read_module
from ndrange.frontends.spirv.listing import CAPABILITIES
from ndrange.ir import spirv_numbers as numbers
from ndrange.ir.verify import verify

GOOD = kernel("%y = IAdd %int %x %1")
COPY = "%y = CopyObject %int %x"
GRAMMARS = Path("/usr/include/spirv/unified1")

DOUBLING = "%t0 = TypeStruct %int;" + "".join(f"%t{n + 1} = TypeStruct %t{n} %t{n};" for n in range(30))
DEEP = "%t0 = TypeStruct %int;" + "".join(f"%t{n + 1} = TypeStruct %t{n};" for n in range(70))
WIDE = "%n = Constant %int 30000; %wide = TypeArray %int %n; %zero = ConstantNull %wide"

REFUSED = {
    "is empty": b"",
    "this is not SPIR-V: it starts with b'junk!'": b"junk!",
    "truncated: its 7 bytes": GOOD[:7],
    "truncated: it has no `OpMemoryModel`": GOOD[:20],
    "truncated: it ends inside `OpStore`": GOOD[:-12],
    "truncated: it ends inside a function": GOOD[:-4],
    "has a length of zero": GOOD + bytes(4),
    "version 2.0; versions 1.0 to 1.6": GOOD[:4] + struct.pack("<I", 0x20000) + GOOD[8:],
    "more than 64 MiB": GOOD.ljust(65 << 20),
    "has no kernel, and exports nothing": assemble(HEADING),
    "the capability `ImageBasic` is not supported": kernel(COPY, "Capability ImageBasic"),
    "the capability `Shader` is not supported": assemble("Capability Shader"),
    "the capability `9999` is not supported": assemble("Capability 9999"),
    "`Physical32 OpenCL`": assemble("MemoryModel Physical32 OpenCL"),
    "the instruction set `GLSL.std.450`": kernel(COPY, '%glsl = ExtInstImport "GLSL.std.450"'),
    "the instruction `OpTypeSampler` is not supported": kernel(COPY, "%s = TypeSampler"),
    "(?s)k.cl:7:3: error: the instruction `OpKill` is not": kernel("Line %file 7 3; Kill", '%file = String "k.cl"'),
    "the instruction opcode 9999": kernel("9999"),
    "the execution mode `Initializer`": kernel(COPY, "ExecutionMode %k Initializer"),
    "an integer of 24 bits": kernel(COPY, "%odd = TypeInt 24 0"),
    r"the name `math.exp\(f4\)`": kernel(COPY, 'Decorate %f LinkageAttributes "math.exp(f4)" Import'),
    "`OpIAdd` at byte 0x.*: it has too few operands": kernel("%y = IAdd %int %x"),
    "is not a value": kernel("%y = IAdd %int %x %nothing"),
    "result's type does not suit": kernel("%y = IAdd %float %x %x"),
    "operand 0 should be float": kernel("%y = FAdd %int %x %x"),
    "needs operands of kind float": kernel("%y = ExtInst %int %std exp %x"),
    "does not dominate": kernel(
        "%c = IEqual %bool %x %1; BranchConditional %c %a %b; %a = Label; %y = Not %int %x; Branch %b; %b = Label"
    ),
    "a value of more than 32768 members": kernel("%u = Undef %t30", DOUBLING),
    "nests over 64 deep": kernel(COPY, DEEP),
    "over 4,000,000 scalars": kernel("%c = CopyObject %wide %zero;" * 200, WIDE),
}


@pytest.mark.parametrize("message", REFUSED)
def test_the_cause_is_named(message):
    with pytest.raises(nd.CompileError, match=message):
        nd.Program.from_il(REFUSED[message])


def test_every_truncation_is_refused():
    for length in range(len(GOOD)):
        with pytest.raises(nd.CompileError, match=r"is (empty|truncated)"):
            read_module(GOOD[:length])


def mutate(module, generator):
    words = list(struct.unpack(f"<{len(module) // 4}I", module))
    place = generator.randrange(len(words))
    choices = [generator.choice(words), words[place] ^ 1 << generator.randrange(8), generator.randrange(80), 2**32 - 1]
    words[place] = generator.choice(choices)
    return struct.pack(f"<{len(words)}I", *words)


def test_a_damaged_module_is_refused_or_valid():
    module, generator, refused = (Path(__file__).parent / "modules/features_O0.spv").read_bytes(), random.Random(3), 0
    for _ in range(60):
        try:
            read = read_module(mutate(module, generator))
        except nd.CompileError:
            refused += 1
        else:
            verify(read)
    assert 10 < refused < 60


def test_every_function_of_opencl_std_is_in_the_library():
    declarations = "%float4 = TypeVector %float 4; %int4 = TypeVector %int 4; %f = Undef %float4; %i = Undef %int4"
    declarations += "; %short = TypeInt 16 0; %short4 = TypeVector %short 4; %s = Undef %short4"
    operands = [
        "%f",
        "%i",
        "%f %f",
        "%i %i",
        "%f %i",
        "%s %s",
        "%f %f %f",
        "%i %i %i",
        "%f %f %i",
        "%f %out",
        "%f %f %out",
    ]
    for name in numbers.OPENCL_STD.values():
        modules = []
        for call in (f"{type} %std {name} {given}" for type in ("%float4", "%int4", "%float") for given in operands):
            with contextlib.suppress(nd.CompileError):
                modules = modules or [read_module(kernel(f"%r = ExtInst {call}; {COPY}", declarations))]
        assert modules or name.startswith(("vload", "vstore", "printf", "prefetch")), name
        for module in modules:
            link_library(module)
            verify(module)


@pytest.mark.skipif(not GRAMMARS.exists(), reason="needs Debian's spirv-headers")
def test_our_numbers_are_those_of_the_grammar():
    core, std = (
        json.loads((GRAMMARS / f"{name}.grammar.json").read_text()) for name in ("spirv.core", "extinst.opencl.std.100")
    )
    kinds = {kind["kind"]: kind.get("enumerants") for kind in core["operand_kinds"]}
    tables = {
        "Capability": numbers.CAPABILITIES, "Decoration": numbers.DECORATIONS, "BuiltIn": numbers.BUILT_INS,
        "ExecutionMode": numbers.EXECUTION_MODES, "StorageClass": numbers.STORAGE_CLASSES, "Scope": numbers.SCOPES,
        "FunctionParameterAttribute": numbers.PARAMETER_ATTRIBUTES, "LinkageType": numbers.LINKAGE_TYPES,
        "FPRoundingMode": numbers.ROUNDING_MODES, "GroupOperation": numbers.GROUP_OPERATIONS,
        "AddressingModel": numbers.ADDRESSING_MODELS, "MemoryModel": numbers.MEMORY_MODELS,
    }  # fmt: skip
    pairs = [(table, kinds[kind], "value", "enumerant") for kind, table in tables.items()]
    pairs += [
        (table, grammar["instructions"], "opcode", "opname")
        for table, grammar in ((numbers.OPCODES, core), (numbers.OPENCL_STD, std))
    ]
    for table, rows, number, name in pairs:
        spellings = {(row[number], each) for row in rows for each in (row[name], *row.get("aliases", ()))}
        prefix = "Op" if table is numbers.OPCODES else ""
        assert {(number, prefix + name) for number, name in table.items()} <= spellings
    assert numbers.CAPABILITIES.numbers.keys() >= CAPABILITIES
