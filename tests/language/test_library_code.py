"""Functions of the library and the runtime: their parameter types, the primitives, and linking."""

import numpy as np
import pytest

import ndrange as nd
from ndrange.compiler.link import link_library
from ndrange.frontends.python import translate_function
from ndrange.ir import F32, I1, I8, Module, Signature
from ndrange.ir.interpreter import interpret
from ndrange.ir.text import parse_module
from ndrange.ir.verify import verify
from ndrange.language.primitives import address, bitcast, dtype_of, field_pointer, op, pointer

SQUARES = np.arange(8, dtype=np.int32) ** 2
NODE = np.dtype([("count", "u4"), ("words", "i4", 3), ("next", "u8")])


def run(function, types, *params):
    module = Module()
    translate_function(module, function, types, "f").signature = Signature()
    link_library(module)
    verify(module)
    interpret(module, "f", params, global_size=(1, 1, 1), local_size=(1, 1, 1))
    return module


def test_vectors_literals_and_tables():
    def function(out, v, mode, times):
        out[1] = tuple(op(mode, x, SQUARES[x]) * times for x in v)

    out = np.zeros((2, 2), np.int32)
    module = run(function, ["global*i4x2", "i4x2", "='add'", "=10"], out, 2, 3)
    assert out.tolist() == [[0, 0], [60, 120]]
    assert [variable.space for variable in module.variables.values()] == ["constant"]
    assert not any(instr.location or instr.op.name == "check" for instr in module.functions["f"].instrs())


def test_pointers_to_records():
    def function(start):
        nodes = pointer(start, NODE)
        nodes[0].next = address(nodes + 1)
        second = pointer(nodes[0].next, NODE)[0]
        second.words[2] = bitcast(np.float32(1), np.int32)
        nd.atomic.add(field_pointer(second, "count"), 0, dtype_of(second.count).itemsize)

    nodes = np.zeros(2, NODE)
    run(function, ["global*u1"], nodes)
    assert (nodes["count"][1], nodes["words"][1, 2]) == (4, 0x3F800000)


def test_results_take_the_types_that_the_caller_expects():
    def function(x):
        return x + x, (0.5, x > 0)

    assert translate_function(Module(), function, ["u1"], "f", (I8, F32, I1)).returns == (I8, F32, I1)
    with pytest.raises(nd.InternalError, match="its caller expects"):
        translate_function(Module(), function, ["f4"], "f", (I8, F32, I1))


def test_an_unknown_built_in_is_reported():
    module = parse_module('kernel @k() {\n  call callee="python.nothing(f4)" returns=()\n  return\n}\n')
    with pytest.raises(nd.InternalError, match=r"no built-in `python\.nothing`"):
        link_library(module)
