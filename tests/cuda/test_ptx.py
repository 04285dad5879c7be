"""Inline PTX. On CUDA most of it is kept as written, so there these tests compare our meanings with the hardware's."""

import numpy as np
import pytest

import ndrange as nd
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.targets import parse_target

RANDOM = np.random.default_rng(0)
LANE = np.arange(32)
A, B, C = RANDOM.integers(0, 2**32, (3, 64), dtype=np.uint32)
A[:4] = 0, 1, 2**31, 2**32 - 1


def ptx(text, *inputs, type="unsigned", constraint="r"):
    operands = ", ".join(f'"{constraint}"({each})' for each in inputs)
    return f'({{ {type} r; asm volatile("{text}" : "={constraint}"(r) : {operands}); r; }})'


def signed(number, bits=32):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1) if bits else 0


def permuted(a, b, c):
    picked = [((b << 32 | a) >> 8 * (c >> 4 * n & 7) & 255, c >> 4 * n & 8) for n in range(4)]
    return sum((byte // 128 * 255 if sign else byte) << 8 * n for n, (byte, sign) in enumerate(picked))


def test_integer_instructions(check):
    small = "b % 40", "c % 40"
    functions = {
        ptx("bfe.u32 %0, %1, %2, %3;", "a", *small): lambda a, b, c: a >> b % 40 & (1 << c % 40) - 1,
        ptx("bfe.s32 %0, %1, %2, %3;", "a", *small): lambda a, b, c: signed(signed(a) >> b % 40, c % 40),
        ptx("bfi.b32 %0, %1, %2, %3, %4;", "a", "b", *small): lambda a, b, c: (
            b ^ (b ^ a << b % 40) & (1 << c % 40) - 1 << b % 40
        ),
        ptx("bfind.u32 %0, %1;", "a"): lambda a, *_: a.bit_length() - 1,
        ptx("bfind.shiftamt.s32 %0, %1;", "a"): lambda a, *_: (
            32 - n if (n := min(a, 2**32 - 1 - a).bit_length()) else -1
        ),
        ptx("lop3.b32 %0, %1, %2, %3, 0xCA;", "a", "b", "c"): lambda a, b, c: a & b | ~a & c,
        ptx("prmt.b32 %0, %1, %2, %3;", "a", "b", "c"): permuted,
        ptx("shl.b32 %0, %1, %2;", "a", small[0]): lambda a, b, _: a << b % 40,
        ptx("shr.s32 %0, %1, %2;", "a", small[0]): lambda a, b, _: signed(a) >> b % 40,
        ptx("shf.l.wrap.b32 %0, %1, %1, 7;", "a"): lambda a, *_: a << 7 | a >> 25,
        ptx("mad.lo.s32 %0, %1, -3, %2; not.b32 %0, %0;", "a", "b"): lambda a, b, _: ~(b - 3 * a),
        ptx("mul.hi.u32 %0, %1, %2; max.s32 %0, %0, 010;", "a", "b"): lambda a, b, _: max(signed(a * b >> 32), 8),
        ptx("dp4a.u32.s32 %0, %1, %2, 0;", "a", "b"): lambda a, b, _: sum(
            (a >> n & 255) * signed(b >> n, 8) for n in (0, 8, 16, 24)
        ),
        ptx(
            "{ .reg .b64 w; .reg .b32 l, h; mul.wide.s32 w, %1, %2; mov.b64 {l, h}, w; xor.b32 %0, l, h; }", "a", "b"
        ): (lambda a, b, _: signed(a) * signed(b) ^ signed(a) * signed(b) >> 32),
        ptx(
            r"{\n.reg .pred p; // a comment;\nsetp.lt.s32 p, %1, %2; mov.u32 %0, 5; @!p add.u32 %0, %0, %1;\n}",
            "a",
            "b",
        ): (lambda a, b, _: 5 if signed(a) < signed(b) else 5 + a),
        ptx("cvt.s32.s8 %0, %1;", "a"): lambda a, *_: signed(a, 8),
        '({ unsigned r = a; asm("sub.u32 %0, %0, %1;" : "+r"(r) : "n"(7)); r; })': lambda a, *_: a - 7,
    }
    rows = list(zip(A.tolist(), B.tolist(), C.tolist(), strict=True))
    check({k: np.uint32([f(*row) % 2**32 for row in rows]) for k, f in functions.items()}, a=A, b=B, c=C)


def test_float_instructions(check):
    x = np.linspace(2, 3, 16, dtype=np.float32)
    instructions = {
        "ex2.approx.ftz.f32 %0, %1;": 2**x,
        "lg2.approx.f32 %0, %1;": np.log2(x),
        "rcp.approx.ftz.f32 %0, %1;": 1 / x,
        "fma.rn.f32 %0, %1, 0f40000000, 0.5;": 2 * x + 0.5,
        "mul.ftz.f32 %0, %1, 0f00000100;": 0 * x,
        "cvt.rmi.f32.f32 %0, %1;": np.floor(x),
        "{ .reg .f16 h; cvt.rn.f16.f32 h, %1; cvt.f32.f16 %0, h; }": np.float32(np.float16(x)),
    }
    check({ptx(text, "x", type="float", constraint="f"): y for text, y in instructions.items()}, ulps=8, x=x)


def test_special_registers_and_warp_instructions(check):
    x = A[:32]
    expected = {
        ptx("mov.u32 %0, %%laneid;"): LANE,
        ptx("mov.u32 %0, %%ntid.x;"): 0 * LANE + 32,
        ptx("mov.u32 %0, %%lanemask_lt;"): (1 << LANE) - 1,
        ptx("mov.u32 %0, %%lanemask_ge;"): -(1 << LANE),
        ptx("bar.sync 0; membar.gl; activemask.b32 %0;"): 0 * LANE - 1,
        ptx("shfl.sync.bfly.b32 %0, %1, 3, 0x1f, -1;", "x"): x[LANE ^ 3],
        ptx("shfl.sync.idx.b32 %0, %1, 2, 0x181f, -1;", "x"): x[LANE & 24 | 2],
        ptx("{ .reg .pred p; shfl.sync.up.b32 %0|p, %1, 2, 0, -1; @p add.u32 %0, %0, 1; }", "x"): np.where(
            LANE >= 2, x[LANE - 2] + 1, x
        ),
        ptx("{ .reg .pred p; setp.hs.u32 p, %1, 30; vote.sync.ballot.b32 %0, !p, -1; }", "i"): 0 * LANE + 2**30 - 1,
    }
    check({text: values.astype("u4") for text, values in expected.items()}, threads=32, x=x)


def test_memory_instructions(run):
    source = r"""__global__ void k(const float4 *x, float *y, int *total, const signed char *bytes) {
        __shared__ float4 tile[32];
        unsigned slot = __cvta_generic_to_shared(tile + threadIdx.x), first = __cvta_generic_to_shared(tile);
        float a, b, c;
        int byte, old;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
            :: "r"(slot), "l"(x + threadIdx.x), "r"(threadIdx.x ? 16 : 4));
        asm volatile("cp.async.commit_group; cp.async.wait_group 0;" ::: "memory");
        __syncthreads();
        asm volatile("ld.shared.f32 %0, [%1+4];" : "=f"(c) : "r"(first + 16 * (31 - threadIdx.x)));
        asm("ld.global.nc.L1::no_allocate.v2.f32 {%0, %1}, [%2 + 8];" : "=f"(a), "=f"(b) : "l"(x + threadIdx.x));
        asm volatile("st.global.cs.v2.f32 [%0], {%1, %2};" :: "l"(y + 2 * threadIdx.x), "f"(a * b), "f"(c) : "memory");
        asm volatile("ld.volatile.s8 %0, [%1];" : "=r"(byte) : "l"(bytes));
        asm volatile("red.release.gpu.global.add.s32 [%0], %1;" :: "l"(total), "r"(byte));
        asm volatile("atom.cas.b32 %0, [%1+4], 0, 9;" : "=r"(old) : "l"(total));
    }"""
    x, y, total = np.arange(128, dtype="f4").reshape(32, 4), np.zeros((32, 2), "f4"), np.zeros(2, "i4")
    run(source, x, y, total, np.int8([-2]), threads=32)
    np.testing.assert_array_equal(y.T, [x[:, 2] * x[:, 3], [*x[:0:-1, 1], 0]])
    assert total.tolist() == [-64, 9]


def test_matrix_instructions(run):
    source = r"""#include <cuda_fp16.h>
    __global__ void k(const half *a, const half *b, half2 *c) {
        __shared__ __align__(16) half left[16][16], right[16][8];
        int lane = threadIdx.x;
        for (int i = lane; i < 256; i += 32) left[i / 16][i % 16] = a[i], right[i / 16][i % 8] = b[i / 16 * 8 + i % 8];
        __syncwarp();
        unsigned x[4], y[2], *z = (unsigned *)c + lane;
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
            : "r"(unsigned(__cvta_generic_to_shared(&left[lane % 16][lane / 16 * 8]))));
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.b16 {%0, %1}, [%2];"
            : "=r"(y[0]), "=r"(y[1]) : "l"(right[lane % 16]));
        asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
            : "+r"(z[0]), "+r"(z[32]) : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
    }"""
    a, b, c = (RANDOM.integers(-4, 5, shape).astype("f2") for shape in ((16, 16), (16, 8), (16, 8)))
    expected = a @ b + c
    run(source, a, b, c, threads=32)
    np.testing.assert_array_equal(c, expected)


UNKNOWN = """__global__ void k(unsigned *x) {
    asm volatile("" ::: "memory");
    asm("add.u32 %0, %0, 1; add.cc.u32 %0, %0, %0; addc.u32 %1, 0, 0;" : "+r"(x[0]), "=r"(x[1]));
}
__global__ void other(unsigned *x) { *x = 3; }"""


def test_other_ptx_runs_only_on_cuda(queue):
    program, x = nd.Program.from_source(UNKNOWN, language="cuda"), np.uint32([2**31, 0])
    if queue.device.backend == "cuda":
        program.kernel("k")(x, num_groups=1, local_size=1, queue=queue)
        assert x.tolist() == [2, 1]
    else:
        with pytest.raises(nd.CompileError, match=r"add\.cc\.u32.* runs only on CUDA") as raised:
            program.kernel("k")(x, num_groups=1, local_size=1, queue=queue)
        assert raised.value.line == 3
    program.kernel("other")(x, num_groups=1, local_size=1, queue=queue)
    assert x[0] == 3
    assert b"addc.u32" in program.unit.compile("k", parse_target("cuda:sm_90"), Facts()).code


@pytest.mark.parametrize(
    "text", ["add.u32 %0, %0;", "add.u32 %0, %0, nothing;", "mov.u32 %0, %%smid;", "bar.sync 1, 32;", "L: bra L;", "@;"]
)
def test_ptx_that_we_cannot_read_is_refused_elsewhere(text):
    unit = nd.Program.from_source(
        f'__global__ void k(int *x) {{ asm volatile("{text}" : "+r"(*x)); }}', language="cuda"
    ).unit
    with pytest.raises(nd.CompileError, match="runs only on CUDA"):
        unit.compile("k", parse_target("cpu"), Facts(1, (32, 1, 1)))
