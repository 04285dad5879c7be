"""The passes, one at a time, on IR text."""

import contextlib
from collections import Counter

import numpy as np
import pytest

from ndrange import KernelError
from ndrange.analysis.loops import Loops
from ndrange.ir import Module, ops
from ndrange.ir.graph import Graph
from ndrange.ir.interpreter import interpret
from ndrange.ir.text import parse_module
from ndrange.ir.verify import verify
from ndrange.passes.address_spaces import resolve_address_spaces
from ndrange.passes.defer_atomics import defer_atomics
from ndrange.passes.early_loads import load_early
from ndrange.passes.flatten import flatten_branches
from ndrange.passes.hoist_loads import hoist_loads
from ndrange.passes.lower_reports import number_checks
from ndrange.passes.promote import promote_variables
from ndrange.passes.share_addresses import share_addresses
from ndrange.passes.simplify import simplify
from ndrange.passes.unroll import unroll_loops
from ndrange.passes.unroll_partly import unroll_partly
from ndrange.passes.use_ranges import use_ranges

ONE_ITEM = {"global_size": (1, 1, 1), "local_size": (1, 1, 1)}
CHECK = 'kind=assert message="failed"'


def after(body, *passes):
    head = "variable @tile space=local size=64 align=4\nkernel @k(%p: ptr.global, %q: ptr.global, %n: i32, %x: f32) {"
    module = parse_module("\n".join([head, *body.split(";"), "}"]))
    for apply in (*passes, simplify):
        apply(module.functions["k"])
        verify(module)
    return module.functions["k"]


def counts(function):
    return Counter(instr.op.name for instr in function.instrs())


def test_a_struct_that_is_copied_and_reinterpreted_becomes_values():
    body = """%a = alloca size=8 align=4; %b = alloca size=8 align=4; %a4 = ptr_add %a, i64 4
        store %a, i32 1 align=4; store %a4, f32 2.0 align=4; copy %b, %a, i64 8 align=4
        %both: i64 = load %b align=4; store %p, %both align=8; return"""
    store, _ = after(body, promote_variables).instrs()
    assert store.args[1].bits == 0x40000000_00000001


def test_an_access_past_the_end_keeps_its_variable_in_memory():
    body = "%a = alloca size=4 align=4; %a4 = ptr_add %a, i64 4; store %a4, %n align=4; return"
    assert counts(after(body, promote_variables))["alloca"] == 1


def test_a_generic_pointer_is_resolved_through_a_loop():
    body = """%g: ptr.generic = space_cast @tile; jump loop(%g)
        loop(%at: ptr.generic):; %v: i32 = load %at align=4; %next = ptr_add %at, i64 4; %more = ne %v, %n
        branch %more, loop(%next), done; done:; return"""
    (load,) = (instr for instr in after(body, resolve_address_spaces).instrs() if instr.op is ops.LOAD)
    assert load.args[0].type.space == "local"


def test_a_short_circuit_becomes_one_branch():
    body = """%a = slt %n, i32 9; branch %a, more, done; more:; %b = flt %x, f32 1.0; branch %b, yes, done
        yes:; store %p, %n align=4; jump done; done:; return"""
    assert counts(after(body, flatten_branches))["branch"] == 1


@pytest.mark.parametrize(("step", "checks"), [(1, 0), (2, 1)])
def test_a_guard_removes_the_checks_that_it_implies_and_no_others(step, checks):
    body = f"""%id = global_id dim=0; %i = bounded %id low=0 high=1000000; %wide: i64 = sext %n
        %last = add %wide, i64 -1; %inside = slt %i, %last; branch %inside, yes, done
        yes:; %j = add %i, i64 {step}; %ok = ult %j, %wide; check %ok {CHECK}; jump done; done:; return"""
    assert counts(after(body, use_ranges))["check"] == checks


def test_a_counter_below_a_32_bit_limit_is_narrowed():
    body = """%wide: i64 = sext %n; jump loop(i64 0); loop(%i: i64):; %more = slt %i, %wide; branch %more, body, done
        body:; %f: f32 = sitofp %i; store %p, %f align=4; %next = add %i, i64 1; jump loop(%next); done:; return"""
    assert "i64" not in {instr.type.name for instr in after(body, use_ranges).instrs()}


def test_a_loop_is_unrolled_when_a_range_decides_its_length():
    body = """%first = and %n, i32 7; jump loop(%first)
        loop(%r: i32):; %more = slt %r, i32 32; branch %more, body, done
        body:; store %p, %r align=4 volatile; %next = add %r, i32 8; jump loop(%next); done:; return"""
    found = counts(after(body, unroll_loops, promote_variables, use_ranges))
    assert (found["store"], found["branch"]) == (4, 0)


@pytest.mark.parametrize("factor", [1, 4])
@pytest.mark.parametrize(("start", "step", "end"), [(0, 1, 10), (0, 1, 11), (1, 3, 10), (2, 3, 30), (-1, 1, 5)])
def test_the_copy_of_a_loop_without_checks_stops_where_they_would(factor, start, step, end):
    body = f"""jump loop(i32 {start}); loop(%i: i32):; %more = slt %i, %n; branch %more, body, done
        body:; %ok = ult %i, i32 10; check %ok {CHECK}; %at: i64 = sext %i; %place = ptr_add %p, %at
        store %place, i8 1 align=1; %next = add %i, i32 {step}; jump loop(%next); done:; return"""
    function, marks = after(body, lambda function: unroll_partly(function, lambda _: factor)), np.zeros(10, np.int8)
    assert (counts(function)["check"], counts(function)["store"]) == (1, factor + 1)
    indices = range(start, end, step)
    with pytest.raises(KernelError) if indices[0] < 0 or indices[-1] >= 10 else contextlib.nullcontext():
        interpret(Module({"k": function}), "k", [marks, None, end, 0.0], global_size=(1,), local_size=(1,))
    assert np.flatnonzero(marks).tolist() == [index for index in indices if index < 10 and start >= 0]


@pytest.mark.parametrize(("disjoint", "loads_in_loop"), [(True, 0), (False, 2)])
def test_loads_leave_a_loop_only_if_its_store_cannot_change_them(disjoint, loads_in_loop):
    body = """jump loop(i32 0); loop(%i: i32):; %more = slt %i, %n; branch %more, body, done
        body:; %a: i32 = load %q align=4; %b: i32 = load %p align=4; %sum = add %a, %b; store %p, %sum align=4
        store %q, %i align=4; %next = add %i, i32 1; jump loop(%next); done:; return"""
    function = after(body, lambda function: hoist_loads(function, disjoint), promote_variables)
    (loop_body,) = (block for block in function.blocks if any(instr.op is ops.STORE for instr in block.instrs))
    assert sum(instr.op is ops.LOAD for instr in loop_body.instrs) == loads_in_loop


@pytest.mark.parametrize(("promise", "extensions"), [("nsw", 1), ("", 2)])
def test_a_neighbour_shares_an_address_only_if_its_index_cannot_wrap(promise, extensions):
    body = f"""%i: i64 = sext %n; %a = ptr_add %p, %i; store %a, i8 1 align=1
        %m = add %n, i32 1 {promise}; %j: i64 = sext %m; %b = ptr_add %p, %j; store %b, i8 2 align=1; return"""
    assert counts(after(body, share_addresses))["sext"] == extensions


@pytest.mark.parametrize(
    ("target", "order"),
    [("@tile", "check check load load store"), ("%q", "check load store check load")],
)
def test_checks_and_loads_move_up_but_not_past_a_lasting_write(target, order):
    body = f"""%a = slt %n, i32 9; check %a {CHECK}; %v: i32 = load %p align=4; store {target}, %v align=4
        %b = slt %n, i32 5; check %b {CHECK}; %p4 = ptr_add %p, i64 4; %w: i32 = load %p4 align=4; store %p, %w align=4
        return"""
    effects = [instr.op.name for instr in after(body, load_early).instrs() if not instr.op.pure]
    assert " ".join(effects[:5]) == order


def test_loads_pass_the_check_of_a_loaded_index():
    body = """%i: i64 = load %p align=8; %fits = ult %i, i64 9; check %fits, %i, i64 9 kind=index message="q"
        %at = ptr_add %q, %i; %v: i8 = load %at align=1; %p8 = ptr_add %p, i64 8; %w: i8 = load %p8 align=1
        %sum = add %v, %w; store %p, %sum align=1; return"""

    def passes(function):
        number_checks(function, lambda check: 1)
        load_early(function)

    effects = [instr.op.name for instr in after(body, passes).instrs() if not instr.op.pure]
    assert effects[:4] == ["load", "load", "check", "load"]


@pytest.mark.parametrize(
    ("also", "deferred"),
    [
        ("%v: i32 = load %q align=4; store @tile, %v align=4", True),
        ("%v: i32 = load %p align=4; store %q, %v align=4", False),
        ("store %q, %old align=4", False),
        ("fence order=release scope=device", False),
    ],
)
def test_an_atomic_is_deferred_only_if_nothing_can_see_it(also, deferred):
    body = f"%old = atomic_update %p, %n update=add order=relaxed scope=device; {also}; return"
    assert ("deferred" in next(after(body, defer_atomics).instrs()).attrs) == deferred


@pytest.mark.parametrize(("extra", "in_loop"), [("", 0), ("store %q, %x align=4;", 3)], ids=["apart", "may overlap"])
def test_sums_into_the_fields_of_a_struct_are_stored_once(extra, in_loop):
    body = f"""%p4 = ptr_add %p, i64 4; jump head(i32 0); head(%i: i32):; %more = slt %i, %n; branch %more, trip, done
        trip:; %a: f32 = load %p align=4; %a1 = fadd %a, %x; store %p, %a1 align=4
        %b: f32 = load %p4 align=4; %b1 = fmul %b, %a1; store %p4, %b1 align=4; {extra}
        %next = add %i, i32 1; jump head(%next); done:; return"""
    function = after(body, lambda f: hoist_loads(f, disjoint=False), promote_variables)
    (loop,) = Loops(Graph(function)).all
    assert sum(instr.op is ops.STORE for block in loop.blocks for instr in block.instrs) == in_loop
    for trips, expected in ((0, [1, 2]), (2, [3, 12])):
        interpret(Module({"k": function}), "k", [p := np.float32([1, 2]), np.float32([0]), trips, 1.0], **ONE_ITEM)
        assert list(p) == expected


@pytest.mark.parametrize("stays", [True, False])
@pytest.mark.parametrize("tested", ["%i", "%next"])
@pytest.mark.parametrize(
    ("test", "opposite", "step"),
    [
        ("slt {}, %n", "sle %n, {}", 3),
        ("ule {}, %n", "ult %n, {}", 1),
        ("sle %n, {}", "slt {}, %n", -2),
        ("ult %n, {}", "ule {}, %n", -1),
        ("ne {}, %n", "eq %n, {}", -1),
        ("ne %n, {}", "eq {}, %n", 1),
    ],
)
def test_loops_of_every_form_are_partly_unrolled(test, opposite, step, tested, stays):
    body = f"""jump loop(i32 20); loop(%i: i32):; %at: i64 = sext %i; %place = ptr_add %p, %at
        %old: i8 = load %place align=1; %new = add %old, i8 1; store %place, %new align=1
        %next = add %i, i32 {step}; %test = {(test if stays else opposite).format(tested)}
        branch %test, {"loop(%next), done" if stays else "done, loop(%next)"}; done:; return"""
    plain, unrolled = after(body), after(body, lambda function: unroll_partly(function, lambda _: 4))
    assert counts(unrolled)["store"] == 5
    for distance in range(1, 14):
        marks, end = np.zeros((2, 48), np.int8), 20 + (distance if step > 0 else -distance)
        for function, own in zip((plain, unrolled), marks, strict=True):
            interpret(Module({"k": function}), "k", [own, None, end, 0.0], **ONE_ITEM)
        np.testing.assert_array_equal(*marks)


@pytest.mark.parametrize(
    ("steps", "meaning"),
    [
        ("%a = shl %w, i64 32; %r = ashr %a, i64 30", lambda w: int(np.int64(w).astype(np.int32)) * 4),
        ("%a = add %w, i64 4294967295; %r = and %a, i64 4294967295", lambda w: (w - 1) % 2**32),
    ],
)
def test_extensions_that_llvm_spells_with_bits_are_seen_through(steps, meaning):
    function = after(f"%w: i64 = load %q align=8; {steps}; store %p, %r align=8; return")
    assert counts(function)["trunc"] == 1
    for word in (0, -1, 2**31, 2**31 - 1, -(2**40) + 7):
        interpret(Module({"k": function}), "k", [out := np.zeros(1, np.int64), np.int64([word]), 0, 0.0], **ONE_ITEM)
        assert out[0] == meaning(word)
