"""One kernel as one SPIR-V function, block for block."""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.backends.entry import Entry, is_dynamic, scaled_index, words_of
from ndrange.backends.spirv.module import ModuleWriter, encode, storage, string
from ndrange.errors import InternalError, UnsupportedError
from ndrange.ir import (
    I1,
    I32,
    I64,
    INT,
    POINTER,
    VOID,
    Block,
    Const,
    Instr,
    Type,
    Undef,
    Value,
    Variable,
    abi,
    ops,
)
from ndrange.ir import spirv_numbers as numbers
from ndrange.ir.graph import Graph

_INSTRUCTIONS = {
    ops.ADD: "IAdd", ops.SUB: "ISub", ops.MUL: "IMul", ops.SDIV: "SDiv", ops.SREM: "SRem", ops.UDIV: "UDiv",
    ops.UREM: "UMod", ops.AND: "BitwiseAnd", ops.OR: "BitwiseOr", ops.XOR: "BitwiseXor", ops.SHL: "ShiftLeftLogical",
    ops.LSHR: "ShiftRightLogical", ops.ASHR: "ShiftRightArithmetic", ops.EQ: "IEqual", ops.NE: "INotEqual",
    ops.SLT: "SLessThan", ops.SLE: "SLessThanEqual", ops.ULT: "ULessThan", ops.ULE: "ULessThanEqual", ops.FADD: "FAdd",
    ops.FSUB: "FSub", ops.FMUL: "FMul", ops.FDIV: "FDiv", ops.FNEG: "FNegate", ops.FEQ: "FOrdEqual",
    ops.FNE: "FUnordNotEqual", ops.FLT: "FOrdLessThan", ops.FLE: "FOrdLessThanEqual", ops.TRUNC: "UConvert",
    ops.ZEXT: "UConvert", ops.SEXT: "SConvert", ops.FCONVERT: "FConvert", ops.SITOFP: "ConvertSToF",
    ops.UITOFP: "ConvertUToF", ops.FPTOSI: "ConvertFToS", ops.FPTOUI: "ConvertFToU", ops.BITCAST: "Bitcast",
    ops.SELECT: "Select", ops.PTR_TO_INT: "ConvertPtrToU", ops.INT_TO_PTR: "ConvertUToPtr", ops.POPCOUNT: "BitCount",
}  # fmt: skip
_LOGICAL = {ops.AND: "LogicalAnd", ops.OR: "LogicalOr", ops.XOR: "LogicalNotEqual"}
_LIBRARY = {
    ops.SMIN: "s_min", ops.SMAX: "s_max", ops.UMIN: "u_min", ops.UMAX: "u_max", ops.SMULHI: "s_mul_hi",
    ops.UMULHI: "u_mul_hi", ops.FTRUNC: "trunc",
    **{op: op.name for op in (ops.CLZ, ops.FMA, ops.FABS, ops.COPYSIGN, ops.FMIN, ops.FMAX, ops.SQRT, ops.RSQRT)},
    **{op: op.name for op in (ops.FLOOR, ops.CEIL, ops.RINT)},
}  # fmt: skip
_POSITIONS = {
    ops.GLOBAL_ID: "GlobalInvocationId",
    ops.LOCAL_ID: "LocalInvocationId",
    ops.GROUP_ID: "WorkgroupId",
    ops.GLOBAL_SIZE: "GlobalSize",
    ops.NUM_GROUPS: "NumWorkgroups",
}
_UPDATES = {
    "exchange": "Exchange", "add": "IAdd", "sub": "ISub", "and": "And", "or": "Or", "xor": "Xor", "smin": "SMin",
    "smax": "SMax", "umin": "UMin", "umax": "UMax",
}  # fmt: skip
_SCOPES = {"sub_group": "Subgroup", "group": "Workgroup", "device": "Device", "system": "CrossDevice"}

# The specification's masks and numbers that `spirv_numbers` has no table for.
ORDERS = {"relaxed": 0, "acquire": 0x2, "release": 0x4, "acq_rel": 0x8, "seq_cst": 0x10}
LOCAL_AND_GLOBAL_MEMORY = 0x300
VOLATILE, ALIGNED = 1, 2
KERNEL_MODEL = 6
FLOAT4_HINT = 4 << 16 | 5


class KernelWriter:
    def __init__(self, module: ModuleWriter, entry: Entry) -> None:
        self.module, self.entry = module, entry
        self.graph = Graph(entry.function)
        self.labels = {block: module.fresh() for block in self.graph.order}
        self.ids: dict[Value, int] = {}
        self.arguments: dict[int, int] = {}
        self.interface: dict[int, None] = {}

    def write(self) -> None:
        module, entry, function = self.module, self.entry, self.module.fresh()
        types = [*entry.arguments.values(), *[POINTER["local"]] * entry.has_dynamic_local]
        signature = module.define("TypeFunction", *map(module.type, (VOID, *types)))
        self._append("Function", module.type(VOID), function, 0, signature)
        parameters = [self._emit("FunctionParameter", module.type(type)) for type in types]
        self.arguments = dict(zip(entry.arguments, parameters, strict=False))
        self._prologue(parameters)
        for block in self.graph.order:
            self._block(block)
        self._append("FunctionEnd")
        module.declare("EntryPoint", KERNEL_MODEL, function, *string(entry.name), *self.interface)
        modes = numbers.EXECUTION_MODES.numbers
        module.declare("ExecutionMode", function, modes["ContractionOff"])
        if entry.group:
            module.declare("ExecutionMode", function, modes["LocalSize"], *entry.group)
        if entry.is_scalar:
            # Drivers leave a kernel alone that says it has vectors of its own.
            module.declare("ExecutionMode", function, modes["VecTypeHint"], FLOAT4_HINT)
        if entry.sub_group_size:
            module.require("SubgroupDispatch")
            module.declare("ExecutionMode", function, modes["SubgroupSize"], entry.sub_group_size)

    def _append(self, name: str, *operands: int) -> None:
        self.module.code += encode(name, *operands)

    def _emit(self, name: str, type: int, *operands: int) -> int:
        self._append(name, type, result := self.module.fresh(), *operands)
        return result

    def _prologue(self, parameters: Sequence[int]) -> None:
        """A block that declares the memory, and takes each address as a pointer to bytes."""
        module, addresses = self.module, dict[Value, int]()
        self._append("Label", module.fresh())
        for instr in (instr for instr in self.entry.function.instrs() if instr.op is ops.ALLOCA):
            type = module.pointer("private", module.array(*words_of(instr.attrs["size"], instr.attrs["align"])))
            addresses[instr] = self._emit("Variable", type, storage("private"))
            module.decorate(addresses[instr], "Alignment", instr.attrs["align"])
        for variable in self.entry.variables:
            if is_dynamic(variable):
                self.ids[variable] = parameters[-1]
            else:
                addresses[variable] = self._variable(variable)
        if self.entry.has_dynamic_local:
            module.decorate(parameters[-1], "Alignment", abi.DYNAMIC_LOCAL_ALIGNMENT)
        for value, address in addresses.items():
            self.ids[value] = self._emit("Bitcast", module.type(value.type), address)
        self._append("Branch", self.labels[self.graph.order[0]])

    def _variable(self, variable: Variable) -> int:
        module, (length, size) = self.module, words_of(variable.size, variable.align)
        type, initial = module.array(length, size), []
        if variable.space != "local":
            if length > 0xFFFF - 3:
                raise UnsupportedError(f"SPIR-V cannot hold the constant `{variable.name}`, of {variable.size:,} bytes")
            words = (int.from_bytes(variable.data[at : at + size], "little") for at in range(0, length * size, size))
            initial.append(
                module.define("ConstantComposite", type, *(module.constant(INT[8 * size], w) for w in words))
            )
        result = module.variable(variable.space, type, *initial)
        module.decorate(result, "Alignment", variable.align)
        if initial:
            module.decorate(result, "Constant")
        if module.minor_version >= 4:
            self.interface[result] = None
        return result

    def _id(self, value: Value) -> int:
        """An undefined value is zero: the driver's own would let it delete the code around it."""
        if isinstance(value, Const | Undef):
            return self.module.constant(value.type, value.bits if isinstance(value, Const) else 0)
        if value not in self.ids:
            self.ids[value] = self.module.fresh()
        return self.ids[value]

    def _block(self, block: Block) -> None:
        self._append("Label", self.labels[block])
        for position, param in enumerate(block.params):
            pairs = (
                (self._id(edge.args[position]), self.labels[source]) for source, edge in self.graph.incoming[block]
            )
            self._append("Phi", self.module.type(param.type), self._id(param), *(id for pair in pairs for id in pair))
        for instr in block.instrs:
            result = None if instr.op is ops.ALLOCA else self._instruction(instr)
            # A phi may have named the value already.
            if result and self.ids.setdefault(instr, result) != result:
                self._append("CopyObject", self.module.type(instr.type), self.ids[instr], result)

    def _instruction(self, instr: Instr) -> int | None:
        op, args = instr.op, [self._id(value) for value in instr.args]
        if op.edges is not None:
            name = ("Return", "Branch", "BranchConditional")[op.edges]
            self._append(name, *args, *(self.labels[edge.block] for edge in instr.edges))
            return None
        if op.pure:
            return self._pure(instr, args)
        if op.converges:
            return self._collective(instr, args)
        if op in (ops.LOAD, ops.STORE):
            access = (ALIGNED | VOLATILE * bool(instr.attrs.get("volatile")), instr.attrs["align"])
            if op is ops.LOAD:
                return self._emit("Load", self.module.type(instr.type), self._typed(instr.args[0], instr.type), *access)
            self._append("Store", self._typed(instr.args[0], instr.args[1].type), args[1], *access)
            return None
        return self._atomic(instr, args)

    def _typed(self, pointer: Value, pointee: Type) -> int:
        if pointee.size == 1:
            return self._id(pointer)
        return self._emit(
            "Bitcast", self.module.pointer(pointer.type.space, self.module.type(pointee)), self._id(pointer)
        )

    def _pure(self, instr: Instr, args: list[int]) -> int:
        module, op, type = self.module, instr.op, self.module.type(instr.type)
        if op in _LOGICAL and instr.type is I1:
            # The second operand may have been computed speculatively, so the first must be able to mask its poison.
            known = module.constant(I1, op is ops.OR)
            choices = (known, args[1]) if op is ops.OR else (args[1], known)
            return (
                self._emit(_LOGICAL[op], type, *args)
                if op is ops.XOR
                else self._emit("Select", type, args[0], *choices)
            )
        if op in _LIBRARY:
            return self._library(_LIBRARY[op], type, args)
        if op in _INSTRUCTIONS:
            result = self._emit(_INSTRUCTIONS[op], type, *args)
            if "nsw" in instr.attrs and op is not ops.TRUNC and module.minor_version >= 4:
                module.decorate(result, "NoSignedWrap")
            return result
        if op in _POSITIONS:
            vector = module.define("TypeVector", type, 3)
            self.interface[source := module.built_in(_POSITIONS[op], vector)] = None
            return self._emit("CompositeExtract", type, self._emit("Load", vector, source), instr.attrs["dim"])
        return self.arguments[instr.attrs["offset"]] if op is ops.ARGUMENT else self._address(instr, type, args[0])

    def _library(self, name: str, type: int, args: list[int]) -> int:
        return self._emit("ExtInst", type, self.module.library, numbers.OPENCL_STD.numbers[name], *args)

    def _address(self, instr: Instr, type: int, pointer: int) -> int:
        module = self.module
        if instr.op is ops.PTR_ADD:
            index, size = scaled_index(instr)
            typed, start = (
                module.pointer(instr.type.space, module.type(INT[8 * size])),
                self._typed(instr.args[0], INT[8 * size]),
            )
            moved = self._emit("PtrAccessChain", typed, start, self._id(index))
            return moved if size == 1 else self._emit("Bitcast", type, moved)
        if instr.op is ops.SPACE_CAST:
            return self._emit(
                "PtrCastToGeneric" if instr.type.space == "generic" else "GenericCastToPtr", type, pointer
            )
        if instr.op is not ops.IN_SPACE:
            raise InternalError(f"SPIR-V has no code for `{instr.op}`")
        space = instr.attrs["space"]
        cast = self._emit("GenericCastToPtrExplicit", module.type(POINTER[space]), pointer, storage(space))
        return self._emit(
            "INotEqual", type, self._emit("ConvertPtrToU", module.type(I64), cast), module.constant(I64, 0)
        )

    def _scope(self, name: str) -> int:
        return self.module.constant(I32, numbers.SCOPES.numbers[_SCOPES[name]])

    def _semantics(self, order: str) -> int:
        return self.module.constant(I32, ORDERS[order] and ORDERS[order] | LOCAL_AND_GLOBAL_MEMORY)

    def _atomic(self, instr: Instr, args: list[int]) -> int | None:
        op, order = instr.op, instr.attrs["order"]
        is_local = instr.args and instr.args[0].type.space == "local"
        scope = self._scope("group" if is_local or instr.attrs["scope"] == "sub_group" else instr.attrs["scope"])
        if op is ops.FENCE:
            self._append("MemoryBarrier", scope, self._semantics(order))
            return None
        word = (instr.args[1] if op is ops.ATOMIC_STORE else instr).type
        if word is I64:
            self.module.require("Int64Atomics")
        pointer, type, reading = self._typed(instr.args[0], word), self.module.type(word), ops.READING[order]
        if op is ops.ATOMIC_STORE:
            self._append("AtomicStore", pointer, scope, self._semantics(ops.WRITING[order]), args[1])
            return None
        if op is ops.ATOMIC_LOAD:
            return self._emit("AtomicLoad", type, pointer, scope, self._semantics(reading))
        if op is ops.ATOMIC_CAS:
            orders = map(self._semantics, (order, reading))
            return self._emit("AtomicCompareExchange", type, pointer, scope, *orders, args[2], args[1])
        name = f"Atomic{_UPDATES[instr.attrs['update']]}"
        return self._emit(name, type, pointer, scope, self._semantics(order), args[1])

    def _collective(self, instr: Instr, args: list[int]) -> int | None:
        """A sub-group runs in step, so its masks are not needed."""
        module, scope = self.module, self._scope("group" if instr.op is ops.BARRIER else "sub_group")
        if instr.op in (ops.BARRIER, ops.SUB_GROUP_BARRIER):
            self._append("ControlBarrier", scope, scope, self._semantics("acq_rel"))
            return None
        word = module.type(I32)
        if instr.op is ops.SHUFFLE:
            module.require("GroupNonUniform", "GroupNonUniformShuffle")
            lane = self._emit("BitwiseAnd", word, args[2], module.constant(I32, (self.entry.sub_group_size or 1) - 1))
            return self._emit("GroupNonUniformShuffle", module.type(instr.type), scope, args[1], lane)
        module.require("GroupNonUniform", "GroupNonUniformBallot")
        votes = self._emit("GroupNonUniformBallot", module.define("TypeVector", word, 4), scope, args[1])
        pair = self._emit("VectorShuffle", module.define("TypeVector", word, 2), votes, votes, 0, 1)
        return self._emit("Bitcast", module.type(I64), pair)
