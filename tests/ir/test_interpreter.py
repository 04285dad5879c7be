import numpy as np
import pytest

from ndrange.errors import KernelError, UnsupportedError
from ndrange.ir import ops
from ndrange.ir.interpreter import interpret
from ndrange.ir.interpreter.item import COLLECTIVES, HANDLERS, REFUSED
from ndrange.ir.text import parse_module
from ndrange.ir.verify import verify

RELAXED = "order=relaxed scope=device"


def run(body, *arguments, items=1, group=None, before="", params="", **options):
    """Run `body`, whose lines end at `;`. It sees its id `%i` and may store an i64 at `%mine`; return those."""
    text = f"""{before}
        kernel @k(%out: ptr.global{params}) {{
            %i = global_id dim=0; %offset = mul %i, i64 8; %mine = ptr_add %out, %offset
            {body}
            return
        }}"""
    module = parse_module(text.replace(";", "\n"))
    verify(module)
    out = np.zeros(items, np.int64)
    interpret(module, "k", [out, *arguments], global_size=items, local_size=group or items, **options)
    return out.tolist()


def test_every_operation_is_handled_or_refused():
    evaluated = [op for op in ops.OPS.values() if op.evaluate]
    assert sorted(op.name for op in (*evaluated, *HANDLERS, *COLLECTIVES, *REFUSED)) == sorted(ops.OPS)


@pytest.mark.parametrize(
    ("type", "expression", "expected"),
    [
        ("i8", "add i8 127, i8 1", -128),
        ("i8", "sub i8 0, i8 1", -1),
        ("i8", "mul i8 16, i8 17", 16),
        ("i8", "sdiv i8 -7, i8 2", -3),
        ("i8", "sdiv i8 -128, i8 -1", -128),
        ("i8", "srem i8 -7, i8 2", -1),
        ("i8", "srem i8 -7, i8 -2", -1),
        ("i8", "udiv i8 -7, i8 0", -7),
        ("i8", "urem i8 -7, i8 10", 9),
        ("i8", "shl i8 3, i8 9", 6),
        ("i8", "lshr i8 -128, i8 7", 1),
        ("i8", "ashr i8 -128, i8 7", -1),
        ("i8", "smin i8 -1, i8 1", -1),
        ("i8", "umin i8 -1, i8 1", 1),
        ("i8", "smulhi i8 -128, i8 3", -2),
        ("i8", "umulhi i8 -128, i8 3", 1),
        ("i16", "clz i16 1", 15),
        ("i16", "ctz i16 0", 16),
        ("i16", "popcount i16 -2", 15),
        ("i16", "reverse_bits i16 6", 0x6000),
        ("i8", "trunc i32 511", -1),
        ("i32", "zext i8 -1", 255),
        ("i32", "sext true", -1),
        ("i8", "fptosi f32 -300", -128),
        ("i8", "fptoui f32 -1.5", 0),
        ("i64", "fptosi f64 1e30", 2**63 - 1),
        ("i32", "fptosi f32 nan", 0),
        ("i32", "bitcast f32 0x7f800001", 0x7F800001),
        ("i32", "select false, i32 1, i32 2", 2),
        ("f32", "fadd f32 16777216, f32 1", 2.0**24),
        ("f32", "fma f32 4097, f32 4097, f32 -16785408", 1.0),
        ("f16", "fmul f16 300, f16 300", np.inf),
        ("f32", "sitofp i64 0x1000001000000001", 2.0**60 + 2.0**37),
        ("f16", "fconvert f64 2049.0000001", 2050.0),
        ("f64", "fmin f64 nan, f64 2", 2.0),
        ("f64", "rint f64 2.5", 2.0),
        ("f32", "fscale f32 3, f32 -1.5", 0.75),
    ],
)
def test_arithmetic(type, expression, expected):
    (word,) = run(f"%x: {type} = {expression}; store %mine, %x align=8", features=["scale"])
    assert np.array([word]).view(f"{type[0]}{int(type[1:]) // 8}")[0] == expected


def test_block_arguments_move_together():
    body = """jump loop(i64 0, i64 1, i64 0)
        loop(%a: i64, %b: i64, %n: i64):
        store %mine, %a align=8; %next = add %n, i64 1; %more = slt %n, %i
        branch %more, loop(%b, %a, %next), done; done:"""
    assert run(body, items=4) == [0, 1, 0, 1]


def test_positions_and_printing():
    module = parse_module("""kernel @k() {
        %x = global_id dim=0\n %y = global_id dim=1\n %l = local_id dim=0\n %n = num_groups dim=0\n %r = work_dim
        print %x, %y, %l, %n, %r format="{}{}{}{}{} " dtypes=("i8", "i8", "i8", "i8", "i8") style=python
        return
    }""")
    printed = interpret(module, "k", [], global_size=(3, 2), local_size=(2, 1), global_offset=(5, 1))
    assert printed == "51022 61122 71022 52022 62122 72022 "


def test_deep_recursion_with_a_frame_each():
    total = """function @total(%n: i64) -> i64 {
        %slot = alloca size=8 align=8; store %slot, %n align=8; %zero = eq %n, i64 0; branch %zero, base, more
        base:; return i64 0
        more:; %less = sub %n, i64 1; %call = call %less callee=total returns=(i64); %rest: i64 = result %call index=0
        %own: i64 = load %slot align=8; %sum = add %own, %rest; return %sum
    }"""
    body = "%call = call i64 2000 callee=total returns=(i64); %r: i64 = result %call index=0; store %mine, %r align=8"
    assert run(body, before=total) == [2001000]


def test_returned_items_count_as_arrived():
    body = """%l = local_id dim=0; %gone = eq %l, i64 0; branch %gone, done, stay
        stay:; %old = atomic_update @sum, %i update=add order=relaxed scope=group; barrier
        %sum: i64 = load @sum align=8; %first: i64 = load @start align=8; %own = sub %sum, %first
        store %mine, %own align=8; jump done; done:"""
    local = "variable @sum space=local size=8 align=8; variable @start space=local size=8 align=8"
    assert run(body, items=7, group=4, before=local) == [0, 6, 6, 6, 0, 11, 11]


def test_dynamic_local_memory_comes_before_local_parameters():
    body = "%a = ptr_to_int @shared; %b = ptr_to_int %more; %gap = sub %b, %a; store %mine, %gap align=8"
    shared = "variable @shared space=local size=0 align=16"
    assert run(body, 8, params=", %more: ptr.local", before=shared, local_memory=130) == [256]


def test_sub_group_operations_follow_their_masks():
    body = """%odd: i1 = trunc %i; branch %odd, odd, even
        odd:; %got = shuffle i64 10, %i, i32 7; jump join(%got)
        even:; %active = active_mask; jump join(%active)
        join(%x: i64):; %all = active_mask; %votes = ballot %all, %odd
        %tens = mul %votes, i64 10; %both = add %tens, %x; store %mine, %both align=8"""
    assert run(body, items=8, sub_group_size=4) == [105, 103, 105, 103, 105, 107, 105, 107]


def test_a_deadlock_is_reported():
    body = "%odd: i1 = trunc %i; branch %odd, a, b; a:; sub_group_barrier i64 3; jump b; b:; barrier"
    with pytest.raises(KernelError, match="deadlock: `sub_group_barrier`"):
        run(body, items=2)


@pytest.mark.parametrize("group", [1, 2, 4])
@pytest.mark.parametrize("wait", ["", "pause"])
def test_spinning_items_let_later_ones_run(group, wait):
    body = f"""%control = context field=control; %turn = sub i64 3, %i; jump spin
        spin:; {wait}; %seen: i64 = atomic_load %control {RELAXED}; %go = eq %seen, %turn; branch %go, go, spin
        go:; %old = atomic_update %control, i64 1 update=add {RELAXED}; store %mine, %old align=8"""
    assert run(body, items=4, group=group) == [3, 2, 1, 0]


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("atomic_update @v, i64 2 update=wrap_inc", [0, 1, 2, 0]),
        ("atomic_update @v, i64 2 update=wrap_dec", [0, 2, 1, 0]),
        ("atomic_update @v, i64 -2 update=smin", [0, -2, -2, -2]),
        ("atomic_update @v, %i update=exchange", [0, 0, 1, 2]),
        ("atomic_cas @v, %i, i64 2", [0, 2, 2, 2]),
    ],
)
def test_atomics(operation, expected):
    variable = "variable @v space=global size=8 align=8 mutable"
    assert run(f"%old = {operation} {RELAXED}; store %mine, %old align=8", items=4, before=variable) == expected


def test_pointers_in_memory_and_overlapping_copies():
    variables = """variable @link space=constant size=8 align=8 pointers=((0, table, 1))
        variable @table space=global size=9 align=1 data="000102" mutable"""
    body = """%p: ptr.global = load @link align=8; copy %p, @table, i64 3 align=1; copy %mine, %p, i64 8 align=1
        fill %mine, i8 7, i64 1 align=8"""
    assert run(body, before=variables) == [0x020107]


def test_generic_pointers_know_their_space():
    body = """%slot = alloca size=4 align=4; %odd: i1 = trunc %i
        %a: ptr.generic = space_cast %slot; %b: ptr.generic = space_cast %mine; %p = select %odd, %a, %b
        %is = in_space %p space=private; %wide: i64 = zext %is; store %mine, %wide align=8"""
    assert run(body, items=2) == [0, 1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%p = ptr_add %out, i64 8; store %p, i8 1 align=1", "a write of 1 bytes .* is outside all memory"),
        ("%x: i32 = load ptr.global 0 align=4", "is outside all memory"),
        ("%p = ptr_add %out, i64 2; %x: i32 = load %p align=4", "is not aligned to 4"),
        ("store @fixed, i8 1 align=1", "read-only"),
        ("fill %out, i8 0, i64 -1 align=1", "is outside all memory"),
        ("%g: ptr.generic = space_cast %out; %l: ptr.local = space_cast %g; store %l, i8 1 align=1", "a local pointer"),
        ("check false, i64 -2, i64 5 kind=index message=m", r"index \(-2,\) is out of range for shape \(5,\)"),
    ],
)
def test_faults(body, message):
    with pytest.raises(KernelError, match=message) as caught:
        run(body, before="variable @fixed space=constant size=1 align=1")
    assert caught.value.work_item == (0,)


def test_features():
    body = "%has = has_feature name=approx; %wide: i64 = zext %has; store %mine, %wide align=8"
    assert run(body) + run(body, features=["approx"]) == [0, 1]
    with pytest.raises(UnsupportedError, match="needs the feature `approx`"):
        run("%y = approx_exp2 f32 1")
    with pytest.raises(UnsupportedError, match="cannot run `host_symbol`"):
        run("%y = host_symbol name=exit")
