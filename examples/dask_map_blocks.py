"""A kernel over the blocks of a Dask array, on a cluster whose workers each take a device. Needs dask[distributed]."""

import math
import os

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import ndrange as nd


def softplus(x):
    return max(x, 0) + math.log1p(math.exp(-abs(x)))


@nd.kernel
def apply_softplus(out, block):
    column, row = nd.global_id(0), nd.global_id(1)
    out[row, column] = softplus(block[row, column])


def on_block(block):
    """The kernel and its helper travel to the worker with their source, and are compiled there once."""
    out = np.empty_like(block)
    apply_softplus(out, block, global_size=block.shape[::-1])
    return out


def take_device(dask_worker):
    """Workers share out the GPUs, or the CPU if there is none. This must come before their first launch."""
    devices = [device for device in nd.devices() if device.kind == "gpu"] or nd.devices()
    os.environ["NDRANGE_DEVICE"] = devices[dask_worker.name % len(devices)].name
    return nd.default_queue().device.name


def main():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        devices = client.run(take_device)
        values = np.random.default_rng(0).normal(size=(600, 400))
        result = da.from_array(values, chunks=(150, 200)).map_blocks(on_block, meta=values[:0, :0]).compute()
    np.testing.assert_allclose(result, np.logaddexp(0, values))
    print(f"correct, with workers on {sorted(devices.values())}")


if __name__ == "__main__":
    main()
