"""One kernel as one C function: a variable for each value, and a label for each block."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ndrange.backends.entry import Entry, is_dynamic, scaled_index, words_of
from ndrange.backends.opencl_c.expressions import expression, literal, qualifier, signed_name, type_name
from ndrange.ir import I32, I64, INT, VOID, Const, Edge, Instr, Type, Undef, Value, Variable, ops
from ndrange.ir.graph import reverse_postorder

_FENCES = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
_SCOPES = {"sub_group": "work_group", "group": "work_group", "device": "device", "system": "all_svm_devices"}
_PTX_SCOPES = {"sub_group": "cta", "group": "cta", "device": "gl", "system": "sys"}


class KernelWriter:
    def __init__(self, entry: Entry, features: Collection[str]) -> None:
        self.entry, self.features = entry, features
        self.order = reverse_postorder(entry.function)
        self.labels = {block: f"b{number}" for number, block in enumerate(self.order)}
        values = (value for block in self.order for value in (*block.params, *block.instrs) if value.type is not VOID)
        self.names: dict[Value, str] = {value: f"v{number}" for number, value in enumerate(values)}

    def write(self) -> list[str]:
        entry, outside, inside = self.entry, list[str](), list[str]()
        by_type: dict[Type, list[str]] = {}
        for value, name in self.names.items():
            by_type.setdefault(value.type, []).append(name)
        for type, names in by_type.items():
            stars = "*" * (type.kind == "pointer")
            for first in range(0, len(names), 12):
                listed = ", ".join(stars + name for name in names[first : first + 12])
                inside.append(f"{type_name(type).removesuffix(' *')} {listed};")
        for number, variable in enumerate(entry.variables):
            name = "dynamic" if is_dynamic(variable) else f"{entry.name}_memory{number}"
            self.names[variable] = f"({type_name(variable.type)}){name}"
            if not is_dynamic(variable):
                (inside if variable.space == "local" else outside).append(_definition(variable, name))
        for instr in (instr for block in self.order for instr in block.instrs if instr.op is ops.ALLOCA):
            inside.append(f"{_array(f'{self.names[instr]}_memory', instr.attrs['size'], instr.attrs['align'])};")
        lines = [*outside, self._head(), "{", *(f"    {line}" for line in inside)]
        for block in self.order:
            lines.append(f"{self.labels[block]}:")
            lines += (f"    {line}" for instr in block.instrs for line in self._statements(instr))
        return [*lines, "}"]

    def _head(self) -> str:
        entry = self.entry
        parameters = [f"{type_name(type)} argument{offset}" for offset, type in entry.arguments.items()]
        parameters += ["local ulong16 *dynamic"] * entry.has_dynamic_local  # the widest type, for its alignment
        size = f"__attribute__((reqd_work_group_size{entry.group})) " if entry.group else ""
        return f"kernel {size}void {entry.name}({', '.join(parameters).replace('* ', '*')})"

    def _name(self, value: Value) -> str:
        return literal(value) if isinstance(value, Const | Undef) else self.names[value]

    def _statements(self, instr: Instr) -> Iterator[str]:
        op, args = instr.op, [self._name(value) for value in instr.args]
        if op.edges is not None:
            if op is ops.BRANCH:
                yield f"if ({args[0]}) {{ {self._goto(instr.edges[0])} }}"
            yield self._goto(instr.edges[-1]) if instr.edges else "return;"
        elif op is ops.BARRIER:
            yield f"barrier({_FENCES});"
        elif op is ops.STORE:
            yield f"*{self._typed(instr, instr.args[1].type)} = {args[1]};"
        elif "order" in instr.attrs:
            yield from self._atomic(instr, args)
        elif "early_shifts" in self.features and op is ops.ASHR and instr.type is I32:
            operands = f'"=r"({self.names[instr]}) : "r"({args[0]}), "r"({args[1]} % 32)'
            yield f'__asm__("bfe.s32 %0, %1, %2, 32;" : {operands});'
        else:
            yield f"{self.names[instr]} = {self._value(instr, args)};"

    def _goto(self, edge: Edge) -> str:
        """The arguments are all read before any parameter is written."""
        pairs = list(zip(edge.block.params, map(self._name, edge.args), strict=True))
        reads = [f"{type_name(param.type)} t{number} = {name};" for number, (param, name) in enumerate(pairs)]
        writes = [f"{self.names[param]} = t{number};" for number, (param, _) in enumerate(pairs)]
        if len(pairs) == 1:
            reads, writes = [], [f"{self.names[pairs[0][0]]} = {pairs[0][1]};"]
        moves = ["{", *reads, *writes, "}"] if reads else writes
        return " ".join([*moves, f"goto {self.labels[edge.block]};"])

    def _typed(self, instr: Instr, pointee: object) -> str:
        volatile = "volatile " * bool(instr.attrs.get("volatile") or "order" in instr.attrs)
        return f"({volatile}{qualifier(instr.args[0].type)}{pointee} *){self._name(instr.args[0])}"

    def _value(self, instr: Instr, args: list[str]) -> str:
        op = instr.op
        if op is ops.LOAD:
            return f"*{self._typed(instr, instr.type)}"
        if op is ops.PTR_ADD:
            index, size = scaled_index(instr)
            return f"({type_name(instr.type)})({self._typed(instr, INT[8 * size])} + (long){self._name(index)})"
        if op is ops.ALLOCA:
            return f"({type_name(instr.type)}){self.names[instr]}_memory"
        if op is ops.ARGUMENT:
            return f"argument{instr.attrs['offset']}"
        return f"get_{op}({instr.attrs['dim']})" if op in ops.POSITIONS else expression(instr, args)

    def _atomic(self, instr: Instr, args: list[str]) -> Iterator[str]:
        """A relaxed access, between the fences that its order needs."""
        op, order = instr.op, instr.attrs["order"]
        if op is ops.FENCE or (op is not ops.ATOMIC_LOAD and order in ("release", "acq_rel")) or order == "seq_cst":
            yield self._fence(instr)
        if op is not ops.FENCE:
            yield self._relaxed(instr, args)
            if (op is not ops.ATOMIC_STORE and order in ("acquire", "acq_rel")) or order == "seq_cst":
                yield self._fence(instr)

    def _fence(self, instr: Instr) -> str:
        scope, order = instr.attrs["scope"], "seq_cst" if instr.attrs["order"] == "seq_cst" else "acq_rel"
        if "memory_model" in self.features:
            return f"atomic_work_item_fence({_FENCES}, memory_order_{order}, memory_scope_{_SCOPES[scope]});"
        if "membar" in self.features:
            return f'__asm__ volatile("membar.{_PTX_SCOPES[scope]};" ::: "memory");'
        return f"mem_fence({_FENCES});"

    def _relaxed(self, instr: Instr, args: list[str]) -> str:
        op, type = instr.op, (instr.args[1] if instr.op is ops.ATOMIC_STORE else instr).type
        update = instr.attrs.get("update", "")
        word = signed_name(type) if update in ("smin", "smax") else type_name(type)
        update = update[1:] if update.endswith(("min", "max")) else update
        result, operands = f"{self.names.get(instr)} = ", [f"({word}){arg}" for arg in args[1:]]
        if "memory_model" not in self.features:
            pointer = self._typed(instr, word)
            if op in (ops.ATOMIC_LOAD, ops.ATOMIC_STORE):
                return f"*{pointer} = {args[1]};" if operands else f"{result}*{pointer};"
            name = {"": "cmpxchg", "exchange": "xchg"}.get(update, update)
            return f"{result}{'atom' if type is I64 else 'atomic'}_{name}({', '.join([pointer, *operands])});"
        pointer, order = self._typed(instr, f"atomic_{word}"), "memory_order_relaxed"
        scope = f"memory_scope_{_SCOPES['group' if instr.args[0].type.space == 'local' else instr.attrs['scope']]}"
        if op is ops.ATOMIC_CAS:
            call = f"atomic_compare_exchange_strong_explicit({pointer}, &seen, {args[2]}, {order}, {order}, {scope})"
            return f"{{ {word} seen = {args[1]}; {call}; {result}seen; }}"
        name = "store" if op is ops.ATOMIC_STORE else {"": "load", "exchange": update}.get(update, f"fetch_{update}")
        call = f"atomic_{name}_explicit({', '.join([pointer, *operands, order, scope])});"
        return call if op is ops.ATOMIC_STORE else result + call


def _array(name: str, size: int, align: int) -> str:
    length, element = words_of(size, align)
    return f"{INT[8 * element]} {name}[{length}] __attribute__((aligned({align})))"


def _definition(variable: Variable, name: str) -> str:
    text = qualifier(variable.type) + _array(name, variable.size, variable.align)
    if variable.space == "local":
        return f"{text};"
    size, data = words_of(variable.size, variable.align)[1], variable.data or b"\0"
    words = (int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size))
    return f"{text} = {{{', '.join(f'{word}u' for word in words)}}};"
