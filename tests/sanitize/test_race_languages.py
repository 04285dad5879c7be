"""What only OpenCL C and CUDA can express: pointers, structs, dynamic local memory, recursion and `volatile`."""

import numpy as np
import pytest
from sanitize import race_support
from sanitize.race_support import expect

import ndrange as nd

racing = race_support.racing

# Each kernel takes an array of 1,024 words and `bad`, and runs as two groups of 64.
CUDA = {
    "dynamic shared memory under two names": """
        extern __shared__ int words[];
        extern __shared__ unsigned char bytes[];
        __global__ void test(int *out, int bad) {
          int t = threadIdx.x;
          words[t] = t;  // race
          if (!bad) __syncthreads();
          out[blockIdx.x * 64 + t] = bytes[4 * (63 - t) + 1];  // race
        }""",
    "a variable of the program": """
        __device__ int cells[2];
        __global__ void test(int *out, int bad) {
          if (threadIdx.x == 0) cells[bad ? 0 : blockIdx.x] += 1;  // race
        }""",
    "a struct that is copied whole": """
        struct alignas(8) Item { int key; char tag; short rest[7]; };
        __global__ void test(int *out, int bad) {
          Item *items = (Item *)out;
          int i = blockIdx.x * 64 + threadIdx.x;
          if (i < 16) items[i + 16] = items[i];  // race
          if (i == 100) items[bad ? 7 : 40].rest[6] = 1;  // race
        }""",
    "a pointer from memory": """
        __device__ int *rows[2];
        __global__ void test(int *out, int bad) {
          if (threadIdx.x == 0) rows[blockIdx.x] = out + blockIdx.x * (64 - bad);
          __syncthreads();
          rows[blockIdx.x][threadIdx.x] = 1;  // race
        }""",
    "a pointer to any space": """
        __global__ void test(int *out, int bad) {
          __shared__ int tile[64];
          int t = threadIdx.x, own[2];
          int *to = t % 3 == 0 ? &own[t & 1] : t % 3 == 1 ? &tile[bad ? t / 6 : t] : &out[blockIdx.x * 64 + t];
          *to = t;  // race
        }""",
    "recursion": """
        __device__ void paint(int *row, int count) {
          if (count == 1) *row = 1;  // race
          else paint(row, count / 2), paint(row + count / 2, count - count / 2);
        }
        __global__ void test(int *out, int bad) { paint(out + 5 * (blockIdx.x * 64 + threadIdx.x), 5 + bad); }""",
    "a warp that counts on lock step": """
        __global__ void test(int *out, int bad) {
          __shared__ volatile int cell[64];
          int t = threadIdx.x;
          cell[t] = 1;
          __syncthreads();
          for (int d = 16; d > 0 && t < 32; d /= 2) {
            int sum = cell[t] + cell[t + d];  // race
            if (!bad) __syncwarp();
            cell[t] = sum;  // race
            if (!bad) __syncwarp();
          }
        }""",
    "the last block reads through volatile": """
        __global__ void test(int *out, int bad) {
          __shared__ bool last;
          if (threadIdx.x == 0) {
            out[1 + blockIdx.x] = 1;  // race
            if (!bad) __threadfence();
            last = atomicInc((unsigned *)out, 1) == 1;
          }
          __syncthreads();
          if (last && threadIdx.x < 2) out[8 + threadIdx.x] = ((volatile int *)out)[1 + threadIdx.x];  // race
        }""",
    "a lock beside its data": """
        struct Account { int lock, balance; };
        __global__ void test(int *out, int bad) {
          Account *account = (Account *)out + threadIdx.x % 5;
          for (bool done = false; !done;) {
            if (atomicCAS(&account->lock, 0, 1) != 0) continue;
            __threadfence();
            account->balance += 1;  // race
            if (bad) __threadfence_block(); else __threadfence();
            atomicExch(&account->lock, 0);
            done = true;
          }
        }""",
    "a loop of compare-and-swap that starts with a plain read": """
        __global__ void test(int *out, int bad) {
          float old = *(float *)out, assumed;
          do {
            assumed = old;
            old = __int_as_float(atomicCAS(out, __float_as_int(assumed), __float_as_int(assumed + 1)));  // race
          } while (old != assumed);
          if (bad) out[1 + blockIdx.x * 64 + threadIdx.x] = out[0];  // race
        }""",
    "tiles of a warp": """
        #include <cooperative_groups.h>
        __global__ void test(int *out, int bad) {
          __shared__ int cell[64];
          auto tile = cooperative_groups::tiled_partition<16>(cooperative_groups::this_thread_block());
          cell[threadIdx.x] = 1;  // race
          tile.sync();
          out[blockIdx.x * 64 + threadIdx.x] = cell[threadIdx.x ^ (15 + bad)];  // race
        }""",
    "memory that is freed and given out again": """
        __global__ void test(int *out, int bad) {
          int *mine = (int *)malloc(16);
          mine[0] = 1;
          int value = mine[0];
          free(mine);
          out[bad ? 0 : blockIdx.x * 64 + threadIdx.x] = value;  // race
        }""",
}

OPENCL = {
    "local arguments": """
        kernel void test(global int *out, int bad, local int *first, local int *second) {
          int t = get_local_id(0);
          first[t] = t;  // race
          second[63 - t] = t;
          if (!bad) barrier(CLK_LOCAL_MEM_FENCE);
          out[get_global_id(0)] = first[63 - t];  // race
        }""",
    "the components of a vector": """
        kernel void test(global int *out, int bad, local int *first, local int *second) {
          global int4 *vectors = (global int4 *)out;
          int i = get_global_id(0);
          if (i % 2) vectors[i / 2].x = 1;  // race
          else if (bad) vectors[i / 2].xz = 2;  // race
          else vectors[i / 2].yw = 2;
        }""",
    "an asynchronous copy": """
        kernel void test(global int *out, int bad, local int *first, local int *second) {
          event_t copied = async_work_group_copy(first, out + 512, 64, 0);  // race
          if (!bad) wait_group_events(1, &copied);
          out[get_global_id(0)] = first[63 - get_local_id(0)];  // race
        }""",
    "atomics with an order": """
        kernel void test(global int *out, int bad, local int *first, local int *second) {
          global atomic_int *count = (global atomic_int *)out;
          out[1 + get_global_id(0)] = 1;  // race
          int before = bad ? atomic_fetch_add_explicit(count, 1, memory_order_relaxed) : atomic_fetch_add(count, 1);
          for (int i = 1; before == 127 && i <= 128; i++) first[0] += out[i];  // race
        }""",
}


def check(queue, source, kernel, *more, **options):
    for bad in (0, 1):
        with expect(source, bad):
            kernel(nd.zeros(1024, np.int32, queue=queue), bad, *more, num_groups=2, local_size=64, **options).wait()


@pytest.mark.parametrize("name", CUDA)
def test_cuda(racing, name):
    kernel = nd.Program.from_source(CUDA[name], language="cuda").kernel("test")
    check(racing, CUDA[name], kernel, local_memory=256)


@pytest.mark.parametrize("name", OPENCL)
def test_opencl(racing, name):
    kernel = nd.Program.from_source(OPENCL[name], language="opencl", options="-cl-std=CL3.0").kernel("test")
    check(racing, OPENCL[name], kernel, nd.Local(256), nd.Local(256))
