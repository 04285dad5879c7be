"""Runs a Python function as a kernel in the interpreter or on a device, and as plain Python for comparison."""

import inspect
import itertools
import linecache
import textwrap
from unittest import mock

import numpy as np

import ndrange as nd
from ndrange.compiler.link import link_library
from ndrange.frontends.python import translate_kernel
from ndrange.frontends.python.arguments import Options, classify, constant_parameters, constant_type
from ndrange.ir.interpreter import interpret
from ndrange.ir.verify import verify

_counter = itertools.count()


def three(size):
    return (*np.atleast_1d(size).tolist(), 1, 1)[:3]


def translate(function, *arguments, local_size=1, dialect=None, **options):
    constants = constant_parameters(function)
    pairs = zip(inspect.signature(function).parameters, arguments, strict=True)
    types = [constant_type(value) if name in constants else classify(value) for name, value in pairs]
    return translate_kernel(
        function, types, arguments, local_size=three(local_size), options=Options(**options), dialect=dialect
    )


def interpreted(function, *arguments, global_size=1, local_size=1, sub_group_size=32, **options):
    """Returns what the kernel printed."""
    translation = translate(function, *arguments, local_size=local_size, sub_group_size=sub_group_size, **options)
    link_library(translation.module)
    verify(translation.module)
    params = [_parameter(slot, (*arguments, *translation.arrays)) for slot in translation.slots]
    sizes = {"global_size": three(global_size), "local_size": three(local_size), "sub_group_size": sub_group_size}
    return interpret(translation.module, translation.name, params, **sizes)


def _parameter(slot, arguments):
    if slot.part == "data":
        return slot.source(arguments)
    if slot.part == "bytes" and slot.type.kind == "float":
        return np.array(slot.read(arguments), f"u{slot.type.size}").view(f"f{slot.type.size}")[()]
    return slot.read(arguments)


def on_device(queue, function, *arguments, sub_group_size=None, **launch):
    nd.kernel(sub_group_size=sub_group_size)(function)(*arguments, queue=queue, **launch)


def in_python(function, *arguments, global_size=1):
    """For kernels whose items are independent."""
    with np.errstate(all="ignore"):
        for item in range(global_size):
            with mock.patch.object(nd, "global_id", lambda dimension=0, item=item: item):
                function(*arguments)


def assert_like_python(function, *arguments, global_size=1):
    """The kernel leaves in its arrays just what Python does."""
    expected = [value.copy() if isinstance(value, np.ndarray) else value for value in arguments]
    in_python(function, *expected, global_size=global_size)
    interpreted(function, *arguments, global_size=global_size)
    for actual, wanted in zip(arguments, expected, strict=True):
        if isinstance(actual, np.ndarray):
            np.testing.assert_array_equal(actual, wanted)


def define(source, name="kernel", file=None, **namespace):
    """A function from text that `linecache` knows, as a notebook's cell is."""
    source, file = textwrap.dedent(source).lstrip("\n"), file or f"<cell {next(_counter)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace |= {"np": np, "nd": namespace.get("nd", nd), "math": __import__("math")}
    exec(compile(source, file, "exec"), namespace)
    return namespace[name]
