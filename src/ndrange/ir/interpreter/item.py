"""One interpreted work-item: the meaning of every operation that involves no other item."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from ndrange.errors import InternalError, KernelError, UnsupportedError
from ndrange.ir import arithmetic, ops
from ndrange.ir.arithmetic import Number
from ndrange.ir.interpreter.launch import Launch
from ndrange.ir.interpreter.memory import UNDEFINED_BYTE, BadAccess
from ndrange.ir.nodes import Block, Const, Function, Instr, Undef, Value, Variable
from ndrange.ir.reports import fault_error, format_print
from ndrange.ir.types import Type

REFUSED = (ops.PTX, ops.POLL, ops.ARGUMENT, ops.HOST_SYMBOL, ops.HOST_CALL)
COLLECTIVES = (ops.BARRIER, ops.SUB_GROUP_BARRIER, ops.SHUFFLE, ops.BALLOT, ops.ACTIVE_MASK)
MAX_CALL_DEPTH = 10_000

# An item that keeps reading what others may write could be spinning, so it gives way after this many such reads.
_POLLS_PER_TURN = 64
_POLLS = (ops.ATOMIC_LOAD, ops.ATOMIC_UPDATE, ops.ATOMIC_CAS)
_FEATURES = {
    ops.FSCALE: "scale",
    **dict.fromkeys((ops.APPROX_EXP2, ops.APPROX_LOG2, ops.APPROX_SIN, ops.APPROX_COS), "approx"),
}

# A collective and its operands, to be answered with its result; or None, to let others run.
Wait = tuple[Instr, list[Number]] | None


@dataclass(slots=True)
class Frame:
    """A running call. `position` is that of the next instruction."""

    function: Function
    block: Block
    values: dict[Value, Any]
    position: int = 0
    allocas: dict[Instr, int] = field(default_factory=dict)

    @property
    def current(self) -> Instr:
        return self.block.instrs[self.position - 1]


class Item:
    def __init__(
        self, launch: Launch, group_id: tuple[int, ...], local_id: tuple[int, ...], shared: dict[Value, Number]
    ) -> None:
        self.launch = launch
        self.memory = launch.memory
        self.group_id = group_id
        self.local_id = local_id
        self.global_id = tuple(
            launch.global_offset[axis] + group_id[axis] * launch.local_size[axis] + local_id[axis] for axis in range(3)
        )
        self.shared = shared
        self.frames: list[Frame] = []
        self.enter(launch.kernel, [shared[param] for param in launch.kernel.params])

    def run(self) -> Generator[Wait, Number, None]:
        polls = 0
        while self.frames:
            frame = self.frames[-1]
            frame.position += 1
            instr = frame.current
            operands = [self.value(arg) for arg in instr.args]
            if instr.op in COLLECTIVES:
                frame.values[instr] = yield instr, operands
                continue
            try:
                frame.values[instr] = self.execute(instr, operands)
            except BadAccess as problem:
                raise self.fault(instr, str(problem)) from None
            polls += instr.op in _POLLS or (instr.op is ops.LOAD and instr.attrs.get("volatile", False))
            if instr.op is ops.PAUSE or polls == _POLLS_PER_TURN:
                polls = 0
                yield None

    def value(self, value: Value) -> Number:
        if isinstance(value, Const):
            return value.number
        if isinstance(value, Undef):
            return arithmetic.from_bits(value.type, value.type.wrap(int.from_bytes([UNDEFINED_BYTE] * 8)))
        return self.shared[value] if isinstance(value, Variable) else self.frames[-1].values[value]

    def execute(self, instr: Instr, operands: list[Number]) -> Number:
        op = instr.op
        if op in REFUSED:
            raise UnsupportedError(f"the interpreter cannot run `{op}`")
        if op in _FEATURES and _FEATURES[op] not in self.launch.features:
            raise UnsupportedError(f"`{op}` needs the feature `{_FEATURES[op]}`")
        if op.evaluate is None:
            return HANDLERS[op](self, instr, *operands)
        result = op.evaluate(instr.type, instr.args[0].type, *operands)
        return result if instr.type.kind == "float" else instr.type.wrap(int(result))

    def fault(self, instr: Instr, message: str, kind: str = "assert", details: tuple[int, ...] = ()) -> KernelError:
        return fault_error(kind, message, instr.location, self.global_id[: self.launch.rank], details)

    def enter(self, function: Function, arguments: list[Number]) -> None:
        self.frames.append(Frame(function, function.blocks[0], dict(zip(function.params, arguments, strict=True))))

    def call(self, instr: Instr, *arguments: Number) -> None:
        callee = self.launch.module.functions.get(instr.attrs["callee"])
        if callee is None:
            raise InternalError(f"`{instr.attrs['callee']}` is not linked")
        if len(self.frames) == MAX_CALL_DEPTH:
            raise self.fault(instr, f"calls nest more than {MAX_CALL_DEPTH} deep")
        self.enter(callee, list(arguments))

    def leave(self, _: Instr, *results: Number) -> None:
        for address in self.frames.pop().allocas.values():
            self.memory.free(address)
        if self.frames:
            caller = self.frames[-1]
            caller.values[caller.current] = results

    def finish(self, instr: Instr) -> None:
        while self.frames:
            self.leave(instr)

    def follow(self, instr: Instr, condition: int = 1) -> None:
        edge, frame = instr.edges[0 if condition else 1], self.frames[-1]
        frame.values.update(zip(edge.block.params, [self.value(arg) for arg in edge.args], strict=True))
        frame.block, frame.position = edge.block, 0

    def alloca(self, instr: Instr) -> int:
        allocas = self.frames[-1].allocas
        if instr not in allocas:
            allocas[instr] = self.memory.allocate(instr.attrs["size"], instr.attrs["align"], "private")
        return allocas[instr]

    def in_space(self, instr: Instr, address: int) -> int:
        return int(any(region.space == instr.attrs["space"] for region in self.memory.regions(address, 0)))

    def load(self, instr: Instr, address: int) -> Number:
        align = instr.attrs.get("align", instr.type.size)
        return self.memory.load(instr.type, address, align, instr.args[0].type.space)

    def store(self, instr: Instr, address: int, value: Number) -> None:
        pointer, type = instr.args[0].type, instr.args[1].type
        self.memory.store(type, address, value, instr.attrs.get("align", type.size), pointer.space)

    def copy(self, instr: Instr, target: int, source: int, size: int) -> None:
        data = self.memory.read(source, size, instr.attrs["align"], instr.args[1].type.space)
        self.memory.write(target, data, instr.attrs["align"], instr.args[0].type.space)

    def fill(self, instr: Instr, target: int, byte: int, size: int) -> None:
        if size and not self.memory.regions(target, size):  # before a wild size is allocated
            raise BadAccess(f"a fill of {size} bytes at {target:#x} is outside all memory")
        self.memory.write(target, bytes([byte]) * size, instr.attrs["align"], instr.args[0].type.space)

    def atomic_update(self, instr: Instr, address: int, operand: Number) -> Number:
        old = self.load(instr, address)
        self.store(instr, address, _updated(instr.attrs["update"], instr.type, old, operand))
        return old

    def atomic_cas(self, instr: Instr, address: int, expected: int, new: int) -> Number:
        old = self.load(instr, address)
        if old == expected:
            self.store(instr, address, new)
        return old

    def check(self, instr: Instr, condition: int, *details: int) -> None:
        if not condition:
            signed = tuple(arg.type.signed(detail) for arg, detail in zip(instr.args[1:], details, strict=True))
            raise self.fault(instr, instr.attrs["message"], instr.attrs["kind"], signed)

    def print(self, instr: Instr, *values: Number) -> None:
        words = [arithmetic.to_bits(arg.type, value) for arg, value in zip(instr.args, values, strict=True)]
        attrs = instr.attrs
        self.launch.printed.append(format_print(attrs["style"], attrs["format"], attrs["dtypes"], words))


def _updated(update: str, type: Type, old: Number, operand: Number) -> Number:
    if update == "exchange":
        return operand
    if update == "wrap_inc":
        return 0 if old >= operand else old + 1
    if update == "wrap_dec":
        return operand if old == 0 or old > operand else old - 1
    evaluate = ops.OPS[update].evaluate
    assert evaluate is not None
    return evaluate(type, type, old, operand)


# The operations that the op table cannot evaluate. Each handler takes the item, the instruction and the operands.
HANDLERS: dict[ops.Op, Callable[..., Number]] = {
    ops.HAS_FEATURE: lambda item, instr: int(instr.attrs["name"] in item.launch.features),
    ops.SPACE_CAST: lambda item, instr, address: address,
    ops.IN_SPACE: Item.in_space,
    ops.ALLOCA: Item.alloca,
    ops.FORGET: lambda item, instr, address: item.memory.forget(address),
    ops.LOAD: Item.load,
    ops.STORE: Item.store,
    ops.COPY: Item.copy,
    ops.FILL: Item.fill,
    ops.ATOMIC_LOAD: Item.load,
    ops.ATOMIC_STORE: Item.store,
    ops.ATOMIC_UPDATE: Item.atomic_update,
    ops.ATOMIC_CAS: Item.atomic_cas,
    ops.FENCE: lambda item, instr: None,
    ops.CLOCK: lambda item, instr: time.monotonic_ns(),
    ops.PAUSE: lambda item, instr: None,
    ops.GLOBAL_ID: lambda item, instr: item.global_id[instr.attrs["dim"]],
    ops.LOCAL_ID: lambda item, instr: item.local_id[instr.attrs["dim"]],
    ops.GROUP_ID: lambda item, instr: item.group_id[instr.attrs["dim"]],
    ops.GLOBAL_SIZE: lambda item, instr: item.launch.global_size[instr.attrs["dim"]],
    ops.LOCAL_SIZE: lambda item, instr: item.launch.local_size[instr.attrs["dim"]],
    ops.NUM_GROUPS: lambda item, instr: item.launch.num_groups[instr.attrs["dim"]],
    ops.GLOBAL_OFFSET: lambda item, instr: item.launch.global_offset[instr.attrs["dim"]],
    ops.WORK_DIM: lambda item, instr: item.launch.rank,
    ops.SUB_GROUP_SIZE: lambda item, instr: item.launch.sub_group_size,
    ops.CONTEXT: lambda item, instr: item.launch.context[instr.attrs["field"]],
    ops.CHECK: Item.check,
    ops.PRINT: Item.print,
    ops.CALL: Item.call,
    ops.RESULT: lambda item, instr, results: results[instr.attrs["index"]],
    ops.JUMP: Item.follow,
    ops.BRANCH: Item.follow,
    ops.RETURN: Item.leave,
    ops.UNREACHABLE: Item.finish,
}
