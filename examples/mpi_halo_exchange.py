"""Heat on a plate, a strip of rows for each rank: `mpiexec -n 2 python mpi_halo_exchange.py`. Needs mpi4py."""

import numpy as np
from mpi4py import MPI

import ndrange as nd

ROWS, COLUMNS, STEPS = 32, 64, 20  # the rows of each rank


@nd.kernel
def relax(new, old):
    """The first and last rows belong to the neighbours, and the first and last columns never change."""
    x, y = nd.global_id(0) + 1, nd.global_id(1) + 1
    new[y, x] = (old[y - 1, x] + old[y + 1, x] + old[y, x - 1] + old[y, x + 1]) / 4


def exchange(world, strip):
    """Rows go through the host, so that any MPI will do. `numpy()` waits for the kernel."""
    above = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
    below = world.rank + 1 if world.rank + 1 < world.size else MPI.PROC_NULL
    for edge, target, halo, source in ((1, above, -1, below), (-2, below, 0, above)):
        row = np.empty(COLUMNS)
        world.Sendrecv(strip[edge].numpy(), target, recvbuf=row, source=source)
        if source != MPI.PROC_NULL:
            strip[halo] = row


def with_numpy(plate):
    for _ in range(STEPS):
        plate[1:-1, 1:-1] = (plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]) / 4
    return plate


def main():
    world = MPI.COMM_WORLD
    devices = [device for device in nd.devices() if device.kind == "gpu"] or nd.devices()
    queue = nd.Queue(devices[world.Split_type(MPI.COMM_TYPE_SHARED).rank % len(devices)])

    plate = np.random.default_rng(0).random((ROWS * world.size + 2, COLUMNS))
    mine = plate[ROWS * world.rank :][: ROWS + 2]
    old, new = nd.asarray(mine, queue=queue), nd.asarray(mine, queue=queue)
    for _ in range(STEPS):
        relax(new, old, global_size=(COLUMNS - 2, ROWS))
        exchange(world, new)
        old, new = new, old

    strips = world.gather(old[1:-1])  # arrays pickle
    if world.rank == 0:
        np.testing.assert_allclose(np.vstack([strip.numpy() for strip in strips]), with_numpy(plate)[1:-1])
        print(f"correct, on {world.size} ranks")


if __name__ == "__main__":
    main()
