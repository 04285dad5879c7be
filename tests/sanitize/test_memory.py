import numpy as np
import pytest
from checking import checked_queue, cuda, finds, marked_line, opencl, require_recursion, text_at

import ndrange as nd
from ndrange.conformance.tools import overlaps, spinning
from ndrange.runtime.layers.sanitize.queue import CheckedQueue
from ndrange.sanitize.memory import POISON
from ndrange.sanitize.memory.padding import undefined_data


@pytest.fixture
def queue(device):
    with checked_queue(device, "memory") as queue:
        yield queue


def undefined(queue, count, dtype=np.int32):
    return nd.empty(count, dtype, queue=queue)


@nd.kernel
def move(target, source):
    i = nd.global_id(0)
    target[i] = source[i]


@nd.kernel
def count_positive(values, total):
    if values[nd.global_id(0)] > 0:
        nd.atomic.add(total, 0, 1)


def test_the_origin_survives_kernels_and_copies(queue):
    first = nd.empty(100, np.int32, queue=queue)
    second, third, total = nd.zeros(100, np.int32, queue=queue), undefined(queue, 100), np.zeros(1, np.int32)
    first[:90] = 1
    move(second, first, global_size=100)
    queue.copy(third, second)
    count_positive(third, total, global_size=90)
    assert total == 90
    with finds(queue, "uninitialized", "a branch") as found:
        count_positive(third, total, global_size=100)
    use, origin = found[0].locations
    assert "> 0" in text_at(use) and "first = nd.empty" in text_at(origin)
    assert found[0].count == 10 and found[0].work_item[0] >= 90


def test_what_the_host_reads(queue):
    result = undefined(queue, 64)
    with finds(queue, "uninitialized", "256 of 256 bytes"):
        result.numpy()
    move(result, np.ones(64, np.int32), global_size=60)
    assert result[:60].numpy().all() and result[1:60:7].numpy().all()
    with finds(queue, "uninitialized", "16 of 256 bytes, from offset 240") as found:
        result.numpy()
    assert "result.numpy()" in text_at(found[0].locations[0])
    result[60:] = 1
    assert result.numpy().all()


def test_rows_are_judged_without_the_gaps_between_them(queue):
    image = undefined(queue, (4, 64))
    image[:, :32] = np.ones((4, 32), np.int32)
    assert image[:, :32].numpy().all()
    with finds(queue, "uninitialized", "16 of 528 bytes"):
        image[:, :33].numpy()


@pytest.mark.parametrize("kind", ["numpy", "shared"])
def test_a_result_that_the_host_sees_directly(queue, kind):
    out = np.zeros(8, np.int32) if kind == "numpy" else nd.empty(8, np.int32, queue=queue, kind=kind)
    with finds(queue, "uninitialized", "the host is left with") as found:
        move(out, undefined(queue, 8), global_size=8)
    assert "target[i] = source[i]" in text_at(found[0].locations[0])
    count_positive(out, np.zeros(1, np.int32), global_size=8, queue=queue)


def test_memory_that_another_library_may_write_counts_as_defined(queue):
    if queue.device.backend != "cpu":
        pytest.skip("NumPy sees only the CPU's memory in place")
    values = undefined(queue, 8)
    np.asarray(values)[:] = 1
    count_positive(values, total := np.zeros(1, np.int32), global_size=8)
    assert total == 8


USES = {
    "an address": "out[0] = out[bad & 1];",
    "a branch": "out[0] = bad > 3 ? 1 : 0;",
    "an atomic update": "atomic_add(out, bad);",
    "printed output": 'printf("%d", bad);',
}


@pytest.mark.parametrize("use", USES)
def test_a_private_variable(queue, use):
    source = f"kernel void k(global int *out, int set) {{\n int bad;\n if (set) bad = 1;\n {USES[use]}\n}}"
    out = nd.zeros(2, np.int32, queue=queue)
    opencl(source)(out, 1, global_size=1).wait()
    with finds(queue, "uninitialized", use, "the variable `bad`") as found:
        opencl(source)(out, 0, global_size=1)
    assert [at.line for at in found[0].locations] == [4, 2]


ARRAYS = """
kernel void k(global int *out, local int *given, int which, int written) {
    local int tile[40];
    int own[40], t = get_local_id(0);
    for (int i = 0; i < written; i++) own[i] = 1;
    if (t < written) tile[t] = given[t] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    int value = which == 0 ? tile[39 - t] : which == 1 ? given[39 - t] : own[39 - t];
    if (exp((float)value) > 2) out[t] = 1;  // here
}"""


@pytest.mark.parametrize(("which", "name"), list(enumerate(["tile", "given", "own"])))
def test_local_and_private_arrays_start_undefined_in_every_group(queue, which, name):
    out, launch = nd.zeros(40, np.int32, queue=queue), {"num_groups": 5, "local_size": 40}
    opencl(ARRAYS)(out, nd.Local(160), which, 40, **launch).wait()
    with finds(queue, "uninitialized", f"`{name}`") as found:
        opencl(ARRAYS)(out, nd.Local(160), which, 38, **launch)
    assert (found[0].count, found[0].locations[0].line) == (10, marked_line(ARRAYS))


def test_a_finding_names_the_read_if_there_is_just_one(queue):
    source = "kernel void k(global int *bad, global int *out) {\n int at = *bad & 1;\n out[at] = 1;\n}"
    with finds(queue, "uninitialized", "an address") as found:
        opencl(source)(undefined(queue, 1), np.zeros(2, np.int32), global_size=1)
    assert [(at.line, at.role) for at in found[0].locations[:2]] == [(3, ""), (2, "read here")]


def test_each_trip_has_a_new_variable(queue):
    source = (
        "kernel void k(global int *out, int n) { for (int i = 0; i < n; i++) { int x; if (!i) x = 1; out[i] = x; } }"
    )
    with finds(queue, "uninitialized", "from offset 4"):
        opencl(source)(np.zeros(2, np.int32), 2, global_size=1, queue=queue)


HARMLESS = {
    "unused": "int x = bad[t]; float y = expf(x) / x; out[t] = t < 99 ? 1 : y;",
    "short circuit": "bool guard = out[t] == 7, test = bad[t] > 0; out[t] = 1; if (guard & test) out[t] = 2;",
    "masked": "out[t] = ((bad[t] << 8 | 1) & 0xff) + (bad[t] & out[t]);",
    "bit fields": "Bits &b = ((Bits *)bad)[t]; b.low = -1; b.middle = 2; out[t] = b.low + b.middle;",
    "bytes of a word": "((char *)(bad + t))[1] = 1; int word = bad[t]; out[t] = (char)(word >> 8);",
    "padding": "Padded p; p.c = 1; p.d = 0; ((Padded *)bad)[t] = p; Padded q = ((Padded *)bad)[t]; out[t] = q.c + q.d;",
    "shuffle": "int v = t < 16 ? 1 : bad[t]; out[t] = __shfl_sync(~0u, v, t % 16);",
    "exchange": "atomicExch(bad + t, 0); atomicAdd(bad + t, 1); out[t] = bad[t];",
    "memset": "memset(bad + t, 0, 4); memcpy(bad + 32 + t, bad + t, 4 + out[t]); out[t] = !bad[32 + t];",
    "constant or not": "static const int one[] = {1, 1}; bad[t] = 1; out[t] = *(t & 1 ? bad + t : one + out[t]);",
    "through memory": "int own[2], *both[] = {own, bad + t}; *both[t & 1] = 1; out[t] = t & 1 ? bad[t] : own[0];",
    "recursion": "int own[2]; set(own, 2); out[t] = pass(own[1], bad[t], 3);",
}
PRELUDE = """
struct Bits { int low : 4; unsigned middle : 7, high : 21; };
struct Padded { char c; double d; };
__device__ void set(int *p, int n) { if (n) { set(p + 1, n - 1); *p = 1; } }
__device__ int pass(int wanted, int other, int n) { return n ? pass(wanted, other + 1, n - 1) * 1 : wanted; }
"""


def run_body(queue, body):
    if "pass(" in body:
        require_recursion(queue)
    source = f"{PRELUDE}__global__ void k(int *bad, int *out) {{ int t = threadIdx.x; {body} }}"
    out = np.zeros(32, np.int32)
    cuda(source)(undefined(queue, 128), out, num_groups=1, local_size=32)
    return out


@pytest.mark.parametrize("case", HARMLESS)
def test_no_false_alarm(queue, case):
    assert (run_body(queue, HARMLESS[case]) == 1).all()


@pytest.mark.parametrize(
    "body",
    [
        "out[t] = bad[t] & 1;",
        "out[t] = bad[t] >> 31;",
        "((char *)(bad + t))[1] = 1; out[t] = (short)bad[t];",
        "Bits &b = ((Bits *)bad)[t]; b.low = 1; out[t] = b.high;",
        "out[t] = __shfl_xor_sync(~0u, t ? 1 : bad[0], 1);",
        "out[t] = 0.0f * sqrtf(bad[t]);",
        "out[t] = pass(bad[t], 0, 3);",
        "atomicAdd(bad + t, 1);",
    ],
)
def test_undefined_data_is_followed(queue, body):
    with finds(queue, "uninitialized"):
        run_body(queue, body)


def test_collectives_raise_no_alarm_of_their_own(queue):
    @nd.kernel
    def total(values, out):
        out[nd.global_id(0)] = nd.group.sum(values[nd.global_id(0)]) + nd.group.inclusive_sum(0)

    values, out = undefined(queue, 80), np.zeros(40, np.int32)
    values[:40] = 1
    total(values, out, global_size=40, local_size=40)
    assert (out == 40).all()
    with finds(queue, "uninitialized"):
        total(values[1:], out, global_size=40, local_size=40)


def test_the_host_may_read_padding(queue):
    @nd.kernel
    def describe(records, both):
        record = records[nd.global_id(0)]
        record.tag = 1
        if both:
            record.value = 2

    records = undefined(queue, 4, np.dtype([("tag", "u1"), ("value", "f8")], align=True))
    describe(records, False, global_size=4)
    with finds(queue, "uninitialized", "32 of 64 bytes, from offset 8"):
        records.numpy()
    describe(records, True, global_size=4)
    assert records.numpy().tolist() == [(1, 2.0)] * 4
    assert records.view(np.uint8).numpy()[0] == 1


def test_padding_behind_an_untyped_pointer(queue):
    source = """struct Padded { char c; double d; };
    __global__ void k(void *p) { ((Padded *)p)[threadIdx.x] = {1, 2}; }
    __global__ void dense(void *p) { ((int *)p)[threadIdx.x] = 1; }"""
    records, numbers = undefined(queue, 64, np.uint8), undefined(queue, 64, np.uint8)
    cuda(source)(records, num_groups=1, local_size=4)
    assert records.numpy()[48] == 1
    cuda(source, "dense")(numbers, num_groups=1, local_size=15)
    with finds(queue, "uninitialized", "from offset 60"):
        numbers.numpy()


def test_without_a_type_only_short_holes_are_padding():
    tags = np.array([0] + [1] * 7 + [0] + [1] * 16, np.uint8)
    assert undefined_data(tags, 0, None).nonzero()[0].tolist() == list(range(9, 25))
    assert undefined_data(tags[1:4], 0, None).all()


def test_pointers_from_memory_and_aliases(queue):
    source = """__global__ void k(int **table, int *alias, int *out, int store) {
        if (store) **table = 1;
        if (*alias > 0) *out = **table;
    }"""
    data, out = undefined(queue, 1), np.zeros(1, np.int32)
    table = nd.asarray(np.array([data.ptr], np.uint64).view(np.uint8), queue=queue)
    with pytest.raises(nd.SanitizerError, match="a branch"):
        cuda(source)(table, data, out, 0, global_size=1)
    cuda(source)(table, data, out, 1, global_size=1)
    assert out == 1


def test_defined_memory_has_no_shadow(queue):
    values, out = nd.zeros(1 << 16, np.int32, queue=queue), nd.zeros(1 << 16, np.int32, queue=queue)
    before = queue.context.pool.reserved_bytes
    move(out, values, global_size=1 << 16).wait()
    assert queue.context.pool.reserved_bytes == before


def test_shadow_that_does_not_fit_is_refused(queue, monkeypatch):
    def refuse(nbytes, kind):
        raise nd.OutOfMemoryError("full")

    values, out = undefined(queue, 1000), undefined(queue, 1000)
    monkeypatch.setattr(queue.device.adapter, "allocate", refuse)
    with pytest.raises(nd.OutOfMemoryError, match="shadow memory"):
        move(out, values, global_size=1000)


def test_local_shadow_that_does_not_fit_is_refused(queue):
    kernel = opencl("kernel void k(global int *out, local int *given) { *given = 1; *out = given[*out]; }")
    out, most = np.zeros(1, np.int32), queue.device.properties.local_memory_bytes
    with pytest.raises(nd.UnsupportedError, match="does not fit with its checks"):
        kernel(out, nd.Local(most * 3 // 4), global_size=1, queue=queue)
    with pytest.raises(ValueError, match="local memory"):
        kernel(out, nd.Local(most * 2), global_size=1, queue=queue)


def test_origins_stay_right_past_the_number_of_tags(queue):
    scope = {"nd": nd, "queue": queue}
    for line in range(1, 300):
        exec(compile("\n" * (line - 1) + "fresh = nd.empty(2, 'i4', queue=queue)", "many.py", "exec"), scope)
        with finds(queue, "uninitialized") as found:
            scope["fresh"].numpy()
        assert found[0].locations[1][:2] == ("many.py", line)


@pytest.mark.parametrize("kind", ["shared", "host"])
@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_memory_that_the_host_has_not_written(queue, kind, dtype):
    if kind not in queue.device.properties.memory_kinds:
        pytest.skip(f"the device has no {kind} memory")
    values, total = nd.empty(7, dtype, queue=queue, kind=kind), np.zeros(1, np.int32)
    np.asarray(values)[:5] = 1
    count_positive(values, total, global_size=5)
    with finds(queue, "uninitialized", "a branch", "an allocation that was not written") as found:
        count_positive(values, total, global_size=7)
    assert "nd.empty(7" in text_at(found[0].locations[-1])
    np.asarray(values)[5:] = 1
    count_positive(values, total, global_size=7)


def test_a_byte_that_looks_like_poison_is_defined(queue):
    values, total = nd.empty(8, np.uint8, queue=queue, kind="shared"), np.zeros(1, np.int32)
    np.asarray(values)[0] = POISON & 0xFF
    count_positive(values, total, global_size=1)
    assert total == 1


def test_a_copy_to_pinned_memory_is_checked_without_a_wait(queue):
    if not overlaps(queue.device):
        pytest.skip("the device's queues do not overlap")
    pinned, values = nd.empty(8, np.int32, queue=queue, kind="host"), undefined(queue, 8)
    with finds(queue, "uninitialized", "the host reads", "32 of 32 bytes"), spinning(queue) as spinner:
        spinner.start()
        queue.copy(pinned, values)
        queue.fill(values, 0)


def test_a_variable_of_a_function_that_has_returned(queue):
    source = """
    __device__ int *pick(int *other, int own) { int mine[2] = {1, 2}; return own ? mine : other; }
    __global__ void k(int *out, int own) {
        int kept[2] = {3, 4};
        if (pick(kept, own)[threadIdx.x] > 2) out[threadIdx.x] = 1;
    }"""
    cuda(source)(np.zeros(2, np.int32), 0, global_size=2, queue=queue)
    with finds(queue, "uninitialized", "the variable `mine`"):
        cuda(source)(np.zeros(2, np.int32), 1, global_size=2, queue=queue)


def test_a_shadow_is_not_read_back_unless_something_undefined_was_stored(queue, monkeypatch):
    @nd.kernel
    def reverse(first, second, count):
        tile, t = nd.local_array(64, np.int32), nd.local_id(0)
        if t < count:
            tile[t] = t
        nd.barrier()
        for target in (first, second):
            target[t] = tile[63 - t]

    arrays = [nd.zeros(64, np.int32, queue=queue) for _ in range(2)]
    with monkeypatch.context() as patch:
        patch.delattr(CheckedQueue, "read")
        for _ in range(3):
            reverse(*arrays, 64, num_groups=1, local_size=64).wait()
        assert arrays[0].numpy()[0] == 63
    reverse(*arrays, 63, num_groups=1, local_size=64).wait()
    for array in arrays:
        with finds(queue, "uninitialized", "4 of 256 bytes"):
            array.numpy()
