"""Turns a recursion that would overrun the thread's stack, and so end the process, into a fault.

Each recursive function takes the lowest address that its frames may have. The outermost call works that out.

Before:  function @f(%n: i32)
After:   function @f(%n: i32, %floor: i64) { %here = ptr_to_int (alloca 1);  check %here >= %floor }
"""

from __future__ import annotations

from ndrange.ir import I64, Block, Builder, Const, Function, Module, Param, Value, compile_error, ops
from ndrange.passes.inline import reachable_functions
from ndrange.passes.place_private import private_bytes

# Such a kernel runs only on the runtime's own threads, which have more. The last frame comes on top of the others.
MOST_STACK_BYTES = 4 << 20
MOST_FRAME_BYTES = 1 << 20


def guard_recursion(module: Module, kernel: str) -> None:
    """Requires that all other calls are inlined."""
    for name in reachable_functions(module, [kernel]):
        function = module.functions[name]
        floor = Const(I64, 0) if name == kernel else _guard(function)
        for instr in function.instrs():
            if instr.op is ops.CALL:
                instr.args = [*instr.args, floor]


def _guard(function: Function) -> Value:
    if private_bytes(function) > MOST_FRAME_BYTES:
        message = f"a recursive function cannot have over {MOST_FRAME_BYTES >> 20} MiB of variables on the CPU"
        raise compile_error(function.location, message, "declare them in the kernel, and pass a pointer")
    function.params.append(given := Param(I64))
    builder = Builder(function, Block())
    builder.location = function.location
    here = builder.emit(ops.PTR_TO_INT, builder.emit(ops.ALLOCA, size=1, align=1))
    is_outermost = builder.emit(ops.EQ, given, Const(I64, 0))
    floor = builder.emit(ops.SELECT, is_outermost, builder.emit(ops.SUB, here, Const(I64, MOST_STACK_BYTES)), given)
    message = f"the recursion is too deep: it needs over {MOST_STACK_BYTES >> 20} MiB of stack"
    builder.emit(ops.CHECK, builder.emit(ops.ULT, floor, here), kind="assert", message=message)
    function.blocks[0].instrs[:0] = builder.block.instrs
    return floor
