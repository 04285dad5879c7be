"""The native launcher takes warm calls, and never one for which the Python path would do something else."""

import collections
import sys
import types

import numpy as np
import pytest

import ndrange as nd

SCALE = 2
settings = types.SimpleNamespace(shift=0)
WEIGHTS = [1, 10]
TABLE = np.zeros(4, np.int64)


def axpy(out, x, a):
    i = nd.global_id(0)
    out[i] = a * x[i]


def warm(launch):
    for _ in range(3):
        launch()


def test_a_warm_launch_runs_no_bytecode(queue, bytecode_calls):
    kernel = nd.kernel(axpy)
    out, x = nd.zeros(100, np.float32, queue=queue), nd.asarray(np.arange(100), np.float32, queue=queue)
    warm(lambda: kernel(out, x, 2.0, global_size=100))
    tail, head = out[20:], x[:80]
    assert bytecode_calls(lambda: kernel(tail, head, -1.5, global_size=7)) == []
    assert out.numpy().tolist() == [*range(0, 40, 2), *np.arange(7) * -1.5, *range(54, 200, 2)]


def test_launches_change_no_reference_count(cpu):
    kernel, out, x = nd.kernel(axpy), np.zeros(4, np.float32), np.ones(4, np.float32)
    watched = [kernel, cpu, out, x, out.dtype, nd.Event, True]
    warm(lambda: kernel(out, x, 2.0, global_size=4, queue=cpu))
    before = list(map(sys.getrefcount, watched))
    for _ in range(1000):
        kernel(out, x, 2.0, global_size=4, queue=cpu)
    assert list(map(sys.getrefcount, watched)) == before


def test_changing_arguments_always_get_their_own_code(cpu):
    kernel, rng = nd.kernel(axpy), np.random.default_rng(0)
    unaligned = np.frombuffer(np.zeros(300, np.uint8)[1:257].data, np.float32)
    sources = [
        np.arange(64, dtype=np.float32),
        np.arange(65, dtype=np.float32)[1:],
        np.arange(128, dtype=np.float32)[::-2],
        np.arange(64, dtype=np.int32),
        np.broadcast_to(np.float32(3), 64),
        unaligned,
    ]
    calls = [(source, 3) for source in sources] + [(sources[0], a) for a in (2**40, 0.5, True, np.float32(0.25))]
    for choice in rng.integers(len(calls), size=200):
        (x, a), size, out = calls[choice], int(rng.integers(1, 65)), np.zeros(64)
        kernel(out, x, a, global_size=size, queue=cpu)
        assert np.array_equal(out[:size], (a * x)[:size])
        assert not out[size:].any()


def test_arguments_that_come_to_overlap(cpu):
    @nd.kernel
    def write_twice(first, second):
        first[0] = 1
        second[0] = 2
        first[1] = first[0]

    first, second = np.zeros(2, np.int32), np.zeros(2, np.int32)
    warm(lambda: write_twice(first, second, global_size=1, queue=cpu))
    assert first[1] == 1
    write_twice(first, first, global_size=1, queue=cpu)
    assert first[1] == 2


def test_refusals_survive_warming(queue):
    kernel, other = nd.kernel(axpy), nd.Queue(queue.device)
    out, x, freed = (nd.zeros(64, np.float32, queue=other) for _ in range(3))
    warm(lambda: kernel(out, x, 2.0, global_size=64, local_size=32, queue=other))
    freed.free()
    for arguments, size, error in [((out, freed), 64, ValueError), ((out, x), 48, ValueError), ((out,), 64, TypeError)]:
        with pytest.raises(error):
            kernel(*arguments, 2.0, global_size=size, local_size=32, queue=other)
    other.close()
    with pytest.raises(ValueError, match="closed"):
        kernel(out, x, 2.0, global_size=64, local_size=32, queue=other)


def test_a_read_only_array_is_refused_when_warm(cpu):
    kernel, out, x = nd.kernel(axpy), np.zeros(4, np.float32), np.ones(4, np.float32)
    warm(lambda: kernel(out, x, 2.0, global_size=4, queue=cpu))
    out.flags.writeable = False
    with pytest.raises((ValueError, nd.CompileError), match="read-only"):
        kernel(out, x, 2.0, global_size=4, queue=cpu)


def test_captured_values_are_seen_to_change(cpu, monkeypatch, bytecode_calls):
    offset = 0

    @nd.kernel
    def gather(out):
        out[0] = SCALE + settings.shift + WEIGHTS[1] + TABLE[3] + offset

    out = np.zeros(1, np.int64)

    def results():
        seen = set()
        for _ in range(3):
            gather(out, global_size=1, queue=cpu)
            seen.add(int(out[0]))
        assert bytecode_calls(lambda: gather(out, global_size=1, queue=cpu)) == []
        return seen

    monkeypatch.setitem(globals(), "WEIGHTS", [1, 10])
    assert results() == {12}
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert results() == {13}
    monkeypatch.setattr(settings, "shift", 100)
    assert results() == {113}
    WEIGHTS[1] = 20
    assert results() == {123}
    monkeypatch.setitem(globals(), "TABLE", np.full(4, 1000))
    assert results() == {1123}
    TABLE[3] = 2000
    assert results() == {2123}
    offset = 10000
    assert results() == {12123}


def test_tuples_records_constants_and_keywords(cpu, bytecode_calls):
    @nd.kernel
    def mix(out, pair, record, z, count: nd.Const, *rest, last=5):
        out[0, 1] = pair.left[0] + pair.right + record["y"] + z.imag + count + rest[0] + last

    Pair, dtype = collections.namedtuple("Pair", "left right"), np.dtype([("x", "i1"), ("y", "f4")])
    out = np.zeros((2, 4))[:, :2]

    def arguments(number, count):
        pair, record = Pair(np.full(1, number), number), np.array((0, number), dtype)[()]
        return out, pair, record, number * 1j, count, np.int16(number)

    warm(lambda: mix(*arguments(1, 1000), last=1, global_size=1, queue=cpu))
    later = arguments(2, int("1000"))
    assert bytecode_calls(lambda: mix(*later, last=2, global_size=1, queue=cpu)) == []
    assert out[0, 1] == 1012
    mix(*arguments(2, 2000), last=2, global_size=1, queue=cpu)
    assert out[0, 1] == 2012


def test_a_shape_that_was_compiled_in_is_guarded(cpu):
    @nd.kernel
    def measure(out, count):
        out[0] = len(nd.private_array(count, np.int32))

    out = np.zeros(1, np.int64)
    for count in (4, 4, 4, 6, 4, 6):
        measure(out, count, global_size=1, queue=cpu)
        assert out[0] == count


def test_an_empty_cache_gets_the_launcher_from_another_process(run_script, tmp_path):
    source = """
        import sys

        @nd.kernel
        def increment(x):
            x[0] += 1

        x = np.zeros(1)
        for _ in range(3):
            increment(x, global_size=1)
        sys.modules["ndrange.runtime.launcher.prebuild"].SECONDS_AT_EXIT = None  # however busy the machine is
        print(x[0], "ndrange.runtime.launcher.native" in sys.modules)
    """
    outputs = [run_script(source, NDRANGE_CACHE_DIR=str(tmp_path / "cache")).stdout for _ in range(2)]
    assert outputs == ["3.0 False\n", "3.0 True\n"]
