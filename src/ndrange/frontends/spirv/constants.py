"""A module's constants and variables. Specialisation constants get their values here, and their expressions fold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ndrange.frontends.builtins.invocation import code_of
from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.frontends.llvm.scope import cast_space
from ndrange.frontends.llvm.shapes import Shape
from ndrange.frontends.llvm.variables import check_constant_size, evaluate_constant
from ndrange.frontends.spirv.positions import built_in_pointer
from ndrange.frontends.spirv.scope import Scope, Typed
from ndrange.frontends.spirv.words import InvalidModuleError, read_number, require, unsupported_instruction
from ndrange.ir import I1, Block, Builder, Const, Function, Op, Type, Undef, Value, Variable, const, ops
from ndrange.ir.spirv_numbers import BUILT_INS, OPCODES

if TYPE_CHECKING:
    from ndrange.frontends.spirv.module import ModuleReader

MAX_ALIGNMENT = 1 << 16


class Address(Value):
    """A lane of a constant that lies at `offset` from a variable. Each use computes it anew."""

    __slots__ = ("offset", "variable")

    def __init__(self, type: Type, variable: Variable, offset: int) -> None:
        self.type, self.variable, self.offset = type, variable, offset

    def emit(self, builder: Builder) -> Value:
        pointer = builder.offset(self.variable, self.offset)
        if self.type.kind == "pointer":
            return cast_space(builder, pointer, self.type)
        return builder.resize(builder.emit(ops.PTR_TO_INT, pointer), self.type, signed=False)


@dataclass(frozen=True, slots=True)
class Constant:
    """Its `lanes`, or else its `members`, or else all zeros. So a large one is never split unless it is used whole."""

    shape: Shape
    lanes: Sequence[Value] = ()
    members: Sequence[Constant] = ()
    is_undefined: bool = False

    @property
    def is_zero(self) -> bool:
        return not (self.lanes or self.members or self.is_undefined)

    def split(self) -> Sequence[Value]:
        if self.members:
            return [lane for member in self.members for lane in member.split()]
        return self.lanes or [Undef(type) if self.is_undefined else Const(type, 0) for type in self.shape.types]


class _Folder(Builder):
    """Yields constants in place of instructions, where it can."""

    def emit(self, op: Op, *args: Value, type: Type | None = None, **attrs: Any) -> Any:
        require(op.pure, "it cannot be computed before the kernel runs")
        instr = super().emit(op, *args, type=type, **attrs)
        if op.evaluate is None or not all(isinstance(arg, Const | Undef) for arg in args):
            return instr
        operands = [(arg if isinstance(arg, Const) else Const(arg.type, 0)).number for arg in args]
        try:
            with np.errstate(all="ignore"):
                return const(instr.type, op.evaluate(instr.type, args[0].type, *operands))
        except (TypeError, AttributeError, ArithmeticError):
            raise InvalidModuleError("its operands are of the wrong types") from None

    def call(self, callee: str, args: Sequence[Value], returns: Sequence[Type] = ()) -> list[Value]:
        """The remainder is the only function that such an expression may need."""
        require(callee.startswith("math.fmod("), "it cannot be computed before the kernel runs")
        first, second = (arg.number for arg in args if isinstance(arg, Const))
        with np.errstate(all="ignore"):
            return [const(returns[0], np.fmod(first, second))]


class Constants:
    def __init__(self, module: ModuleReader, given: Mapping[int, bytes]) -> None:
        self.specializable: dict[int, str] = {}
        self.built_ins: dict[int, tuple[str, Shape]] = {}  # by variable: its name, and the shape of its pointer
        self._module, self._given = module, given
        self._constants: dict[int, Constant] = {}

    def __getitem__(self, id: int) -> Constant:
        if id not in self._constants:
            raise InvalidModuleError(f"%{id} is not a value, or is used where its definition does not reach")
        return self._constants[id]

    def number(self, id: int) -> int:
        (lane,) = self[id].lanes or [Const(self[id].shape.type, 0)]
        if not isinstance(lane, Const) or lane.type.kind != "int":
            raise InvalidModuleError(f"%{id} is not a constant integer")
        return lane.bits

    def is_zero(self, id: int) -> bool:
        """Whether it is `OpConstantNull`."""
        return id in self._constants and self[id].is_zero

    def alignment(self, id: int, shape: Shape) -> int:
        """That of the `shape` which the pointer `id` points to."""
        decorations = self._module.listing.decorations(id)
        asked = [*decorations.get("Alignment", ()), *map(self.number, decorations.get("AlignmentId", ()))]
        require(all(each.bit_count() == 1 and each <= MAX_ALIGNMENT for each in asked), "its alignment is invalid")
        return max([shape.align, *asked])

    def use(self, builder: Builder, id: int) -> Typed:
        if id in self.built_ins:
            name, pointer = self.built_ins[id]
            return Typed(pointer, [built_in_pointer(builder, name, self._module.shapes.pointee(pointer))])
        constant = self[id]
        self._module.charge_for(constant.shape)
        return Typed(constant.shape, [x.emit(builder) if isinstance(x, Address) else x for x in constant.split()])

    def declare(self, name: str, operands: Sequence[int]) -> None:
        if not name.startswith(("Constant", "SpecConstant", "Undef", "Variable")):
            raise unsupported_instruction(name)
        shape, id, decorations = self._module.shapes[operands[0]], operands[1], self._module.listing.decorations
        require(id not in self._constants, "its id is defined twice")
        if "BuiltIn" in decorations(id):
            self.built_ins[id] = BUILT_INS[decorations(id)["BuiltIn"][0]], self._module.shapes.as_private(shape)
        else:
            self._constants[id] = self._make(name, shape, id, operands[2:])

    def _make(self, name: str, shape: Shape, id: int, operands: Sequence[int]) -> Constant:
        match name.removeprefix("Spec"):
            case "ConstantTrue" | "ConstantFalse":
                require(shape.type is I1 and not shape.is_vector, "its type is not `bool`")
                return Constant(shape, [self._specialized(id, I1, name.endswith("True"))])
            case "Constant":
                is_number = shape.type.kind in ("int", "float") and not shape.is_vector
                require(is_number and len(operands) == -(-shape.size // 4), "its type is not a number of that size")
                return Constant(shape, [self._specialized(id, shape.type, read_number(operands))])
            case "ConstantComposite":
                return self._composite(shape, [self[member] for member in operands])
            case "ConstantNull" | "Undef":
                return Constant(shape, is_undefined=name == "Undef")
            case "ConstantOp":
                return self._expression(shape, id, operands)
            case "Variable":
                return Constant(shape, [Address(shape.type, self._variable(shape, id, operands[1:]), 0)])
        raise unsupported_instruction(name)

    def _specialized(self, id: int, type: Type, default: int) -> Const:
        for number in self._module.listing.decorations(id).get("SpecId", ()):
            code = code_of(type, signed=True)
            require(self.specializable.setdefault(number, code) == code, f"the SpecId {number} has two types")
            if number in self._given:
                default = int.from_bytes(self._given[number], "little")
        return Const(type, bool(default) if type is I1 else default)

    def _composite(self, shape: Shape, members: list[Constant]) -> Constant:
        count = shape.count if shape.element else len(shape.fields)
        require(len(members) == count, f"it needs {count} members")
        for index, (member, (_, wanted)) in enumerate(zip(members, shape.members(), strict=True)):
            if member.is_zero and member.shape.size == wanted.size:  # LLVM 22 gives a null pointer an integer's type.
                member = members[index] = Constant(wanted)
            require(self._module.shapes.are_alike(member.shape, wanted), "a member is of the wrong type")
        return Constant(shape, members=members)

    def _expression(self, shape: Shape, id: int, operands: Sequence[int]) -> Constant:
        scope, lanes = Scope(self._module, _Folder(Function("", [Block()]))), list[Value]()
        scope.run(OPCODES[operands[0]], [self._module.shapes.id_of(shape), id, *operands[1:]])
        for lane in scope.lanes(id):
            variable, number = evaluate_constant(lane)
            lanes.append(Const(lane.type, number) if variable is None else Address(lane.type, variable, number))
        return Constant(shape, lanes)

    def _variable(self, pointer: Shape, id: int, initializer: Sequence[int]) -> Variable:
        module, space = self._module, pointer.type.space
        shape, (name, linkage) = module.shapes.pointee(pointer), module.symbol(id)
        if space not in ("global", "constant", "local"):
            raise UnsupportedConstructError(f"the {space} variable `{name}` outside any function")
        if space == "local":
            name, linkage = module.internal_name(id), "internal"
        is_constant = space == "constant" or "Constant" in module.listing.decorations(id)
        mutable = linkage == "import" or not (is_constant or space == "local")
        if is_constant:
            check_constant_size(name, shape)
        size = shape.size if linkage == "import" or space == "local" else shape.storage
        variable = Variable(name, space, size, self.alignment(id, shape), mutable=mutable, linkage=linkage)
        if mutable and linkage != "import" and (id in module.listing.links or id in module.listing.names):
            variable.source_name = name
            variable.dtype = None if shape.refusal else module.shapes.dtype(module.charge_for(shape))
        if initializer and not (value := self[initializer[0]]).is_undefined:
            if space == "local":
                raise UnsupportedConstructError(f"an initial value for the local variable `{name}`")
            data = bytearray()
            self._write(variable, data, 0, value)
            variable.data = bytes(data)
        require(module.module.variables.setdefault(name, variable) is variable, f"two variables are named `{name}`")
        return variable

    def _write(self, variable: Variable, data: bytearray, offset: int, constant: Constant) -> None:
        """Append one constant, at `offset`. Zeros at the end are never written, however many they are."""
        self._module.charge(1 + len(constant.lanes))
        if constant.members:
            for member, (start, _) in zip(constant.members, constant.shape.members(), strict=True):
                self._write(variable, data, offset + start, member)
        for lane, (start, leaf) in zip(constant.lanes, constant.shape.leaves if constant.lanes else (), strict=True):
            if isinstance(lane, Address):
                require(leaf.size == 8, "it holds a part of an address")
                variable.pointers.append((offset + start, lane.variable, lane.offset))
            elif isinstance(lane, Const) and lane.bits:
                self._module.charge((offset + start - len(data)) // 16)
                data += bytes(offset + start - len(data)) + lane.bits.to_bytes(leaf.size, "little")
