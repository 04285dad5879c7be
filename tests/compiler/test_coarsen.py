"""Several items to a thread mean what one item to a thread means."""

import numpy as np
import pytest
from differential.c_generator import generate

import ndrange as nd
from ndrange.compiler.artifacts import MANY_ITEMS, Facts
from ndrange.compiler.pipeline import optimize, prepare
from ndrange.ir import I64, Const, ops
from ndrange.ir.interpreter import interpret
from ndrange.ir.verify import verify
from ndrange.passes.coarsen import coarsened
from ndrange.passes.rewrite import rewrite


def with_tile(kernel, dim, extent):
    """Make ids count tiles of `extent`, as the GPU's lowering does, whatever the local size."""

    def lower(builder, instr):
        if instr.op is ops.GLOBAL_ID and instr.attrs["dim"] == dim:
            start = builder.emit(ops.MUL, builder.emit(ops.GROUP_ID, dim=dim), Const(I64, extent))
            return builder.emit(ops.ADD, start, builder.emit(ops.LOCAL_ID, dim=dim))
        if instr.op is ops.GLOBAL_SIZE and instr.attrs["dim"] == dim:
            return builder.emit(ops.MUL, builder.emit(ops.NUM_GROUPS, dim=dim), Const(I64, extent))
        return None

    rewrite(kernel, lower)
    return kernel


def test_generated_kernels_in_the_interpreter():
    compared = 0
    for case in map(generate, range(60)):
        dim, case.source = len(case.local_size) - 1, case.source.replace("& 3]", "& 0]")  # no private array
        if case.local_size[dim] % 2 or any(case.global_offset) or len(case.source) > 3000:
            continue
        module = prepare(case.module(), ["generated"])
        optimize(module, (), Facts(dim + 1, (*case.local_size, 1, 1)[:3]))
        if coarse := coarsened(module.functions["generated"], dim, case.local_size[dim] // 2, 2):
            expected, got = case.arguments(), case.arguments()
            interpret(module, "generated", case.parameters(expected), **case.sizes())
            module.functions["generated"] = with_tile(coarse, dim, case.local_size[dim])
            verify(module)
            threads, local = ((*sizes[:dim], sizes[dim] // 2) for sizes in (case.global_size, case.local_size))
            interpret(module, "generated", case.parameters(got), global_size=threads, local_size=local)
            np.testing.assert_equal(case.results(got), case.results(expected), case.source)
            compared += 1
    assert compared >= 6


@nd.kernel
def reverse_groups(values, out):
    tile, t = nd.local_array(256, values.dtype), nd.local_id(0)
    tile[t] = values[nd.global_id(0)]
    nd.barrier()
    out[nd.global_id(0)] = tile[255 - t]


@nd.kernel
def number(out):
    x, y = nd.global_id(0), nd.global_id(1)
    out[y, x] += 1 + y * out.shape[1] + x


def test_a_large_launch_of_groups(queue):
    values = np.arange(MANY_ITEMS + 256, dtype=np.int32)
    reverse_groups(values, out := np.zeros_like(values), global_size=values.size, local_size=256, queue=queue)
    np.testing.assert_array_equal(out, values.reshape(-1, 256)[:, ::-1].ravel())


@pytest.mark.parametrize("local_size", [None, (17, 5)])
def test_a_large_launch_runs_each_item_once(queue, local_size):
    out = np.zeros((1035, 1037), np.int32)
    number(out, global_size=out.shape[::-1], local_size=local_size, queue=queue)
    np.testing.assert_array_equal(out.ravel(), np.arange(out.size) + 1)


def test_a_large_launch_with_rows_in_dimension_0(queue):
    out = np.zeros((1035, 1037), np.int32)
    number(out.T, global_size=out.shape, local_size=(5, 17), queue=queue)
    np.testing.assert_array_equal(out.T.ravel(), np.arange(out.size) + 1)

    @nd.kernel
    def add_row(out):
        out[nd.global_id(0), nd.global_id(1)] += nd.global_id(0)

    out[...] = 0
    add_row(out, global_size=out.shape, local_size=(5, 17), queue=queue)
    np.testing.assert_array_equal(out, np.indices(out.shape)[0])


def test_a_fault_in_a_large_launch_names_its_item(queue):
    values = np.zeros(MANY_ITEMS, np.int32)
    with pytest.raises(nd.KernelError) as fault:
        reverse_groups(values[:-1], values.copy(), global_size=values.size, local_size=256, queue=queue)
    assert fault.value.work_item[:1] == fault.value.index == (MANY_ITEMS - 1,)
