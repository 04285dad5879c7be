"""Items that wait at different barriers, and sub-group operations that lack lanes."""

import numpy as np
import pytest
from sanitize import race_support
from sanitize.race_support import expect

import ndrange as nd

racing = race_support.racing


def launch(kernel, queue, *arguments, size=64):
    out = np.zeros(size, np.int64)
    kernel(out, *arguments, num_groups=1, local_size=size, queue=queue)
    return out


def test_a_barrier_that_some_items_skip(racing):
    @nd.kernel
    def kernel(out, count):
        t = nd.local_id(0)
        if t < count:
            nd.barrier()  # divergence
            out[t] = 1
        nd.barrier()  # divergence
        out[t] += 1

    for count in (1, 32, 63, 0, 64):
        with expect(kernel, 0 < count < 64, "divergence"):
            launch(kernel, racing, count)


def test_a_barrier_on_each_side_of_a_test(racing):
    def step(out):
        nd.barrier()  # divergence
        out[nd.local_id(0)] += 1

    @nd.kernel
    def kernel(out):
        if nd.local_id(0) % 2:
            step(out)
        else:
            step(out)

    with expect(step, True, "divergence") as found:
        launch(kernel, racing)
    assert "from different places" in found[0].message


def test_a_loop_whose_length_differs(racing):
    @nd.kernel
    def kernel(out, count, waits_after):
        t = nd.local_id(0)
        for _ in range(t, count, 64):
            out[t] += 1
            nd.barrier()  # divergence
        if waits_after:
            nd.barrier()  # divergence

    for count, waits_after, diverges in [(128, True, False), (100, False, False), (100, True, True)]:
        with expect(kernel, diverges, "divergence"):
            launch(kernel, racing, count, waits_after)


def test_a_group_collective_that_some_items_skip(racing):
    @nd.kernel
    def kernel(out):
        t = nd.local_id(0)
        if t < 32:
            out[t] = nd.group.sum(t)  # divergence
        nd.barrier()  # divergence

    with expect(kernel, True, "divergence"):
        launch(kernel, racing)


def test_a_shuffle_reads_a_lane_that_is_not_there(racing):
    @nd.kernel
    def kernel(out, count, source):
        t = nd.local_id(0)
        if t < count:
            out[t] = nd.sub_group.shuffle(t, source)  # divergence

    for size, count, source, diverges in [
        (64, 40, 7, False),
        (64, 40, 8, True),
        (40, 40, 8, True),
        (64, 64, 40, False),
    ]:
        with expect(kernel, diverges, "divergence") as found:
            launch(kernel, racing, count, source, size=size)
        assert not diverges or "reads lane 8, which does not get here" in found[0].message


@pytest.mark.parametrize(
    ("count", "distance", "complaint"), [(16, 8, ""), (16, 16, "not in its mask"), (17, 1, "0xffff")]
)
def test_a_shuffle_with_a_mask(racing, count, distance, complaint):
    @nd.kernel
    def kernel(out, count, distance):
        t = nd.local_id(0)
        if t < count:
            out[t] = nd.sub_group.shuffle_xor(t, distance, mask=0xFFFF)  # divergence

    with expect(kernel, complaint, "divergence") as found:
        assert launch(kernel, racing, count, distance, size=32)[0] == distance
    assert not complaint or any(complaint in finding.message for finding in found)


def test_lanes_wait_for_lanes_that_wait_at_a_barrier(racing):
    @nd.kernel
    def kernel(out, count, leaves):
        t = nd.local_id(0)
        if t < count:
            out[t] = nd.sub_group.ballot(True)  # divergence
        elif leaves:
            return
        nd.barrier()

    for count, leaves in [(32, False), (40, True)]:
        assert launch(kernel, racing, count, leaves)[0] == 2**32 - 1
    with pytest.raises(nd.SanitizerError, match="0xffffff00, which wait at a barrier") as caught:
        launch(kernel, racing, 40, False)
    assert {caught.value.findings[0].locations[0].line} == race_support.marked(kernel, "divergence")


def test_lanes_that_come_by_different_ways_meet(racing):
    @nd.kernel
    def kernel(out):
        t, total = nd.local_id(0), 0
        for _ in range(4):
            for _ in range(t % 5):
                total += nd.atomic.add(out, t, 0)
            if t % 2:
                total += nd.sub_group.shuffle_xor(1, 1)
            else:
                total += nd.sub_group.shuffle_xor(2, 1)
            nd.barrier()
        out[t] = total

    assert launch(kernel, racing).tolist() == [4, 8] * 32


def test_lanes_skip_a_shuffle_and_wait_at_a_sub_group_barrier(racing):
    @nd.kernel
    def kernel(out, count):
        t = nd.local_id(0)
        if t < count:
            out[t] = nd.sub_group.shuffle_down(t, 1)  # divergence
        nd.sub_group.barrier()

    assert launch(kernel, racing, 32)[0] == 1
    with pytest.raises(nd.SanitizerError) as caught:
        launch(kernel, racing, 40)
    found = {(finding.kind, finding.locations[0].line) for finding in caught.value.findings}
    assert found == {("divergence", *race_support.marked(kernel, "divergence"))}
