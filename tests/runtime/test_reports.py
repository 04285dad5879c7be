import gc

import numpy as np
import pytest

import ndrange as nd


@nd.kernel
def scatter(out, places):
    out[places[nd.global_id(0)]] = 1


@nd.kernel
def greet(values):
    print("item", nd.global_id(0), values[nd.global_id(0)])


def test_a_fault_outlives_its_kernel(any_queue):
    out, places = nd.zeros(4, np.int32, queue=any_queue), nd.asarray([0, 9], queue=any_queue)
    twin = nd.kernel(scatter.__wrapped__)
    for size in (1, 1, 1, 2):
        any_queue.wait()
        twin(out, places, global_size=size)
    twin.cycle = twin
    del twin
    gc.collect()
    with pytest.raises(nd.KernelError, match="out of range"):
        any_queue.wait()


def test_output_past_the_buffer_is_not_lost_in_silence(queue, monkeypatch):
    monkeypatch.setattr("ndrange.ir.reports.format_print", lambda *_: "")
    with pytest.warns(RuntimeWarning, match="the rest is lost"):
        greet(np.zeros(400_000, np.float32), global_size=400_000, queue=queue)


def test_what_nobody_waited_for_is_reported_at_exit(run_script, queue):
    source = """
        @nd.kernel
        def last_words(x):
            print("goodbye")
            x[len(x)] = 0

        x = nd.zeros(1)
        last_words(x, global_size=1)
    """
    result = run_script(source, NDRANGE_DEVICE=queue.device.name)
    assert result.stdout == "goodbye\n"
    assert "nothing waited for a kernel that faulted" in result.stderr
