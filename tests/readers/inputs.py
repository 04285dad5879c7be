"""Random inputs for each reader. A function takes a `random.Random`, and returns a call that makes a `Program`.

Bytes changed blindly hardly get past a header, so these change whole operands, or make up instructions.
"""

import functools
import hashlib
import re
import struct

from spirv.assembler import kernel

import ndrange as nd
from ndrange.compiler import binary
from ndrange.compiler.cached import Unit
from ndrange.errors import CompileError, InternalError
from ndrange.frontends import clang, llvm
from ndrange.frontends.clang.cuda import instructions
from ndrange.frontends.spirv import scope
from ndrange.ir import abi, ops
from ndrange.ir import spirv_numbers as numbers
from ndrange.ir.types import TYPES
from ndrange.ir.verify import verify

EDGES = (0, 1, 2, 3, 7, 8, 31, 32, 64, 255, 4096, 2**16, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63, 2**64, -1)

SOURCES = (
    """typedef struct { int a; float2 v; } S;
    constant int table[3] = {1, 2, 3};
    kernel void k(global S *s, S given) { for (int i = 0; i < given.a; i++) s[i].v += table[i % 3]; }""",
    """global int total = 3; global int *global where = &total;
    kernel __attribute__((reqd_work_group_size(4, 2, 1))) void k(global int *x, local short *part) {
        local int tile[8]; int own[4] = {0};
        tile[get_local_id(0)] = own[*x & 3] + *part; barrier(CLK_GLOBAL_MEM_FENCE);
        switch (tile[1]) { case 1: atomic_add(x, *where); break; case 5: printf("%d", *x); } }""",
)


def replace_word(random, text):
    """By another that looks alike, mostly."""
    words = list(re.finditer(r"[\w.%@!]+|[^\w\s]", text))
    word = random.choice(words)
    others = [each[0] for each in words if word[0][0] not in "%@!" or each[0][0] == word[0][0]]
    if word[0].isdecimal():
        others = map(str, EDGES)
    for family in (ops.OPS, TYPES):
        others = family if word[0] in family else others
    return text[: word.start()] + (random.choice(list(others)) if random.random() < 0.9 else "") + text[word.end() :]


def move_line(random, text):
    lines = text.split("\n")
    line = lines.pop(place) if (place := random.randrange(len(lines))) and random.random() < 0.6 else lines[place]
    if random.random() < 0.7:
        lines.insert(max(0, place + random.randint(-6, 6)), line)
    return "\n".join(lines)


def damaged(random, text):
    for _ in range(random.choice((1, 1, 2, 3))):
        text = random.choice((replace_word, replace_word, replace_word, move_line))(random, text)
    return text


# Our own text and binary format.


def sealed(body):
    body = body.encode()
    return binary._HEADER.pack(binary.MAGIC, binary.VERSION, len(body), hashlib.sha256(body).digest()) + body


@functools.cache
def saved_text(source):
    return nd.Program.from_source(source, options="-cl-std=CL2.0").binary()[binary._HEADER.size :].decode()


def damaged_binary(random):
    return functools.partial(nd.Program.from_binary, sealed(damaged(random, saved_text(random.choice(SOURCES)))))


IR_KERNEL = """{{"language": "opencl", "options": "", "file": "k.cl"}}
variable @table space=constant size=64 align=8
variable @tile space=local size=64 align=8
kernel @k(%out: ptr.global) {{
  argument name=out kind=pointer type_name="long*"
  %id = global_id dim=0
  %offset = mul %id, i64 8
  %ptr.global = ptr_add %out, %offset
  %ptr.constant = ptr_add @table, %offset
  %ptr.local = ptr_add @tile, %offset
  %ptr.private = alloca size=64 align=8
  %ptr.generic: ptr.generic = space_cast %ptr.global
  {loads}
  %i1 = eq %i8, i8 0
  {line}
  {use}
  return
}}
"""
NUMBER_TYPES = [name for name, type in TYPES.items() if type.kind in ("int", "float") and type.size]
WORDS = {
    "order": ops.ORDERS, "scope": ops.SCOPES, "update": ops.UPDATES, "space": ("global", "local", "private"),
    "kind": ("index", "assert", "division", "finding"), "style": ("c", "python"), "field": abi.HEADER.names,
    "dtypes": ("()", '("u4")', '("f8", "O")', "(x)"), "returns": ("()", "(i32)", "(void)"), "callee": ("k", "other"),
    "sides": ("()", "(4, 8)", "(0, 3)", "(1, 2, 4)"), "dim": (0, 1, 2, "true"),
    **dict.fromkeys(("name", "text", "constraints", "message", "format"), ("fma", '"\\"\\n%d {} \\ud800"')),
    **dict.fromkeys(("low", "high", "size", "index", "align"), EDGES),
}  # fmt: skip


def type_for(random, word):
    kinds = {"any": "int float pointer", "...": "int float pointer", "bits": "int pointer"}.get(word, word).split()
    return random.choice([name for name, type in TYPES.items() if type.kind in kinds or name == word])


def invented_binary(random):
    op, types = random.choice([op for op in ops.OPS.values() if op.edges is None]), ["i32"]
    for word in op.operands:
        types.append(types[-1] if word == "same" else type_for(random, word))
    constants = ["undef", "0", "1", "-1"]
    operands = [f"%{type}" if random.random() < 0.7 else f"{type} {random.choice(constants)}" for type in types[1:]]
    names = [word.rstrip("?") for word in op.attributes if word[-1] != "?" or random.random() < 0.5]
    attributes = [f"{name}={random.choice(WORDS.get(name, ('true', 'false')))}" for name in names]
    result = type_for(random, op.result) if op.result != "same" else types[-1 if op is not ops.PTR_ADD else 1]
    use = {"void": "", "i1": "%wide: i8 = zext %y\nstore %ptr.global, %wide align=1"}
    text = IR_KERNEL.format(
        loads="\n".join(f"%{type}: {type} = load %ptr.global align=8" for type in NUMBER_TYPES),
        line=f"%y: {result} = {op} {', '.join(operands)} {' '.join(attributes)}",
        use=use.get(result, "store %ptr.global, %y align=8"),
    )
    return functools.partial(nd.Program.from_binary, sealed(text))


# SPIR-V.

SPIRV_TYPES = ("%bool", "%char", "%int", "%long", "%half", "%float", "%double", "%int2", "%int4", "%float4", "%pair")
SPIRV_DECLARATIONS = """
    %half = TypeFloat 16; %double = TypeFloat 64; %int4 = TypeVector %int 4; %float4 = TypeVector %float 4
    %pair = TypeStruct %int %int; %row = TypeArray %pair %3; %any = TypePointer Generic %int
    %rows = TypePointer Workgroup %row; %tile = Variable %rows Workgroup; %own = TypePointer Function %row
    %fixed = TypePointer UniformConstant %pair; %both = ConstantComposite %pair %1 %2
    %table = Variable %fixed UniformConstant %both; %n = SpecConstant %int 5; %m = SpecConstantOp %int IAdd %n %2
"""
SPIRV_VALUES = (*(f"%a{type[1:]}" for type in SPIRV_TYPES), "%x", "%id", "%mine", "%tile", "%table", "%stack", "%cast")
SPIRV_LOOP = """
    %stack = Variable %own Function; CopyMemory %stack %tile; %kept = Load %pair %table; Branch %head
    %head = Label; %i = Phi %int %0 %entry %next %body; %more = SLessThan %bool %i %x
    LoopMerge %done %body 0x100 4; BranchConditional %more %body %done
    %body = Label; %old = AtomicIAdd %int %mine %1 %0 %m; ControlBarrier %2 %2 %0; %next = IAdd %int %i %1
    Switch %old %head 7 %done
    %done = Label; %part = CompositeExtract %int %kept 1; %y = ExtInst %int %std s_max %i %part
"""


def damaged_spirv(random):
    module = kernel(SPIRV_LOOP, SPIRV_DECLARATIONS + "; ExecutionMode %k LocalSize 4 2 1; Decorate %tile Alignment 8")
    words, starts = list(struct.unpack(f"<{len(module) // 4}I", module)), [5]
    while starts[-1] < len(words):
        starts.append(starts[-1] + (words[starts[-1]] >> 16))
    for _ in range(random.choice((1, 1, 2))):
        if (place := random.randrange(len(words))) in starts:
            words[place] = words[place] & ~0xFFFF | random.choice(list(numbers.OPCODES))
        else:
            words[place] = random.choice((random.randrange(words[3] % 256 + 1), random.choice(EDGES) % 2**32))
    return functools.partial(nd.Program.from_il, struct.pack(f"<{len(words)}I", *words))


def invented_spirv(random):
    name = random.choice([name for name in scope._HANDLERS if name in numbers.OPCODES.numbers] + ["ExtInst"] * 60)
    result = random.choice([*SPIRV_TYPES, "%ints", "%any", "%void"])
    alike = f"%a{result[1:]}" if result in SPIRV_TYPES else "%mine"
    choices = [*SPIRV_VALUES, *[alike] * 24, *["%mine", "%0", "%2", "%3", "0", "1"] * 2]
    operands = random.choices(choices, k=random.choice((0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6)))
    if name == "ExtInst":
        operands[:0] = ["%std", str(random.choice(list(numbers.OPENCL_STD)))]
    elif name.startswith("Group"):
        operands[:0] = [random.choice(("%2", "%3")), *random.choices("0123", k=random.randrange(2))]
    elif name.startswith("Atomic"):
        operands[:0] = [random.choice(SPIRV_VALUES[-5:]), "%1", random.choice(("%0", "%2", "%x"))]
    line = f"{name} {' '.join(operands)}"
    if scope._HANDLERS[name][1]:
        line = f"%r = {name} {result} {' '.join(operands)}; Store %mine %r"
    loads = "".join(f"%a{type[1:]} = Load {type} %mine;" for type in SPIRV_TYPES)
    body = f"%stack = Variable %own Function; %cast = PtrCastToGeneric %any %mine; {loads} {line}"
    module = kernel(f"{body}; %out2 = CopyObject %int %x; Return; %dead = Label", SPIRV_DECLARATIONS)
    return functools.partial(nd.Program.from_il, module)


# LLVM text, and the PTX in it.


@functools.cache
def llvm_text(source, language, options=""):
    return clang.run_clang(source.encode(), "k", clang.LANGUAGES[language]().arguments(options)).text


def program_of(module):
    return nd.Program(lambda options: (Unit(module), ""), "opencl", "k")


def damaged_llvm(random):
    """Only clang writes this text, so damage may be reported as a fault of ours."""
    code, _, rest = llvm_text(random.choice(SOURCES), "opencl", "-cl-std=CL2.0").partition("\nattributes #0")
    code, rest = (damaged(random, code), rest) if random.random() < 0.7 else (code, damaged(random, rest))

    def read(text):
        try:
            verify(module := llvm.read_module(text, clang.OpenCL(), hidden=clang.HEADERS))
        except InternalError as error:
            raise CompileError(str(error)) from None
        return program_of(module)

    return functools.partial(read, f"{code}\nattributes #0{rest}")


PTX_KERNEL = """__attribute__((global)) void k(int *p, float *f, long *l) {
    asm("PLACE" : "=r"(p[0]), "=f"(f[0]), "+l"(l[0]) : "r"(p[1]), "f"(f[1]), "l"(p), "h"((short)p[2])); }"""
PTX_OPERANDS = (
    *["$0", "$1", "$2", "$3", "$4", "$6"] * 4, *["[$5]", "[$5+4]"] * 3, "[$3]", "[$5+$3]", "[q]", "0", "1", "4", "16",
    "-1", "3", "0x7fffffffffff", "0f3f800000", "1.5", "1e999", "%tid.x", "%laneid", "%clock", "q", "!q", "_", "",
    "$0|q", "{$0, $1}", "{$3, $4}", "{$0, $1, $2}", "{$0, $1, $2, $3}", "{$3}", "{}", "{" + "$3, " * 8 + "$3}",
)  # fmt: skip


def matching(random, parsed):
    """Text that a regular expression matches, but for its lookaheads and back references."""
    text = ""
    for kind, content in parsed:
        match str(kind):
            case "LITERAL":
                text += chr(content)
            case "IN":
                text += matching(random, [random.choice(content)])
            case "CATEGORY":
                text += "8"
            case "SUBPATTERN":
                text += matching(random, content[-1])
            case "BRANCH":
                text += matching(random, random.choice(content[1]))
            case "MAX_REPEAT":
                text += "".join(matching(random, content[2]) for _ in range(random.randint(content[0], 1)))
            case "GROUPREF":
                text += "f32"
    return text


def invented_ptx(random):
    opcode = matching(random, re._parser.parse(random.choice(instructions._LOWERINGS).pattern))
    operands = ", ".join(random.choices(PTX_OPERANDS, k=random.choice((0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5))))
    guard = random.choice(("", "", "", "@q ", "@!q "))
    statement = f"{{ .reg .pred q; setp.ne.u32 q, $3, 0; {guard}{opcode} {operands}; }}"

    def read(statement):
        text = llvm_text(PTX_KERNEL, "cuda").replace("PLACE", statement)
        return program_of(llvm.read_module(text, clang.Cuda(), hidden=clang.HEADERS))

    return functools.partial(read, statement)


# Build options.

OPTION_WORDS = (
    "-D", "-U", "-I", "-DX", "-DX=1", "-D=", "-D(", "X", "=", "-", "--", "-w", "-O3", "-cl-std=CL2.0", "-cl-std=", "'",
    '"', "\\", "\n", "\0", "é", "\udce9", "\ud800", "@options", "-include", "-arch", "sm_90", "-std", "c++20", "''",
    "--include-path", "-Xcompiler", "-gencode", "arch=compute_80,code=sm_80", "-ftz", "true", "/", "#", "a b", "-o",
)  # fmt: skip


def invented_options(random):
    words = random.choices(OPTION_WORDS, k=random.randint(1, 4))
    options = "".join(word + random.choice((" ", " ", "", "=")) for word in words)
    language, source = random.choice((("opencl", "kernel void k() {}"), ("cuda", "__global__ void k() {}")))
    return functools.partial(nd.Program.from_source, source, language, options=options)
