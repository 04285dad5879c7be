"""The reader of LLVM text knows no language: here it reads C++ for a target whose pointers are all generic."""

import numpy as np
import pytest

from ndrange.compiler.link import link_library
from ndrange.errors import CompileError, KernelError
from ndrange.frontends.clang.driver import HEADERS, run_clang
from ndrange.frontends.llvm import Dialect, Kernel, read_module
from ndrange.ir import Signature
from ndrange.ir.interpreter import interpret
from ndrange.ir.verify import verify

PRELUDE = """
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define KERNEL extern "C" __attribute__((global)) void k
#line 1
"""


class Plain(Dialect):
    spaces = {0: "generic", 1: "global", 3: "local", 4: "constant"}  # noqa: RUF012
    scopes = {"": "system"}  # noqa: RUF012

    def kernel(self, listing, name):
        definition = listing.definitions[name]
        return Kernel(definition, Signature()) if "ptx_kernel" in definition.prefix else None

    def builtin(self, call):
        return None


def read(source):
    arguments = ["-triple", "nvptx64-nvidia-cuda", "-x", "cuda", "-fcuda-is-device", "-std=c++17"]
    module = read_module(run_clang((PRELUDE + source).encode(), "k.cu", arguments).text, Plain(), hidden=HEADERS)
    link_library(module)
    verify(module)
    return module


def outputs(source, count, *arguments):
    out = np.zeros(count, np.int32)
    interpret(read(source), "k", [out, *arguments], global_size=(1,), local_size=(1,))
    return out.tolist()


def test_classes_lambdas_and_temporaries():
    source = """
    struct Counted {
      int *log;
      __device__ Counted(int *log) : log(log) { ++log[0]; }
      __device__ Counted(const Counted &other) : log(other.log) { ++log[1]; }
      __device__ ~Counted() { ++log[2]; }
    };
    struct Pair { short a; long b; };
    __device__ Counted make(int *log) { Counted named(log); return named; }
    __device__ Pair swapped(Pair p) { Pair q = {(short)p.b, p.a}; return q; }
    template <class F> __device__ int twice(F f) { return f(f(1)); }
    KERNEL(int *out, bool flag) {
      { Counted a = make(out), b = a; out[3] = flag ? (Counted(out), 1) : 2; }
      auto [a, b] = swapped({4, 5});
      int scale = a;
      out[4] = twice([&, offset = b](int x) { return x * scale + offset; });
    }"""
    assert outputs(source, 5, 1) == [2, 1, 3, 1, 49]


def test_virtual_calls_and_pointers_to_functions():
    source = """
    struct Shape { __device__ virtual int area() const = 0; __device__ int half() const { return area() / 2; } };
    struct Named { int id = 7; __device__ virtual int name() { return id; } };
    struct Square : Shape { int side = 4; __device__ int area() const override { return side * side; } };
    struct Strip : Named, Shape { __device__ int area() const override { return id * 2; } };
    __device__ int negate(int x) { return -x; }
    __device__ int (*table[])(int) = {nullptr, negate};
    KERNEL(int *out, int index) {
      Square square;
      Strip strip;
      const Shape *shapes[] = {&square, &strip};
      int (Shape::*methods[])() const = {&Shape::area, &Shape::half};
      for (int i = 0; i < 4; i++) out[i] = (shapes[i / 2]->*methods[i % 2])();
      out[4] = table[index](3);
    }"""
    assert outputs(source, 5, 1) == [16, 8, 14, 7, -3]
    with pytest.raises(KernelError, match="pointer to no function"):
        outputs(source, 5, 0)


def test_variables_in_each_space_and_atomics():
    source = """
    __attribute__((constant)) int weights[3] = {1, 2, 3};
    __device__ int total = 10;
    __device__ int *second = &weights[1];
    KERNEL(int *out) {
      __shared__ int tile[4];
      const char *text = "abc";
      tile[2] = *second;
      int expected = 12;
      out[0] = __atomic_fetch_add(&total, tile[2], __ATOMIC_RELAXED);
      out[1] = __atomic_compare_exchange_n(&total, &expected, 5, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
      __atomic_thread_fence(__ATOMIC_ACQUIRE);
      out[2] = __atomic_load_n(&total, __ATOMIC_ACQUIRE);
      out[3] = text[2];
    }"""
    assert outputs(source, 4) == [10, 1, 5, ord("c")]


def test_a_struct_argument_has_the_fields_of_its_bases_and_global_pointers():
    source = """
    struct Base { float *data; };
    struct View : Base { static const int rank = 1; bool flag; union { int n; float x; }; __device__ void f() {} };
    KERNEL(View view) { view.data[0] = view.n; }"""
    kernel = read(source).functions["k"]
    assert {name: field[1] for name, field in kernel.signature.arguments[0].dtype.fields.items()} == {
        "data": 0,
        "flag": 8,
        "n": 12,
        "x": 12,
    }
    assert kernel.params[0].type.space == "global"


def test_a_length_known_only_at_run_time_is_refused():
    with pytest.raises(CompileError, match="an array whose length is not a constant") as caught:
        read("KERNEL(int *out) {\n  *(int *)__builtin_alloca(*out) = 1;\n}")
    assert caught.value.line == 2
