"""Gives loads and stores their shadow accesses, and tests the shadows of branches and addresses.

Before:  %v = load %p;  branch (slt %v, 0)
After:   %v = load %p;  %s = load (shadow of %p);  report if %s != 0;  branch (slt %v, 0)
"""

from __future__ import annotations

from typing import Any

from ndrange.analysis.pointers import Origins, base_of
from ndrange.ir import (
    I1,
    I8,
    I32,
    I64,
    POINTER,
    Builder,
    Const,
    Function,
    Instr,
    Location,
    Op,
    Undef,
    Value,
    Variable,
    abi,
    make,
    ops,
)
from ndrange.ir.nodes import made_by
from ndrange.sanitize.address.heap import ALLOCATED
from ndrange.sanitize.memory import POISON, Notes, Origin, Undefined
from ndrange.sanitize.memory.taint import Taint
from ndrange.sanitize.memory.values import Shadows, bytes_type, spread
from ndrange.sanitize.regions import UNINITIALIZED, Companion, Root, is_uninitialized
from ndrange.sanitize.subject import Subject, access_size

_DECIDE = Op("decide", ("i1",), "void")  # stands for a branch, which may become a select
_MOST_STATIC_LOCAL_BYTES = 16 << 10  # past this, shadows go to dynamic local memory, of which a GPU has more
_LEAST_POISONED_BYTES = 4  # fewer, with padding after them, would too often look like poison by chance
_GENERIC = POINTER["generic"]


def mark(function: Function, is_library: bool) -> None:
    """The library's branches are not the user's: it may well be given lanes whose results are then dropped."""
    if is_library:
        return
    renewed = {base_of(instr.args[0]) for instr in function.instrs() if instr.op is ops.FORGET}
    outliving = [] if function.signature else _handed_out(function)
    for block in function.blocks:
        instrs, block.instrs = block.instrs, []
        for instr in instrs:
            if instr.op is ops.RETURN:
                block.instrs += [each for alloca in outliving for each in _poison(alloca)]
            if _decides(instr) and (instr.location or function.signature):
                block.instrs.append(make(_DECIDE, instr.args[0], location=instr.location))
            block.instrs.append(instr)
            if instr.op is ops.FORGET or (instr.op is ops.ALLOCA and instr not in renewed):
                block.instrs += _poison(base_of(instr.args[0]) if instr.args else instr)
            elif instr.op is ALLOCATED:
                block.instrs += _poison_block(*instr.args)


def _handed_out(function: Function) -> list[Instr]:
    """The variables whose addresses may outlive the call."""
    origins, kept = Origins(function), set[Value]()
    for instr in function.instrs():
        for value in instr.args if instr.op is ops.RETURN else instr.args[1:] if instr.op is ops.STORE else ():
            kept.update(origins.of(value) if value.type.kind == "pointer" else ())
    return [instr for instr in function.blocks[0].instrs if instr.op is ops.ALLOCA and instr in kept]


def _decides(instr: Instr) -> bool:
    """Clang makes a select of `test ? 1 : 0`."""
    return instr.op is ops.BRANCH or (instr.op is ops.SELECT and all(isinstance(arg, Const) for arg in instr.args[1:]))


def _poison(alloca: Value) -> list[Instr]:
    if not made_by(alloca, ops.ALLOCA):
        return []
    byte = make(UNINITIALIZED, name=alloca.attrs.get("name", ""), place=alloca.location)
    size = Const(I64, alloca.attrs["size"])
    return [byte, make(ops.FILL, alloca, byte, size, align=alloca.attrs["align"], location=alloca.location)]


def _poison_block(offset: Value, nbytes: Value, pointer: Value) -> list[Instr]:
    byte, is_null = make(UNINITIALIZED, name="", place=None, heap=True), make(ops.EQ, offset, Const(I64, 0))
    size = make(ops.SELECT, is_null, Const(I64, 0), nbytes)
    return [byte, is_null, size, make(ops.FILL, pointer, byte, size, align=1)]


def instrument(subject: Subject, undefined: Undefined) -> Notes:
    instrumenter = _Instrumenter(subject, Taint(subject, undefined))
    subject.visit(instrumenter.before, instrumenter.after, also=subject.guards)
    instrumenter.clear_local_memory()
    subject.settle()
    for function in subject.functions:
        _remove_marks(function)
    roots, taint = subject.regions.roots, instrumenter.taint
    tracked = frozenset(number for number in taint.tracked if roots[number].kind == "global")
    return Notes(tuple(instrumenter.origins), tracked, tracked & taint.spoiled, tracked & taint.scattered)


def _remove_marks(function: Function) -> None:
    replacements: dict[Value, Value] = {
        instr: Undef(instr.type) for instr in function.instrs() if is_uninitialized(instr)
    }

    def is_mark(instr: Instr) -> bool:
        return instr in replacements or instr.op is _DECIDE or (instr.op is ops.FILL and instr.args[1] in replacements)

    for block in function.blocks:
        block.instrs = [instr for instr in block.instrs if not is_mark(instr)]
    function.substitute(replacements)


class _Instrumenter:
    def __init__(self, subject: Subject, taint: Taint) -> None:
        self.subject, self.regions, self.taint = subject, subject.regions, taint
        self.shadows = Shadows(subject, taint)
        self.origins: dict[Origin, int] = {}
        self._base = Companion(self.regions, _GENERIC, self._shadow_of).of
        self._poison_tag = Companion(self.regions, I32, self._poison_tag_of).of
        self._addressed: set[Instr] = set()
        self._local_shadows: dict[int, tuple[Root, Variable | None]] = {}
        self._spare_words: dict[tuple[Function, bool], Value] = {}
        self._shadow_returns = self._extend_returns()

    def _extend_returns(self) -> dict[str, list[int]]:
        """A recursive function also returns the shadows of its results."""
        extended = {}
        for function, calls in self.subject.callers.items():
            returns = [instr for instr in function.instrs() if instr.op is ops.RETURN]
            indices = sorted({at for instr in returns for at, v in enumerate(instr.args) if v in self.taint.values})
            extended[function.name] = indices
            function.returns += tuple(bytes_type(function.returns[index]) for index in indices)
            for _, call in calls:
                call.attrs = {**call.attrs, "returns": function.returns}
        return extended

    def before(self, builder: Builder, instr: Instr) -> None:
        access = self.subject.guards.get(instr, instr)
        if (accesses := self.subject.accesses(access)) and access not in self._addressed:
            self._addressed.add(access)
            self._use(builder, "an address", *(pointer for pointer, _ in accesses), access_size(access))
        if access is not instr:
            return
        self.shadows.pass_on(builder, instr)
        if accesses:
            self._write(builder, instr)
        elif instr.op is _DECIDE or instr.op is ops.BALLOT:
            self._use(builder, "a branch" if instr.op is _DECIDE else "a vote", *instr.args)
        elif instr.op is ops.CHECK:
            uses = {"index": "an index", "division": "a divisor"}
            self._use(builder, uses.get(instr.attrs["kind"], "an assertion"), instr.args[0])
        elif instr.op is ops.PRINT:
            self._use(builder, "printed output", *instr.args)
        elif instr.op is ops.RETURN:
            indices = self._shadow_returns[builder.function.name]
            instr.args = instr.args + [self.shadows.bytewise(builder, instr.args[index]) for index in indices]

    def after(self, builder: Builder, instr: Instr) -> None:
        if instr not in self.taint.values:
            return
        if instr.op is UNINITIALIZED:
            origin = Origin("private", instr.attrs["name"], instr.attrs["place"])
            origin = Origin("global", "", instr.location) if instr.attrs.get("heap") else origin
            self.shadows.define(instr, self._tag(builder, origin))
        elif instr.op is ops.RESULT:
            self.shadows.define(instr, self._result(builder, instr))
        elif instr.op in (ops.LOAD, ops.ATOMIC_LOAD):
            self.shadows.define(instr, self._load(builder, instr))
        elif instr.op.pure or instr.op is ops.SHUFFLE:
            self.shadows.propagate(builder, instr)

    def _result(self, builder: Builder, instr: Instr) -> Value:
        call = instr.args[0]
        assert isinstance(call, Instr)
        if (indices := self._shadow_returns.get(call.attrs.get("callee", ""))) is None:
            return self.shadows.summary(builder, *call.args)
        index = len(call.attrs["returns"]) - len(indices) + indices.index(instr.attrs["index"])
        return builder.emit(ops.RESULT, call, type=bytes_type(instr.type), index=index)

    def _use(self, builder: Builder, what: str, *values: Value) -> None:
        if any(value in self.taint.values for value in values):
            self._report(builder, what, self.shadows.summary(builder, *values), self.taint.only_read(values))

    def _report(self, builder: Builder, what: str, shadow: Value, read: Location | None = None) -> None:
        test = builder.emit(ops.NE, shadow, Const(shadow.type, 0))
        self.subject.report_if(builder, test, self.subject.site(builder, what, read), lambda: [shadow])

    def _tag(self, builder: Builder, origin: Origin) -> Value:
        return self.subject.word(builder, f"origin {self.origins.setdefault(origin, len(self.origins))}", I32)

    def _is_tracked(self, pointer: Value) -> bool:
        return not self.taint.tracked.isdisjoint(self.taint.roots[pointer])

    def _address(self, builder: Builder, pointer: Value) -> tuple[Value, Value | None]:
        """That of the shadow, and where that is in doubt, whether there is none."""
        base, roots = self._base(builder, pointer), self.taint.roots[pointer]
        address = builder.emit(ops.PTR_ADD, base, self.regions.offset(builder, pointer))
        is_sure = all(self.regions.roots[number].kind == "none" for number in roots - self.taint.tracked)
        return address, None if is_sure else builder.emit(ops.EQ, base, Const(_GENERIC, 0))

    def _scalar_address(self, builder: Builder, pointer: Value, writes: bool) -> Value:
        address, is_absent = self._address(builder, pointer)
        if is_absent is None:
            return address
        if (key := (builder.function, writes)) not in self._spare_words:
            entry = self.subject.after(builder.function, Const(I64, 0))
            entry.emit(ops.STORE, word := entry.emit(ops.ALLOCA, size=8, align=128), Const(I64, 0), align=8)
            self._spare_words[key] = entry.emit(ops.SPACE_CAST, word, type=_GENERIC)
        return builder.emit(ops.SELECT, is_absent, self._spare_words[key], address)

    def _attributes(self, instr: Instr) -> dict[str, Any]:
        """The shadow of what other items may be changing is read and written just as often."""
        if "align" in instr.attrs:
            return {name: instr.attrs[name] for name in ("align", "volatile") if name in instr.attrs}
        size = access_size(instr)
        assert isinstance(size, Const)
        return {"align": size.bits} | ({"volatile": True} if instr.op is ops.ATOMIC_LOAD else {})

    def _load(self, builder: Builder, instr: Instr) -> Value:
        address = self._scalar_address(builder, instr.args[0], writes=False)
        attributes = self._attributes(instr)
        shadow = builder.emit(ops.LOAD, address, type=bytes_type(instr.type), **attributes)
        if min(shadow.type.size, attributes["align"]) < _LEAST_POISONED_BYTES or not self.taint.may_be_poisoned(
            instr.args[0]
        ):
            return shadow
        tags = spread(builder, self._poison_tag(builder, instr.args[0]), shadow.type)
        return builder.emit(ops.SELECT, self._holds_poison(builder, instr.args[0], attributes), tags, shadow)

    def _holds_poison(self, builder: Builder, pointer: Value, attributes: dict[str, Any]) -> Value:
        """In all of the word that it points into."""
        address = builder.emit(ops.ADD, self.regions.start(builder, pointer), self.regions.offset(builder, pointer))
        lead = builder.emit(ops.AND, address, Const(I64, 7))
        start = builder.emit(ops.PTR_ADD, pointer, builder.emit(ops.SUB, Const(I64, 0), lead))
        word = builder.emit(ops.LOAD, start, type=I64, **attributes | {"align": 8})
        return builder.emit(ops.EQ, word, Const(I64, POISON))

    def _poison_tag_of(self, builder: Builder, root: Root) -> Value:
        return self.regions.word(builder, root, "poison tag", I32) if root.info.kind == "global" else Const(I32, 0)

    def _write(self, builder: Builder, instr: Instr) -> None:
        """The shadow goes first, so that whoever sees the data finds it defined."""
        op, pointer, update = instr.op, instr.args[0], instr.attrs.get("update")
        if op is ops.ATOMIC_CAS or update not in (None, "exchange"):
            self._update(builder, instr)
        elif op in (ops.LOAD, ops.ATOMIC_LOAD) or not self._is_tracked(pointer):
            return
        elif op in (ops.COPY, ops.FILL):
            self._write_many(builder, instr)
        else:
            if update:
                self.shadows.define(instr, self._load(builder, instr))
            self._store(builder, instr, self.shadows.bytewise(builder, instr.args[1]))

    def _store(self, builder: Builder, instr: Instr, shadow: Value) -> None:
        address = self._scalar_address(builder, instr.args[0], writes=True)
        builder.emit(ops.STORE, address, shadow, **self._attributes(instr))
        if not isinstance(shadow, Const):
            self._note_store(builder, instr.args[0], builder.emit(ops.NE, shadow, Const(shadow.type, 0)))

    def _update(self, builder: Builder, instr: Instr) -> None:
        """Reported at once, and not again for the bytes that it leaves. Bitwise ones may be setting a few bits up."""
        self._use(builder, "an atomic update", *instr.args[1:])
        if self._is_tracked(instr.args[0]):
            shadow = self._load(builder, instr)
            self.shadows.define(instr, defined := Const(shadow.type, 0))
            if instr.attrs.get("update") == "and":
                self._store(builder, instr, defined)
            else:
                self._report(builder, "an atomic update", shadow)

    def _write_many(self, builder: Builder, instr: Instr) -> None:
        (target, source, size), align, zero = instr.args, instr.attrs["align"], Const(I64, 0)
        address, is_absent = self._address(builder, target)
        size = size if is_absent is None else builder.emit(ops.SELECT, is_absent, zero, size)
        if instr.op is ops.FILL or not self._is_tracked(source):
            byte = self.shadows.bytewise(builder, source) if instr.op is ops.FILL else Const(I8, 0)
            builder.emit(ops.FILL, address, byte, size, align=align)
            if not isinstance(byte, Const):
                self._note_store(builder, target, builder.emit(ops.NE, byte, Const(I8, 0)))
            return
        other, is_defined = self._address(builder, source)
        if is_defined is not None:
            builder.emit(ops.FILL, address, Const(I8, 0), builder.emit(ops.SELECT, is_defined, size, zero), align=align)
            size = builder.emit(ops.SELECT, is_defined, zero, size)
        builder.emit(ops.COPY, address, other, size, align=align)
        if self._is_global(target):
            callee = "sanitize.memory.any_undefined(generic*u1,i8)"
            self._note_store(builder, target, builder.call(callee, [address, size], [I1])[0])

    def _is_global(self, pointer: Value) -> bool:
        return any(self.regions.roots[number].kind == "global" for number in self.taint.roots[pointer])

    def _note_store(self, builder: Builder, pointer: Value, is_undefined: Value) -> None:
        """No fault in itself. It tells the host to look, and where to point if it reads those bytes."""
        if self._is_global(pointer):
            site = self.subject.site(builder, "store")
            self.subject.report_if(builder, is_undefined, site, lambda: self.regions.place(builder, pointer))

    def _shadow_of(self, builder: Builder, root: Root) -> Value:
        if root.number not in self.taint.tracked:
            return Const(_GENERIC, 0)
        if root.info.kind == "global":
            return self.regions.word(builder, root, "shadow", POINTER["global"])
        if isinstance(alloca := root.value, Instr):
            return builder.emit(ops.ALLOCA, size=alloca.attrs["size"], align=alloca.attrs["align"])
        if root.number not in self._local_shadows:
            self._local_shadows[root.number] = root, self._static_shadow(root)
        return self._local_shadows[root.number][1] or self.regions.word(builder, root, "local shadow", POINTER["local"])

    def _static_shadow(self, root: Root) -> Variable | None:
        total = sum(info.size or 0 for info in self.regions.roots if info.kind == "local")
        if not (isinstance(root.value, Variable) and root.info.size and total <= _MOST_STATIC_LOCAL_BYTES):
            return None
        return Variable("shadow", "local", abi.align_up(root.info.size, 4), max(root.value.align, 4))

    def clear_local_memory(self) -> None:
        def emit(builder: Builder) -> None:
            for root, _ in self._local_shadows.values():
                info = root.info
                tag = (
                    Const(I32, 0) if info.is_internal else self._tag(builder, Origin("local", info.name, info.location))
                )
                words = [self._shadow_of(builder, root), self.regions.size_of(builder, root), tag]
                builder.call("sanitize.memory.set_local(local*u4,i8,u4)", words)
            builder.emit(ops.BARRIER)

        if self._local_shadows:
            self.subject.at_start(emit)
