import numpy as np
import pytest

import ndrange as nd

C_TYPES = {
    "i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint", "i8": "long", "u8": "ulong",
    "f2": "half", "f4": "float", "f8": "double",
}  # fmt: skip


@pytest.fixture
def c_type():
    return lambda dtype: C_TYPES[np.dtype(dtype).str[1:]]


@pytest.fixture
def run(queue):
    """Build a program and launch its kernel `k`, by default with one item."""

    def launch(source, *args, options="-cl-std=CL3.0", global_size=1, **sizes):
        program = nd.Program.from_source(source, language="opencl", options=options)
        program.kernel("k")(*args, global_size=global_size, queue=queue, **sizes).wait()

    return launch


@pytest.fixture
def evaluate(run, c_type):
    """Give each item one row of each input, and return what each expression comes to, by expression.

    A second axis of an input, or the shape in a result's dtype, makes it a vector.
    """

    def access(verb, array, name):
        if array.ndim == 1:
            return f"{name}[i]" if verb == "load" else f"{name}[i] = VALUE"
        return f"v{verb}{array.shape[1]}({'VALUE, ' * (verb == 'store')}i, {name})"

    def evaluate(results, *, local_size=None, options="-cl-std=CL3.0", **inputs):
        count = len(next(iter(inputs.values())))
        outputs = {expression: np.zeros(count, dtype) for expression, dtype in results.items()}
        arrays = [np.ascontiguousarray(array) for array in inputs.values()] + list(outputs.values())
        lines = ["size_t i = get_global_id(0);"]
        for number, (name, array) in enumerate(inputs.items()):
            lanes = array.shape[1] if array.ndim > 1 else ""
            lines.append(f"{c_type(array.dtype)}{lanes} {name} = {access('load', array, f'p{number}')};")
        for number, (expression, array) in enumerate(outputs.items(), len(inputs)):
            lines.append(access("store", array, f"p{number}").replace("VALUE", expression) + ";")
        parameters = ", ".join(f"global {c_type(array.dtype)} *p{number}" for number, array in enumerate(arrays))
        source = "\n".join([f"kernel void k({parameters}) {{", *lines, "}"])
        run(source, *arrays, options=options, global_size=count, local_size=local_size)
        return outputs

    return evaluate
