"""Where pointers come from, and so which parameters a kernel may read and write."""

from __future__ import annotations

from collections.abc import Iterator

from ndrange.ir import Const, Function, Instr, Type, Undef, Value, Variable, ops
from ndrange.ir.graph import passed_values

WRITERS = frozenset({ops.STORE, ops.COPY, ops.FILL, ops.ATOMIC_STORE, ops.ATOMIC_UPDATE, ops.ATOMIC_CAS})
READERS = frozenset({ops.LOAD, ops.ATOMIC_LOAD, ops.ATOMIC_UPDATE, ops.ATOMIC_CAS})
ACCESSES = WRITERS | READERS


def base_and_offset(pointer: Value) -> tuple[Value, int]:
    """Strip casts and constant offsets."""
    offset = 0
    while isinstance(pointer, Instr):
        if pointer.op is ops.PTR_ADD and isinstance(step := pointer.args[1], Const):
            offset += step.signed
        elif pointer.op is not ops.SPACE_CAST:
            break
        pointer = pointer.args[0]
    return pointer, offset


def base_of(pointer: Value) -> Value:
    """Strip casts and all offsets."""
    while isinstance(pointer, Instr) and pointer.op in (ops.PTR_ADD, ops.SPACE_CAST):
        pointer = pointer.args[0]
    return pointer


def addresses(instr: Instr) -> list[Value]:
    """The operands that `instr` accesses memory through."""
    return instr.args[: 2 if instr.op is ops.COPY else 1 if instr.op in ACCESSES or instr.op is ops.FORGET else 0]


def accessed_type(access: Instr) -> Type:
    return access.type if access.op in (ops.LOAD, ops.ATOMIC_LOAD) else access.args[1].type


def spaces_differ(first: Type, second: Type) -> bool:
    """Whether pointers of these two types never point to the same memory."""
    spaces = {first.space, second.space}
    return len(spaces) == 2 and "generic" not in spaces and spaces != {"global", "constant"}


def lie_apart(first: Instr, second: Instr) -> bool:
    """Whether they are loads or stores of different bytes, by their constant offsets from one pointer."""
    if not all(access.op in (ops.LOAD, ops.STORE) for access in (first, second)):
        return False
    (base, start), (other_base, other_start) = base_and_offset(first.args[0]), base_and_offset(second.args[0])
    return base is other_base and not -accessed_type(second).size < other_start - start < accessed_type(first).size


class Origins:
    """Follows pointers back through offsets, casts, selects and block parameters."""

    def __init__(self, function: Function) -> None:
        self._incoming = passed_values(function.blocks)
        self._found: dict[Value, frozenset[Value]] = {}

    def of(self, pointer: Value) -> frozenset[Value]:
        """Parameters, variables, allocas, and instructions that make a pointer from memory, an integer or a call."""
        start = base_of(pointer)
        if start not in self._found:
            seen, waiting, origins = set(), [start], set()
            while waiting:
                if (value := base_of(waiting.pop())) in seen:
                    continue
                seen.add(value)
                if value in self._incoming:
                    waiting += self._incoming[value]
                elif isinstance(value, Instr) and value.op is ops.SELECT:
                    waiting += value.args[1:]
                elif not isinstance(value, Undef) and value != Const(value.type, 0):
                    origins.add(value)
            self._found[start] = frozenset(origins)
        return self._found[start]


def may_be_an_argument(origin: Value) -> bool:
    """Whether this origin, which is no parameter, may point to the same memory as one of the kernel's.

    The host can pass the address of a program's variable.
    """
    if isinstance(origin, Variable):
        return origin.mutable and origin.space == "global"
    return isinstance(origin, Instr) and origin.op not in (ops.ALLOCA, ops.CONTEXT)


def _escaping_operands(instr: Instr) -> Iterator[Value]:
    if instr.op in (ops.CALL, ops.HOST_CALL, ops.PTX, ops.PTR_TO_INT, ops.RETURN) or instr.op in WRITERS:
        yield from (value for value in instr.args[len(addresses(instr)) :] if value.type.kind == "pointer")


def parameter_effects(kernel: Function) -> tuple[frozenset[int], frozenset[int]]:
    """The positions of the pointer parameters that may be written through, and of those that may be read through.

    A pointer that is stored, passed on or turned into an integer may be both.
    """
    origins = Origins(kernel)
    written: set[Value] = set()
    read: set[Value] = set()
    for instr in kernel.instrs():
        if instr.op in WRITERS:
            written |= origins.of(instr.args[0])
        if instr.op in READERS or instr.op is ops.COPY:
            read |= origins.of(addresses(instr)[-1])
        for pointer in _escaping_operands(instr):
            written |= origins.of(pointer)
            read |= origins.of(pointer)
    positions = {param: position for position, param in enumerate(kernel.params)}
    return (
        frozenset(position for param, position in positions.items() if param in written),
        frozenset(position for param, position in positions.items() if param in read),
    )


def follows_pointers(function: Function) -> bool:
    """Whether it may access global memory through a pointer that it got from memory or from an integer."""
    origins = Origins(function)
    for instr in function.instrs():
        for pointer in (*addresses(instr), *(_escaping_operands(instr) if instr.op not in WRITERS else ())):
            for origin in origins.of(pointer) if pointer.type.space not in ("local", "private") else ():
                if isinstance(origin, Instr) and origin.op not in (ops.ALLOCA, ops.CONTEXT, ops.ARGUMENT, ops.CALL):
                    return True
    return False


def unchanging_loads(kernel: Function) -> set[Instr]:
    """The loads of memory that no work-item writes, given that the kernel's parameters are disjoint."""
    origins = Origins(kernel)
    for instr in kernel.instrs():
        if instr.op in (ops.CALL, ops.HOST_CALL, ops.PTX):
            return set()
        writes_globally = instr.op in WRITERS and instr.args[0].type.space in ("global", "generic")
        if writes_globally and any(map(may_be_an_argument, origins.of(instr.args[0]))):
            return set()
    written, _ = parameter_effects(kernel)
    stable = {p for position, p in enumerate(kernel.params) if position not in written and p.type.space != "local"}
    loads = (instr for instr in kernel.instrs() if instr.op is ops.LOAD and not instr.attrs.get("volatile"))
    return {load for load in loads if origins.of(load.args[0]) and origins.of(load.args[0]) <= stable}
