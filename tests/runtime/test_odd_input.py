"""Sources, paths, types and options that are unusual, too large or damaged."""

import os
import pickle
import random
import re

import numpy as np
import pytest

import ndrange as nd
from ndrange.errors import quote_source
from ndrange.runtime.selector import Selector


def mutations(text, count):
    """Each has one word replaced by another of the text, or dropped."""
    words, generator = list(re.finditer(r"[\w.%@]+|[^\w\s]", text)), random.Random(0)
    for word in generator.choices(words, k=count):
        yield text[: word.start()] + generator.choice(["", generator.choice(words)[0]]) + text[word.end() :]


def test_a_damaged_selector_is_read_or_named():
    for text in mutations("cpu:0.*;!cuda:1,gpu;*:cpu", 300):
        try:
            Selector(text).admits("cpu")
        except ValueError as error:
            assert str(error).startswith("ONEAPI_DEVICE_SELECTOR")


def test_options_that_no_program_could_be_passed():
    with pytest.raises(nd.CompileError, match="over 100,000 bytes"):
        nd.Program.from_source("", options="-DX=" + "1" * 200_000)


@pytest.mark.parametrize("statement", ['__asm__("nop");', "missing();"])
def test_errors_quote_a_source_that_is_in_no_file(statement):
    program = nd.Program.from_source(f"void missing();\nkernel void k() {{\n/*é*/ {statement}\n}}", defer=True)
    with pytest.raises(nd.CompileError, match=re.escape(f"\n    /*é*/ {statement}\n          ^")):
        program.build(device="cpu")


def test_sources_of_one_name_each_quote_their_own_lines():
    programs = {
        name: nd.Program.from_source(f"void {name}(); kernel void k() {{ {name}(); }}", file="k.cl") for name in "ab"
    }
    for name, program in [*programs.items(), ("a", pickle.loads(pickle.dumps(programs["a"])))]:
        with pytest.raises(nd.CompileError, match=rf"\n    void {name}\(\);"):
            program.build(device="cpu")


def test_quoting_waits_for_no_pipe_and_trusts_no_column(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert quote_source(str(tmp_path / "pipe"), 1) == quote_source("a\0b", 1) == ""
    assert quote_source(__file__, 3, 2**60) == "\n    import os"
    assert quote_source(__file__, 3, 1, 2**60) == "\n    import os\n    " + "^" * 9


@pytest.mark.parametrize("name", ["a b é#$'\"", "back\\slash", "a\ttab", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_files_as_people_save_them(tmp_path, cpu, name):
    (folder := tmp_path / name).mkdir()
    text = b'\xef\xbb\xbf#include "n.h"\r\nkernel void k(global int *x) { /* \xe9 */ if (*x != N) __builtin_trap(); }'
    (path := folder / "k.cl").write_bytes(text)
    with pytest.raises(nd.CompileError) as missing:
        nd.Program.from_file(path)
    assert (missing.value.file, missing.value.line) == (str(path), 1)
    for number in (1, 2):
        (folder / "n.h").write_text(f"#define N {number}")
        kernel = nd.Program.from_file(path).kernel("k")
        kernel(np.array([number], np.int32), global_size=1, queue=cpu)
    with pytest.raises(nd.KernelError, match="__builtin_trap"):
        kernel(np.zeros(1, np.int32), global_size=1, queue=cpu)


def test_a_source_may_be_named_by_a_path(tmp_path):
    program = nd.Program.from_source("kernel void k() {}", "opencl", file=tmp_path / "k.cl")
    assert nd.Program.from_binary(program.binary()).file == str(tmp_path / "k.cl")


def nested(depth, members):
    structs = "".join(f"struct S{level + 1} {{ struct S{level} {members}; }};" for level in range(depth - 1))
    return f"struct S0 {{ int a; }}; {structs} kernel void k(global struct S{depth - 1} *x) {{}}"


def test_types_past_the_limits():
    assert nd.Program.from_binary(nd.Program.from_source(nested(20, "a")).binary()).kernel_names == ("k",)
    for source in (nested(21, "a"), nested(15, "a, b, c, d")):
        with pytest.raises(nd.CompileError, match="a type nested over 20 deep, or of over 32768 members"):
            nd.Program.from_source(source)


@pytest.mark.parametrize(("length", "dtype"), [(1 << 28, [("n", "i4"), ("x", "f4", 1 << 28)]), (1 << 32, "u1")])
def test_a_struct_may_hold_a_huge_array(cpu, length, dtype):
    source = f"struct S {{ int count; float data[{length}]; }}; kernel void k(global struct S *s) {{ s->count = 7; }}"
    x = np.zeros(1 if length < 1 << 32 else 4, dtype)
    nd.Program.from_source(source).kernel("k")(x, global_size=1, queue=cpu)
    assert x.view(np.int32)[0] == 7


def test_a_read_only_argument_is_a_bad_value(cpu):
    @nd.kernel
    def clear(x):
        x[0] = 0

    with pytest.raises(ValueError, match="read-only"):
        clear(np.frombuffer(bytes(8)), global_size=1, queue=cpu)
