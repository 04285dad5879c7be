"""A kernel while it is being instrumented: what the passes of all sanitizers share."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

from ndrange.analysis.pointers import addresses
from ndrange.ir import I64, POINTER, Block, Builder, Const, Function, Instr, Module, Param, Type, Value, abi, ops
from ndrange.passes.reinterpret import to_word
from ndrange.sanitize.checked import RECORD, Bounds, Site, Word
from ndrange.sanitize.regions import Regions

Visitor = Callable[[Builder, Instr], None]


def access_size(instr: Instr) -> Value:
    """The bytes that a load, store, atomic, copy or fill covers."""
    if instr.op in (ops.COPY, ops.FILL):
        return instr.args[2]
    return Const(I64, (instr.type if len(instr.args) == 1 else instr.args[1].type).size)


class Subject:
    """Calls are inlined, but for recursive ones and for library functions that only compute, and variables are in SSA
    form. Nothing else has moved. Each function's `alloca`s are in an entry block of their own.

    `original` holds the instructions that no sanitizer added. `sanitizer` names the one at work.
    """

    def __init__(self, module: Module, name: str, bounds: Bounds, internal: Container[str] = ()) -> None:
        """`internal` names the library's variables."""
        self.module, self.kernel, self.bounds = module, module.functions[name], bounds
        self.functions = list(module.functions.values())
        self.sanitizer = ""
        self.sites: list[Site] = []
        self.words: list[Word] = []
        self.guards: dict[Instr, Instr] = {}  # for each check of an address, its access
        self.callers: dict[Function, list[tuple[Function, Instr]]] = {function: [] for function in self.functions}
        for function in self.functions:
            _separate_entry(function)
            for instr in function.instrs():
                if instr.op is ops.CALL and (callee := module.functions.get(instr.attrs["callee"])):
                    self.callers[callee].append((function, instr))
        self.original = {instr for function in self.functions for instr in function.instrs()}
        self._site_numbers: dict[Site, int] = {}
        self._parameters: dict[tuple[Function, Word], Param] = {}
        self._waiting: dict[Value | Function, Block] = {}
        self._settled: dict[Value | Function, Instr] = {}  # the last that was put after each; later code may use it
        self.regions = Regions(self, internal)

    def visit(self, before: Visitor | None = None, after: Visitor | None = None, also: Container[Instr] = ()) -> None:
        """Offer each original instruction, and those in `also`, dominators first, with a builder before or after it.

        A visitor may add blocks, and move the builder to the one where the code goes on.
        """
        for function in self.functions:
            builder = Builder(function)
            for block in list(function.blocks):
                instrs, block.instrs, builder.block = block.instrs, [], block
                for instr in instrs:
                    builder.location, is_original = instr.location, instr in self.original or instr in also
                    if before and is_original:
                        before(builder, instr)
                    builder.block.instrs.append(instr)
                    if after and is_original and instr.op.edges is None:
                        after(builder, instr)

    def accesses(self, instr: Instr) -> list[tuple[Value, bool]]:
        """The pointers through which `instr` accesses the user's memory, each with whether it may write."""
        pointers = [] if instr.op is ops.FORGET else addresses(instr)
        writes = instr.op not in (ops.LOAD, ops.ATOMIC_LOAD)
        return [(each, writes and not at) for at, each in enumerate(pointers) if not self.regions.is_context(each)]

    def at_start(self, emit: Callable[[Builder], None]) -> None:
        """Add code, which may branch, that every item runs before the kernel's own."""
        builder, edge = Builder(self.kernel), self.kernel.blocks[0].terminator.edges[0]
        first = builder.block = builder.new_block()
        builder.location = self.kernel.location
        emit(builder)
        builder.jump(edge.block)
        edge.block = first

    def after(self, function: Function, value: Value | Function) -> Builder:
        """For straight-line code that runs as soon as `value` is defined. It is put in place by `settle`."""
        is_inner = value.op is not ops.ALLOCA if isinstance(value, Instr) else isinstance(value, Param)
        anchor = value if is_inner and value not in function.params else function
        while anchor in self._settled:
            anchor = self._settled[anchor]
        builder = Builder(function, self._waiting.setdefault(anchor, Block()))
        builder.location = value.location if isinstance(value, Instr) else None
        return builder

    def settle(self) -> None:
        def following(anchor: Value | Function) -> list[Instr]:
            instrs = self._waiting.pop(anchor).instrs if anchor in self._waiting else []
            if instrs and not isinstance(anchor, Function):
                self._settled[anchor] = instrs[-1]
            return instrs

        for function in self.functions:
            for block in function.blocks:
                instrs = [instr for param in block.params for instr in following(param)]
                for instr in block.instrs:
                    instrs += [instr, *following(instr)]
                block.instrs = instrs
            function.blocks[0].instrs[-1:-1] = following(function)

    def word(self, builder: Builder, name: str, type: Type = I64) -> Value:
        """What the host half's `launch_word` gives for `name`. See there for pointers."""
        return self.parameter(builder.function, Word(self.sanitizer, name, None, type))

    def parameter(self, function: Function, word: Word) -> Param:
        """Recursive functions get their words from their callers."""
        if (function, word) not in self._parameters:
            param = self._parameters[function, word] = Param(word.type, word.name)
            function.params.append(param)
            if function is self.kernel:
                self.words.append(word)
            calls = [(call, len(call.args)) for _, call in self.callers[function]]
            for call, _ in calls:
                call.args = [*call.args, param]  # holds the place while the callers may add words of their own
            for (caller, _), (call, position) in zip(self.callers[function], calls, strict=True):
                value = self.parameter(caller, word)
                call.args[position] = value
        return self._parameters[function, word]

    def site(self, builder: Builder, what: str, data: Any = None) -> int:
        """The number of a check at the builder's location. Equal sites share one, and so one record and count."""
        site = Site(self.sanitizer, what, builder.location, data)
        if site not in self._site_numbers:
            self._site_numbers[site] = len(self.sites)
            self.sites.append(site)
        return self._site_numbers[site]

    def stop_unless(
        self, builder: Builder, holds: Value, site: int, details: Sequence[Value] = (), array: str = ""
    ) -> Instr:
        """A finding that ends the launch, as a `check` does: nearly free, and only the launch's first is recorded.

        Checks of bounds that have different names in `array` do not bear on each other, and may change places.
        """
        words = [self.parameter(builder.function, Word("", "kernel_number", None, I64)), Const(I64, site), *details]
        return builder.emit(
            ops.CHECK, holds, *(to_word(builder, word) for word in words), kind="finding", message=array
        )

    def report_if(
        self, builder: Builder, test: Value, site: int, details: Callable[[], Sequence[Value]] = tuple
    ) -> None:
        """A finding that the item survives. All are counted, and the site's first has its `details` recorded.

        `details` emits its code off the common path. Up to `abi.FAULT_DETAILS` values are kept, extended with zeros.
        """
        found, first, onward = (builder.new_block() for _ in range(3))
        builder.branch(test, found, onward)
        builder.block = found
        records = self.parameter(builder.function, Word("", "records", None, POINTER["global"]))
        record = builder.offset(records, site * RECORD.itemsize)
        count = builder.emit(ops.ATOMIC_UPDATE, record, Const(I64, 1), update="add", order="relaxed", scope="device")
        builder.branch(builder.emit(ops.EQ, count, Const(I64, 0)), first, onward)
        builder.block = first
        work_item = [builder.emit(ops.GLOBAL_ID, dim=dim) for dim in range(3)]
        for position, value in enumerate([*work_item, *details()], 1):
            builder.emit(ops.STORE, builder.offset(record, 8 * position), to_word(builder, value), align=8)
        telltale = builder.offset(builder.emit(ops.CONTEXT, field="report"), abi.field_offset(abi.REPORT, "findings"))
        builder.emit(ops.STORE, telltale, Const(I64, 1), align=8)
        builder.jump(onward)
        builder.block = onward


def _separate_entry(function: Function) -> None:
    body = function.blocks[0]
    builder = Builder(function, Block(body.params))
    builder.block.instrs = [instr for instr in function.instrs() if instr.op is ops.ALLOCA]
    for block in function.blocks:
        block.instrs = [instr for instr in block.instrs if instr.op is not ops.ALLOCA]
    body.params = []
    builder.jump(body)
    function.blocks.insert(0, builder.block)
