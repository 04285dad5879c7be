"""Times OpenCL C's math functions on our CPU device, and on an OpenCL platform's CPU if one is named.

Each work-item sums a function over 64 arguments, so memory plays no part. Figures are nanoseconds per result.
"""

import argparse
import timeit

import numpy as np

import ndrange as nd

ITEMS, STEPS = 1 << 14, 64
# `v` runs from 0.1 to 0.9.
EXPRESSIONS = (
    "exp(v)", "exp2(v)", "expm1(v)", "log(v)", "log10(v)", "log1p(v)", "pow(v, w)", "sin(v * 9)", "cos(v * 9)",
    "tan(v * 9)", "sinpi(v)", "asin(v)", "acos(v)", "atan(v * 3)", "atan2(v, w)", "sinh(v * 3)", "tanh(v * 3)",
    "asinh(v)", "atanh(v)", "cbrt(v)", "hypot(v, w)", "erf(v * 3)", "erfc(v * 3)", "fmod(v * 9, w)", "tgamma(v * 9)",
    "lgamma(v * 9)",
)  # fmt: skip
SOURCE = """
kernel void sum(global const {type} *x, global {type} *out) {{
    size_t i = get_global_id(0);
    {type} v = x[i], w = 1 - v, total = 0;
    for (int step = 0; step < {steps}; step++, v += 0.001f)
        total += {expression};
    out[i] = total;
}}
"""


def ours(source, x):
    kernel, queue = nd.Program.from_source(source, language="opencl").kernel("sum"), nd.Queue("cpu")
    arrays = nd.asarray(x, queue=queue), nd.asarray(x, queue=queue)
    return lambda: kernel(*arrays, global_size=ITEMS).wait()


def peer(source, x, name):
    import pyopencl as cl

    context = cl.Context(next(p for p in cl.get_platforms() if name in p.name).get_devices(cl.device_type.CPU))
    kernel, queue = cl.Program(context, source).build().sum, cl.CommandQueue(context)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x) for _ in range(2)]
    return lambda: kernel(queue, (ITEMS,), None, *buffers).wait()


def nanoseconds(run):
    return min(timeit.repeat(run, number=1, repeat=30)) * 1e9 / (ITEMS * STEPS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the functions to time; by default all")
    parser.add_argument("--peer", help="part of an OpenCL platform's name, such as Intel")
    options = parser.parse_args()
    for expression in EXPRESSIONS:
        if (name := expression.partition("(")[0]) in options.names or not options.names:
            times = []
            for type, dtype in (("float", np.float32), ("double", np.float64)):
                source = SOURCE.format(type=type, steps=STEPS, expression=expression)
                x = np.random.default_rng(0).uniform(0.1, 0.83, ITEMS).astype(dtype)
                times.append(nanoseconds(ours(source, x)))
                if options.peer:
                    times.append(nanoseconds(peer(source, x, options.peer)))
            print(f"| `{name}` | {' | '.join(f'{time:.2f}' for time in times)} |", flush=True)


if __name__ == "__main__":
    main()
