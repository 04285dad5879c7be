"""One function of the IR as one function of LLVM, block for block."""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.backends.llvm.arithmetic import Arithmetic
from ndrange.backends.llvm.writer import Operand, Writer, integer, quoted, suffix
from ndrange.errors import InternalError
from ndrange.ir import Block, Const, Function, Instr, Type, Undef, Value, Variable, ops
from ndrange.ir.graph import reverse_postorder

_UPDATES = {"exchange": "xchg", "smin": "min", "smax": "max", "wrap_inc": "uinc_wrap", "wrap_dec": "udec_wrap"}
INVARIANT = ", !invariant.load !{}"


def symbol(name: str) -> str:
    """A function's name, kept apart from those of the C library and of LLVM."""
    return f"@{quoted('nd.' + name)}"


class Dialect(Arithmetic):
    """Lowers single scalar instructions. A target adds its positions, variables and synchronisation."""

    hidden: tuple[Operand, ...] = ()  # what every function takes before its own parameters
    call_attributes = ""
    exit = ""  # the intrinsic that ends an item on the spot, if there is one

    def variable(self, variable: Variable) -> Operand:
        """The address of an immutable variable."""
        type, name = self.type_text(variable.type), f"@{quoted(f'nd.{variable.name}')}"
        data = quoted(variable.data.ljust(variable.size, b"\0"))
        definition = f"private {type[4:]} constant [{variable.size} x i8] c{data}, align {variable.align}"
        self.writer.module.declarations.setdefault(name, f"{name} = {definition}")
        return Operand(type, name)

    def scope(self, instr: Instr) -> str:
        return ""

    def returned(self, types: Sequence[Type]) -> str:
        texts = [self.type_text(type) for type in types]
        return "void" if not texts else texts[0] if len(texts) == 1 else f"{{{', '.join(texts)}}}"

    def instruction(self, instr: Instr, args: Sequence[Operand]) -> Operand | None:
        w, op, attrs, type = self.writer, instr.op, instr.attrs, self.type_text(instr.type)
        if op is ops.RESULT:
            return w.pure(type, f"extractvalue {args[0]}, {attrs['index']}") if args[0].type[0] == "{" else args[0]
        if op.pure and args:
            return self.lower(instr, args, promises=True)
        if op is ops.LOAD:
            return w.load(type, args[0], attrs["align"], not instr.removable, INVARIANT * ("unchanging" in attrs))
        if op is ops.ALLOCA:
            return w.alloca(f"[{attrs['size']} x i8]", attrs["align"])
        if op is ops.CALL:
            returned, passed = self.returned(attrs["returns"]), ", ".join(map(str, (*self.hidden, *args)))
            return w.emit(returned, f"call {returned} {symbol(attrs['callee'])}({passed}){self.call_attributes}")
        if op is ops.STORE:
            w.store(args[1], args[0], attrs["align"], bool(attrs.get("volatile")))
        elif op in (ops.COPY, ops.FILL):
            pointers = 2 if op is ops.COPY else 1
            name = ".".join(
                ["llvm.memmove" if op is ops.COPY else "llvm.memset", *(suffix(a.type) for a in args[:pointers])]
            )
            passed_aligned = [aligned(pointer, attrs["align"]) for pointer in args[:pointers]]
            w.call("void", f"{name}.i64", *passed_aligned, *args[pointers:], integer(0, 1))
        elif "order" in attrs:
            return self.atomic(instr, args)
        elif op is not ops.FORGET:
            raise InternalError(f"this target has no code for `{op}`")
        return None

    def atomic(self, instr: Instr, args: Sequence[Operand]) -> Operand | None:
        w, op, order, scope = self.writer, instr.op, instr.attrs["order"], self.scope(instr)
        type, size = self.type_text(instr.type), (instr.args[1] if len(args) > 1 else instr).type.size
        reading, writing, both = (
            scope + name.replace("relaxed", "monotonic") for name in (ops.READING[order], ops.WRITING[order], order)
        )
        if op is ops.ATOMIC_LOAD:
            return w.emit(type, f"load atomic {type}, {args[0]} {reading}, align {size}")
        if op is ops.ATOMIC_UPDATE:
            update = _UPDATES.get(instr.attrs["update"], instr.attrs["update"])
            return w.emit(type, f"atomicrmw {update} {args[0]}, {args[1]} {both}, align {size}")
        if op is ops.ATOMIC_CAS:
            failure = reading.removeprefix(scope)
            pair = w.emit(f"{{{type}, i1}}", f"cmpxchg {args[0]}, {args[1]}, {args[2]} {both} {failure}, align {size}")
            return w.emit(type, f"extractvalue {pair}, 0")
        if op is ops.ATOMIC_STORE:
            w.emit("void", f"store atomic {args[1]}, {args[0]} {writing}, align {size}")
        elif order != "relaxed":
            w.emit("void", f"fence {both}")
        return None


def aligned(pointer: Operand, align: int) -> Operand:
    return Operand(f"{pointer.type} align {align}", pointer.name)


def emit_function(function: Function, dialect: Dialect, attributes: str, name: str = "") -> None:
    """Define `function`: exported as `name` if that is given, else private to the module."""
    params = [Operand(dialect.type_text(param.type), f"%p{index}") for index, param in enumerate(function.params)]
    emit_body(function, dialect, params)
    passed, returned = ", ".join(map(str, (*dialect.hidden, *params))), dialect.returned(function.returns)
    head = f"{returned} @{quoted(name)}" if name else f"internal {returned} {symbol(function.name)}"
    dialect.writer.finish(f"define {head}({passed}) {attributes}")


def emit_body(function: Function, dialect: Dialect, params: Sequence[Operand] = ()) -> None:
    _Body(function, dialect, params).emit()


class _Body:
    def __init__(self, function: Function, dialect: Dialect, params: Sequence[Operand]) -> None:
        self.function, self.dialect = function, dialect
        self.writer: Writer = dialect.writer
        self.order = reverse_postorder(function)
        self.labels = {block: self.writer.fresh() for block in self.order}
        self.values: dict[Value, Operand] = dict(zip(function.params, params, strict=True))
        self.incoming: dict[Value, list[str]] = {}
        for param in (param for block in self.order[1:] for param in block.params):
            self.values[param] = Operand(dialect.type_text(param.type), self.writer.fresh("%v"))
            self.incoming[param] = []

    def emit(self) -> None:
        w, phi_lines = self.writer, {}
        w.jump(self.labels[self.order[0]])
        for block in self.order:
            w.label(self.labels[block])
            for param in block.params if block is not self.order[0] else ():
                phi_lines[param] = len(w.lines)
                w.lines.append("")
            with w.scope():
                for instr in block.instrs[:-1]:
                    result = self.dialect.instruction(instr, [self._operand(value) for value in instr.args])
                    if result is not None:
                        self.values[instr] = result
                self._terminate(block)
        for param, line in phi_lines.items():
            phi = self.values[param]
            w.lines[line] = f"{phi.name} = phi {phi.type} {', '.join(self.incoming[param])}"

    def _operand(self, value: Value) -> Operand:
        if isinstance(value, Const | Undef):
            return self.dialect.constant(value)
        return self.dialect.variable(value) if isinstance(value, Variable) else self.values[value]

    def _terminate(self, block: Block) -> None:
        w, last = self.writer, block.terminator
        args = [self._operand(value) for value in last.args]
        for edge in last.edges:
            for param, value in zip(edge.block.params, edge.args, strict=True):
                self.incoming[param].append(f"[{self._operand(value).name}, %{w.block}]")
        targets = [self.labels[target] for target in block.successors]
        if last.op is ops.BRANCH:
            w.branch(args[0], targets[0], targets[1])
        elif last.op is ops.JUMP:
            w.jump(targets[0])
        elif last.op is ops.UNREACHABLE and self.dialect.exit:
            w.call("void", self.dialect.exit)
            w.lines.append("unreachable")
        else:
            returned = self.dialect.returned(self.function.returns)
            result = args[0] if len(args) == 1 else Operand(returned, "zeroinitializer")
            for index, part in enumerate(args if len(args) > 1 else ()):
                result = w.emit(returned, f"insertvalue {result}, {part}, {index}")
            w.lines.append("ret void" if returned == "void" else f"ret {result}")
