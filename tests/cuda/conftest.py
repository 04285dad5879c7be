import numpy as np
import pytest

import ndrange as nd

C_TYPES = {
    "i1": "signed char", "u1": "unsigned char", "i2": "short", "u2": "unsigned short", "i4": "int", "u4": "unsigned",
    "i8": "long long", "u8": "unsigned long long", "f2": "__half", "f4": "float", "f8": "double",
}  # fmt: skip


@pytest.fixture
def run(queue):
    """Build a program and launch its kernel `k`, by default with one thread."""

    def launch(source, *args, blocks=1, threads=1, language="cuda", options="", **more):
        program = nd.Program.from_source(source, language=language, options=options)
        program.kernel("k")(*args, num_groups=blocks, local_size=threads, queue=queue, **more).wait()

    return launch


@pytest.fixture
def check(run):
    """Give each thread one element of each input, and compare each expression with the array that it should come to.

    Floats must be equal to the sign of zero, unless `ulps` is given.
    """

    def check(expected, *, prelude="", threads=None, ulps=None, language="cuda", options="", **inputs):
        count = len(next(iter(expected.values())))
        results = {expression: np.zeros_like(wanted) for expression, wanted in expected.items()}
        arrays = [*inputs.values(), *results.values()]
        types = [C_TYPES[array.dtype.str[1:]] for array in arrays]
        lines = ["int i = blockIdx.x * blockDim.x + threadIdx.x;"]
        lines += [f"auto {name} = p{number}[i];" for number, name in enumerate(inputs)]
        lines += [f"p{number}[i] = {expression};" for number, expression in enumerate(results, len(inputs))]
        parameters = ", ".join(f"{type} *p{number}" for number, type in enumerate(types))
        source = "\n".join([prelude, f"__global__ void k({parameters}) {{", *lines, "}"])
        threads = threads or min(count, 16)
        run(source, *arrays, blocks=count // threads, threads=threads, language=language, options=options)
        for expression, wanted in expected.items():
            result = results[expression]
            if ulps:
                np.testing.assert_allclose(result, wanted, rtol=ulps * np.finfo(wanted.dtype).eps, err_msg=expression)
                continue
            np.testing.assert_array_equal(result, wanted, err_msg=expression)
            numbers = wanted == wanted
            np.testing.assert_array_equal(np.signbit(result[numbers]), np.signbit(wanted[numbers]), err_msg=expression)

    return check
