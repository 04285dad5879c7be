import numpy as np
import pytest

import ndrange as nd

SOURCE = """
typedef struct { char tag; float2 point; long weight; } Item;
global int counter = 40;

kernel void scale(global float *out, global const float *x, float factor, uchar shift) {
    int i = get_global_id(0);
    out[i] = (x ? x[i] : 1) * factor + shift;
}
kernel void unpack(global float *out, int3 vector, Item item, global Item *items) {
    out[0] = vector.x + 10 * vector.z; out[1] = item.tag + item.point.y + item.weight; out[2] = items[1].weight;
}
kernel void wide(global float16 *data) { data[get_global_id(0)] += 1; }
kernel void reverse(global int *data, local char *unused, local int *part) {
    int i = get_local_id(0), last = get_local_size(0) - 1;
    unused[0] = -1;
    part[i * 200] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = part[(last - i) * 200];
}
kernel void count(void) { counter += 1; }
kernel __attribute__((reqd_work_group_size(8, 1, 1))) void show(global int *out) {
    out[get_global_id(0)] = counter + get_local_size(0);
}
"""
ITEM = np.dtype({"names": list("abc"), "formats": ["i1", ("f4", 2), "i8"], "offsets": [0, 8, 16]})


def build():
    return nd.Program.from_source(SOURCE, language="opencl", options="-cl-std=CL2.0")


@pytest.fixture(scope="module")
def program():
    return build()


@pytest.mark.parametrize("factor", [2, 2.0, np.float32(2), np.float64(2), np.int64(2), np.float32(2).tobytes()])
def test_scalars_are_converted(program, queue, factor, bytecode_calls):
    scale, x = program.kernel("scale"), nd.asarray(np.arange(4), np.float32, queue=queue)
    out = nd.zeros(4, np.float32, queue=queue)
    for shift in (1, 2):
        scale(out, x, factor, shift, global_size=4)
        assert out.numpy().tolist() == [shift, 2 + shift, 4 + shift, 6 + shift]
    assert bytecode_calls(lambda: scale(out, x, factor, 255, global_size=4)) == []
    assert out.numpy().tolist() == [255, 257, 259, 261]


def test_null_raw_bytes_and_names(program, any_queue):
    out = np.zeros(4, np.float32)
    program.kernel("scale")(out.view(np.uint8), None, shift=1, factor=3, global_size=4, queue=any_queue)
    assert out.tolist() == [4] * 4


def read_only():
    array = np.zeros(4, np.float32)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("position", "value", "error", "message"),
    [
        (0, np.zeros(4), TypeError, "float32, not of float64"),
        (0, np.zeros(8, np.float32)[::2], ValueError, "strided"),
        (0, np.zeros((2, 2), np.float32, order="F"), ValueError, "Fortran"),
        (0, read_only(), ValueError, "read-only"),
        (0, [0.0] * 4, TypeError, "an array or None"),
        (2, 1e39, ValueError, "does not fit"),
        (2, "2", TypeError, "a number"),
        (2, b"12", ValueError, "4 bytes"),
        (3, 256, ValueError, "does not fit"),
        (3, -1, ValueError, "does not fit"),
        (3, 2**70, ValueError, "does not fit"),
        (3, 1.0, TypeError, "an integer"),
    ],
)
def test_refusals_hold_when_warm(program, queue, position, value, error, message):
    scale, arguments = program.kernel("scale"), [np.zeros(4, np.float32), read_only(), 2.0, 1]
    for _ in range(2):
        scale(*arguments, global_size=4, queue=queue)
    arguments[position] = value
    with pytest.raises(error, match=message):
        scale(*arguments, global_size=4, queue=queue)


def test_wrong_number_of_arguments(program):
    with pytest.raises(TypeError, match="takes 4 arguments, not 1"):
        program.kernel("scale")(None, global_size=1)


def test_vectors_and_structs(program, queue):
    unpack, items = program.kernel("unpack"), np.array([(1, (2, 3), 4), (5, (6, 7), 8)], ITEM)
    for vector, item in [((1, 2, 3), (1, (2, 3), 4)), ((1, 2, 3, 0), items[0]), ((1, 2, 3), items[0].tobytes())] * 3:
        out = np.zeros(3, np.float32)
        unpack(out, vector, item, items, global_size=1, queue=queue)
        assert out.tolist() == [31, 8, 8]
    with pytest.raises(ValueError, match="3 or 4 values"):
        unpack(out, (1, 2), items[0], items, global_size=1, queue=queue)


def test_numpy_arrays_need_no_alignment_but_ours_do(program, queue):
    wide = program.kernel("wide")
    for start in range(17):
        data = np.zeros(50, np.float32)
        wide(data[start : start + 32], global_size=2, queue=queue)
        assert data.tolist() == [0] * start + [1] * 32 + [0] * (18 - start)
    with pytest.raises(ValueError, match="multiple of 64"):
        wide(nd.zeros(50, np.float32, queue=queue)[1:], global_size=2)


def test_local_arguments_beyond_48_kib(program, queue):
    reverse, data = program.kernel("reverse"), nd.asarray(np.arange(128 * 500), np.int32, queue=queue)
    for _ in range(3):
        reverse(data, nd.Local(1), nd.Local(128 * 800), num_groups=500, local_size=128)
    assert np.array_equal(data.numpy(), np.arange(128 * 500).reshape(-1, 128)[:, ::-1].ravel())
    with pytest.raises(TypeError, match=r"nd\.Local"):
        reverse(data, 1, nd.Local(4), num_groups=1, local_size=128)
    with pytest.raises(ValueError, match="local memory"):
        reverse(data, nd.Local(1), nd.Local(1 << 30), num_groups=1, local_size=128)


def test_variables_belong_to_the_program(queue):
    first, second, out = build(), build(), np.zeros(16, np.int32)
    for _ in range(4):
        first.kernel("count")(global_size=1, queue=queue)
    first.kernel("show")(out, global_size=16, queue=queue)
    assert out.tolist() == [52] * 16
    second.kernel("show")(out, num_groups=2, queue=queue)
    assert out.tolist() == [48] * 16


def test_required_local_size(program, queue):
    info = program.kernel("show").info(queue.device)
    assert (info.required_local_size, info.max_group_size) == ((8, 1, 1), 8)
    with pytest.raises(ValueError, match="requires"):
        program.kernel("show")(np.zeros(16, np.int32), global_size=16, local_size=16, queue=queue)


def test_a_closed_program_closes_its_kernels(queue):
    with build() as program:
        count = program.kernel("count")
        for _ in range(3):
            count(global_size=1, queue=queue)
    for use in (lambda: count(global_size=1, queue=queue), lambda: program.kernel("count")):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_unknown_kernel_and_language(program, tmp_path):
    with pytest.raises(ValueError, match="it has scale, unpack"):
        program.kernel("missing")
    with pytest.raises(ValueError, match="language"):
        nd.Program.from_file(tmp_path / "kernels.txt")
