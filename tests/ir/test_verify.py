import re

import pytest

from ndrange.errors import InternalError
from ndrange.ir.text import parse_module
from ndrange.ir.verify import verify


def module_with(body):
    header = "function @g(%a: i32) -> i32 {\n return %a\n}\nfunction @f(%c: i1, %n: i32, %x: f32, %p: ptr.global) {\n"
    return parse_module(header + body.replace(";", "\n") + "\n}")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "a block is empty"),
        ("barrier", "ends a block but is no terminator"),
        ("return; return", "a terminator must end its block"),
        ("%y = add %n, %x; return", "operand 1 should be i32, not f32"),
        ("%y = fadd %n, %n; return", "operand 0 should be float, not i32"),
        ("%y: i64 = add %n, %n; return", "its result should be i32, not i64"),
        ("%y: i32 = add %n; return", "it takes 2 operands"),
        ("%y: i32 = load %p; return", "lacks the attribute `align`"),
        ("%y: i32 = load %p align=3; return", "`align` cannot be 3"),
        ("%y = add %n, %n fast; return", "has no attribute `fast`"),
        ("store %p, %c align=1; return", "no i1 is in memory"),
        ("%y: i8 = zext %n; return", "it must widen"),
        ("%y: i64 = bitcast %x; return", "of one width"),
        ("%y: ptr.local = space_cast %p; return", "to or from generic"),
        ("%y = atomic_update %p, %x update=add order=relaxed scope=device; return", "does not suit the type"),
        ("check %c, i64 1 kind=index message=m; return", "do not suit its kind"),
        ("return %n", "should be [], not [i32]"),
        ("call %x callee=g returns=(i32); return", "should be [i32], not [f32]"),
        ("call %n callee=g returns=(); return", "the callee returns (i32,)"),
        ("%r = call %n callee=g returns=(i32); %y: i32 = result %r index=1; return", "no such result"),
        ("jump b(%x); b(%v: i32):; return", "an edge's arguments should be [i32], not [f32]"),
        ("%y: i32 = add %y, %n; return", "does not dominate"),
        ("branch %c, a, b; a:; %y = add %n, %n; jump b; b:; %z = add %y, %n; return", "does not dominate"),
        ("%z: i32 = add %y, %n; return; dead:; %y = add %n, %n; return", "does not dominate"),
    ],
)
def test_broken_invariants_are_named(body, message):
    with pytest.raises(InternalError, match=re.escape(message)):
        verify(module_with(body))


def test_unreachable_blocks_and_unlinked_callees_are_allowed():
    module = module_with("call callee=elsewhere returns=(); return; dead:; %y: i32 = add %y, %n; jump dead")
    assert verify(module) is None


def test_the_report_marks_the_instruction():
    module = module_with("%y = add %n, %n; %z = mul %y, %y; return")
    del module.functions["f"].blocks[0].instrs[0]
    with pytest.raises(InternalError) as caught:
        verify(module, after="simplify")
    assert str(caught.value) == (
        "invalid IR after simplify: `mul` in `f`: it uses a value that the function does not define\n"
        "function @f(%c: i1, %n: i32, %x: f32, %p: ptr.global) {\n"
        "  %0: i32 = mul <undefined add>, <undefined add>  # <--- here\n"
        "  return\n"
        "}\n"
    )
