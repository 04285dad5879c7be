"""A tiny assembler, so that the tests need no tools. Instructions are as `spirv-dis` shows them, without `Op`."""

import re
import struct

from ndrange.ir import spirv_numbers as numbers

TABLES = {
    "Capability": [numbers.CAPABILITIES],
    "MemoryModel": [numbers.ADDRESSING_MODELS, numbers.MEMORY_MODELS],
    "ExecutionMode": [numbers.EXECUTION_MODES],
    "Decorate": [numbers.DECORATIONS, numbers.BUILT_INS, numbers.LINKAGE_TYPES, numbers.ROUNDING_MODES],
    "ExtInst": [numbers.OPENCL_STD],
    "SpecConstantOp": [numbers.OPCODES],
}
UNTYPED = ("Type", "Label", "String", "ExtInstImport", "DecorationGroup")

HEADING = """
    Capability Addresses; Capability Kernel; %std = ExtInstImport "OpenCL.std"; MemoryModel Physical64 OpenCL
    %void = TypeVoid; %bool = TypeBool; %char = TypeInt 8 0; %int = TypeInt 32 0; %long = TypeInt 64 0
    %float = TypeFloat 32; %int2 = TypeVector %int 2; %long3 = TypeVector %long 3
    %ints = TypePointer CrossWorkgroup %int; %floats = TypePointer CrossWorkgroup %float
    %0 = Constant %int 0; %1 = Constant %int 1; %2 = Constant %int 2; %3 = Constant %int 3
"""
KERNEL = """
    EntryPoint 6 %k "k"; Decorate %ids BuiltIn GlobalInvocationId
    %input = TypePointer Input %long3; %ids = Variable %input Input; %prototype = TypeFunction %void %ints
    {declarations}
    %k = Function %void 0 %prototype; %out = FunctionParameter %ints; %entry = Label
    %id3 = Load %long3 %ids; %id = CompositeExtract %long %id3 0
    %mine = InBoundsPtrAccessChain %ints %out %id; %x = Load %int %mine
    {body}
    Store %mine %y; Return; FunctionEnd
"""


def assemble(text, order="<"):
    ids, words = {}, []
    for line in re.split(r"[;\n]", text):
        tokens = re.findall(r'"[^"]*"|\S+', line)
        if not tokens:
            continue
        if tokens[1:2] == ["="]:
            result, _, *tokens = tokens
            tokens.insert(1 if tokens[0].startswith(UNTYPED) else 2, result)
        name, *operands = tokens
        encoded = [word for token in operands for word in encode(token, name, ids)]
        opcode = int(name) if name.isdecimal() else numbers.OPCODES.numbers[name]
        words += [(len(encoded) + 1) << 16 | opcode, *encoded]
    return struct.pack(f"{order}{5 + len(words)}I", numbers.MAGIC, 0x10400, 0, len(ids) + 1, 0, *words)


def encode(token, instruction, ids):
    if token[0] == "%":
        return [ids.setdefault(token, len(ids) + 1)]
    if token[0] == '"':
        text = token[1:-1].encode()
        return struct.unpack(f"<{len(text) // 4 + 1}I", text + bytes(4 - len(text) % 4))
    if token[0].isalpha():
        tables = TABLES.get(instruction.removesuffix("Id"), [numbers.STORAGE_CLASSES, numbers.GROUP_OPERATIONS])
        return [next(table.numbers[token] for table in tables if token in table.numbers)]
    return struct.unpack("<I", struct.pack("<f", float(token))) if "." in token else [int(token, 0) % 2**32]


def kernel(body, declarations="", order="<"):
    """A module whose kernel `k` replaces each `%x` of an array of `int` by the `%y` that `body` computes."""
    return assemble(HEADING + KERNEL.format(body=body, declarations=declarations), order)
