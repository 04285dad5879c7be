"""An index of a module: its names, decorations, entry points, declarations and functions, none yet translated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.frontends.spirv.words import (
    FAULTS,
    MAX_INSTRUCTIONS,
    Instruction,
    explain,
    read_instructions,
    read_string,
    refusal,
    require,
)
from ndrange.ir import spirv_numbers as numbers
from ndrange.ir.nodes import Linkage

CAPABILITIES = frozenset((
    "Addresses", "Linkage", "Kernel", "Vector16", "Float16Buffer", "Float16", "Float64", "Int64", "Int64Atomics",
    "Groups", "Int16", "GenericPointer", "Int8", "SubgroupDispatch", "GroupNonUniform", "GroupNonUniformVote",
    "GroupNonUniformArithmetic", "GroupNonUniformBallot", "GroupNonUniformShuffle", "GroupNonUniformShuffleRelative",
    "GroupNonUniformClustered", "GroupNonUniformRotateKHR", "GroupUniformArithmeticKHR", "UniformDecoration",
    "DenormPreserve", "SignedZeroInfNanPreserve", "RoundingModeRTE", "SubgroupShuffleINTEL",
    "SubgroupBufferBlockIOINTEL", "AtomicFloat32AddEXT", "AtomicFloat64AddEXT", "AtomicFloat32MinMaxEXT",
    "AtomicFloat64MinMaxEXT", "ExpectAssumeKHR", "BitInstructions", "FPFastMathModeINTEL", "KernelAttributesINTEL",
    "UnstructuredLoopControlsINTEL", "MemoryAccessAliasingINTEL", "RuntimeAlignedAttributeINTEL",
    "USMStorageClassesINTEL", "OptNoneINTEL", "DebugInfoModuleINTEL",
))  # fmt: skip

# Instructions that change nothing for us: what an extension brings has a capability or an instruction of its own.
_WITHOUT_EFFECT = frozenset((
    "Nop", "Source", "SourceContinued", "SourceExtension", "ModuleProcessed", "Extension", "DecorationGroup",
    "MemberDecorate", "GroupMemberDecorate", "DecorateString", "MemberDecorateString", "SelectionMerge",
    "LoopControlINTEL", "LifetimeStop", "AssumeTrueKHR", "AliasDomainDeclINTEL", "AliasScopeDeclINTEL",
    "AliasScopeListDeclINTEL",
))  # fmt: skip
_DEBUG_SETS = ("NonSemantic.", "OpenCL.DebugInfo.", "DebugInfo", "SPIRV.debug")
_LINKAGES: dict[str, Linkage] = {"Export": "export", "Import": "import", "LinkOnceODR": "weak"}
_KERNEL_MODEL = 6

Decorations = Mapping[str, Sequence[int]]


@dataclass(slots=True)
class Definition:
    """A function. One that is imported has no `blocks`, each of which is filed under its label."""

    header: Instruction
    line: Instruction | None
    parameters: list[Instruction] = field(default_factory=list)
    blocks: dict[int, list[Instruction]] = field(default_factory=dict)


class Listing:
    def __init__(self, binary: bytes) -> None:
        self.names: dict[int, str] = {}
        self.member_names: dict[tuple[int, int], str] = {}
        self.strings: dict[int, str] = {}
        self.links: dict[int, tuple[str, Linkage]] = {}
        self.entry_points: dict[str, int] = {}
        self.modes: dict[int, dict[str, Instruction]] = {}  # by function and name
        self.declarations: list[Instruction] = []  # types, constants and variables
        self.functions: dict[int, Definition] = {}
        self._decorations: dict[int, dict[str, Sequence[int]]] = {}
        self._sets: dict[int, str] = {}
        self._has_model = False
        self._line: Instruction | None = None
        self._function: Definition | None = None
        self._block: list[Instruction] | None = None
        for instruction in read_instructions(binary):
            try:
                self._file(instruction)
            except FAULTS as fault:
                raise explain(fault, instruction) from None
        self._check_complete()

    def decorations(self, target: int) -> Decorations:
        """The operands of each. A parameter's attributes, such as `ByVal`, count as decorations."""
        return self._decorations.get(target, {})

    def _check_complete(self) -> None:
        if not self._has_model:
            raise refusal("is truncated: it has no `OpMemoryModel`")
        if self._function is not None:
            raise refusal("is truncated: it ends inside a function")
        for name, target in self.entry_points.items():
            if target not in self.functions or not self.functions[target].blocks:
                raise refusal(f"is truncated: it has no code for the kernel `{name}`")
        if not self.entry_points and not self.links:
            raise refusal("is truncated or useless: it has no kernel, and exports nothing")

    def _file(self, instruction: Instruction) -> None:
        name, operands, _ = instruction
        if name in _WITHOUT_EFFECT or (name == "ExtInst" and self._sets[operands[2]] != "OpenCL.std"):
            return
        if name in ("Line", "NoLine") and self._block is None:
            self._line = instruction
        elif self._function is not None:
            self._file_code(self._function, instruction)
        elif name == "Function":
            require(operands[1] not in self.functions, "its id is defined twice")
            self._function = self.functions[operands[1]] = Definition(instruction, self._line)
        elif not self._file_heading(instruction) and not self._file_annotation(name, operands):
            self.declarations.append(instruction)

    def _file_code(self, function: Definition, instruction: Instruction) -> None:
        if instruction.name == "FunctionEnd":
            self._function = self._block = self._line = None
        elif instruction.name == "Label":
            require(instruction.operands[0] not in function.blocks, "its id is defined twice")
            function.line = function.line if function.blocks else self._line
            self._block = function.blocks[instruction.operands[0]] = []
        elif self._block is not None:
            self._block.append(instruction)
        else:
            require(instruction.name == "FunctionParameter", "it is in no block")
            function.parameters.append(instruction)

    def _file_heading(self, instruction: Instruction) -> bool:
        name, operands, _ = instruction
        if name == "Capability":
            if (capability := numbers.CAPABILITIES[operands[0]]) not in CAPABILITIES:
                raise UnsupportedConstructError(f"the capability `{capability}`")
        elif name == "ExtInstImport":
            imported = self._sets[operands[0]] = read_string(operands[1:])[0]
            if imported != "OpenCL.std" and not imported.startswith(_DEBUG_SETS):
                raise UnsupportedConstructError(f"the instruction set `{imported}`")
        elif name == "MemoryModel":
            model = f"{numbers.ADDRESSING_MODELS[operands[0]]} {numbers.MEMORY_MODELS[operands[1]]}"
            if model != "Physical64 OpenCL":
                raise UnsupportedConstructError(f"the memory model `{model}`, unlike `Physical64 OpenCL`,")
            self._has_model = True
        elif name == "EntryPoint":
            kernel = _symbol(read_string(operands[2:])[0])
            require(operands[0] == _KERNEL_MODEL, f"`{kernel}` is not a kernel")
            require(kernel not in self.entry_points, f"two kernels are named `{kernel}`")
            self.entry_points[kernel] = operands[1]
        elif name in ("ExecutionMode", "ExecutionModeId"):
            self.modes.setdefault(operands[0], {})[numbers.EXECUTION_MODES[operands[1]]] = instruction
        else:
            return False
        return True

    def _file_annotation(self, name: str, operands: Sequence[int]) -> bool:
        if name in ("Name", "String"):
            (self.names if name == "Name" else self.strings)[operands[0]] = read_string(operands[1:])[0]
        elif name == "MemberName":
            self.member_names[operands[0], operands[1]] = read_string(operands[2:])[0]
        elif name in ("Decorate", "DecorateId"):
            self._decorate(operands[0], numbers.DECORATIONS.get(operands[1]), operands[2:])
        elif name == "GroupDecorate":
            for target in operands[1:]:
                self._decorations.setdefault(target, {}).update(self.decorations(operands[0]))
                if operands[0] in self.links:
                    self.links[target] = self.links[operands[0]]
            if len(self._decorations) > MAX_INSTRUCTIONS:
                raise refusal(f"decorates more than {MAX_INSTRUCTIONS:,} ids")
        else:
            return False
        return True

    def _decorate(self, target: int, decoration: str | None, operands: Sequence[int]) -> None:
        """Those that we do not know are hints, or belong to capabilities that we refuse."""
        if decoration == "FuncParamAttr":
            decoration = numbers.PARAMETER_ATTRIBUTES.get(operands[0])
        if decoration == "LinkageAttributes":
            name, (kind,) = read_string(operands)
            self.links[target] = _symbol(name), _LINKAGES[numbers.LINKAGE_TYPES[kind]]
        elif decoration is not None:
            self._decorations.setdefault(target, {})[decoration] = operands


def _symbol(name: str) -> str:
    """In the IR, a name with parentheses is one of our library's."""
    if not name or "(" in name or ")" in name:
        raise UnsupportedConstructError(f"the name `{name}`, which is empty or has parentheses,")
    return name
