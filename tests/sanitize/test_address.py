import numpy as np
import pytest
from checking import checked_queue, cuda, finds, marked_line, opencl, require_recursion, text_at

import ndrange as nd


@pytest.fixture
def queue(device):
    with checked_queue(device, "address") as queue:
        yield queue


def ints(queue, count):
    return nd.asarray(np.arange(count, dtype=np.int32), queue=queue)


def words(queue, *values):
    return nd.asarray(np.array(values, np.uint64).view(np.uint8), queue=queue)


SHIFT = """
kernel void k(global const int *in, global int *out, long shift) {
    int i = get_global_id(0);
    out[i] = in[i + shift];  // here
}"""


@pytest.mark.parametrize(
    ("shift", "item", "phrase"), [(1, 99, "ends 4 bytes after `in`"), (-1, 0, "starts 4 bytes before `in`")]
)
def test_an_access_just_outside_says_where_and_how_far(queue, shift, item, phrase):
    data, out = ints(queue, 100), ints(queue, 100)
    with finds(queue, "out-of-bounds", phrase, "which has 400 bytes") as found:
        opencl(SHIFT)(data, out, shift, global_size=100, local_size=20)
    (finding,) = found
    assert (finding.kernel, finding.work_item, finding.group) == ("k", (item, 0, 0), (item // 20, 0, 0))
    assert finding.locations[0].line == marked_line(SHIFT)
    assert "nd.asarray" in text_at(finding.locations[1])
    opencl(SHIFT)(data, out, 0, global_size=100, local_size=20)
    assert out.numpy().tolist() == list(range(100))


def test_a_far_overrun_into_a_live_neighbour(queue):
    data, neighbour = ints(queue, 8), ints(queue, 8)
    for shift in ((neighbour.ptr - data.ptr) // 4, 2**32):
        with finds(queue, "out-of-bounds"):
            opencl(SHIFT)(data, ints(queue, 8), shift, global_size=8)


@pytest.mark.parametrize("on_host", [False, True])
def test_a_view_has_its_own_bounds(queue, on_host):
    whole = np.arange(100, dtype=np.int32) if on_host else ints(queue, 100)
    opencl(SHIFT)(whole[11:21], whole[50:60], 0, global_size=10, queue=queue)
    with finds(queue, "out-of-bounds", "which has 40 bytes"):
        opencl(SHIFT)(whole[11:21], whole[50:60], 1, global_size=10, queue=queue)


SPACES = """
constant int table[5] = {1, 2, 3, 4, 5};
kernel void k(global int *out, local int *given, int which, int at) {
    local int tile[5], next[5];
    int own[5] = {0}, t = get_local_id(0);
    tile[t] = next[t] = given[t] = own[t] = t;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[t] = which == 0 ? table[at] : which == 1 ? tile[at] : which == 2 ? given[at] : own[at] + next[0];
}"""


@pytest.mark.parametrize(("which", "name"), list(enumerate(["table", "tile", "given", "own"])))
def test_every_address_space(queue, which, name):
    out = ints(queue, 5)
    opencl(SPACES)(out, nd.Local(20), which, 4, global_size=5, local_size=5).wait()
    with finds(queue, "out-of-bounds", f"`{name}`, which has 20 bytes"):
        opencl(SPACES)(out, nd.Local(20), which, 5, global_size=5, local_size=5)


VARIABLES = """
__device__ int first[4], second[4];
__device__ int *ends[2] = {first + 4, second + 4};
extern __shared__ int dynamic[];
__global__ void k(int *out, int which, int at) {
    dynamic[threadIdx.x] = 0;
    if (which == 0) first[at] = 1;
    if (which == 1) dynamic[at] = 1;
    if (which == 2) *out = ends[0][-1] + ends[1][at - 4];
}"""


@pytest.mark.parametrize("which", range(3))
def test_variables_and_dynamic_local_memory(queue, which):
    launch = {"global_size": 1, "local_size": 1, "local_memory": 16}
    cuda(VARIABLES)(ints(queue, 1), which, 3, **launch).wait()
    with finds(queue, "out-of-bounds", "ends 4 bytes after"):
        cuda(VARIABLES)(ints(queue, 1), which, 4, **launch)


def test_bounds_follow_a_pointer_through_loops_and_choices(queue):
    source = """kernel void k(global int *a, global int *b, int steps, int n) {
        for (int step = 0; step < steps; step++) { global int *t = a; a = b; b = t; }
        for (global int *p = a; p != a + n; p++) *p = 1;
    }"""
    long, short = ints(queue, 9), ints(queue, 5)
    opencl(source)(long, short, 2, 9, global_size=1).wait()
    with finds(queue, "out-of-bounds", "`b`, which has 20 bytes"):
        opencl(source)(long, short, 3, 9, global_size=1)


def test_a_read_that_nothing_uses(queue):
    with finds(queue, "out-of-bounds"):
        opencl("kernel void k(global int *a) { int unused = a[4]; }")(ints(queue, 4), global_size=1)


FOLLOW = """
struct Row { int *data; };
__global__ void k(const Row *rows, int *out, int at) { *out = rows->data[at]; }"""


def test_pointers_from_memory(queue):
    data, out = ints(queue, 128), ints(queue, 1)
    for start, at in ((data.ptr, 127), (data.ptr + 512, -1), (data.ptr - 4, 128)):
        cuda(FOLLOW)(words(queue, start), out, at, global_size=1)
        assert out.numpy() == 127
    for start, kind, phrase in ((data.ptr, "out-of-bounds", "512 bytes"), (0, "null-pointer", "offset 512")):
        with finds(queue, kind, phrase):
            cuda(FOLLOW)(words(queue, start), out, 128, global_size=1)
    with finds(queue, "out-of-bounds", "0x123456789000, which is in no allocation"):
        cuda(FOLLOW)(words(queue, 0x123456789000), out, 0, global_size=1)


def test_use_after_free_names_the_allocation_and_the_free(queue):
    data = nd.zeros(64, np.int32, queue=queue)
    table = words(queue, data.ptr)
    data.free()
    reuse = nd.zeros(64, np.int32, queue=queue)
    with finds(queue, "use-after-free") as found:
        cuda(FOLLOW)(table, reuse, 0, global_size=1)
    assert ["data = nd.zeros" in text_at(at) for at in found[0].locations[1:]] == [True, False]
    assert "data.free()" in text_at(found[0].locations[2])


def test_a_free_after_a_held_launch_is_in_order(queue):
    data, out, gate = ints(queue, 4), ints(queue, 1), nd.UserEvent()
    cuda(FOLLOW)(words(queue, data.ptr), out, 3, global_size=1, wait_for=[gate])
    data.free()
    ints(nd.Queue(context=queue.context), 4)
    gate.complete()
    assert out.numpy() == 3


def test_a_pointer_in_a_struct_argument(queue):
    source = "struct Span { int *data; long size; }; __global__ void k(Span s) { s.data[s.size] = 7; }"
    data = ints(queue, 8)
    cuda(source)(np.array([data.ptr + 16, 3], np.uint64).tobytes(), global_size=1, queue=queue)
    assert data.numpy()[7] == 7
    with finds(queue, "out-of-bounds", "offset 32"):
        cuda(source)(np.array([data.ptr + 16, 4], np.uint64).tobytes(), global_size=1, queue=queue)


@pytest.mark.parametrize("which", range(3))
def test_private_and_local_pointers_that_pass_through_memory(queue, which):
    source = """__global__ void k(int *out, int which, int at) {
        __shared__ int tile[4];
        int own[4], *ends[3] = {own + 4, tile + 4, out + 4};
        ends[which][at] = 5;
        out[0] = which == 0 ? own[3] : which == 1 ? tile[3] : out[3];
    }"""
    out = ints(queue, 4)
    cuda(source)(out, which, -1, global_size=1)
    assert out.numpy()[0] == 5
    with finds(queue, "out-of-bounds", "which has 16 bytes"):
        cuda(source)(out, which, 0, global_size=1)


def test_bounds_pass_through_recursion(queue):
    require_recursion(queue)
    source = """
    __device__ int sum(const int *p, int n) { return n ? sum(p + 1, n - 1) + *p : 0; }
    __global__ void k(int *out, int n) { int own[3] = {1, 2, 3}; *out = sum(own, n); }"""
    out = ints(queue, 1)
    cuda(source)(out, 3, global_size=1)
    assert out.numpy() == 6
    with finds(queue, "out-of-bounds", "`own`"):
        cuda(source)(out, 4, global_size=1)


def test_misaligned_vectors_and_half_a_vector_outside(queue):
    source = (
        "__global__ void k(int *in, int *out, int at) { int4 v = *(int4 *)(in + at); *out = v.x + v.y + v.z + v.w; }"
    )
    data, out = ints(queue, 10), ints(queue, 1)
    cuda(source)(data, out, 4, global_size=1).wait()
    for view, at in ((data, 1), (data[1:], 0)):
        with finds(queue, "misaligned", "multiple of 16"):
            cuda(source)(view, out, at, global_size=1)
    with finds(queue, "out-of-bounds", "read of 16 bytes", "ends 8 bytes after"):
        cuda(source)(data, out, 8, global_size=1)


@pytest.mark.parametrize(("to", "at", "byte", "name"), [(2, 0, 0, "tile"), (0, 2, 0, "in"), (0, 0, 2, "bytes")])
def test_casts_of_declared_arrays_must_be_aligned_too(queue, to, at, byte, name):
    source = """struct __attribute__((packed)) Packed { char c; int i; };
    __global__ void k(float *in, int to, int at, int byte) {
        __shared__ float tile[8];
        __shared__ char bytes[8];
        __shared__ Packed packed[8];
        *(float4 *)&tile[to] = *(float4 *)&in[at];
        packed[to].i = *(int *)&bytes[byte] = 1;
    }"""
    data = nd.zeros(8, np.float32, queue=queue)
    cuda(source)(data, 4, 4, 4, global_size=1).wait()
    with finds(queue, "misaligned", f"`{name}`"):
        cuda(source)(data, to, at, byte, global_size=1)


def test_copies_fills_and_atomics_in_a_kernel(queue):
    source = """__global__ void k(int *a, int *b, int copied, int filled, int at) {
        memcpy(a, b, copied); memset(b, 0, filled); atomicAdd(a + at, 1);
    }"""
    a, b = ints(queue, 4), ints(queue, 8)
    cuda(source)(a, b, 16, 32, 3, global_size=1).wait()
    for sizes, phrase in (((17, 0, 0), "write of 17"), ((0, 33, 0), "write of 33"), ((0, 0, 4), "atomic write")):
        with finds(queue, "out-of-bounds", phrase):
            cuda(source)(a, b, *sizes, global_size=1)


def test_a_null_argument(queue):
    with finds(queue, "null-pointer", "`in`"):
        opencl(SHIFT)(None, ints(queue, 1), 0, global_size=1)


@pytest.mark.parametrize("check_bounds", [True, False])
def test_python_kernels(queue, check_bounds):
    @nd.kernel(check_bounds=check_bounds)
    def poke(x, at):
        x[at] = 1

    backwards = ints(queue, 8)[::-2]
    poke(backwards, 3, global_size=1).wait()
    with pytest.raises(nd.SanitizerError) as caught:
        poke(backwards, 4, global_size=1).wait()
    error = caught.value
    assert [finding.kind for finding in error.findings] == ["out-of-bounds"]
    assert "x[at] = 1" in text_at(error.findings[0].locations[0])
    assert (error.index, error.shape) == (((4,), (4,)) if check_bounds else (None, None))


def test_an_assertion_stays_a_plain_fault(queue):
    @nd.kernel
    def fail(x):
        assert x[0] == 1

    with pytest.raises(nd.KernelError) as caught:
        fail(ints(queue, 1), global_size=1).wait()
    assert not isinstance(caught.value, nd.SanitizerError)


def test_leaks_are_reported_when_the_context_ends(device):
    context = nd.Context(device, sanitize="address")
    queue = context.default_queue()
    kept = [nd.empty(10, np.uint8, queue=queue) for _ in range(3)]
    nd.empty(20, np.uint8, queue=queue)
    nd.empty(30, np.uint8, queue=queue).free()
    with pytest.raises(nd.SanitizerError) as caught:
        context.close()
    (finding,) = caught.value.findings
    assert (finding.kind, finding.count) == ("leak", len(kept))
    assert "kept = " in text_at(finding.locations[0])


def test_a_finding_quotes_source_that_is_in_no_file(device):
    statements = ["a[get_global_id(0) + 1] = 0;", "a[get_global_id(0) + 2] = 1;"]
    kernels = [
        nd.Program.from_source(f"kernel void k(global int *a) {{\n{each}\n}}").kernel("k") for each in statements
    ]
    with nd.Queue(device, sanitize="address") as queue:
        for kernel, statement in zip(kernels, statements, strict=True):
            with pytest.raises(nd.SanitizerError) as raised:
                kernel(nd.zeros(8, np.int32, queue=queue), global_size=8).wait()
            assert statement in str(raised.value)
