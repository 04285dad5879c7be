"""Checks that a module is well formed. Every pass may assume, and must keep, these invariants:

- Functions and variables are filed under their own names. A variable's data and pointers lie within its size.
- A function has an entry block, which no edge enters. A kernel returns nothing and takes no `i1`.
- Each block, parameter, instruction and edge appears once. A block's last instruction, and no other, is a terminator.
- Operands, results and attributes are as the op table says. Conversions go the way their names say. No `i1` is in
  memory.
- An edge leads to a block of the same function and passes it one value of the right type per parameter.
- A call of a function of the module, and each `return`, agrees with that function's types. `result` reads a call.
- A value is a constant, a variable of the module, or defined in the same function at a point that dominates its use.
  Unreachable blocks are allowed, and are exempt from dominance.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ndrange.errors import InternalError
from ndrange.ir import abi, ops
from ndrange.ir.builder import result_type
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import Block, Const, Function, Instr, Module, Undef, Value, Variable
from ndrange.ir.printer import print_function
from ndrange.ir.signature import Signature
from ndrange.ir.types import I1, I64, VOID, Type

_MOST_ALIGNMENT = 1 << 32  # as in LLVM
_DTYPES = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")


class _Broken(Exception):
    """A broken invariant, before it is told where."""


def verify(module: Module, after: str = "") -> None:
    """Raise `InternalError` at the first broken invariant. `after` names the pass to blame."""
    prefix = f"invalid IR after {after}" if after else "invalid IR"
    for name, variable in module.variables.items():
        try:
            _check_variable(module, name, variable)
        except _Broken as broken:
            raise InternalError(f"{prefix}: variable `{name}`: {broken}") from None
    for name, function in module.functions.items():
        verifier = _FunctionVerifier(module, function)
        try:
            _require(name == function.name, "it is filed under another name")
            verifier.run()
        except _Broken as broken:
            where = f"`{verifier.instr.op}` in `{name}`" if verifier.instr else f"function `{name}`"
            raise InternalError(f"{prefix}: {where}: {broken}\n{print_function(function, verifier.instr)}") from None


def is_well_formed(instr: Instr) -> bool:
    """Whether its operands, result and attributes are as the op table says."""
    try:
        _check_attributes(instr)
        _check_operands(instr)
    except _Broken:
        return False
    return True


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise _Broken(problem)


def _require_types(what: str, values: Iterable[Value], types: Iterable[Type]) -> None:
    given, wanted = [value.type for value in values], list(types)
    if given != wanted:
        raise _Broken(f"{what} should be {wanted}, not {given}")


def _check_variable(module: Module, name: str, variable: Variable) -> None:
    _require(name == variable.name, "it is filed under another name")
    _require(variable.space in ("global", "constant", "local"), f"it cannot be {variable.space}")
    _require(variable.linkage in ("internal", "export", "weak", "import"), "its linkage is unknown")
    _require(_is_alignment(variable.align), "its alignment is not a power of two")
    _require(len(variable.data) <= variable.size, "its data exceeds its size")
    _require(variable.space != "local" or not (variable.data or variable.pointers), "local memory has no initial value")
    for offset, target, _ in variable.pointers:
        _require(0 <= offset <= variable.size - 8, "a pointer lies outside it")
        _require(module.variables.get(target.name) is target, "it points to a variable of another module")


class _FunctionVerifier:
    def __init__(self, module: Module, function: Function) -> None:
        self.module = module
        self.function = function
        self.blocks = set(function.blocks)
        self.definitions: dict[Value, tuple[Block, int]] = {}
        self.edges: set[object] = set()
        self.instr: Instr | None = None  # the one being checked

    def run(self) -> None:
        function = self.function
        _require(function.blocks, "it has no entry block")
        _require(function.linkage in ("internal", "export", "weak"), "its linkage is unknown")
        _require(len(self.blocks) == len(function.blocks), "a block appears twice")
        _require(VOID not in function.returns, "it returns a void value")
        if function.signature is not None:
            _check_kernel(function, function.signature)
        for block in function.blocks:
            self.check_block(block)
        graph = Graph(function)
        for block in function.blocks:
            for position, instr in enumerate(block.instrs):
                self.instr = instr
                for value in instr.uses():
                    self.check_use(graph, value, block, position)
                self.check_types(instr)

    def check_block(self, block: Block) -> None:
        self.instr = None
        _require(block.instrs, "a block is empty")
        for param in block.params:
            _require(param not in self.definitions, "a parameter appears twice")
            _require(param.type is not VOID, "a parameter is void")
            self.definitions[param] = (block, -1)
        for position, instr in enumerate(block.instrs):
            self.instr = instr
            _require(instr not in self.definitions, "it appears twice")
            self.definitions[instr] = (block, position)
            if instr is block.terminator:
                _require(instr.op.edges is not None, "it ends a block but is no terminator")
            else:
                _require(instr.op.edges is None, "a terminator must end its block")
            _check_attributes(instr)
            self.check_edges(instr)

    def check_edges(self, instr: Instr) -> None:
        _require(len(instr.edges) == (instr.op.edges or 0), "it has the wrong number of edges")
        for edge in instr.edges:
            _require(edge not in self.edges, "an edge appears twice")
            self.edges.add(edge)
            _require(edge.block in self.blocks, "an edge leaves the function")
            _require(edge.block is not self.function.blocks[0], "an edge enters the entry block")

    def check_use(self, graph: Graph, value: Value, block: Block, position: int) -> None:
        if isinstance(value, Variable):
            _require(self.module.variables.get(value.name) is value, "it uses a variable of another module")
        elif not isinstance(value, Const | Undef):
            _require(value in self.definitions, "it uses a value that the function does not define")
            home, index = self.definitions[value]
            if block in graph.index:
                dominated = index < position if home is block else home in graph.index and graph.dominates(home, block)
                _require(dominated, "it uses a value whose definition does not dominate it")

    def check_types(self, instr: Instr) -> None:
        _check_operands(instr)
        for edge in instr.edges:
            _require_types("an edge's arguments", edge.args, (param.type for param in edge.block.params))
        if instr.op is ops.RETURN:
            _require_types("the operands", instr.args, self.function.returns)
        elif instr.op is ops.CALL and (callee := self.module.functions.get(instr.attrs["callee"])) and callee.blocks:
            _require_types("the operands", instr.args, (param.type for param in callee.params))
            _require(instr.attrs["returns"] == callee.returns, f"the callee returns {callee.returns}")


def _check_kernel(function: Function, signature: Signature) -> None:
    _require(not function.returns, "a kernel returns nothing")
    _require(all(param.type is not I1 for param in function.params), "a kernel takes no i1")
    if (size := signature.required_local_size) is not None:
        _require(len(size) == 3 and all(map(_is_count, size)), "its required local size is not three counts")
    count = 0
    for argument in signature.arguments:
        _require(argument.kind in ("pointer", "local", "value"), f"`{argument.name}` is of an unknown kind")
        _require(all(map(_is_count, argument.offsets)), f"`{argument.name}` has an invalid offset")
        count += len(argument.offsets) if argument.kind == "value" else 1
    _require(not signature.arguments or count == len(function.params), "its arguments do not match its parameters")


def _matches(word: str, type: Type) -> bool:
    if word == "bits":
        return type.kind in ("int", "pointer")
    return type is not VOID if word == "any" else word in (type.name, type.kind)


def _check_operands(instr: Instr) -> None:
    op, words = instr.op, instr.op.operands
    if words[-1:] == ("...",):
        words = words[:-1] + ("any",) * (len(instr.args) - len(words) + 1)
    _require(len(instr.args) == len(words), f"it takes {len(words)} operands")
    previous = VOID
    for number, (word, arg) in enumerate(zip(words, instr.args, strict=True)):
        wanted = previous.name if word == "same" else word
        if not _matches(wanted, arg.type):
            raise _Broken(f"operand {number} should be {wanted}, not {arg.type}")
        previous = arg.type
    type = result_type(op, instr.args)
    wanted = type.name if type else op.result
    if not _matches(wanted, instr.type) and op is not ops.HOST_CALL:
        raise _Broken(f"its result should be {wanted}, not {instr.type}")
    if op in _RULES:
        holds, problem = _RULES[op]
        _require(holds(instr), problem)


def _check_attributes(instr: Instr) -> None:
    for word in instr.op.attributes:
        _require(word.endswith("?") or word in instr.attrs, f"it lacks the attribute `{word}`")
    for name, value in instr.attrs.items():
        _require(name in instr.op.attributes or f"{name}?" in instr.op.attributes, f"it has no attribute `{name}`")
        if name in _ATTRIBUTES and not _ATTRIBUTES[name](value):
            raise _Broken(f"`{name}` cannot be {value!r}")


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_alignment(value: Any) -> bool:
    return _is_count(value) and value.bit_count() == 1 and value <= _MOST_ALIGNMENT


def _instance_of(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind)


def _tuple_of(is_item: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, tuple) and all(map(is_item, value))


def _one_of(choices: Sequence[object]) -> Callable[[Any], bool]:
    return lambda value: value in choices


_ATTRIBUTES: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("nsw", "contract", "fast", "fits", "volatile", "rejoins"), _instance_of(bool)),
    **dict.fromkeys(("name", "text", "constraints", "message", "format", "callee"), _instance_of(str)),
    **dict.fromkeys(("low", "high"), _instance_of(int)),
    **dict.fromkeys(("size", "index", "unroll"), _is_count),
    "align": _is_alignment,
    "dim": lambda value: _is_count(value) and value < 3,
    "dtypes": _tuple_of(_one_of(_DTYPES)),
    "field": _one_of(abi.HEADER.names or ()),
    "kind": _one_of(("index", "assert", "division", "finding")),
    "order": _one_of(ops.ORDERS),
    "returns": _tuple_of(lambda value: isinstance(value, Type) and value is not VOID),
    "sides": lambda value: _tuple_of(_is_alignment)(value) and len(value) == 2,
    "scope": _one_of(ops.SCOPES),
    "space": _one_of(("global", "local", "private")),
    "style": _one_of(("python", "c")),
    "update": _one_of(ops.UPDATES),
}


def _growth(instr: Instr) -> int:
    return instr.type.bits - instr.args[0].type.bits


def _valid_bitcast(instr: Instr) -> bool:
    return not _growth(instr) and {instr.type.kind, instr.args[0].type.kind} == {"int", "float"}


def _valid_update(instr: Instr) -> bool:
    update = instr.attrs["update"]
    kind = "float" if update.startswith("f") else "int"
    return instr.type is not I1 and (update == "exchange" or instr.type.kind == kind)


def _valid_check(instr: Instr) -> bool:
    details = instr.args[1:]
    if instr.attrs["kind"] == "finding":
        return len(details) <= abi.FAULT_DETAILS and all(arg.type is I64 for arg in details)
    if instr.attrs["kind"] != "index":
        return not details
    return len(details) % 2 == 0 and len(details) <= abi.FAULT_DETAILS and all(arg.type is I64 for arg in details)


def _valid_result(instr: Instr) -> bool:
    source, index = instr.args[0], instr.attrs["index"]
    return isinstance(source, Instr) and source.attrs.get("returns", ())[index : index + 1] == (instr.type,)


# What the op table's signatures cannot say.
_RULES: dict[ops.Op, tuple[Callable[[Instr], bool], str]] = {
    ops.TRUNC: (lambda instr: _growth(instr) < 0, "it must narrow"),
    **dict.fromkeys((ops.ZEXT, ops.SEXT), (lambda instr: _growth(instr) > 0, "it must widen")),
    ops.FCONVERT: (lambda instr: _growth(instr) != 0, "it must change the width"),
    ops.FSCALE: (lambda instr: instr.type.bits >= 32, "it takes no f16"),
    ops.BITCAST: (_valid_bitcast, "it must go between an integer and a float of one width"),
    ops.SPACE_CAST: (
        lambda instr: (instr.type.space == "generic") != (instr.args[0].type.space == "generic"),
        "it must go to or from generic",
    ),
    **dict.fromkeys(
        (ops.LOAD, ops.ATOMIC_LOAD, ops.ATOMIC_CAS), (lambda instr: instr.type is not I1, "no i1 is in memory")
    ),
    **dict.fromkeys((ops.STORE, ops.ATOMIC_STORE), (lambda instr: instr.args[1].type is not I1, "no i1 is in memory")),
    ops.ATOMIC_UPDATE: (_valid_update, "the update does not suit the type"),
    ops.CHECK: (_valid_check, "its operands do not suit its kind"),
    ops.PRINT: (lambda instr: len(instr.attrs["dtypes"]) == len(instr.args), "it needs one dtype per operand"),
    ops.RESULT: (_valid_result, "its operand has no such result"),
}
