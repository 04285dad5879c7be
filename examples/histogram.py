"""A histogram that counts in local memory first, so that few atomic operations reach the global array."""

import numpy as np

import ndrange as nd

BINS = 256


@nd.kernel
def histogram(counts, data):
    mine = nd.local_array(BINS, np.int32)
    bin = nd.local_id(0)
    mine[bin] = 0
    nd.barrier()
    for i in range(nd.global_id(0), len(data), nd.global_size(0)):
        nd.atomic.add(mine, data[i], 1, scope="group")
    nd.barrier()
    nd.atomic.add(counts, bin, mine[bin])


def main():
    data = np.random.default_rng(0).integers(0, BINS, 1_000_000, np.uint8)
    counts = nd.zeros(BINS, np.int32)
    histogram(counts, nd.asarray(data), num_groups=64, local_size=BINS)
    np.testing.assert_array_equal(counts.numpy(), np.bincount(data))
    print(f"correct, on {counts.device}")


if __name__ == "__main__":
    main()
