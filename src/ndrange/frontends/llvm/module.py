"""Reads a whole module: what other modules can see, and all that it refers to."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ndrange.errors import CompileError
from ndrange.frontends.llvm.debug import DebugInfo
from ndrange.frontends.llvm.dialect import Dialect, Kernel, Passed
from ndrange.frontends.llvm.function import FunctionReader, emit_switch
from ndrange.frontends.llvm.kernels import receive_argument
from ndrange.frontends.llvm.listing import Listing
from ndrange.frontends.llvm.scope import Scope
from ndrange.frontends.llvm.shapes import Shape, Shapes
from ndrange.frontends.llvm.tokens import Tokens, UnsupportedConstructError, symbol_name
from ndrange.frontends.llvm.variables import declare_variable, initialize_variable, linkage_of
from ndrange.ir import (
    FALSE,
    I64,
    Block,
    Builder,
    Const,
    Edge,
    Function,
    Instr,
    Location,
    Module,
    Param,
    Signature,
    Type,
    Value,
    Variable,
    compile_error,
    ops,
)

_ON_DEMAND = ("private", "internal", "linkonce", "available_externally", "external", "extern_weak", "appending")

# C++ keeps flags in the low bits of pointers to member functions.
_FUNCTION_SPACING = 16


class ModuleReader:
    def __init__(self, text: str, dialect: Dialect, hidden: str) -> None:
        self.dialect = dialect
        self.listing = Listing(text)
        self.shapes = Shapes(self.listing, dialect.spaces)
        self.debug = DebugInfo(self.listing, hidden)
        self.module = Module()
        self.calls: list[Instr] = []  # of the functions that it defines
        self._unread: deque[tuple[Function, Kernel | None]] = deque()
        self._uninitialized: deque[tuple[Variable, Shape, Tokens]] = deque()
        self._constants = Scope(self, Builder(Function("", [Block()])))
        self._addresses: dict[str, int] = {}
        self._dispatchers: dict[str, Function] = {}

    def read(self) -> Module:
        try:
            self._read_exports()
        except UnsupportedConstructError as error:
            raise _refusal(None, error) from None
        self._check_calls()
        for dispatcher in self._dispatchers.values():
            self._dispatch(dispatcher)
        self.module.functions |= self._dispatchers
        self.dialect.finish(self.module)
        return self.module

    def require(self, name: str, kernel: Kernel | None = None) -> None:
        """Have the function defined as `name` read."""
        if name not in self.module.functions:
            definition = self.listing.definitions[name]
            location, linkage = self.debug.declaration(definition.attachment("dbg")), linkage_of(definition.prefix)
            self.module.functions[name] = Function(name, [Block()], location=location, linkage=linkage)
            self._unread.append((self.module.functions[name], kernel))

    def follow_aliases(self, name: str) -> str:
        text = self.listing.globals.get(name, "")
        if "alias " not in text or "alias" not in (tokens := Tokens(text)):
            return name
        if not tokens[1].startswith("@"):
            raise UnsupportedConstructError(f"the alias `{name}`, which is not of a whole function or variable,")
        return self.follow_aliases(symbol_name(tokens[1]))

    def address(self, name: str, type: Type) -> Value:
        """A variable, or the number that stands for a function."""
        if name not in self.module.variables:  # whose lines may be long
            name = self.follow_aliases(name)
        if name in self.listing.globals:
            return self._variable(name)
        if name in self.listing.definitions:
            self.require(name)
        return Const(type, self._addresses.setdefault(name, _function_number(name)))

    def dispatcher(self, parameters: Sequence[Type], returns: Sequence[Type]) -> str:
        """The name of a function that calls the one whose address is its first argument."""
        name = ".".join(["indirect", *map(str, parameters), "to", *map(str, returns)])
        if name not in self._dispatchers:
            entry = Block([Param(type) for type in (I64, *parameters)])
            self._dispatchers[name] = Function(name, [entry], tuple(returns))
        return name

    def _read_exports(self) -> None:
        for name, definition in self.listing.definitions.items():
            kernel = self.dialect.kernel(self.listing, name)
            if kernel or (not definition.prefix.startswith(_ON_DEMAND) and self.dialect.exports(name)):
                self.require(name, kernel)
        self._read_functions()
        for name, text in self.listing.globals.items():
            if name == "llvm.global_ctors":
                raise UnsupportedConstructError("a variable that needs code to initialise it")
            is_visible = not text.startswith(_ON_DEMAND) or self.debug.is_open_to_host(_description(text))
            if is_visible and self.follow_aliases(name) == name:
                self._variable(name)
        self._read_functions()

    def _variable(self, name: str) -> Value:
        """Those that its initial value points to wait their turn, since they may form a long chain."""
        if name not in self.module.variables:
            is_first = not self._uninitialized
            self._uninitialized.append(self._declare(name))
            while is_first and self._uninitialized:
                variable, shape, tokens = self._uninitialized[0]
                with _reported_at(variable.location):
                    initialize_variable(self._constants, variable, shape, tokens)
                self._uninitialized.popleft()
        return self.module.variables[name]

    def _declare(self, name: str) -> tuple[Variable, Shape, Tokens]:
        tokens, description = Tokens(self.listing.globals[name]), _description(self.listing.globals[name])
        with _reported_at(location := self.debug.declaration(description)):
            variable, shape = declare_variable(self._constants, name, tokens, location)
            self.module.variables[name] = variable
            if variable.space == "global" and self.debug.is_open_to_host(description):
                variable.source_name, variable.dtype = self.debug.variable(description)
                variable.mutable = True
            elif not variable.mutable and location is not None:
                variable.source_name = self.debug.name(self.debug.node(description)["var"])
        return variable, shape, tokens

    def _read_functions(self) -> None:
        while self._unread:
            function, kernel = self._unread.popleft()
            definition = kernel.definition if kernel else self.listing.definitions[function.name]
            reader = FunctionReader(self, function, definition)
            try:
                parameters = reader.read_parameters()
                if kernel is None:
                    for parameter in parameters:
                        reader.receive(parameter)
                else:
                    function.signature = self._signature(reader, parameters, kernel)
                reader.read_body()
            except UnsupportedConstructError as error:
                raise _refusal(reader.builder.location, error) from None

    def _signature(self, reader: FunctionReader, parameters: list[Passed], kernel: Kernel) -> Signature:
        if (subprogram := kernel.definition.attachment("dbg")) is None:
            raise UnsupportedConstructError(f"the attribute `nodebug` on the kernel `{reader.builder.function.name}`")
        declared = zip(parameters, self.debug.parameters(subprogram), strict=True)
        arguments = tuple(receive_argument(reader, parameter, *source) for parameter, source in declared)
        flush = '"denormal-fp-math-f32"="preserve-sign' in self.listing.attributes_of(kernel.definition)
        return replace(kernel.signature, arguments=arguments, flush_subnormals=flush)

    def _check_calls(self) -> None:
        """C lets one symbol be declared with two types."""
        for call in self.calls:
            callee = self.module.functions[call.attrs["callee"]]
            types = [arg.type for arg in call.args], call.attrs["returns"]
            if types != ([param.type for param in callee.params], callee.returns):
                raise compile_error(call.location, f"`{callee.name}` is defined with other types than this call has")

    def _dispatch(self, dispatcher: Function) -> None:
        builder, (address, *args) = Builder(dispatcher), dispatcher.params
        wanted, cases = [arg.type for arg in args], []
        for name, number in sorted(self._addresses.items(), key=lambda item: item[1]):
            callee = self.module.functions.get(name)
            if callee is None or callee.signature or callee.returns != dispatcher.returns:
                continue
            if [param.type for param in callee.params] == wanted:
                builder.block = builder.new_block()
                builder.emit(ops.RETURN, *builder.call(name, args, callee.returns))
                cases.append((number, Edge(builder.block)))
        builder.block = unknown = builder.new_block()
        builder.emit(ops.CHECK, FALSE, kind="assert", message="call through a pointer to no function of its type")
        builder.emit(ops.UNREACHABLE)
        builder.block = dispatcher.blocks[0]
        emit_switch(builder, address, cases, Edge(unknown))


def _description(variable: str) -> str | None:
    """The debug node at the end of a variable's line."""
    match = re.search(r"!dbg (!\d+)(?: #\d+)?$", variable[-40:])
    return match[1] if match else None


def _function_number(name: str) -> int:
    """The same in every module, so that a kernel can call through a pointer that another module's kernel made."""
    return (int.from_bytes(hashlib.blake2b(ascii(name).encode(), digest_size=7).digest()) + 1) * _FUNCTION_SPACING


@contextlib.contextmanager
def _reported_at(location: Location | None) -> Iterator[None]:
    """Without a location, what is refused is reported where it is used."""
    try:
        yield
    except UnsupportedConstructError as error:
        if location is None:
            raise
        raise _refusal(location, error) from None


def _refusal(location: Location | None, error: UnsupportedConstructError) -> CompileError:
    return compile_error(location, f"{error} is not supported")
