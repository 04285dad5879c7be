"""The constructs of C, run on every device."""

import random

import numpy as np
import pytest

import ndrange as nd


def test_switch_goto_and_short_circuits(run):
    source = """
    kernel void k(global int *out) {
      int i = get_global_id(0), n = 0;
      switch (i - 2) {
        case -2: n += 1;
        case 0: n += 10; break;
        case 1: case 7: n = i > 4 && out[i] ? 100 : 200; break;
        case 3: goto inside;
        default: n = -1;
      }
      while (n > 150) { n -= 70; inside: n += 2; }
      out[i] = n;
    }"""
    out = np.ones(10, np.int32)
    run(source, out, global_size=10)
    assert out.tolist() == [11, -1, 10, 132, -1, 2, -1, -1, -1, 100]


def test_structs_are_passed_and_returned_by_value(run):
    source = """
    typedef struct { char tag; int2 pair; short list[3]; } S;
    inline S bump(S s) { s.tag++; s.pair = s.pair.yx; s.list[2] *= 2; return s; }
    kernel void inner(global S *out, S s) { out[1] = s; }
    kernel void k(global S *out, S s) { out[0] = bump(s); inner(out, s); }"""
    dtype = np.dtype(
        {"names": ["tag", "pair", "list"], "formats": ["i1", "2i4", "3i2"], "offsets": [0, 8, 16], "itemsize": 24}
    )
    out, given = np.zeros(2, dtype), np.array((1, (2, 3), (4, 5, 6)), dtype)
    run(source, out, given[()])
    assert out[0] == np.array((2, (3, 2), (4, 5, 12)), dtype)
    assert out[1] == given


def test_structs_of_vectors_are_aligned_whatever_the_array(run):
    source = """
    typedef struct { float4 at; } S;
    kernel void k(global S *s) { s[0].at += s[1].at; s[1].at.x = (size_t)s % 16; }"""
    raw = np.arange(12, dtype=np.float32)
    run(source, raw[1:9].view(np.uint8))
    assert raw.tolist() == [0, 6, 8, 10, 12, 0, 6, 7, 8, 9, 10, 11]


def test_a_union_argument_keeps_the_bytes_in_one_members_padding(run):
    source = """
    typedef union { struct { char c; long l; } padded; uchar bytes[16]; } U;
    kernel void k(global uchar *out, U u) { for (int i = 0; i < 16; i++) out[i] = u.bytes[i]; }"""
    out = np.zeros(16, np.uint8)
    run(source, out, bytes(range(16)))
    assert out.tolist() == list(range(16))


def test_vector_operators_swizzles_and_reinterpretation(evaluate):
    v = np.array([[1, -2, 3, -4], [50, 60, -70, 80]], np.int32)
    got = evaluate(
        {
            "v.wzyx + (int4)(v.hi, v.even)": "4i4",
            "v > 0 ? v : v * 2": "4i4",
            "!(v & 1)": "4i4",
            "v[n]": "i4",
            "as_uchar16(v)": "16u1",
            "as_long2(v)": "2i8",
            "as_int(convert_char3(v.xyz)) & 0xffffff": "i4",
            "v << 33": "4i4",
        },
        v=v,
        n=np.array([3, 2], np.int32),
    )
    expected = [
        v[:, ::-1] + v[:, [2, 3, 0, 2]],
        np.where(v > 0, v, v * 2),
        (v & 1) - 1,
        [-4, -70],
        v.view("u1"),
        v.view("i8"),
        v.astype("i1").view("i4")[:, 0] & 0xFFFFFF,
        v << 1,
    ]
    for (expression, values), wanted in zip(got.items(), expected, strict=True):
        np.testing.assert_array_equal(values, wanted, expression)


def test_items_may_assign_different_lanes_of_one_vector(run):
    source = """
    kernel void k(global int4 *v) {
      int i = get_global_id(0);
      if (i < 8) v[i].x = 1; else v[i - 8].zw = (int2)(3, 4);
    }"""
    v = np.zeros((8, 4), np.int32)
    run(source, v, global_size=16)
    assert v.tolist() == [[1, 0, 3, 4]] * 8


def test_loads_see_overlapping_stores_of_other_types_and_through_other_pointers(run):
    source = """
    kernel void k(global uint *words, global uint *same, global uint *out) {
      words[0] = 0x11111111, words[1] = 0x22222222, words[2] = 3;
      ((global uchar *)words)[3] = 0xff;
      out[0] = words[0] + words[1];
      words[2] = 4;
      same[2] = 5;
      out[1] = words[2];
    }"""
    words, out = np.zeros(3, np.uint32), np.zeros(2, np.uint32)
    run(source, words, words, out)
    assert out.tolist() == [0x21333333, 5]


def test_program_scope_variables_and_generic_pointers(queue):
    source = """
    typedef struct { short id; constant int *at; } Entry;
    constant int table[100] = {5, 6, 7};
    constant Entry entries[] = {{1, table + 2}, {2, &table[99]}};
    global int counter = 40;
    global int *global link = &counter;
    int where(int *p) { return to_global(p) ? 1 : to_local(p) ? 2 : to_private(p) ? 3 : 0; }
    kernel void k(global int *out) {
      static global int calls;
      local int shared;
      int own = 30, *places[] = {out, &shared, &own};
      shared = 20;
      out[0] = 10;
      for (int i = 0; i < 3; i++) out[1 + i] = *places[i] + where(places[i]);
      out[4] = ++*link + calls++;
      out[5] = *entries[0].at + *entries[1].at + entries[1].id;
    }"""
    kernel = nd.Program.from_source(source, language="opencl", options="-cl-std=CL2.0").kernel("k")
    out = np.zeros(6, np.int32)
    for total in (41, 43):
        kernel(out, global_size=1, queue=queue)
        assert out.tolist() == [10, 11, 22, 33, total, 9]


def test_bit_fields_and_odd_widths(run):
    source = """
    #pragma OPENCL EXTENSION __cl_clang_bitfields : enable
    struct __attribute__((packed)) Bits { int low : 5; uint high : 19; };
    kernel void k(global int *out, global struct Bits *bits) {
      bits[0].low = out[0];
      bits[0].high += 1;
      _BitInt(13) x = out[1];
      out[0] = bits[0].low;
      out[1] = x / (_BitInt(13))3 + (x < 0) + (x >> 2);
    }"""
    out, raw = np.array([-3, 8000], np.int32), np.array([0xE0, 0xFF, 0x01, 0x55], np.uint8)
    run(source, out, raw)
    assert out.tolist() == [-3, -64 + 1 - 48]
    assert raw.tolist() == [0x1D, 0x00, 0x02, 0x55]


def test_long_long_has_128_bits(evaluate):
    rng = random.Random(1)
    a, b = ([rng.getrandbits(rng.choice([7, 60, 100, 128, 128])) | 1 for _ in range(40)] for _ in range(2))

    def signed(x):
        return x - (x >> 127 << 128)

    def truncated(x, y):
        return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)

    cases = {
        "A + B - 1ULL": lambda x, y: x + y - 1,
        "A * B ^ A": lambda x, y: x * y ^ x,
        "A << (B & 127)": lambda x, y: x << (y & 127),
        "A >> (B & 127)": lambda x, y: x >> (y & 127),
        "(long long)A >> (B & 127)": lambda x, y: signed(x) >> (y & 127),
        "A / B + A % B": lambda x, y: x // y + x % y,
        "(long long)A / (long long)B": lambda x, y: truncated(signed(x), signed(y)),
        "(long long)((A < B) - 2 * ((long long)A >= (long long)B))": lambda x, y: (
            (x < y) - 2 * (signed(x) >= signed(y))
        ),
        "(long long)(double)((long long)A >> 1)": lambda x, y: int(float(signed(x) >> 1)),
    }
    inputs = {
        name: np.array([divmod(x, 2**64)[::-1] for x in values], np.uint64)
        for name, values in zip("ab", (a, b), strict=True)
    }
    options = "'-DA=(a.y * 1ULL << 64 | a.x)' '-DB=(b.y * 1ULL << 64 | b.x)'"
    got = evaluate({f"as_ulong2({case})": "2u8" for case in cases}, options=options, **inputs)
    for (case, reference), rows in zip(cases.items(), got.values(), strict=True):
        wanted = [reference(x, y) % 2**128 for x, y in zip(a, b, strict=True)]
        assert [int(high) << 64 | int(low) for low, high in rows] == wanted, case


def test_clangs_own_built_ins(evaluate):
    x = np.array([0x12345678, 0xFFFFFFFF, 1], np.uint32)
    cases = {
        "__builtin_bswap32(x)": [0x78563412, 0xFFFFFFFF, 0x01000000],
        "__builtin_rotateright32(x, 4)": [0x81234567, 0xFFFFFFFF, 0x10000000],
        "__builtin_clz(x)": [3, 0, 31],
        "__builtin_mul_overflow(x, 15u, &y)": [1, 1, 0],
        "__builtin_expect(x > 1, 1)": [1, 1, 0],
        "__builtin_isnormal(as_float(x))": [1, 0, 0],
        "__builtin_isnan(as_float(x))": [0, 1, 0],
    }
    got = evaluate(dict.fromkeys(cases, "u4"), x=x, y=x)
    assert {case: values.tolist() for case, values in got.items()} == cases


def test_work_item_functions(run):
    source = """
    kernel void k(global ulong *out) {
      global ulong *row = out + 31 * get_global_linear_id();
      for (uint d = 0; d < 4; d++) {
        *row++ = get_global_id(d), *row++ = get_local_id(d), *row++ = get_group_id(d), *row++ = get_global_offset(d);
        *row++ = get_global_size(d), *row++ = get_enqueued_local_size(d), *row++ = get_num_groups(d);
      }
      *row++ = get_work_dim(), *row++ = get_local_linear_id(), *row++ = get_local_size(7);
    }"""
    out = np.zeros((6, 4, 31), np.uint64)
    run(source, out, global_size=(4, 6), local_size=(2, 3), global_offset=(10, 20))
    beyond = [0, 0, 0, 0, 1, 1, 1]
    assert out[4, 3].tolist() == [13, 1, 1, 10, 4, 2, 2, 24, 1, 1, 20, 6, 3, 2, *beyond, *beyond, 2, 3, 1]


def test_printf(run, capfd):
    source = r"""
    kernel void k(int n) {
      printf("%d %5.2f %#x %c %lu 100%% %*d\n", -n, 1.5f, 255, 'a', 1ul << 40, 4, n);
      printf("%v2hlf %v3hhd\n", (float2)(1, 2), (char3)(-1, 0, n));
      printf("[%-5s|%.2s|%s|%s]\n", "50%", "long", n > 2 ? "many" : "few é", (constant char *)0);
    }"""
    run(source, 2)
    lines = ["-2  1.50 0xff a 1099511627776 100%    2", "1.000000,2.000000 -1,0,2", "[50%  |lo|few é|(null)]"]
    assert capfd.readouterr().out.splitlines() == lines


def test_printf_of_strings_chosen_at_run_time(run, capfd):
    source = r"""
    constant char *constant names[] = {"zéro", "one", 0};
    void show(constant char *label, int n) { printf(n ? "%s=%*s\n" : "%s:%*s\n", label + n, 7, names[n]); }
    kernel void k(constant char *other, int use_other) { show(use_other ? other : "abc", get_global_id(0)); }"""
    run(source, np.zeros(4, np.int8), 0, global_size=3)
    assert sorted(capfd.readouterr().out.splitlines()) == ["abc:  zéro", "bc=    one", "c= (null)"]
    with pytest.raises(nd.KernelError, match="must be a constant string"):
        run(source, np.zeros(4, np.int8), 1)


def test_subnormals_are_flushed_only_on_request(run):
    source = "kernel void k(global float *x) { x[0] *= 0.5f; }"
    tiny = np.finfo(np.float32).smallest_normal
    for options, wanted in (("-cl-denorms-are-zero", 0), ("", 1 << 22)):
        x = np.array([tiny])
        run(source, x, options=options)
        assert x.view("u4")[0] == wanted
        assert (tiny / 2).view("u4") == 1 << 22  # The caller's own arithmetic is as it was.


def test_a_trap_is_a_fault_at_its_line(run):
    with pytest.raises(nd.KernelError, match="trapped") as caught:
        run("kernel void k(int n) {\n  if (n) __builtin_trap();\n}", 1)
    assert caught.value.line == 2
