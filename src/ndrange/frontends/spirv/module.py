"""Reads a whole module: its declarations, its kernels and exports, and the functions that those call."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Mapping

from ndrange.errors import InternalError
from ndrange.frontends.builtins import Printer
from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.frontends.llvm.shapes import Shape
from ndrange.frontends.spirv.constants import Constants
from ndrange.frontends.spirv.function import FunctionReader
from ndrange.frontends.spirv.kernels import KernelReader, declared_types
from ndrange.frontends.spirv.listing import Listing
from ndrange.frontends.spirv.shapes import Shapes
from ndrange.frontends.spirv.words import FAULTS, explain, refusal, require
from ndrange.ir import Block, Function, Module, compile_error
from ndrange.ir.nodes import Linkage
from ndrange.ir.verify import verify

# One short instruction can stand for thousands of scalars, so the work is counted as it is done.
MAX_SCALAR_USES = 4_000_000


class ModuleReader:
    def __init__(self, listing: Listing, given: Mapping[int, bytes]) -> None:
        self.listing = listing
        self.shapes = Shapes(listing)
        self.constants = Constants(self, given)
        self.module = Module()
        self.printer = Printer()
        self.declared_types = declared_types(listing)
        self._allowance = MAX_SCALAR_USES
        self._taken = {*listing.entry_points, *(name for name, _ in listing.links.values())}
        self._callees: dict[tuple[int, bool], str] = {}
        self._unread: deque[FunctionReader] = deque()

    def read(self) -> Module:
        self.read_declarations()
        for name, id in self.listing.entry_points.items():
            contracts = "ContractionOff" not in self.listing.modes.get(id, ())
            self._unread.append(KernelReader(self, self._add(name, "internal"), id, contracts))
        for id, (name, linkage) in self.listing.links.items():
            # A kernel's code may be exported under the kernel's own name, which only one of the two can have.
            if id in self.listing.functions and linkage != "import" and name not in self.listing.entry_points:
                self._unread.append(FunctionReader(self, self._add(name, linkage), id, contracts=False))
        while self._unread:
            self._unread.popleft().read()
        self._drop_unused_imports()
        self.printer.finish(self.module)
        try:
            verify(self.module)
        except InternalError as error:
            problem = str(error).partition("\n")[0].removeprefix("invalid IR: ")
            raise compile_error(None, f"invalid SPIR-V: {problem}") from None
        return self.module

    def read_declarations(self) -> None:
        for instruction in self.listing.declarations:
            name, operands, _ = instruction
            try:
                if name == "TypeArray":
                    self.shapes.declare(name, operands[0], [operands[1], self.constants.number(operands[2])])
                elif name.startswith("Type"):
                    self.charge(len(operands))
                    self.shapes.declare(name, operands[0], operands[1:])
                else:
                    self.constants.declare(name, operands)
            except FAULTS as fault:
                raise explain(fault, instruction) from None

    def callee(self, id: int, contracts: bool) -> str:
        """The IR's name for a function. Whether it may fuse is the kernel's choice, so there can be two of it."""
        require(id in self.listing.functions, f"%{id} is not a function")
        name, linkage = self.listing.links.get(id, ("", "internal"))
        if linkage in ("import", "weak") and name not in self.listing.entry_points:
            return name
        if linkage == "export" and not contracts and name not in self.listing.entry_points:
            return name
        if (id, contracts) not in self._callees:
            name = self._callees[id, contracts] = self.internal_name(id)
            self._unread.append(FunctionReader(self, self._add(name, "internal"), id, contracts))
        return self._callees[id, contracts]

    def symbol(self, id: int) -> tuple[str, Linkage]:
        return self.listing.links.get(id) or (self.internal_name(id), "internal")

    def internal_name(self, id: int) -> str:
        name = re.sub(r"[()]", "_", self.listing.names.get(id) or "unnamed")
        while name in self._taken:
            name += f".{id}"
        self._taken.add(name)
        return name

    def charge(self, scalars: int) -> None:
        self._allowance -= scalars
        if self._allowance < 0:
            raise UnsupportedConstructError(f"a module that uses over {MAX_SCALAR_USES:,} scalars in all")

    def charge_for(self, shape: Shape) -> Shape:
        if shape.refusal:
            raise UnsupportedConstructError(shape.refusal)
        self.charge(self.shapes.weights[shape])
        return shape

    def _add(self, name: str, linkage: Linkage) -> Function:
        if name in self.module.functions or name in self.module.variables:
            raise refusal(f"defines `{name}` twice")
        function = self.module.functions[name] = Function(name, [Block()], linkage=linkage)
        return function

    def _drop_unused_imports(self) -> None:
        variables = self.module.variables
        unused = {variable for variable in variables.values() if variable.linkage == "import"}
        if unused:
            unused -= {target for variable in variables.values() for _, target, _ in variable.pointers}
            for function in self.module.functions.values():
                unused.difference_update(value for instr in function.instrs() for value in instr.uses())
        for variable in unused:
            del variables[variable.name]
