import random

import numpy as np
import pytest

from ndrange.errors import InternalError
from ndrange.ir import (
    F16,
    F32,
    F64,
    I32,
    Argument,
    Block,
    Builder,
    Const,
    Function,
    Location,
    Module,
    Param,
    Signature,
    ops,
)
from ndrange.ir.text import parse_module, print_function, print_module
from ndrange.ir.verify import verify

SAMPLE = r"""variable @table align=8 data="0100" pointers=((8, "odd name", -4)) size=16 space=constant at "a.cl":1:3
variable @"odd name" align=4 mutable size=4 space=global

function @"pair(f4)"(%x: f32, %0: i1 "x") -> f32, i1 {
  return %x, %0
}

kernel @main(%out: ptr.global, %n: i32) required_local_size=(8, 1, 1) sub_group_size=16 at "a.cl":3 {
  argument dtype="<f4" kind=pointer name=out type_name="float*"
  argument dtype="<i4" kind=value name=n offsets=(0) type_name=int
  jump b2 at 4:5:9
b1(%0: f32):
  %1 = call %0, true callee="pair(f4)" returns=(f32, i1) at "b.h":7
  %2: f32 = result %1 index=0 at 8:2
  %3: f32 = fadd %2, f32 0x7fc00123 contract fast=false
  store %out, %3 align=4 volatile
  print %4, f64 -0.0, f16 inf dtypes=(u4, f8, f2) format="\"{}\" # {} {}\n" style=python
  return
b2:
  %4: i32 = load @"odd name" align=4
  %5: i1 = slt %4, i32 -1
  branch %5, b1(f32 1e-45), b1(f32 undef)
}
"""


def round_trip(function):
    text = print_module(Module({function.name: function}))
    assert text.isascii()
    parsed = parse_module(text).functions[function.name]
    assert print_function(parsed) == text
    return parsed


def returning(*values, name="f"):
    function = Function(name, [Block()], tuple(value.type for value in values))
    Builder(function).emit(ops.RETURN, *values)
    return function


def test_canonical_text_is_unchanged():
    module = parse_module(SAMPLE)
    verify(module)
    assert print_module(module) == SAMPLE
    assert module.variables["table"].pointers == [(8, module.variables["odd name"], -4)]
    assert module.functions["main"].blocks[1].instrs[1].location == Location("b.h", 8, 2)
    assert print_module(parse_module("\ufeff" + SAMPLE.replace("\n", "\r\n"))) == SAMPLE


def test_names_are_free_and_types_are_inferred():
    text = "function @f(%a: i32) -> i1 {  # note\n %sum = add %a, i32 0xff\n\n %less = slt %sum, %a\n return %less\n}"
    assert "%0: i32 = add %a, i32 255\n  %1: i1 = slt %0, %a" in print_module(parse_module(text))


@pytest.mark.parametrize("type", [F16, F32, F64])
def test_floats_keep_their_bits(type):
    generator = random.Random(1)
    patterns = [0, 1, -1, -2, 1 << type.bits - 1, *(generator.getrandbits(type.bits) for _ in range(2000))]
    constants = [Const(type, bits) for bits in patterns]
    with np.printoptions(legacy="1.13"):
        assert round_trip(returning(*constants)).blocks[0].terminator.args == constants


@pytest.mark.parametrize("text", ["", "at", "i32", "true", "7", 'a"b\\', "é\0\r\n\u2028😀", "\ud83d\ude00", "\\x41 #"])
def test_any_text_survives(text):
    function = Function(text, [Block([Param(I32, text), Param(I32, text)])], location=Location(text, 1))
    Builder(function).emit(ops.PRINT, format=text, dtypes=(), style="c")
    parsed = round_trip(function)
    assert [parsed.location.file, *(param.name for param in parsed.params)] == [text] * 3
    assert parsed.blocks[0].instrs[0].attrs["format"] == text


def test_dtypes_survive():
    inner = np.dtype([("a", "u1"), ("b", "f8", (2, 3))], align=True)
    padded = np.dtype({"names": ["x y", "z"], "formats": [inner, "?"], "offsets": [3, 1], "itemsize": 70})
    function = returning()
    dtypes = [np.dtype("f8"), np.dtype(("f4", 4)), np.dtype("V5"), inner, padded, None]
    function.signature = Signature(tuple(Argument("a", "pointer", "T*", dtype) for dtype in dtypes))
    assert repr(round_trip(function).signature) == repr(function.signature)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("junk", "line 1: expected `variable`, `function` or `kernel`, found 'junk'"),
        ("function @f() {", "ends inside a function"),
        ("function @f() {\n frob\n}", "line 2: expected an operation"),
        ("function @f() {\n return %x\n}", "the value '%x' is not defined"),
        ("function @f() {\n jump out\n}", "the block 'out' is not defined"),
        ("function @f() {\n return i8 256\n}", "does not fit i8"),
        ("function @f(%a: i8, %a: i8) {\n}", "defined twice"),
        ("function @f(%p: ptr.global) {\n %x = load %p align=1\n}", "needs a type"),
        ("variable @v space=global size=1", "`align` is missing"),
        ("variable @v size=" + "(" * 10_000, "nest more than"),
        ('function @"' + '\\"' * 200_000, "expected a string"),
        ('kernel @k() {\n argument name=a kind=value type_name=T dtype="O"\n}', "invalid dtype"),
    ],
    ids=lambda text: text[:20],
)
def test_junk_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        parse_module(text)


def test_damaged_text_raises_only_our_errors():
    generator, words = random.Random(2), SAMPLE.split(" ")
    outcomes = set()
    for _ in range(1500):
        damaged = list(words)
        word = generator.choice(words)
        damaged[generator.randrange(len(words))] = generator.choice(["", word, word[1:], word.partition("=")[0] + "=0"])
        try:
            verify(parse_module(" ".join(damaged)))
        except (ValueError, InternalError) as error:
            outcomes.add(type(error))
    assert outcomes == {ValueError, InternalError}
