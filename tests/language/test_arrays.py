"""Arrays, views, records and bounds checks."""

import itertools

import numpy as np
import pytest
from language.harness import assert_like_python, define, interpreted, on_device, translate

import ndrange as nd
from ndrange.frontends.python.arguments import array_type, classify, constant_type

FIELDS = [("tag", "u1"), ("x", "f8"), ("v", "f4", (2, 2)), ("inner", [("n", "i2"), ("z", "c8")]), ("on", "?")]
VIEWS = {
    "contiguous": lambda a: a,
    "rows": lambda a: a[1:, :, 1:4],
    "transposed": lambda a: a.T,
    "backward": lambda a: a[::-1, ::2, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[0, 0], (2, 3, 5)),
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_layout(view):
    def kernel(a, out):
        for i in range(a.shape[0]):
            for j, row in enumerate(a[i]):
                for k in range(len(row)):
                    out[i, j, k] = a[i, j, k] + 100 * a[i][j][-1] + a.T[k, j, i] * a[..., k][i, None, j][0]
        out[0, 0, 0] = a.size * 10 + a.ndim

    a = VIEWS[view](np.arange(60, dtype=np.int32).reshape(3, 4, 5))
    assert_like_python(kernel, a, np.zeros(a.shape, np.int64))


def test_slices_follow_python():
    def kernel(a, bounds, out):
        i = nd.global_id(0)
        start, stop, step = bounds[i]
        for column, view in enumerate((a[start:stop:step], a[start::step], a[:stop:step], a[start:stop], a[::step])):
            for value in view:
                out[i, column] = out[i, column] * 7 + value

    bounds = np.array(list(itertools.product((-9, -2, 0, 3, 9), (-9, -1, 2, 9), (-2, -1, 1, 3))))
    assert_like_python(kernel, np.arange(1, 6), bounds, np.zeros((len(bounds), 5), int), global_size=len(bounds))


def test_views_can_be_filled():
    def kernel(a, scalar):
        a[:] = 1
        a[1, 1:] = 2.5
        a[2] = 7, 8, 9
        a[:2, 0].fill(4)
        scalar[()] = a[2, 2]

    assert_like_python(kernel, np.zeros((3, 3), np.int16), np.zeros(()))


@pytest.mark.parametrize("align", [False, True])
def test_records(align):
    def kernel(records, template, out):
        first = records[0]
        first["x"] += template["x"]
        first["v"][1, 0] = template["v"][0][1]
        first["inner"]["z"] = 1 + 2j
        records[1] = first
        records[2] = template
        records["tag"][1] = 9
        records[2]["inner"] = (3, 4j)
        out[0] = records[1]["inner"]["z"].imag + records["v"][2, 0, 1] + records[2]["on"]

    dtype = np.dtype(FIELDS, align=align)
    template = np.array((1, 2.5, [[1, 2], [3, 4]], (5, 6j), True), dtype)[()]
    assert_like_python(kernel, np.zeros(3, dtype), template, np.zeros(1))


def test_fields_are_attributes():
    def kernel(records):
        records[0].inner.n = 3
        records[0].x += records.tag[0] + records[0].inner.n

    records = np.ones(1, FIELDS)
    interpreted(kernel, records)
    assert records["x"] == 5


def test_copying_a_record_of_a_view_leaves_the_other_fields():
    def kernel(records):
        records[0] = records[1]

    records = np.array([(1, 2, 3), (4, 5, 6)], "i4,i4,i4")
    interpreted(kernel, records[["f0", "f2"]])
    assert records.tolist() == [(4, 2, 6), (4, 5, 6)]


def test_unaligned_arrays():
    def kernel(a):
        a[1] = a[0] + 1

    a = np.zeros(17, np.uint8)[1:].view(np.float64)
    assert classify(a).alignment == 1
    assert_like_python(kernel, a)


@pytest.mark.parametrize(
    ("access", "index", "shape"),
    [
        ("a[0, n + 3] = 1", (0, 3), (2, 3)),
        ("a[n - 1, 0] = 1", (-1, 0), (2, 3)),
        ("a[0, -4] = 1", (0, -4), (2, 3)),
        ("a[n + 2][0] = 1", (2,), (2,)),
        ("a[0, 1:][n + 2] += 1", (2,), (2,)),
        ("a[0, np.uint64(n) - np.uint64(1)] = 1", (0, -1), (2, 3)),
        ("nd.atomic.add(a, (n, 3), 1)", (0, 3), (2, 3)),
        ("nd.private_array(4, int)[n + 4] = 1", (4,), (4,)),
    ],
)
def test_a_bad_index_faults_before_touching_memory(access, index, shape):
    whole = np.zeros((4, 3), np.int32)
    with pytest.raises(nd.KernelError, match="index out of range for `") as raised:
        interpreted(define(f"def kernel(a, n):\n    {access}\n"), whole[1:3], 0)
    assert (raised.value.index, raised.value.shape, raised.value.line) == (index, shape, 2)
    assert not whole.any()


def test_checks_can_be_turned_off():
    def kernel(a):
        a[nd.global_id(0)] = 1

    for check_bounds in (False, True):
        module = translate(kernel, np.zeros(1), check_bounds=check_bounds).module
        assert sum(instr.op.name == "check" for instr in module.functions["kernel"].instrs()) == check_bounds


def test_only_what_a_shape_needs_is_compiled_in():
    def kernel(a, halo, other):
        tile = nd.local_array((max(nd.local_size(0), 4) + 2 * halo, a.shape[1] if halo else 1), a.dtype)
        a[0, 0] = tile.size + other

    a = np.zeros((2, 3), np.int32)
    translation = translate(kernel, a, 1, 100, local_size=8)
    assert {(slot.path, slot.part, slot.index): value for slot, value in translation.baked} == {
        ((0,), "extent", 1): 3,
        ((1,), "int", 0): 1,
    }
    assert translation.local_size == (8, 1, 1)
    interpreted(kernel, a, 1, 100)
    assert a[0, 0] == 118


def test_a_private_array_in_a_group_of_one(queue):
    def kernel(out):
        own = nd.private_array(4, np.int16)
        own[:] = 1
        nd.barrier()
        out[nd.group_id(0)] = own[0] + own[nd.group_id(0)]

    out = np.zeros(3)
    on_device(queue, kernel, out, num_groups=3, local_size=1)
    assert out.tolist() == [2, 2, 2]


def test_atomics():
    def kernel(a, x, old):
        old[0], old[1] = nd.atomic.add(a, 0, 5), nd.atomic.sub(x, (0, -1), 0.5, scope="system", order="acq_rel")
        nd.atomic.min(a, 1, -1)
        nd.atomic.max(x, (0, 0), 9)
        nd.atomic.xor(a, 2, nd.atomic.and_(a, 3, 6) | nd.atomic.or_(a, 3, 8))
        old[2], old[3] = nd.atomic.compare_exchange(x, (0, 1), 3, 4), nd.atomic.compare_exchange(a, 4, 0, 1)
        nd.atomic.store(a, 5, nd.atomic.exchange(a, -1, 0) + nd.atomic.load(a, 0), order="release")
        nd.fence(scope="group")

    a, x, old = np.full(7, 3, np.uint32), np.full((1, 3), 3, np.float32), np.zeros(4)
    interpreted(kernel, a, x, old)
    assert (a.tolist(), x.tolist(), old.tolist()) == ([8, 3, 0, 10, 3, 11, 0], [[9, 4, 2.5]], [3, 3, 3, 3])


def test_array_types():
    f4 = np.dtype("f4")
    assert [classify(view(np.zeros((3, 4, 5)))).layout for view in VIEWS.values()] == [
        "contiguous", "rows", "strided", "strided", "rows",
    ]  # fmt: skip
    assert array_type(f4, (2**29 - 1,), (4,), 0, True).small
    assert not array_type(f4, (2**29,), (4,), 0, True).small
    assert not array_type(f4, (2**20, 2**20), (0, 0), 0, True).small


@pytest.mark.parametrize("value", [[1], {}, object(), 2**63, np.zeros(1, ">f4"), np.zeros(1, object), np.ma.zeros(1)])
def test_unsuitable_arguments_are_refused(value):
    with pytest.raises((TypeError, ValueError)):
        classify(value)


def test_constants_are_equal_only_if_they_compile_alike():
    def scale(by):
        return lambda x: x * by

    values = [1, 1.0, True, np.int64(1), 0.0, -0.0, "1", (1,), (1.0,), scale(2), scale(3)]
    assert len(set(map(constant_type, values))) == len(values)
    assert constant_type(scale(2)) == constant_type(scale(2))
