"""Two ways to apply a library function to arrays."""

import numpy as np

import ndrange as nd
from ndrange.compiler.link import link_library
from ndrange.ir.interpreter import interpret
from ndrange.ir.text import parse_module


@nd.kernel
def apply(function, inputs, outputs):
    i = nd.global_id(0)
    results = function(*[column[i] for column in inputs])
    for output, result in zip(outputs, results if len(outputs) > 1 else (results,)):  # noqa: B905
        output[i] = result


def on_device(queue, function, arguments, dtypes=None):
    """A list with an array per result. By default there is one, like the first argument."""
    outputs = [np.empty(len(arguments[0]), dtype) for dtype in dtypes or [arguments[0].dtype]]
    apply(function, tuple(arguments), tuple(outputs), global_size=len(arguments[0]), queue=queue)
    return outputs


def interpreted(name, arguments, features):
    arrays = [np.empty_like(arguments[0]), *map(np.ascontiguousarray, arguments)]
    types = [f"{array.dtype.kind}{8 * array.itemsize}" for array in arrays]
    inputs = range(1, len(arrays))
    callee = f"math.{name}({','.join(array.dtype.str[1:] for array in arguments)})"
    lines = [f"kernel @k({', '.join(f'%array{n}: ptr.global' for n in range(len(arrays)))}) {{", "%i = global_id dim=0"]
    for n, array in enumerate(arrays):
        lines += [f"%offset{n} = mul %i, i64 {array.itemsize}", f"%address{n} = ptr_add %array{n}, %offset{n}"]
    lines += [
        *(f"%x{n}: {types[n]} = load %address{n} align=1" for n in inputs),
        f'%call = call {", ".join(f"%x{n}" for n in inputs)} callee="{callee}" returns=({types[0]})',
        f"%result: {types[0]} = result %call index=0",
        "store %address0, %result align=1",
        "return\n}",
    ]
    module = parse_module("\n".join(lines))
    link_library(module)
    interpret(module, "k", arrays, global_size=len(arrays[0]), local_size=1, features=features)
    return arrays[0]
